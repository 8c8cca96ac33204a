"""From a problem to solutions: select the columns, and refit them."""

import warnings
from copy import copy
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from scipy import sparse

from leanfit._core.arrays import Ints, allow_overflow
from leanfit._core.compile import announced_compilation
from leanfit._core.threads import serial_blas
from leanfit._core.weights import Weighting
from leanfit.annealing.designs.base import INTERCEPT
from leanfit.annealing.designs.centred import CentredWorkingSet
from leanfit.annealing.inference import infer, selects_nothing
from leanfit.annealing.inputs import SelectionOptions
from leanfit.annealing.searching import select_unaliased
from leanfit.annealing.solvers.final import final_fit
from leanfit.annealing.solvers.objective import (
    PRIOR_SD,
    Fit,
    Objective,
    Problem,
    Support,
)
from leanfit.annealing.solvers.thresholding import ROWS_PER_FEATURE, RidgePaths, is_strong
from leanfit.annealing.state import Solution, Trace, overall

# Ridges, each with its decreasing numbers of features.
Grid: TypeAlias = dict[float, list[int]]

# The swap solver inverts Hessians of about twice as many columns as it selects.
_MOST_FEATURES = 2000


def feasible_sizes(problem: Problem, sizes: list[int], stacklevel: int = 3) -> list[int]:
    """Cap decreasing sizes at the usable features, and warn of sizes that the data cannot fill."""
    usable, n_rows = problem.n_usable, len(problem.design.rows)
    if sizes[0] > usable:
        warnings.warn(
            f"k={sizes[0]} is more than the {usable} columns of X that are neither constant nor "
            "excluded, so all of those are kept.",
            stacklevel=stacklevel,
        )
        sizes = [usable, *(size for size in sizes if size < usable)]
    if sizes[0] > (most := n_rows - problem.has_intercept) and not problem.ridge:
        warnings.warn(
            f"{n_rows} rows cannot determine the coefficients of {sizes[0]} features, so at most "
            f"{most} are kept. Lower k, or set ridge above 0.",
            stacklevel=stacklevel,
        )
    return sizes


def solve(
    problem: Problem, options: SelectionOptions, ks: list[int], weighting: Weighting | None = None
) -> list[Solution]:
    """Return nested models of the decreasing sizes `ks`; too large a size gets the largest.

    Given the rows' `weighting`, the largest model has its inference, if it selects nothing.
    """
    return solve_grid(problem, options, {problem.ridge: ks}, weighting)[problem.ridge]


@allow_overflow
def solve_grid(
    problem: Problem, options: SelectionOptions, grid: Grid, weighting: Weighting | None = None
) -> dict[float, list[Solution]]:
    """Do the same for each ridge and its sizes. The strong ridges share a working set."""
    steps: list[Support] | None = [] if options.keep_trace else None
    paths, solutions = RidgePaths(), {}
    with serial_blas, announced_compilation(options.progress):
        for ridge, ks in grid.items():
            scaled = ridge / problem.family.loss_scale
            own = replace(problem, ridge=scaled, progress=options.progress, steps=copy(steps))
            sizes = _capped_sizes(own, options, ks)
            found = _solutions(own, options, sorted(set(sizes), reverse=True), paths, weighting)
            if own.steps is not None:
                trace = _trace(own, own.steps)
                found = [replace(each, trace=trace) for each in found]
            by_size = {len(each.selected) + problem.has_intercept: each for each in found}
            solutions[ridge] = [by_size[min(size, max(by_size))] for size in sizes]
    return solutions


def _capped_sizes(problem: Problem, options: SelectionOptions, ks: list[int]) -> list[int]:
    """Return the number of columns, the intercept among them, that each k can have."""
    most = problem.n_usable
    if not problem.ridge:
        determined = len(problem.design.rows) - options.fit_intercept
        most = min(most, max(determined, len(options.include)))
    if min(ks[0], most) > _MOST_FEATURES:
        raise ValueError(
            f"k is {ks[0]:,}, and the limit is {_MOST_FEATURES:,}. For a model that dense, use "
            "scikit-learn's ridge or lasso."
        )
    return [min(k, most) + options.fit_intercept for k in ks]


def _solutions(
    problem: Problem,
    options: SelectionOptions,
    sizes: list[int],
    paths: RidgePaths,
    weighting: Weighting | None,
) -> list[Solution]:
    """Search for the sizes that repay a search, and reach the larger ones by thresholding."""
    n_larger = _count_thresholded(problem, options, sizes)
    larger, searched, protected, solutions = sizes[:n_larger], sizes[n_larger:], problem.fixed, []
    if searched:
        chosen, aliased = select_unaliased(problem, options, searched)
        objective, protected = chosen.objective, chosen.supports[0].columns
        has_minimum = True
        for columns, coefs in reversed(chosen.supports):
            active = objective.indices_of(columns)
            fit, has_minimum = final_fit(objective, active, coefs, chosen.spreads, not has_minimum)
            solutions.append(_solution(objective, fit, has_minimum, aliased, chosen.eta))
    if larger:
        objective, fits = paths.descend(problem, larger, protected)
        solutions += [_solution(objective, fit, True, protected[:0], None) for fit in fits[::-1]]
        fit = fits[0]
    if weighting is not None and selects_nothing(problem, sizes[0], largest := solutions[-1]):
        solutions[-1] = replace(largest, inference=infer(objective, fit, largest, weighting))
    return solutions


def _count_thresholded(problem: Problem, options: SelectionOptions, sizes: list[int]) -> int:
    """Count the sizes of a path at which exchanges would not improve a ridge fit."""
    n_fixed = len(problem.fixed)
    is_path = sum(size > n_fixed for size in sizes) > 1
    if not (problem.ridge and is_path and options.gradient is None):
        return 0
    if is_strong(problem):
        return len(sizes)
    most = n_fixed + problem.n_rows / ROWS_PER_FEATURE
    return sum(size > most for size in sizes)


def _solution(
    objective: Objective, fit: Fit, has_minimum: bool, aliased: Ints, eta: float | None
) -> Solution:
    """Take a fit back to the units of X and y."""
    problem, columns = objective.problem, objective.columns[fit.active]
    family, design = problem.family, problem.design
    scaled, is_intercept = (
        family.identified(fit.coefs * problem.y_scales[:, None]),
        columns == INTERCEPT,
    )
    order = columns.argsort()[is_intercept.sum() :]
    selected, effects = columns[order], scaled.take(order, axis=1)
    coefs = effects * design.factors[selected]
    intercepts = problem.y_centres + scaled @ is_intercept - coefs @ design.centres[selected]
    linpred = fit.linpred
    if isinstance(objective.working_set, CentredWorkingSet):
        linpred = linpred + objective.working_set.removed(fit.active, fit.coefs)
    if not family.has_intercept:
        linpred, intercepts = linpred - intercepts[:, None], np.zeros_like(intercepts)
    return Solution(
        selected,
        coefs,
        effects,
        intercepts,
        deviance=2 * fit.loss.value * problem.deviance_scale,
        prior_sd=None if has_minimum else PRIOR_SD,
        aliased=aliased,
        parameters=family.fitted_parameters(linpred),
        eta=eta,
        trace=None,
    )


def _trace(problem: Problem, steps: list[Support]) -> Trace:
    features, effects = [np.empty(0, dtype=int)], [np.empty(0)]
    for columns, coefs in steps:
        features.append(columns[columns != INTERCEPT])
        effects.append(overall(coefs * problem.y_scales[:, None])[columns != INTERCEPT])
    entries = np.concatenate(effects), np.concatenate(features), np.cumsum(list(map(len, features)))
    return Trace(sparse.csr_array(entries, shape=(len(steps), len(problem.screening))))
