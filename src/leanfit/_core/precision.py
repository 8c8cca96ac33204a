"""The precision of a table's columns, below which a difference is rounding and not data."""

import numpy as np

from leanfit._core.arrays import Array, Floats, allow_overflow

SINGLE, DOUBLE = float(np.finfo(np.float32).eps), float(np.finfo(np.float64).eps)
# A computed column, such as a total, carries the rounding of several operations.
_OPERATIONS = 4
_ROWS_INSPECTED = 256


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


def rounding_errors(precisions: Floats, magnitudes: Floats) -> Floats:
    """Return the standard deviation up to which columns of these magnitudes are constant."""
    return _OPERATIONS * precisions * magnitudes
