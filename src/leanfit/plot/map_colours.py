"""What a map's colours show: a statistic for each site, its scale, and how far it fades."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import CenteredNorm, Normalize

from leanfit._core.arrays import Floats
from leanfit._core.options import check_choice, check_flag, is_number

_STATISTICS: dict[str, Any] = {
    "mean": np.mean,
    "median": np.median,
    "sd": np.std,
    "q2.5": partial(np.quantile, q=0.025),
    "q97.5": partial(np.quantile, q=0.975),
}
# None has a grey, which marks faded cells. In each, darker is farther from 0 or from the centre.
_POSITIVE, _NEGATIVE, _DIVERGING, _SPREAD = "YlOrRd", "Blues_r", "RdBu_r", "RdPu"
# A cell has its full colour from this reliability up, and this much grey at 0.
_FULL_RELIABILITY, _MOST_GREY = 0.5, 0.85
# The shares of the way from 0 to 1 that the scale of a probability may cover.
_SPANS = np.outer(10.0 ** np.arange(-4, 0), [1, 2, 3, 5]).ravel()
_ROUNDING = 1e-4


class Colours(NamedTuple):
    """A panel's colour scale, and the label of its bar."""

    norm: Normalize
    cmap: Any
    label: str

    def is_like(self, other: "Colours") -> bool:
        """Tell whether one bar can serve both."""
        mine, others = ((each.norm.vmin, each.norm.vmax, each.label) for each in (self, other))
        return mine == others and self.cmap == other.cmap


def site_values(prediction: Any, statistic: Any) -> Floats:
    """Return a value for each site, from the draws or the statistics of one factor or item."""
    # Imported here, so that the plots of other models need not wait for Numba.
    from leanfit.spatial.results.item_prediction import apply_statistic

    if "statistic" in prediction.coords:
        return _from_summary(prediction, statistic)
    if prediction.ndim == 1 and statistic != "mean":
        raise ValueError("This prediction has no draws, but one value a site. Give no statistic.")
    draws = prediction.transpose("site", ...).to_numpy().reshape(prediction.sizes["site"], -1)
    if callable(statistic):
        return apply_statistic(statistic, draws)
    return np.asarray(_STATISTICS[check_choice("statistic", statistic, _STATISTICS)](draws, axis=1))


def _from_summary(prediction: Any, statistic: Any) -> Floats:
    names = np.atleast_1d(prediction["statistic"]).tolist()
    if callable(statistic):
        raise ValueError(
            "This prediction is a summary, with no draws. Give the function to predict_items, "
            "as in summary={'name': function}, and its name here."
        )
    row = names.index(check_choice("statistic", statistic, names))
    # A change of unit, as to percentages, is the only arithmetic that these statistics follow.
    is_altered = "estimate" not in prediction.coords or (
        "mean" in names and not _multiple_of_estimate(prediction) > 0
    )
    if statistic in _STATISTICS and statistic != "mean" and is_altered:
        raise ValueError(
            f"The {statistic} of a difference, ratio or sum does not follow from summaries. "
            "Compute with the draws, from predict_items without summary; thin saves memory."
        )
    return np.atleast_2d(prediction.transpose(..., "site"))[row]


def panel_colours(
    panels: list[Any], values: Floats, statistic: Any, limits: Any, center: Any
) -> list[Colours]:
    """Choose each panel's colours. Factors share a scale, and items have their own."""
    if center is not None and not (is_number(center, -np.inf, np.inf) and not limits):
        raise ValueError(f"center must be a number, and cannot go with limits; got {center!r}.")
    colours = []
    for panel, own in zip(panels, values, strict=True):
        ends, label = _meaning(panel, statistic, own)
        if limits:
            norm = Normalize(*limits)
            norm.autoscale_None(np.ma.masked_invalid(values))
        elif ends is not None and center is None:
            norm = Normalize(*(_probability_limits(own) if ends == (0, 1) else ends))
        else:
            norm = _spanning(own if "item" in panel.coords else values, center)
        colours.append(Colours(norm, _palette(norm, statistic), label))
    return colours


def _meaning(panel: Any, statistic: Any, values: Floats) -> tuple[tuple[float, float] | None, str]:
    """Return the ends of the scale that the values are on, if that is known, and their name."""
    name = statistic if isinstance(statistic, str) else "statistic"
    if panel.dtype == bool and name == "mean" and panel.ndim > 1:
        return (0, 1) if "site_reliability" in panel.coords else None, "posterior probability"
    # The result of arithmetic keeps the name of a probability, and is none.
    if "lowest" not in panel.coords or not abs(_multiple_of_estimate(panel) - 1) < _ROUNDING:
        return None, name if panel.ndim > 1 or "statistic" in panel.coords else "value"
    ends = panel["lowest"].item(), panel["highest"].item()
    if name in _STATISTICS:
        quantity = "probability" if ends == (0, 1) else "expected level"
        return None if name == "sd" else ends, f"{name} of the {quantity}"
    # A user's statistic may be on any scale.
    return None, name


def _multiple_of_estimate(panel: Any) -> float:
    """Return the factor by which an item's means differ from those predicted, or NaN if none."""
    if "statistic" in panel.dims and "mean" in panel["statistic"]:
        panel = panel.sel(statistic="mean")
    if "estimate" not in panel.coords or np.any(panel.coords.get("statistic", "mean") != "mean"):
        return np.nan
    means = panel.mean([axis for axis in panel.dims if axis != "site"], skipna=False, dtype=float)
    means, estimates = (x.to_numpy()[means.notnull()] for x in (means, panel["estimate"]))
    factor = float(means.sum()) / (float(estimates.sum()) or np.nan)
    return factor if np.allclose(means, factor * estimates, _ROUNDING, 1e-12) else np.nan


def _probability_limits(values: Floats) -> tuple[float, float]:
    """Return 0 and 1, or a round part of that range if the item is rare or nearly universal."""
    known = values[~np.isnan(values)]
    if len(tops := _SPANS[known.max(initial=0) <= _SPANS]):
        return 0, tops[0]
    spans = _SPANS[1 - known.min() <= _SPANS]
    return 1 - spans[0] if len(spans) else 0, 1


def _spanning(values: Floats, center: float | None) -> Normalize:
    is_signed = (values < 0).any() and (values > 0).any()
    norm = CenteredNorm(center or 0) if is_signed or center is not None else Normalize()
    norm.autoscale_None(np.ma.masked_invalid(values))
    return norm


def _palette(norm: Any, statistic: Any) -> str:
    if isinstance(norm, CenteredNorm) or (norm.scaled() and norm.vmin < 0 < norm.vmax):
        return _DIVERGING
    if statistic == "sd":
        return _SPREAD
    return _NEGATIVE if norm.scaled() and norm.vmin < 0 else _POSITIVE


def site_greys(panel: Any, fade: Any, statistic: Any) -> Floats:
    """Return the share of grey in each site's colour."""
    names = [name for name in ("reliability", "site_reliability") if name in panel.coords]
    is_automatic = isinstance(fade, str) and fade == "auto"
    if not (names and statistic != "sd" if is_automatic else check_flag("fade", fade)):
        return np.zeros(panel.sizes["site"])
    if not names:
        raise ValueError("fade needs the coordinate reliability, which predict_items gives.")
    return np.asarray(np.interp(panel[names[0]], [0, _FULL_RELIABILITY], [_MOST_GREY, 0]))
