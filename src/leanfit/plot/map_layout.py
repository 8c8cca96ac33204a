"""Panels that have a map's own shape, and colour bars that follow its edge."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.transforms import Bbox

from leanfit._core.arrays import Array
from leanfit.plot.style import panels

# A map whose height is under this share of its width gets its bar below, and fewer columns.
_WIDE = 0.45
_MOST_SHAPE = 6
# The square inches of a single map and of one among several, and the longest side of any.
_AREAS, _LONGEST = (20, 6.5), 8
# Points: a bar's thickness, and its distance from the map's side or from its tick labels.
_THICKNESS, _BESIDE, _BELOW = 9, 8, 24
# Inches that each panel needs for its title, and for a bar with its labels.
_TITLE, _BAR = 0.4, 0.85


def map_panels(ax: Any, count: int, shape: float, is_shared: bool) -> tuple[Array, list[Axes]]:
    """Return the axes for maps whose height is `shape` times their width, and those with a bar."""
    shape, is_wide = np.clip(shape, 1 / _MOST_SHAPE, _MOST_SHAPE), shape < _WIDE
    width = min(math.sqrt(_AREAS[count > 1] / shape), _LONGEST, _LONGEST / shape)
    n_rows = math.ceil(count / (1 + (count > 3) if is_wide else 3))
    n_columns = math.ceil(count / n_rows)
    beside = 0 if is_wide else _BAR / (n_columns if is_shared else 1)
    below = _BAR / (n_rows if is_shared else 1) if is_wide else 0
    grid = panels(ax, count, n_columns, (width + 0.15 + beside, width * shape + _TITLE + below))
    if ax is None:
        # Unlike "constrained", this keeps the labels of axes with a fixed aspect in the figure.
        grid[0].figure.set_layout_engine("compressed")
        for k, panel in enumerate(grid):
            panel.tick_params(labelleft=k % n_columns == 0, labelbottom=k + n_columns >= count)
    else:
        for panel in grid:
            _make_room(panel, is_wide)
    last = n_columns - 1 if ax is None and not is_wide else -1
    return grid, [grid[last]] if is_shared else list(grid)


def add_colour_bar(ax: Axes, colours: ScalarMappable, label: str, shape: float) -> None:
    """Draw a bar as long as the map's right side or, for a wide map, below it."""
    figure: Any = ax.figure

    def place(*_: Any) -> Bbox:
        (left, bottom, width, height), point = ax.bbox.bounds, figure.dpi / 72
        box = left + width + _BESIDE * point, bottom, _THICKNESS * point, height
        if shape < _WIDE:
            top = bottom - _BELOW * point
            box = left + 0.15 * width, top - _THICKNESS * point, 0.7 * width, _THICKNESS * point
        return Bbox.from_bounds(*box).transformed(figure.transSubfigure.inverted())

    inset = ax.inset_axes((1, 0, 0.05, 1))
    inset.set_axes_locator(place)
    bar = figure.colorbar(colours, inset, orientation="horizontal" if shape < _WIDE else "vertical")
    bar.set_label(label, fontsize="small")
    inset.tick_params(labelsize="small")


def _make_room(ax: Axes, is_below: bool) -> None:
    """Move a user's axes away from the bar's side, and shrink them if no layout engine will."""
    figure: Any = ax.figure
    ax.set_anchor("N" if is_below else "W")
    if figure.get_layout_engine() is None:
        left, bottom, width, height = ax.get_position(original=True).bounds
        across, up = np.minimum(_BAR * figure.dpi / figure.bbox.size, [width / 2, height / 2])
        across, up = (0, up) if is_below else (across, 0)
        ax.set_position((left, bottom + up, width - across, height - up))
        ax.set_in_layout(True)
