"""Survival times that differ only by rounding, such as exit ages less entry ages."""

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.precision import DOUBLE, SINGLE
from leanfit.annealing.rounding import stored_precision

# Times this share of the mean apart are tied. It is the tolerance of R's survival package.
_TOLERANCE = DOUBLE**0.5
# A difference of single-precision ages carries their rounding, and they may be 500 times as large.
_SINGLE_TOLERANCE = 500 * SINGLE
# Continuous times have about nine times as many gaps up to this many tolerances as below one.
_WIDER = 10


def tie_times(times: Floats) -> tuple[Floats, float]:
    """Give each run of nearly equal times its smallest, and return the tolerance for new times."""
    distinct, codes = np.unique(times, return_inverse=True)
    is_single, mean = stored_precision(distinct) == SINGLE, float(distinct.mean())
    is_coarse = is_single and _has_rounding_clusters(distinct, _SINGLE_TOLERANCE * mean)
    tolerance = mean * (_SINGLE_TOLERANCE if is_coarse else _TOLERANCE)
    tied = _run_starts(distinct, tolerance)[codes]
    return tied, max(tolerance, SINGLE * float(distinct[-1]) * is_single)


def snap_times(times: Floats, known: Floats, tolerance: float) -> Floats:
    """Move each time that is within `tolerance` of one of the sorted `known` to the nearest."""
    if not tolerance:
        return times
    nearest = known[(known[:-1] + np.diff(known) / 2).searchsorted(times)]
    # A time in single precision is rounded even if the known ones are not.
    is_single = (times == times.astype(np.float32)) & (times != times.round())
    is_close = np.abs(times - nearest) <= np.maximum(tolerance, SINGLE * nearest * is_single)
    return np.where(is_close, nearest, times)


def _run_starts(distinct: Floats, tolerance: float) -> Floats:
    """Return the first of each sorted time's run, within which no gap exceeds `tolerance`."""
    starts = np.append(True, np.diff(distinct) > tolerance)
    return distinct[starts][starts.cumsum() - 1]


def _has_rounding_clusters(distinct: Floats, tolerance: float) -> bool:
    """Tell whether the gaps below `tolerance` are rounding, and not those of continuous times."""
    gaps = np.diff(distinct)
    n_small = np.count_nonzero(gaps <= tolerance)
    n_wider = np.count_nonzero(gaps <= _WIDER * tolerance) - n_small
    widest_run = (distinct - _run_starts(distinct, tolerance)).max()
    return bool(n_small > n_wider and widest_run <= _WIDER * tolerance)
