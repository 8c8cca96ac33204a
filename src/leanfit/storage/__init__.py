"""Model files: a zip of JSON and NumPy arrays, from which loading runs no code."""

from leanfit.storage.files import ModelFileError, load, save

__all__ = ["ModelFileError", "load", "save"]
