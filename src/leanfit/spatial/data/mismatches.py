"""Noticing new sites that are not in the survey's coordinates."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from leanfit._core.arrays import Floats
from leanfit.spatial.data.survey import Rows

# A site is far if the nearest location is this many of the survey's diagonals away, and this many
# ranges, where the correlation is under 1%.
_FAR_EXTENTS, _FAR_RANGES = 2, 5
# A correction fits if it brings this share of the sites to within this many diagonals of the
# survey's bounding box.
_MOST, _MARGIN = 0.9, 0.25
# Sites cover the survey if they span this share of its diagonal.
_LEAST_SPAN = 0.1
_FOOT = 0.3048
_THOUSANDS = {
    "kilometres, and the survey in metres": 1000,
    "metres, and the survey in kilometres": 0.001,
}
_FEET = {"feet, and the survey in metres": _FOOT, "metres, and the survey in feet": 1 / _FOOT}


def mismatch_warning(new: Rows, survey: Rows, range_: float) -> str | None:
    """Say so if the new sites all lie far from the survey, or are plainly in another unit."""
    if not (new.places and new.locations and survey.places and survey.locations):
        return None
    if new.locations is survey.locations:
        return None
    known = survey.locations
    gap = KDTree(known.points).query(new.locations.points[new.locations.of_rows])[0].min()
    is_far = gap > max(_FAR_EXTENTS * known.extent, _FAR_RANGES * range_)
    if not is_far and new.places.is_on_earth:
        return None
    given, own = new.places.centres, survey.places.to_crs(new.places.crs).centres
    if is_far:
        cause = next(_causes(given, own), "Check their unit, their CRS and the order of x and y.")
        unit = " m" * new.places.is_on_earth
        return (
            f"All new sites lie far outside the survey: the nearest is {_distance(gap)}{unit} from "
            f"it, and it spans {_distance(known.extent)}{unit}. They are predicted as places of "
            f"which nothing is known. {cause}"
        )
    # Near the origin, sites in another unit need not be far from the survey.
    for units, factor in _THOUSANDS.items() if not _is_among(given, own, 0, 1 - _MOST) else ():
        if _is_among(given * factor, own) and _span(given) * factor > _LEAST_SPAN * _span(own):
            return f"The new sites lie outside the survey. {_other_unit(units, factor)}"
    return None


def _causes(given: Floats, own: Floats) -> Iterator[str]:
    """Yield the mistakes that would explain where the sites are."""
    if _is_among(given[:, ::-1], own):
        yield "They would lie within it if x and y, or longitude and latitude, were swapped."
    for units, factor in (_THOUSANDS | _FEET).items():
        if _is_among(given * factor, own):
            yield _other_unit(units, factor)
    if _could_be_degrees(given) != _could_be_degrees(own):
        subject = "They" if _could_be_degrees(given) else "The survey's coordinates"
        yield f"{subject} may be in degrees. Give both in the same coordinate system."


def _other_unit(units: str, factor: float) -> str:
    return f"They would lie within it if multiplied by {factor:.4g}: are they in {units}?"


def _is_among(points: Floats, own: Floats, margin: float = _MARGIN, share: float = _MOST) -> bool:
    reach = margin * _span(own)
    is_inside = (points >= own.min(axis=0) - reach) & (points <= own.max(axis=0) + reach)
    return bool(is_inside.all(axis=1).mean() >= share)


def _could_be_degrees(points: Floats) -> bool:
    return bool((np.abs(points) <= [360, 90]).all())


def _span(points: Floats) -> float:
    return float(np.hypot(*np.ptp(points, axis=0)))


def _distance(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"
