"""Finding the few places that lie far from a survey, as a failed GPS fix does."""

import warnings

import numpy as np

from leanfit._core.arrays import Bools, Floats
from leanfit._core.errors import listed
from leanfit.spatial.data.geometry import Places

# Fewer distinct places do not show how large the survey is.
_FEWEST_OTHERS = 10
# (0, 0) is a stray if the nearest other place is this many of the others' diagonals from it.
_ORIGIN_GAP = 3
# So is any place this many times as far from the centre as this share of them all.
_FAR_OUT, _CORE_SHARE = 30, 0.95


def check_origin(places: Places) -> None:
    """Refuse places at exactly (0, 0) far from the rest, which stand for missing coordinates."""
    centres = places.centres
    at_origin = np.asarray(~centres.any(axis=1))
    if not at_origin.any() or not _shows_its_size(others := centres[~at_origin]):
        return
    if places.wrap:
        others = np.abs(others)  # The same on both sides of the antimeridian.
    if np.hypot(*others.T).min() > _ORIGIN_GAP * np.hypot(*np.ptp(others, axis=0)):
        raise ValueError(
            f"coords has (0, 0) in the rows {listed(places.row_labels[at_origin])}, far from all "
            "the others, as when a GPS has no fix. Correct or drop those rows."
        )


def warn_of_strays(places: Places, points: Floats) -> None:
    """Name the few places, with these `points` on the plane, that stretch a survey's region."""
    if (is_stray := _far_out(points)).any():
        warnings.warn(
            f"The rows {listed(places.row_labels[is_stray])} of coords lie over {_FAR_OUT} times "
            "as far out as the others, which become a speck in the region. Check them, or leave "
            "them out of the map.",
            stacklevel=4,
        )


def _far_out(points: Floats) -> Bools:
    distances = np.hypot(*(points - np.median(points, axis=0)).T)
    is_far = distances > _FAR_OUT * np.quantile(distances, _CORE_SHARE, method="lower")
    return is_far & (is_far.any() and _shows_its_size(points[~is_far]))


def _shows_its_size(points: Floats) -> bool:
    return len(np.unique(points, axis=0)) >= _FEWEST_OTHERS
