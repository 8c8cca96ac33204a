"""Drawing labelled rows and class centroids."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from leanfit._core.arrays import Floats, Ints
from leanfit._core.table import read_matching_table
from leanfit.discriminant.inputs import LabelledRows
from leanfit.plot.style import INK, colour, marker


def read_rows(model: Any, X: Any, y: Any) -> tuple[Floats, Ints]:
    """Return the rows as numbers, and each one's position in the model's classes."""
    check_is_fitted(model)
    data = LabelledRows.read(partial(read_matching_table, model), X, y, None)
    data.table.check_finite()
    return data.table.values, data.codes_among(model.classes_)


def draw_rows(ax: Axes, points: Floats, codes: Ints) -> None:
    """Scatter two-column `points` by class, more faintly the more there are."""
    crowding = np.clip(np.log10(len(points) / 200) / 1.5, 0, 1)
    for k in np.unique(codes):
        x, y = points[codes == k].T
        ax.scatter(
            x,
            y,
            s=22 - 17 * crowding,
            alpha=0.75 - 0.35 * crowding,
            color=colour(k),
            marker=marker(k),
            linewidths=0,
            rasterized=len(points) > 5000,
        )


def draw_centroids(ax: Axes, centroids: Floats) -> None:
    """Mark each class's two-column centroid."""
    for k, (x, y) in enumerate(centroids):
        ax.scatter(
            x, y, s=100, color=colour(k), marker=marker(k), edgecolors=INK, linewidths=1.3, zorder=4
        )


def draw_histograms(ax: Axes, values: Floats, codes: Ints) -> None:
    """Overlay one histogram for each class, on shared bins."""
    edges = np.histogram_bin_edges(values, int(np.clip(2 * len(values) ** 0.5, 10, 60)))
    for k in np.unique(codes):
        counts = np.histogram(values[codes == k], edges)[0]
        ax.stairs(
            counts, edges, fill=True, facecolor=(colour(k), 0.45), edgecolor=colour(k), linewidth=1
        )
