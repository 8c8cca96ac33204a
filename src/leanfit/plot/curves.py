"""The annealing schedule and the margin losses, which need no fitted model."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from leanfit import annealing
from leanfit.plot.style import DASHES, colour, one_axes


def schedule(
    n_features: int = 1000,
    k: int = 10,
    n_iter: int = 500,
    mu: float | Sequence[float] = (0, 1, 10, 100, 300, 1000),
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot how many features the gradient solver keeps; its work is the area under a curve.

    Parameters
    ----------
    n_features, k, n_iter
        As in `leanfit.annealing.schedule`.
    mu : float or sequence of float
        Each gets a curve.
    ax : Axes, optional
    """
    curves = {each: annealing.schedule(n_features, k, n_iter, each) for each in np.atleast_1d(mu)}
    ax = one_axes(ax)
    for number, (each, counts) in enumerate(curves.items()):
        ax.plot(np.append(n_features, counts), color=colour(number), label=f"mu = {each:g}")
    ax.set(xlabel="iteration", ylabel="features kept", ylim=(0, None))
    ax.legend(frameon=False)
    return ax


def losses(
    margins: ArrayLike | None = None,
    names: str | Sequence[str] = ("logistic", "lorenz", "svm", "hinge"),
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot the losses of `FSAClassifier` against the margin.

    Parameters
    ----------
    margins : array-like, optional
        The default runs from -8 to 3.
    names : str or sequence of str
        The losses to draw.
    ax : Axes, optional
    """
    x = np.linspace(-8, 3, 441) if margins is None else np.sort(np.ravel(margins))
    curves = {name: annealing.margin_loss(x, name) for name in np.atleast_1d(names).tolist()}
    ax = one_axes(ax)
    for number, (name, values) in enumerate(curves.items()):
        ax.plot(x, values, color=colour(number), linestyle=DASHES[number], label=name)
    ax.set(xlabel="margin (negative is a wrong prediction)", ylabel="loss")
    ax.legend(frameon=False)
    return ax
