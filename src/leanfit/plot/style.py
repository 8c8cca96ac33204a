"""The look that all plots share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from leanfit._core.arrays import Array
from leanfit.plot.labels import literals

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
# Their number is prime to that of the colours, so 56 classes get distinct pairs.
_MARKERS = "os^DvP<X"
DASHES = ("-", "--", "-.", ":")
INK, MUTED = "#222222", "#BBBBBB"
_LEGEND_ROWS = 20
# Marks the figures that we made, and so may resize.
_OURS = "leanfit"


def colour(k: int) -> str:
    """Return the colour of class `k`."""
    return _COLOURS[k % len(_COLOURS)]


def dashes(k: int) -> str:
    """Return a line style that changes each time the colours repeat."""
    return DASHES[k // len(_COLOURS) % len(DASHES)]


def marker(k: int) -> str:
    """Return the marker of class `k`."""
    return _MARKERS[k % len(_MARKERS)]


def one_axes(ax: Axes | None, size: tuple[float, float] = (6.5, 5)) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    return axes_grid(ax, (1, 1), size)[0, 0]


def panels(ax: Any, count: int, most_columns: int, size: tuple[float, float]) -> Array:
    """Return the `count` given axes, or wrap as many of one `size` into a new figure."""
    n_rows = 1 if ax is not None else -(-count // most_columns)
    n_columns = -(-count // n_rows)
    flat = axes_grid(
        ax, (n_rows, n_columns), (0.8 + size[0] * n_columns, 0.4 + size[1] * n_rows)
    ).ravel()
    for spare in flat[count:]:
        spare.remove()
    return flat[:count]


def axes_grid(ax: Any, shape: tuple[int, int], size: tuple[float, float]) -> Array:
    """Return the given axes arranged in `shape`, or those of a new figure."""
    if ax is None:
        figure, ax = plt.subplots(*shape, figsize=size, layout="constrained", squeeze=False)
        figure.set_gid(_OURS)
        for axes in ax.flat:
            axes.spines[["top", "right"]].set_visible(False)
    grid = np.asarray(ax, dtype=object)
    if grid.size != shape[0] * shape[1]:
        raise ValueError(f"This plot needs {shape[0]} x {shape[1]} axes, but ax has {grid.size}.")
    return grid.reshape(shape)


def is_ours(figure: Any) -> bool:
    """Tell whether we made a figure, and so may change it."""
    return bool(figure.get_gid() == _OURS)


def class_legend(ax: Axes, classes: Sequence[Any] | Array) -> None:
    """Put the key to the classes beside `ax`."""
    handles = [
        Line2D([], [], color=colour(k), marker=marker(k), linestyle="") for k in range(len(classes))
    ]
    legend_beside(ax, handles, literals(classes, 24))


def legend_beside(ax: Axes, handles: list[Line2D], labels: list[str]) -> None:
    """Put a key beside `ax`, and widen the figure for it if we made it."""
    figure: Any = ax.figure
    if is_ours(figure) and len(figure.axes) > 1:
        # The key of a grid may be taller than one panel.
        legend = _legend(figure, handles, labels, loc="outside right upper")
    else:
        legend = panel_legend(ax, handles, labels)
    if is_ours(figure):
        figure.set_figwidth(figure.get_figwidth() + legend.get_window_extent().width / figure.dpi)


def panel_legend(ax: Axes, handles: list[Line2D], labels: list[str]) -> Any:
    """Put a key to the right of one panel, where nothing is drawn."""
    return _legend(ax, handles, labels, loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0)


def widen_for_legends(axes: Array) -> None:
    """Add to a figure the width of the widest key in each column of its panels."""
    figure, widths = axes[0].figure, dict[int, float]()
    for ax in axes:
        if (legend := ax.get_legend()) is not None:
            column = ax.get_subplotspec().colspan.start
            widths[column] = max(widths.get(column, 0), legend.get_window_extent().width)
    figure.set_figwidth(figure.get_figwidth() + sum(widths.values()) / figure.dpi)


def _legend(owner: Any, handles: list[Line2D], labels: list[str], **place: Any) -> Any:
    n_columns, blanks = -(-len(labels) // _LEGEND_ROWS), ["label"] * len(labels)
    legend = owner.legend(
        handles, blanks, frameon=False, fontsize="small", ncols=n_columns, **place
    )
    # Set afterwards, because Matplotlib drops labels that start with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return legend
