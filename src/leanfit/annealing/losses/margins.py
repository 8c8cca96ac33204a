"""Losses for two classes, as functions of the margin: the link times a label of 1 or -1."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from leanfit._core.arrays import Floats
from leanfit._core.options import check_choice
from leanfit.annealing.losses.base import Loss, Point

# Where a loss is flat, a trace of curvature keeps the Hessian invertible.
_FLAT = 1e-9
# A wide bend lets Newton's method see which features matter.
_SEARCH_WIDTH = 0.5
_HINGE_WIDTHS = (0.1, 1e-2, 1e-3, 1e-4)


class Terms(NamedTuple):
    """Each margin's loss, slope and working curvature, and its true curvature if that differs."""

    losses: Floats
    slopes: Floats
    curvatures: Floats
    true_curvatures: Floats | None = None


class MarginLoss(Loss):
    """A loss whose targets are 1 or -1."""

    @abstractmethod
    def terms(self, margins: Floats) -> Terms:
        """Return the loss of each margin, with its derivatives."""

    def evaluate(self, link: Floats) -> Point:
        """Return the loss and its derivatives at `link`."""
        losses, slopes, curvatures, true = self.terms(link[0] * self.targets[0])
        return Point(
            float(losses @ self.weights),
            slopes * self._signed_weights,
            curvatures * self.weights,
            None if true is None else partial(np.multiply, true * self.weights),
        )

    @cached_property
    def _signed_weights(self) -> Floats:
        return self.targets * self.weights


class Logistic(MarginLoss):
    """log(1 + exp(-margin))."""

    published_step = 20.0

    def terms(self, margins: Floats) -> Terms:
        """Return the loss of each margin, with its derivatives."""
        odds = np.exp(-np.abs(margins))
        likelier = 1 / (1 + odds)
        losses = np.log1p(odds) - np.minimum(margins, 0)
        # The odds are at most 1, so this picks them or 1 without a branch to mispredict.
        wrong = np.maximum(odds, margins <= 0) * likelier
        return Terms(losses, -wrong, odds * likelier * likelier)

    def first_intercept(self) -> Floats:
        """Return the log odds of the second class, less the mean offset."""
        second = self.targets > 0
        log_odds = np.log((second @ self.weights) / (~second @ self.weights))
        return log_odds - self.offset @ self.weights

    def curvature_bound(self, start: Point) -> float:
        """Return the curvature at a margin of 0."""
        return 0.25


@dataclass(frozen=True)
class Lorenz(MarginLoss):
    """log(1 + (1 - margin)²) below a margin of 1. It is not convex."""

    searching: bool = False

    def terms(self, margins: Floats) -> Terms:
        """Work with the curvature of a parabola above the loss, since its own can be negative."""
        shortfalls = np.maximum(1 - margins, 0)
        squares = shortfalls**2
        curvatures = np.where(margins < 1, 2 / (1 + squares), _trace(margins))
        true = None if self.searching else curvatures * (1 - squares) / (1 + squares)
        return Terms(np.log1p(squares), -shortfalls * curvatures, curvatures, true)

    def curvature_bound(self, start: Point) -> float:
        """Return the curvature just below a margin of 1."""
        return 2.0

    def for_search(self) -> Self:
        """Return the loss with which the swap solver compares supports."""
        return replace(self, searching=True)


@dataclass(frozen=True)
class SmoothedHinge(MarginLoss):
    """The hinge, with its corner replaced by a parabola from 1 - `width` to 1 + `width`."""

    width: float = 0.1
    searching: bool = False

    def terms(self, margins: Floats) -> Terms:
        """Work with the curvature of a parabola above the loss, since its own is mostly 0."""
        band = 2 * self.width
        shortfalls = np.maximum(1 + self.width - margins, 0)
        bent = np.minimum(shortfalls, band)
        trace = _FLAT if self.searching else _trace(margins)
        curvatures = np.where(shortfalls > 0, 1 / np.maximum(shortfalls, band), trace)
        true = None if self.searching else np.where(shortfalls > band, trace, curvatures)
        return Terms(bent * (shortfalls - bent / 2) / band, -bent / band, curvatures, true)

    def curvature_bound(self, start: Point) -> float:
        """Return the curvature of the parabola."""
        return 1 / (2 * self.width)

    def for_search(self) -> Self:
        """Return the loss with which the swap solver compares supports."""
        return replace(self, width=_SEARCH_WIDTH, searching=True)


class Hinge(SmoothedHinge):
    """max(0, 1 - margin), reached by narrowing the parabola once the features are chosen."""

    def for_final_fit(self) -> list[Self]:
        """Return ever sharper hinges."""
        return [replace(self, width=width) for width in _HINGE_WIDTHS]


def _trace(margins: Floats) -> Floats:
    """Return a trace of curvature that fades, so that a far outlier cannot hold back a step."""
    return _FLAT / (1 + margins**2)


MARGIN_LOSSES: dict[str, type[MarginLoss]] = {
    "logistic": Logistic,
    "lorenz": Lorenz,
    "svm": SmoothedHinge,
    "hinge": Hinge,
}


def margin_loss(margins: ArrayLike, loss: str = "logistic") -> Floats:
    """Return the loss that `FSAClassifier` charges at each margin.

    Parameters
    ----------
    margins : array-like
        The link times the label, written as 1 or -1. A negative margin is a wrong prediction.
    loss : {"logistic", "lorenz", "svm", "hinge"}, default "logistic"

    Examples
    --------
    >>> margin_loss([-9, 0, 2], "hinge")
    array([10.,  1.,  0.])
    >>> margin_loss([-9, 0, 2], "lorenz").round(2)
    array([4.62, 0.69, 0.  ])
    """
    kind = MARGIN_LOSSES[check_choice("loss", loss, MARGIN_LOSSES)]
    values, no_rows = np.asarray(margins, dtype=np.float64), np.empty((1, 0))
    if kind is Hinge:
        return np.maximum(1 - values, 0)
    return kind(no_rows, no_rows[0], no_rows).terms(values).losses
