"""Saying on a plot that it does not show everything."""

from typing import Any

from matplotlib.axes import Axes

from leanfit.plot.style import is_ours


def note_omissions(ax: Axes, n_shown: int, total: int, what: str, option: str = "") -> None:
    """Write how many of the `total` are shown, if not all, and which `option` shows more."""
    if n_shown >= total:
        return
    text = f"{n_shown:,} of {total:,} {what} shown" + (f"; see {option}" if option else "")
    figure: Any = ax.figure
    if is_ours(figure):
        lines = filter(None, [figure.get_suptitle(), text])
        figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize="small")
    else:
        # The figure's title is its owner's, and a second line keeps clear of the panel's own.
        below = ax.get_title("right") or " " * bool(ax.get_title())
        ax.set_title("\n".join(filter(None, [text, below])), loc="right", fontsize="x-small")
