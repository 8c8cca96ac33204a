"""How often each term was selected in halves of the rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from leanfit._core.errors import InputTypeError
from leanfit._core.options import check_count
from leanfit.annealing.frequencies import Stability
from leanfit.plot.labels import literals
from leanfit.plot.style import INK, MUTED, colour, one_axes

# Inches for the figure's width, for each bar, and for the axis and the key.
_WIDTH, _BAR_HEIGHT, _MARGINS = 6.5, 0.22, 1.2


def stability(
    result: Stability, *, threshold: float = 0.6, n_terms: int = 20, ax: Axes | None = None
) -> Axes:
    """Plot the share of the halves in which each term was selected, the most frequent first.

    Parameters
    ----------
    result : Stability
        From `leanfit.stability`. Its included terms are hatched, since they had to be selected.
    threshold : float, default 0.6
        As in its `selected`.
    n_terms : int, default 20
        Of more terms, the most frequent are drawn, and the plot says what the others reach.
    ax : Axes, optional
    """
    if not isinstance(result, Stability):
        raise InputTypeError(f"plot.stability needs a result of leanfit.stability; got {result!r}.")
    stable, count = result.selected(threshold), check_count("n_terms", n_terms)
    ranked = result.frequency.sort_values(ascending=False, kind="stable")
    ranked = ranked.iloc[np.argsort(~ranked.index.isin(result.included), kind="stable")]
    shown, rest = ranked.iloc[:count], ranked.iloc[count:]
    is_included, is_stable = shown.index.isin(result.included), shown.index.isin(stable)

    ax = one_axes(ax, (_WIDTH, _MARGINS + _BAR_HEIGHT * len(shown)))
    kinds = [
        ("always included", is_included, "white", "////"),
        ("stable", is_stable & ~is_included, colour(0), ""),
        ("", ~is_stable, MUTED, ""),
    ]
    for label, mask, fill, hatch in kinds:
        if mask.any():
            edge = colour(0) if hatch else fill
            heights, widths = np.flatnonzero(mask), shown[mask].to_numpy()
            ax.barh(heights, widths, 0.7, color=fill, edgecolor=edge, hatch=hatch, label=label)
    ax.axvline(threshold, color=INK, linestyle="--", linewidth=1, label="threshold")
    ax.set_yticks(range(len(shown)), literals(shown.index), fontsize="small")
    caption = f"selected in this share of {result.n_halves:,} halves"
    if len(rest):
        caption += f"\n{len(rest):,} more not drawn, of which the highest has {rest.max():.0%}."
    ax.set(xlim=(0, 1.01), ylim=(len(shown) - 0.4, -0.6), xlabel=caption)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize="small")
    return ax
