"""Rows in Fisher's discriminant coordinates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.options import check_count
from leanfit.discriminant import LDA
from leanfit.plot.classes import draw_centroids, draw_histograms, draw_rows, read_rows
from leanfit.plot.formulas import of_rows
from leanfit.plot.omissions import note_omissions
from leanfit.plot.style import axes_grid, class_legend, one_axes

_MOST_PAIRED = 5


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Rows and class means on a model's discriminants, with each axis's title."""

    rows: Floats
    codes: Ints
    centroids: Floats
    titles: list[str]

    @staticmethod
    def of(model: LDA, X: Any, y: Any) -> "Coordinates":
        """Project labelled rows."""
        if not isinstance(model, LDA):
            raise ValueError(
                f"{type(model).__name__} has no discriminant coordinates. Plot an LDA or GipsLDA."
            )
        values, codes = read_rows(model, X, y)
        centre = model.priors_ @ model.means_
        shares = zip(model.get_feature_names_out(), model.explained_variance_ratio_, strict=True)
        titles = [f"{name} ({share:.1%})" for name, share in shares]
        rows, centroids = ((points - centre) @ model.scalings_ for points in (values, model.means_))
        return Coordinates(rows, codes, centroids, titles)

    def draw(self, ax: Axes, across: int = 0, up: int = 1) -> None:
        """Scatter the rows and centroids on two of the axes."""
        draw_rows(ax, self.rows[:, [across, up]], self.codes)
        draw_centroids(ax, self.centroids[:, [across, up]])
        ax.set(xlabel=self.titles[across], ylabel=self.titles[up])


@of_rows
def discriminants(
    model: Any, X: Any, y: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the rows on the first two discriminants, or as histograms if there is only one.

    Parameters
    ----------
    model : fitted LDA or GipsLDA
    X, y : array-like
        The rows to show and their classes.
    ax : Axes, optional
    """
    coordinates = Coordinates.of(model, X, y)
    ax = one_axes(ax)
    if len(coordinates.titles) == 1:
        draw_histograms(ax, coordinates.rows[:, 0], coordinates.codes)
        ax.set(xlabel=coordinates.titles[0], ylabel="rows")
    else:
        coordinates.draw(ax)
    class_legend(ax, model.classes_)
    return ax


@of_rows
def pairs(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    n_components: int | None = None,
    ax: Any = None,
) -> Array:
    """Plot each pair of discriminants, with histograms on the diagonal.

    Parameters
    ----------
    model : fitted LDA or GipsLDA
    X, y : array-like
        The rows to show and their classes.
    n_components : int, optional
        How many discriminants to show. The default is all, up to five.
    ax : array of Axes of shape (n_components, n_components), optional

    Returns
    -------
    ndarray of Axes
    """
    coordinates = Coordinates.of(model, X, y)
    available = len(coordinates.titles)
    count = (
        min(available, _MOST_PAIRED)
        if n_components is None
        else check_count("n_components", n_components)
    )
    if count > available:
        raise ValueError(f"n_components is {count}, but the model has {available} discriminants.")
    side = max(5, 1.9 * count)
    grid = axes_grid(ax, (count, count), (side, side))
    for (row, column), axes in np.ndenumerate(grid):
        if row == column:
            draw_histograms(axes, coordinates.rows[:, row], coordinates.codes)
            axes.set(xlabel=coordinates.titles[row], ylabel=coordinates.titles[row], yticks=[])
        else:
            coordinates.draw(axes, column, row)
        if row:
            axes.sharex(grid[0, column])
        axes.label_outer()
    class_legend(grid[0, -1], model.classes_)
    note_omissions(grid[0, -1], count, available, "discriminants", "n_components")
    return grid
