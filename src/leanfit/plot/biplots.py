"""Rows, centroids and variables in one picture."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from leanfit._core.arrays import Floats
from leanfit._core.options import check_count
from leanfit._core.table import column_names
from leanfit.discriminant import LDA
from leanfit.plot.classes import draw_centroids, draw_rows
from leanfit.plot.coordinates import Coordinates
from leanfit.plot.formulas import of_rows
from leanfit.plot.labels import POINTS, literals, margin_for, spread_out
from leanfit.plot.omissions import note_omissions
from leanfit.plot.style import INK, class_legend, one_axes

_ARROW = {"arrowstyle": "-|>", "color": INK, "linewidth": 1, "shrinkA": 0, "shrinkB": 0}
_LEADER = {"arrowstyle": "-", "color": "#999999", "linewidth": 0.6, "linestyle": ":", "shrinkB": 0}


@of_rows
def biplot(
    model: Any, X: Any, y: ArrayLike | None = None, *, n_arrows: int = 10, ax: Axes | None = None
) -> Axes:
    """Plot rows, class centroids and the variables that weigh most on the first two discriminants.

    An arrow is a row of `scalings_` times that column's standard deviation within classes, so
    units do not matter. All arrows share one magnification. Those that point towards a centroid,
    or straight away from it, are the variables that set its class apart.

    Parameters
    ----------
    model : fitted LDA or GipsLDA
    X, y : array-like
        The rows to show and their classes.
    n_arrows : int, default 10
        How many of the longest arrows to draw.
    ax : Axes, optional
    """
    coordinates = Coordinates.of(model, X, y)
    loadings = _standardised_scalings(model)[:, :2]
    lengths = np.linalg.norm(loadings, axis=1)
    longest = np.argsort(-lengths, kind="stable")[: check_count("n_arrows", n_arrows)]
    longest = longest[lengths[longest] > 0]
    names = literals(np.array(column_names(model))[longest], 24)
    arrows = loadings[longest]
    if len(arrows):
        reach = np.abs(coordinates.rows[:, :2]).max(axis=0)
        arrows = arrows * 0.75 / (np.abs(arrows) / np.maximum(reach, 1)).max()

    ax = one_axes(ax, (8, max(5.5, 0.2 * len(names) + 1)))
    if arrows.shape[1] == 1:
        _draw_line(ax, coordinates, arrows[:, 0], names, literals(model.classes_, 24))
    else:
        class_legend(ax, model.classes_)
        _draw_plane(ax, coordinates, arrows, names)
    note_omissions(ax, len(arrows), int(np.count_nonzero(lengths)), "variables", "n_arrows")
    return ax


def _standardised_scalings(model: LDA) -> Floats:
    scaling = model.covariance_estimates().scaling
    spreads = np.zeros(scaling.n_columns)
    spreads[scaling.used] = scaling.spreads
    return model.scalings_ * spreads[:, None]


def _draw_line(
    ax: Axes, coordinates: Coordinates, arrows: Floats, names: list[str], classes: list[str]
) -> None:
    """Give each class a strip of its rows, and below them each variable a line of its own."""
    strips = 2.0 * np.arange(len(classes), 0, -1)
    jitter = np.random.default_rng(0).uniform(-0.6, 0.6, len(coordinates.codes))
    draw_rows(
        ax,
        np.column_stack([coordinates.rows[:, 0], strips[coordinates.codes] + jitter]),
        coordinates.codes,
    )
    draw_centroids(ax, np.column_stack([coordinates.centroids[:, 0], strips]))
    lines = -np.arange(len(arrows))
    for tip, height in zip(arrows, lines, strict=True):
        ax.annotate("", (tip, height), (0, height), arrowprops=_ARROW)
    ax.update_datalim(np.column_stack([arrows, lines]))
    ax.axvline(0, color="#BBBBBB", linewidth=0.8, zorder=0)
    ax.set_yticks([*strips, *lines], [*classes, *names])
    ax.set(xlabel=coordinates.titles[0], ylim=(-len(arrows), strips[0] + 1.2))


def _draw_plane(ax: Axes, coordinates: Coordinates, arrows: Floats, names: list[str]) -> None:
    """Draw the arrows, and stack their names in the side margins where nothing can hide them."""
    coordinates.draw(ax)
    ax.update_datalim([(0, 0), *arrows])
    ax.autoscale_view()
    on_right = arrows[:, 0] >= 0
    margins = [margin_for(ax, np.compress(side, names)) for side in (~on_right, on_right)]
    left, right = ax.get_xlim()
    whole = (right - left) / (1 - sum(margins))
    ax.set_xlim(left - margins[0] * whole, right + margins[1] * whole)

    for side, x, align in ((~on_right, left, "right"), (on_right, right, "left")):
        heights = spread_out(ax, arrows[side, 1])
        leader = {**_LEADER, "relpos": (float(align == "right"), 0.5)}
        for name, tip, y in zip(np.compress(side, names), arrows[side], heights, strict=True):
            ax.annotate("", tip, (0, 0), arrowprops=_ARROW, zorder=5)
            ax.annotate(
                name, tip, (x, y), arrowprops=leader, ha=align, va="center", fontsize=POINTS
            )
