"""How much of a column is rounding, given the precision in which it was stored."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Array, Floats
from leanfit._core.precision import DOUBLE, column_precisions, rounding_errors

# The squares of smaller differences are too near underflow to compute with.
SMALLEST_SPREAD = 1e-140
# Long sums, and text files with 15 digits, round doubles by more than a few epsilons.
_LEAST_RELATIVE_ERROR = 1e-13
# Below this, single precision holds halves too, so whole numbers are not the result of rounding.
_EXACT_WHOLE_NUMBERS = 2**23


def stored_precision(values: Array, dtype: DTypeLike = np.float64) -> float:
    """Return the machine epsilon of one column that was given as `dtype`, in any row order."""
    inexact = values[(values != np.round(values)) | (np.abs(values) >= _EXACT_WHOLE_NUMBERS)]
    if not len(inexact) or np.dtype(dtype).kind != "f":
        return DOUBLE
    return float(column_precisions(np.sort(inexact).astype(dtype)[:, None])[0])


def column_errors(precisions: Any, magnitudes: Floats) -> Floats:
    """Return the standard deviation that rounding can give columns of these magnitudes."""
    return np.maximum(rounding_errors(precisions, magnitudes), _LEAST_RELATIVE_ERROR * magnitudes)
