"""Decision regions of a model of two features."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.stats import chi2

from leanfit._core.arrays import Floats
from leanfit._core.options import is_number
from leanfit._core.table import column_names
from leanfit.plot.classes import draw_centroids, draw_rows, read_rows
from leanfit.plot.formulas import of_rows
from leanfit.plot.labels import literal
from leanfit.plot.style import INK, class_legend, colour, one_axes

_GRID_POINTS = 300


@of_rows
def boundaries(
    model: Any, X: Any, y: ArrayLike | None = None, *, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Plot a two-feature classifier's regions, with rows, centroids and covariance ellipses.

    Parameters
    ----------
    model : any of the five classifiers, fitted on two features
    X, y : array-like
        The rows to show and their classes.
    prob : float, default 0.95
        The share of each class's fitted Gaussian that its ellipse holds.
    ax : Axes, optional
    """
    values, codes = read_rows(model, X, y)
    if values.shape[1] != 2:
        raise ValueError(
            f"boundaries needs a model of two features, and this one has {values.shape[1]}. "
            "Fit on two columns, or on the first two of an LDA's transform."
        )
    if not is_number(prob, 0, 1) or prob in (0, 1):
        raise ValueError(f"prob must lie between 0 and 1; got {prob!r}.")
    ax = one_axes(ax)
    draw_rows(ax, values, codes)
    covariances = np.broadcast_to(model.covariance_, (len(model.classes_), 2, 2))
    for k, (mean, covariance) in enumerate(zip(model.means_, covariances, strict=True)):
        ax.plot(*_ellipse(mean, covariance, prob).T, color=colour(k), linewidth=1.3)
    draw_centroids(ax, model.means_)
    _shade_regions(ax, model)
    across, up = column_names(model)
    ax.set(xlabel=literal(across, 60), ylabel=literal(up, 45))
    class_legend(ax, model.classes_)
    return ax


def _ellipse(mean: Floats, covariance: Floats, prob: float) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 200)
    spreads = np.sqrt(covariance.diagonal())
    lag = np.arccos(np.clip(covariance[0, 1] / (spreads.prod() or 1), -1, 1))
    return mean + chi2.ppf(prob, 2) ** 0.5 * spreads * np.cos(angles[:, None] + [0, lag])


def _shade_regions(ax: Axes, model: Any) -> None:
    xs, ys = np.meshgrid(
        *(np.linspace(*limits, _GRID_POINTS) for limits in (ax.get_xlim(), ax.get_ylim()))
    )
    grid = np.column_stack([xs.ravel(), ys.ravel()])
    scores = model.decision_function(
        grid if model.columns_ is None else pd.DataFrame(grid, columns=model.columns_)
    )
    scores = scores if scores.ndim == 2 else np.column_stack([np.zeros(len(grid)), scores])
    winners, leaders = scores.argmax(axis=1), np.sort(scores, axis=1)[:, -2:]
    for k in np.unique(winners):
        # The lead over the best rival is continuous, so its zero contour is smooth.
        lead = scores[:, k] - np.where(winners == k, leaders[:, 0], leaders[:, 1])
        lead = lead.clip(-1e6, 1e6).reshape(xs.shape)
        ax.contourf(xs, ys, lead, [0, np.inf], colors=[colour(k)], alpha=0.12, zorder=0)
        if lead.min() < 0:
            ax.contour(xs, ys, lead, [0], colors=INK, linewidths=0.8, zorder=1)
