"""The published solver (Barbu, She, Ding and Gramajo, 2017): a gradient step, then a cut."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from leanfit._core.arrays import Floats, Ints
from leanfit._core.progress import tracked
from leanfit.annealing.designs.interfaces import Columns
from leanfit.annealing.solvers.anneal import strongest
from leanfit.annealing.solvers.problem import Problem, Support
from leanfit.annealing.solvers.schedule import schedule

# The survivors are copied once they are this share of the columns.
_SHARE_COPIED = 1 / 8
# With no cap, a loss this many times the first has diverged.
_DIVERGED = 1e6
_ROUNDING = 1e-9


@dataclass(frozen=True)
class GradientOptions:
    """The user's settings; an `eta` of None is the published step for the loss."""

    n_iter: int
    mu: float
    eta: float | None
    cap_eta: bool


def descend_and_cut(
    problem: Problem, sizes: list[int], options: GradientOptions
) -> tuple[list[Support], float]:
    """Return the support at each of the decreasing `sizes` on one run, and the last step size."""
    n_fixed = len(problem.fixed)
    columns = np.concatenate([problem.fixed, problem.candidates])
    counts = n_fixed + schedule(
        len(problem.candidates), sizes[-1] - n_fixed, options.n_iter, options.mu
    )
    eta = problem.loss.published_step if options.eta is None else options.eta
    if options.cap_eta:
        eta = min(eta, _safe_step(problem, columns))
    descent = _Descent(problem, columns, eta, options.cap_eta)
    supports: list[Support] = []
    for count in tracked(counts, len(counts), "Annealing", problem.progress):
        descent.step()
        for size in sizes[len(supports) : -1]:
            if size >= count:
                descent.cut(size)
                supports.append(descent.support)
        descent.cut(count)
        if problem.steps is not None:
            problem.steps.append(descent.support)
    return [*supports, descent.support], descent.eta


class _Descent:
    """Gradient descent from zero on the user's scale, over ever fewer columns."""

    def __init__(self, problem: Problem, columns: Ints, eta: float, is_guarded: bool) -> None:
        self.eta = eta
        self.support = Support(columns, np.zeros((len(problem.loss.offset), len(columns))))
        self._problem, self._is_guarded = problem, is_guarded
        self._source: Columns = problem.design
        self._members = columns
        self._point = problem.loss.evaluate(problem.loss.offset)
        self._first_loss = self._point.value

    def step(self) -> None:
        """Take one step. Where curvature has no bound, a guarded step halves until it descends."""
        columns, coefs = self.support
        penalties = self._problem.penalties(columns)
        slope = self._source.correlate(self._members, self._point.gradient) + penalties * coefs
        direction = slope * self._problem.units[columns] ** 2
        ceiling = self._value(penalties) + _ROUNDING * self._first_loss
        self._move_to(columns, coefs - self.eta * direction)
        while self._is_guarded and self._value(penalties) > ceiling:
            self.eta /= 2
            self._move_to(columns, coefs - self.eta * direction)
        if not self._is_guarded and not self._point.value <= _DIVERGED * (1 + self._first_loss):
            raise ValueError(
                f"The gradient solver diverged with eta={self.eta:g}. "
                "Lower eta, or leave cap_eta=True."
            )

    def cut(self, count: int) -> None:
        """Keep the `count` largest coefficients."""
        problem, (columns, coefs) = self._problem, self.support
        if count >= len(columns):
            return
        kept = strongest(coefs / problem.units[columns], count, len(problem.fixed))
        self._members = self._members[kept]
        if self._source is problem.design and count <= _SHARE_COPIED * len(problem.units):
            self._source = problem.design.pool(columns[kept], np.float64)
            self._members = np.arange(count)
        self._move_to(columns[kept], coefs.take(kept, axis=1))

    def _move_to(self, columns: Ints, coefs: Floats) -> None:
        loss = self._problem.loss
        self.support = Support(columns, coefs)
        self._point = loss.evaluate(loss.offset + self._source.combine(self._members, coefs))

    def _value(self, penalties: Floats) -> float:
        return self._point.value + float((penalties * self.support.coefs**2).sum()) / 2


def _safe_step(problem: Problem, columns: Ints) -> float:
    """Return one over the objective's largest curvature, at which every step descends."""
    design, roots = problem.design, np.sqrt(problem.loss.weights)
    squared_units = problem.units[columns] ** 2

    def multiply(vector: Floats) -> Floats:
        products = design.correlate(columns, (roots * vector.ravel())[None])
        return roots * design.combine(columns, products * squared_units)[0]

    gram = LinearOperator((len(roots), len(roots)), multiply, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(len(roots))
    [top] = eigsh(gram, k=1, v0=start, tol=1e-2, return_eigenvectors=False)
    return float(1 / (problem.loss.curvature_bound(problem.start_point) * top + 2 * problem.ridge))
