"""What a solver asks of a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit.annealing.losses.recession import Cone, entrywise_cone

# At this link a hinge has long been flat, and an exponential tail has not yet rounded to 0.
_TAIL = 30.0
# A term that has a minimum is rising again by this link.
_BEYOND_ANY_TARGET = 1e100


class Point(NamedTuple):
    """A mean loss and its derivatives in the link, which has shape (K, n).

    Attributes
    ----------
    value : float
    gradient : ndarray of shape (K, n)
    curvature : ndarray of shape (n,)
        One number a row, never negative, that stands in for the Hessian of every response.
    hessian_times : callable, optional
        Multiplies by the true Hessian, where that is not `curvature`.
    link_curvatures : callable, optional
        Returns that Hessian's (K, n) diagonal, for links that matter only relative to each other.
    """

    value: float
    gradient: Floats
    curvature: Floats
    hessian_times: Callable[[Floats], Floats] | None = None
    link_curvatures: Callable[[], Floats] | None = None


@dataclass(frozen=True)
class Loss(ABC):
    """The weighted mean of a loss over some rows. Twice its value is the family's deviance.

    Attributes
    ----------
    targets : ndarray with one column for each row
    weights : ndarray of shape (n,)
        They sum to 1 and are positive; `on` makes them so.
    offset : ndarray of shape (K, n)
        The link of a model whose coefficients are all 0.
    """

    targets: Floats
    weights: Floats
    offset: Floats

    is_quadratic: ClassVar[bool] = False
    # The step of the published algorithm.
    published_step: ClassVar[float] = 1.0

    @abstractmethod
    def evaluate(self, link: Floats) -> Point:
        """Return the loss and its derivatives at `link`, which includes the offset."""

    def on(self, rows: Ints) -> Self:
        """Return the mean loss over some of the rows."""
        weights = self.weights[rows]
        targets, offset = self.targets.take(rows, axis=1), self.offset.take(rows, axis=1)
        return replace(self, targets=targets, weights=weights / weights.sum(), offset=offset)

    @property
    def unit(self) -> float:
        """The user's loss over this one, if `standardised` scaled the loss but not the link."""
        return 1.0

    @property
    def informative_weights(self) -> Floats:
        """The weights, with 0 for any row whose link the loss does not depend on."""
        return self.weights

    @cached_property
    def cone(self) -> Cone | None:
        """The directions in which the loss falls for ever, or None if it always has a minimum.

        This reads them off the gradient far out, which suits any sum of one term for each entry of
        the link. A loss that couples entries must override it.
        """
        may_rise, may_fall = self._falls_for_ever(1), self._falls_for_ever(-1)
        return entrywise_cone(may_rise, may_fall) if (may_rise | may_fall).any() else None

    def _falls_for_ever(self, sign: int) -> Bools:
        with np.errstate(all="ignore"):
            near, far = (
                sign * self.evaluate(np.full(self.offset.shape, sign * link)).gradient
                for link in (_TAIL, _BEYOND_ANY_TARGET)
            )
        return (near < 0) & ~(far > 0)

    def held_out(self, train: Ints, test: Ints) -> Callable[[Floats], float]:
        """Return the mean loss of the `test` rows, as a function of the link of all rows."""
        loss = self.on(test)
        return lambda link: loss.evaluate(link[:, test]).value

    def first_intercept(self) -> Floats:
        """Return a good intercept for a model with no features, one for each response."""
        return np.zeros(len(self.offset))

    def pilot(self) -> "Loss | None":
        """Return a loss with a like link, if one is a safer guide while the support is far off."""
        return None

    def curvature_bound(self, start: Point) -> float:
        """Return the largest curvature of one row's loss or, if it has none, that at `start`."""
        return float((start.curvature / self.weights).max())

    def standardised(self, centre: bool, separately: bool) -> tuple[Self, Floats, Floats]:
        """Return this loss on a unit scale, and the centres and scales that restore its link."""
        return self, np.zeros(len(self.offset)), np.ones(len(self.offset))

    def for_search(self) -> Self:
        """Return the loss with which the swap solver compares supports."""
        return self

    def for_final_fit(self) -> list[Self]:
        """Return the losses to minimise in turn on a chosen support."""
        return [self]
