"""What a map's colours show: a statistic for each site, its scale, and how far it fades."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import CenteredNorm, Normalize

from leanfit._core.arrays import Floats
from leanfit._core.options import check_choice, check_flag

_STATISTICS: dict[str, Any] = {
    "mean": np.mean,
    "median": np.median,
    "sd": np.std,
    "q2.5": partial(np.quantile, q=0.025),
    "q97.5": partial(np.quantile, q=0.975),
}
# A cell has its full colour from this reliability up, and this opacity at 0.
_FULL_RELIABILITY, _LEAST_OPACITY = 0.5, 0.15
_ROUNDING = 1e-6


def site_values(prediction: Any, statistic: Any) -> Floats:
    """Return a value for each site, from the draws or the statistics of one factor or item."""
    # Imported here, so that the plots of other models need not wait for Numba.
    from leanfit.spatial.results.item_prediction import apply_statistic

    if "statistic" in prediction.coords:
        names = np.atleast_1d(prediction["statistic"]).tolist()
        if callable(statistic):
            raise ValueError(
                "This prediction is a summary, with no draws. Give the function to predict_items, "
                "as in summary={'name': function}, and its name here."
            )
        row = names.index(check_choice("statistic", statistic, names))
        return np.atleast_2d(prediction.transpose(..., "site"))[row]
    draws = prediction.transpose("site", ...).to_numpy().reshape(prediction.sizes["site"], -1)
    if callable(statistic):
        return apply_statistic(statistic, draws)
    return np.asarray(_STATISTICS[check_choice("statistic", statistic, _STATISTICS)](draws, axis=1))


def ends_of_items(prediction: Any, statistic: Any, values: Floats) -> Floats | None:
    """Return the ends of each item's scale, if the values are on that scale."""
    if "lowest" not in prediction.coords or statistic == "sd":
        return None
    ends = np.column_stack([prediction["lowest"], prediction["highest"]])
    if prediction.dtype == bool:
        ends = np.tile([0, 1], (len(ends), 1))
    # A user's statistic of an expected level may be a probability, a width or a level.
    is_known = (isinstance(statistic, str) and statistic in _STATISTICS) or (ends == [0, 1]).all()
    is_beyond = (values < ends[:, :1] - _ROUNDING) | (values > ends[:, 1:] + _ROUNDING)
    return ends if is_known and not is_beyond.any() else None


def colour_scales(values: Floats, limits: Any, ends: Floats | None) -> list[Normalize]:
    """Return each panel's colour scale. Panels with equal scales share one object."""
    if ends is not None:
        norms = {tuple(pair): Normalize(*pair) for pair in ends}
        return [norms[tuple(pair)] for pair in ends]
    is_signed = (values < 0).any() and (values > 0).any()
    norm = Normalize(*limits) if limits else CenteredNorm() if is_signed else Normalize()
    norm.autoscale_None(np.ma.masked_invalid(values))
    return [norm] * len(values)


def site_opacities(prediction: Any, fade: Any, statistic: Any) -> list[Any]:
    """Return each panel's opacities by site, or None for each if nothing fades."""
    is_possible = "reliability" in prediction.coords
    is_automatic = isinstance(fade, str) and fade == "auto"
    if not (is_possible and statistic != "sd" if is_automatic else check_flag("fade", fade)):
        return [None] * prediction.sizes["item" if "item" in prediction.dims else "factor"]
    if not is_possible:
        raise ValueError("fade needs the coordinate reliability, which predict_items gives.")
    reliabilities = np.atleast_2d(prediction["reliability"].transpose(..., "site"))
    return list(np.interp(reliabilities, [0, _FULL_RELIABILITY], [_LEAST_OPACITY, 1]))


def bar_label(prediction: Any, statistic: Any, ends: Floats | None) -> str:
    """Name the statistic and, for items, what it is a statistic of."""
    if not isinstance(statistic, str):
        return "statistic"
    is_whole = "item" in prediction.dims and {"draw", "statistic"} & set(prediction.dims)
    if not (is_whole and prediction.name and statistic in _STATISTICS):
        return statistic
    is_probability = ends is not None and (ends == [0, 1]).all()
    return f"{statistic} of the {'probability' if is_probability else prediction.name}"
