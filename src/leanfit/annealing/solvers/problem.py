"""One selection problem on standardised columns, and the form of its answers."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.progress import Progress
from leanfit.annealing.designs.standardised import INTERCEPT, Design
from leanfit.annealing.losses.base import Loss, Point


class Support(NamedTuple):
    """Columns of the design, the fixed ones first, and their (K, columns) coefficients."""

    columns: Ints
    coefs: Floats


@dataclass(frozen=True)
class Problem:
    """Minimise the loss plus ``ridge * sum((coefs / units)**2)`` over supports of a given size.

    A size counts the fixed columns, and so the intercept.

    Attributes
    ----------
    design, loss
    link_centres, link_scales : ndarray of shape (K,)
        They take the link back to the units of y.
    n_rows : float
        How many rows the weights stand for.
    fixed : ndarray of int
        The intercept, if there is one, and the included features.
    candidates : ndarray of int
        The other features that may enter, in order.
    ridge : float
    units : ndarray of float, one for each column
        A standardised coefficient over its unit is on the scale that the user penalises.
    start : Support
        The fixed columns before any fitting.
    start_point : Point
    screening : ndarray of float, one for each feature
        How promising it looks at the start.
    steps : list of Support, optional
        If given, the solver appends each step.
    """

    design: Design
    loss: Loss
    link_centres: Floats
    link_scales: Floats
    n_rows: float
    fixed: Ints
    candidates: Ints
    ridge: float
    units: Floats
    start: Support
    start_point: Point
    screening: Floats
    progress: Progress = False
    steps: list[Support] | None = field(default=None, repr=False)

    @property
    def curvature(self) -> float:
        """The mean curvature of the loss at the start: the scale of every ridge we add."""
        return float(self.start_point.curvature.sum())

    @property
    def usable(self) -> Ints:
        """The fixed columns, and then the candidates."""
        return np.append(self.fixed, self.candidates)

    @property
    def guide(self) -> Point:
        """The point whose gradient ranks the features at the start."""
        return guide_point(self.loss, self.start_link, self.start_point)

    @property
    def start_link(self) -> Floats:
        """The link before any fitting."""
        return self.loss.offset + self.start.coefs.sum(axis=1, keepdims=True)

    def restricted_to(self, columns: Ints) -> Self:
        """Return the problem with no fixed column or candidate but these."""
        is_kept = np.isin(self.fixed, columns)
        start = Support(self.fixed[is_kept], self.start.coefs.compress(is_kept, axis=1))
        candidates = np.intersect1d(self.candidates, columns)
        return replace(self, fixed=start.columns, candidates=candidates, start=start)

    def penalties(self, columns: Ints, extra: Floats | float = 0.0) -> Floats:
        """Return the second derivative of each column's penalty, with `extra` added."""
        return (2 * self.ridge / self.units[columns] ** 2 + extra) * (columns != INTERCEPT)


def guide_point(loss: Loss, link: Floats, point: Point) -> Point:
    """Return the loss's own `point` at `link`, or that of its pilot if it has one."""
    pilot = loss.pilot()
    return point if pilot is None else pilot.evaluate(link)


def strengths(coefs: Floats) -> Floats:
    """Return each column's sum of squares over the responses."""
    squares = coefs * coefs
    return squares[0] if len(coefs) == 1 else squares.sum(axis=0)


def largest(scores: Floats, count: int) -> Ints:
    """Return the positions of the `count` largest scores in order; a tie goes to the earlier."""
    if not 0 < count < len(scores):
        return np.arange(min(count, len(scores)))
    threshold = np.partition(scores, -count)[-count]
    chosen = (scores >= threshold).nonzero()[0]
    if len(chosen) == count:
        return chosen
    tied = (scores[chosen] == threshold).nonzero()[0]
    return np.delete(chosen, tied[count - len(chosen) :])
