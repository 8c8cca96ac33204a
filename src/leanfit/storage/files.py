"""Writing and reading the archive."""

import json
import os
import zipfile
from typing import Any

import numpy as np

import leanfit
from leanfit._core.arrays import Array
from leanfit._core.files import PathLike, replacing
from leanfit._core.memory import check_memory
from leanfit.storage.models import describe_model, restore_model
from leanfit.storage.values import Decoder, Encoder

FORMAT_VERSION = 2
_FORMAT = "leanfit model"
_MANIFEST = "model.json"
_ZIP_SIGNATURE = b"PK\x03\x04"
# Parsed, JSON takes up to this many times its size.
_JSON_GROWTH = 25


class ModelFileError(ValueError):
    """A file is not a model that this version of leanfit can load."""


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model to a file. If that fails, any earlier file at `path` is left whole.

    Parameters
    ----------
    model : any fitted leanfit estimator, or an FSAPath
        An option that is code, such as a custom scorer, is saved only as its description.
    path : str or path
    """
    encoder = Encoder()
    manifest = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "written_by": leanfit.__version__,
        "model": encoder.encode(describe_model(model)),
    }
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        # Dated by default to 1980, so that equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))
        for name, array in encoder.arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote, in this or any earlier release. No code in the file is run.

    Examples
    --------
    >>> import tempfile
    >>> from leanfit import LDA
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(LDA().fit([[0], [1], [5], [6]], list("aabb")), f"{folder}/lda.leanfit")
    ...     print(load(f"{folder}/lda.leanfit").predict([[4]]))
    ['b']
    """
    name = os.fspath(path)
    with open(path, "rb") as stream:
        if stream.read(len(_ZIP_SIGNATURE)) != _ZIP_SIGNATURE:
            raise _foreign(name)
        try:
            with zipfile.ZipFile(stream) as archive:
                return _read(archive, name)
        except (ModelFileError, ImportError):
            raise
        except Exception as error:
            # Damage can surface as any error, from the zip up to the model's own checks.
            raise ModelFileError(
                f"{name} is damaged or cut short ({error}). Copy it again, or save the model anew."
            ) from error


def _read(archive: zipfile.ZipFile, name: str) -> Any:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    if _MANIFEST not in sizes:
        raise _foreign(name)
    try:
        n_bytes = sum(sizes.values()) + _JSON_GROWTH * sizes[_MANIFEST]
        check_memory(n_bytes, f"Loading {name}", "Load it on a larger machine.")
    except ValueError as error:
        raise ModelFileError(str(error)) from None
    manifest = json.loads(archive.read(_MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT:
        raise _foreign(name)
    if manifest["version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} has format {manifest['version']}, from leanfit {manifest['written_by']}, and "
            f"this leanfit reads up to format {FORMAT_VERSION}. Upgrade leanfit."
        )

    def read_array(member: str) -> Array:
        with archive.open(member) as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
            # The checksum is only verified at the member's end.
            if stream.read(1):
                raise ValueError(f"{member} is longer than its array")
            return array

    return restore_model(Decoder(read_array).decode(manifest["model"]), manifest["version"])


def _foreign(name: str) -> ModelFileError:
    return ModelFileError(f"{name} is not a leanfit model. Load a file that leanfit.save wrote.")
