"""How much of a column is rounding, given the precision in which it was stored."""

import numpy as np

from leanfit._core.arrays import Array, Floats
from leanfit._core.precision import DOUBLE, column_precisions, rounding_errors

# Long sums, and text files with 15 digits, round doubles by more than a few epsilons.
_LEAST_RELATIVE_ERROR = 1e-13
# Below this, single precision holds halves too, so whole numbers are not the result of rounding.
_EXACT_WHOLE_NUMBERS = 2**23


def stored_precision(values: Array) -> float:
    """Return the machine epsilon of one column's values, whatever their order."""
    telling = values[(values != np.round(values)) | (np.abs(values) >= _EXACT_WHOLE_NUMBERS)]
    return float(column_precisions(np.sort(telling)[:, None])[0]) if len(telling) else DOUBLE


def column_errors(precisions: Floats, magnitudes: Floats) -> Floats:
    """Return the standard deviation that rounding can give columns of these magnitudes."""
    return np.maximum(rounding_errors(precisions, magnitudes), _LEAST_RELATIVE_ERROR * magnitudes)
