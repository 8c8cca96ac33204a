"""Fitted models for use outside Python: as ONNX graphs, and as Prolog terms."""

from leanfit.export.onnx import to_onnx
from leanfit.export.prolog import to_clauses, to_prolog

__all__ = ["to_clauses", "to_onnx", "to_prolog"]
