"""The precision of a table's columns, below which a difference is rounding and not data."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Array, Floats, allow_overflow

SINGLE, DOUBLE = float(np.finfo(np.float32).eps), float(np.finfo(np.float64).eps)
# A computed column, such as a total, carries the rounding of several operations.
_OPERATIONS = 4
_ROWS_INSPECTED = 256
# Beyond these magnitudes, squares are too near underflow or overflow to compute with.
SMALLEST, LARGEST = 1e-140, 1e140
# Long sums, and text files with 15 digits, round doubles by more than a few epsilons.
_LEAST_RELATIVE_ERROR = 1e-13
# Below this, single precision holds halves too, so whole numbers are not the result of rounding.
_EXACT_WHOLE_NUMBERS = 2**23


@allow_overflow
def column_precisions(values: Array) -> Floats:
    """Return the machine epsilon at which each column of a dense matrix was stored.

    A data frame or a formula widens single-precision columns to double. They are recognised by
    their values: fractions that single precision holds exactly.
    """
    if values.dtype.kind != "f":
        return np.full(values.shape[1], DOUBLE)
    if values.itemsize <= 4:
        return np.full(values.shape[1], SINGLE)
    precisions = np.full(values.shape[1], DOUBLE)
    candidates = np.flatnonzero(values[0] == values[0].astype(np.float32))
    if candidates.size:
        rows = values[:: -(-len(values) // _ROWS_INSPECTED), candidates]
        is_single = (rows == rows.astype(np.float32)).all(axis=0) & (rows != rows.round()).any(0)
        precisions[candidates[is_single]] = SINGLE
    return precisions


def stored_precision(values: Array, dtype: DTypeLike = np.float64) -> float:
    """Return `column_precisions` of one column that was given as `dtype`, in any row order."""
    inexact = values[(values != np.round(values)) | (np.abs(values) >= _EXACT_WHOLE_NUMBERS)]
    if not len(inexact) or np.dtype(dtype).kind != "f":
        return DOUBLE
    return float(column_precisions(np.sort(inexact).astype(dtype)[:, None])[0])


def rounding_errors(precisions: Floats, magnitudes: Floats) -> Floats:
    """Return the standard deviation up to which columns of these magnitudes are constant."""
    return _OPERATIONS * precisions * magnitudes


def rounding_bounds(precisions: Any, magnitudes: Floats) -> Floats:
    """Return `rounding_errors`, raised to allow for long sums and for text files."""
    return np.maximum(rounding_errors(precisions, magnitudes), _LEAST_RELATIVE_ERROR * magnitudes)
