"""The penalised loss over a pool of columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.interfaces import Pool
from leanfit.annealing.losses.base import Loss, Point
from leanfit.annealing.solvers.problem import Problem, Support, strengths

_SHRINK = 0.4
# Where a sharp hinge has no row in its bend, a Newton step can be 1e15 times too long.
_MOST_SHRINKS = 45
# A rise this small is rounding, which must not block the last steps of Newton's method.
_ROUNDING = 1e-13
# Hessian diagonals grow by these shares, which exceed the rounding of single and double precision.
_INFLATION = {4: 2e-6, 8: 1e-13}
_TINY = 1e-30


class Fit(NamedTuple):
    """Coefficients on some members of a pool, the fixed ones first, and what follows from them."""

    members: Ints
    coefs: Floats
    link: Floats
    penalties: Floats
    point: Point
    value: float


@dataclass(frozen=True)
class Objective:
    """A loss plus half of `penalties` times the squared coefficients, on the pool of `columns`.

    The first `n_fixed` columns never leave a fit.
    """

    problem: Problem
    loss: Loss
    columns: Ints
    pool: Pool
    penalties: Floats
    n_fixed: int
    inflation: float

    @classmethod
    def on(cls, problem: Problem, loss: Loss, columns: Ints, dtype: DTypeLike) -> Self:
        """Copy `columns` of the problem's design to a pool, under the user's ridge."""
        pool, penalties = problem.design.pool(columns, dtype), problem.penalties(columns)
        inflation = _INFLATION[np.dtype(dtype).itemsize]
        return cls(problem, loss, columns, pool, penalties, len(problem.fixed), inflation)

    @cached_property
    def everyone(self) -> Ints:
        """The positions of all the pool's columns."""
        return np.arange(len(self.columns))

    def members(self, columns: Ints) -> Ints:
        """Return the positions in the pool of some of the design's columns."""
        order = self.columns.argsort()
        return order[self.columns.searchsorted(columns, sorter=order)]

    def at(self, members: Ints, coefs: Floats) -> Fit:
        """Evaluate the objective afresh."""
        link = self.loss.offset + self.pool.combine(members, coefs)
        return self.at_link(members, coefs, link, self.penalties[members])

    def at_link(self, members: Ints, coefs: Floats, link: Floats, penalties: Floats) -> Fit:
        """Evaluate the objective where the link is known."""
        point = self.loss.evaluate(link)
        value = point.value + float(strengths(coefs) @ penalties) / 2
        return Fit(members, coefs, link, penalties, point, value)

    def slope(self, fit: Fit) -> Floats:
        """Return the gradient in the coefficients."""
        slope = self.pool.correlate(fit.members, fit.point.gradient)
        slope += fit.penalties * fit.coefs
        return slope

    def hessian(self, fit: Fit) -> Floats:
        """Return the working Hessian, which all links share."""
        hessian = self.pool.gram(fit.members, fit.point.curvature)
        diagonal = hessian.reshape(-1)[:: len(hessian) + 1]
        diagonal += self.inflation * diagonal + fit.penalties + _TINY
        return hessian

    def descend(self, fit: Fit, step: Floats, image: Floats | None = None) -> Fit:
        """Subtract as much of `step` as does no harm; `image` is its effect on the link."""
        image = self.pool.combine(fit.members, step) if image is None else image
        ceiling = fit.value + _ROUNDING * abs(fit.value)
        for _ in range(_MOST_SHRINKS):
            moved = self.at_link(fit.members, fit.coefs - step, fit.link - image, fit.penalties)
            if moved.value <= ceiling:
                return moved
            step, image = _SHRINK * step, _SHRINK * image
        return fit

    def support(self, fit: Fit) -> Support:
        """Express a fit in the columns of the design."""
        return Support(self.columns[fit.members], fit.coefs)

    def record(self, fit: Fit) -> None:
        """Add a step to the trace, if one is kept."""
        if self.problem.steps is not None:
            self.problem.steps.append(self.support(fit))
