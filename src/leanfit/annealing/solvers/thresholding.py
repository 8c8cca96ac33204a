"""Nested fits under a ridge: fit, keep the largest coefficients, and fit again.

Where the ridge dominates the Hessian, removing a column costs in proportion to its squared
coefficient. So this is backward elimination, at a small part of its price.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.solvers.annealing import largest_coefs
from leanfit.annealing.solvers.dual import Dual, prefers_dual
from leanfit.annealing.solvers.final import ridge_fit
from leanfit.annealing.solvers.newton import EXACT, NewtonOptions
from leanfit.annealing.solvers.objective import (
    Fit,
    Objective,
    Problem,
    screening_gradient,
    squared_norms,
    zero_padded,
)
from leanfit.annealing.solvers.swap import n_screened

# Half the weakest relative ridge that cross-validation tries, so that it is strong in every fold.
_STRONG = 0.05
# Beyond this many columns, the working set holds just twice the largest size.
_LARGEST_WORKING_SET = 1000
# A Gram matrix of more multiplications than this is formed once, and only rescaled afterwards.
_COSTLY_GRAM = 1e8
# With fewer rows than this for each feature, a search mostly fits noise.
ROWS_PER_FEATURE = 3
# The last step squares the error, which leaves about six digits of each coefficient.
_NEWTON = NewtonOptions(steps=100, gain=1e-6, inner_steps=200, may_keep_hessian=True)
_QUADRATIC = NewtonOptions(steps=1, gain=0)


def is_strong(problem: Problem) -> bool:
    """Tell whether the ridge is so strong that a whole path comes from thresholding."""
    return problem.relative_ridge >= _STRONG


class RidgePaths:
    """The paths of one problem under several ridges, which share their first step if they can."""

    def __init__(self) -> None:
        self._start: _Start | None = None
        self._screening: Floats | None = None

    def descend(
        self, problem: Problem, sizes: list[int], protected: Ints
    ) -> tuple[Objective, list[Fit]]:
        """Fit each of the decreasing `sizes`. All hold the `protected` columns, fixed ones first.

        No cut removes more than half of the other terms.
        """
        objective, fit = self._fit_working_set(problem, sizes[0], protected)
        units, fits = problem.units[objective.columns], []
        count, n_protected = objective.size(fit.active), problem.grouping.count(protected)
        for size in sizes:
            while count > size:
                objective.record(fit)
                count, columns = (
                    max(size, (count + n_protected) // 2),
                    objective.columns[fit.active],
                )
                scaled = fit.coefs / units[fit.active]
                kept = largest_coefs(problem, columns, scaled, count, len(protected))
                fit = _fit(objective, fit.active[kept], fit.coefs.take(kept, axis=1))
            fits.append(fit)
        objective.record(fit)
        return objective, fits

    def _fit_working_set(
        self, problem: Problem, size: int, protected: Ints
    ) -> tuple[Objective, Fit]:
        k, start = size - problem.grouping.count(protected), self._start
        if problem.spares_included:
            if self._screening is None:
                self._screening = _adjusted_screening(problem)
            problem = replace(problem, screening=self._screening)
        most = max(2 * k, int(_LARGEST_WORKING_SET / problem.mean_width))
        columns = problem.screened(min(n_screened(k), most), protected)
        if start is None or not np.array_equal(start.objective.columns, columns):
            start = _Start.on(problem, columns)
        objective = replace(start.objective, problem=problem).with_penalty(0)
        active = objective.all_indices
        dual = start.dual if prefers_dual(objective, active) else None
        fit = _fit(objective, active, start.coefs, dual)
        self._start = start._replace(coefs=fit.coefs)
        return objective, fit


class _Start(NamedTuple):
    """A working set, its dual, and the coefficients of its latest fit."""

    objective: Objective
    dual: Dual | None
    coefs: Floats

    @classmethod
    def on(cls, problem: Problem, columns: Ints) -> "_Start":
        """Copy the columns, and form the one matrix that serves all ridges."""
        objective = Objective.on(problem, columns)
        coefs = zero_padded(problem.start.coefs, len(columns))
        active, weights = objective.all_indices, problem.family.weights
        if prefers_dual(objective, active):
            return cls(objective, Dual(objective, active), coefs)
        if problem.family.is_quadratic or len(weights) * len(columns) ** 2 > _COSTLY_GRAM:
            objective = objective.with_gram()
        return cls(objective, None, coefs)


def _adjusted_screening(problem: Problem) -> Floats:
    """Return each feature's squared gradient once the included ones have been fitted."""
    objective = Objective.on(problem, problem.fixed)
    fit = _fit(objective, objective.all_indices, problem.start.coefs)
    gradient = screening_gradient(problem.family, fit.linpred, fit.loss)
    return squared_norms(problem.design.correlate(np.arange(len(problem.screening)), gradient))


def _fit(objective: Objective, active: Ints, coefs: Floats, dual: Dual | None = None) -> Fit:
    family = objective.family
    # Newton's method does not converge quadratically on a loss that the search has to smooth.
    options = _NEWTON if family.for_search() is family else _NEWTON._replace(gain=EXACT.gain)
    return ridge_fit(objective, active, coefs, _QUADRATIC if family.is_quadratic else options, dual)
