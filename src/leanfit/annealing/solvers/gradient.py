"""The published solver (Barbu, She, Ding and Gramajo, 2017): a gradient step, then a cut."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from leanfit._core.arrays import Floats, Ints
from leanfit._core.options import check_count, check_non_negative
from leanfit._core.progress import tracked
from leanfit.annealing.designs.base import Columns
from leanfit.annealing.solvers.objective import Problem, Support
from leanfit.annealing.solvers.reduction import largest_coefs

# The paper's defaults.
N_ITER, MU = 500, 300.0
# The active columns are copied to a working set once they are this share of X.
_SHARE_COPIED = 1 / 8
# With no cap, a loss this many times the first has diverged.
_DIVERGED = 1e6
# A rise of this share of the first loss is rounding.
_ROUNDING = 1e-9


def schedule(n_features: int, k: int, n_iter: int = N_ITER, mu: float = MU) -> Ints:
    """Return how many features the gradient solver keeps after each of its iterations.

    After iteration e that is ``k + (n_features - k) * max(0, (n_iter - 2e) / (2e·mu + n_iter))``,
    rounded down. It reaches k half-way, and sooner the larger `mu` is.

    Examples
    --------
    >>> schedule(1000, 10, n_iter=8, mu=1)
    array([604, 340, 151,  10,  10,  10,  10,  10])
    """
    k = check_count("k", k, minimum=0)
    surplus = check_count("n_features", n_features, minimum=k) - k
    doubled = 2 * np.arange(1, check_count("n_iter", n_iter) + 1)
    remaining = surplus * np.maximum(n_iter - doubled, 0)
    return k + (remaining // (doubled * check_non_negative("mu", mu) + n_iter)).astype(int)


class GradientOptions(NamedTuple):
    """The user's options; an `eta` of None is the published step for the loss."""

    n_iter: int
    mu: float
    eta: float | None
    cap_eta: bool


def gradient_supports(
    problem: Problem, sizes: list[int], options: GradientOptions
) -> tuple[list[Support], float]:
    """Return the support at each of the decreasing `sizes` on one run, and the last step size."""
    n_fixed = len(problem.fixed)
    columns = problem.usable
    counts = n_fixed + schedule(
        len(problem.candidates), sizes[-1] - n_fixed, options.n_iter, options.mu
    )
    eta = problem.family.published_step if options.eta is None else options.eta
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

    def __init__(self, problem: Problem, columns: Ints, eta: float, backtracks: bool) -> None:
        self.eta = eta
        self.support = Support(columns, np.zeros((len(problem.family.offset), len(columns))))
        self._problem, self._backtracks = problem, backtracks
        self._source: Columns = problem.design
        self._indices = columns
        self._point = problem.family.evaluate(problem.family.offset)
        self._first_loss = self._point.value

    def step(self) -> None:
        """Take one step. Curvature may have no bound, so a capped step halves until it descends."""
        columns, coefs = self.support
        penalties = self._problem.penalties(columns)
        gradient = self._source.correlate(self._indices, self._point.gradient) + penalties * coefs
        direction = gradient * self._problem.units[columns] ** 2
        ceiling = self._value(penalties) + _ROUNDING * self._first_loss
        self._move_to(columns, coefs - self.eta * direction)
        while self._backtracks and self._value(penalties) > ceiling:
            self.eta /= 2
            self._move_to(columns, coefs - self.eta * direction)
        if not self._backtracks and not self._point.value <= _DIVERGED * (1 + self._first_loss):
            raise ValueError(
                f"The gradient solver diverged with eta={self.eta:g}. "
                "Lower eta, or leave cap_eta=True."
            )

    def cut(self, count: int) -> None:
        """Keep the `count` largest coefficients."""
        problem, (columns, coefs) = self._problem, self.support
        if count >= len(columns):
            return
        kept = largest_coefs(coefs / problem.units[columns], count, len(problem.fixed))
        self._indices = self._indices[kept]
        if self._source is problem.design and count <= _SHARE_COPIED * len(problem.units):
            self._source = problem.design.gather(columns[kept], np.float64)
            self._indices = np.arange(count)
        self._move_to(columns[kept], coefs.take(kept, axis=1))

    def _move_to(self, columns: Ints, coefs: Floats) -> None:
        family = self._problem.family
        self.support = Support(columns, coefs)
        self._point = family.evaluate(family.offset + self._source.combine(self._indices, coefs))

    def _value(self, penalties: Floats) -> float:
        return self._point.value + float((penalties * self.support.coefs**2).sum()) / 2


def _safe_step(problem: Problem, columns: Ints) -> float:
    """Return one over the objective's largest curvature, at which every step descends."""
    design, roots = problem.design, np.sqrt(problem.family.weights)
    squared_units = problem.units[columns] ** 2

    def multiply(vector: Floats) -> Floats:
        products = design.correlate(columns, (roots * vector.ravel())[None])
        return roots * design.combine(columns, products * squared_units)[0]

    gram = LinearOperator((len(roots), len(roots)), multiply, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(len(roots))
    [top] = eigsh(gram, k=1, v0=start, tol=1e-2, return_eigenvectors=False)
    return float(1 / (problem.family.curvature_bound(problem.start_loss) * top + 2 * problem.ridge))
