"""The swap solver, for one size.

It compares supports under a search ridge of its own, which no reported fit has. docs/algorithms.md
gives the measurements behind the constants.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.progress import tracked
from leanfit.annealing.designs.base import INTERCEPT
from leanfit.annealing.solvers.annealing import anneal
from leanfit.annealing.solvers.blocks import kurtoses, whitened
from leanfit.annealing.solvers.elimination import eliminate
from leanfit.annealing.solvers.exchange import LEAST_GAIN, exchange, refit, try_doubtful_exchanges
from leanfit.annealing.solvers.factorisation import invert
from leanfit.annealing.solvers.objective import (
    Fit,
    Objective,
    Problem,
    Support,
    squared_norms,
)

# Passes over X after the one that screens. One is usual on easy data.
_MOST_PASSES = 7
# The terms screened into a working set. Half as many for each feature lowered recovery.
_SCREENED_PER_FEATURE, SMALLEST_WORKING_SET = 16, 100
# The initial search ridge, in mean curvatures over the number of rows.
_INITIAL_RIDGE, _INITIAL_QUADRATIC_RIDGE = 1e-2, 1e-3
# The multiple of the noise-to-signal ratio that is added to it, and the most, in mean curvatures.
_SIGNAL_RIDGE, _LARGEST_RIDGE = 2, 0.25
# A column's further ridge, over the number of rows, for each unit of kurtosis above the ordinary.
_KURTOSIS_RIDGE, _ORDINARY_KURTOSIS = 1 / 30, 6
# A support is well ahead if removing any column costs this many times what adding any would gain,
# were it orthogonal to the rest. That cost is exact for a quadratic loss, and too low for others.
_LEAD, _QUADRATIC_LEAD = 1.5, 4
_NEXT_BEST = 4
# Elimination takes cubic time, so it gets at most this many spare terms, plus a quarter of k.
_MOST_SPARE = 50
# Up to this size double precision is as quick, and its rounding hardly ever decides a near tie.
_CELLS_IN_CACHE = 2**16


class Found(NamedTuple):
    """A support, the search ridge that chose it, and the terms that would gain most beside it."""

    support: Support
    ridge: float
    next_best: Ints


def n_screened(k: int) -> int:
    """Return the number of terms from which to choose `k`."""
    return max(_SCREENED_PER_FEATURE * k, SMALLEST_WORKING_SET)


def swap_search(problem: Problem, size: int, *, rough: bool = False) -> Found:
    """Search for a good support of `size` terms.

    A `rough` search makes no further pass over X, and no exchanges but under a surrogate loss.
    """
    k = size - problem.n_fixed_terms

    # 1. Screen the columns by their gradient, and reduce the best to `size`.
    first, screened = surrogate_problem(problem), problem.screened(n_screened(k), problem.fixed)
    objective = search_objective(first, screened, _initial_ridge(first))
    fit = _reduce(objective, problem.start.coefs, size)
    if first is not problem:
        fit = exchange(objective, fit)
        objective = replace(objective, problem=problem, family=problem.family)
        objective = _regularised(objective, _initial_ridge(problem))
        fit = refit(objective, objective.at(fit.active, fit.coefs))

    # 2. Set the search ridge from the signal-to-noise ratio of that fit.
    ridge = _initial_ridge(problem) + _signal_ridge(objective, fit)
    objective = _regularised(objective, ridge)
    fit = refit(objective, objective.at(fit.active, fit.coefs))
    next_best = problem.candidates[:0]
    if rough:
        return Found(objective.support(fit), ridge, next_best)

    # 3. Exchange active terms for inactive ones.
    fit = exchange(objective, fit)

    # 4. Screen all of X again at the current fit, and repeat while a new term lowers the
    # objective. A support well ahead is only offered a few exchanges; others are reduced afresh.
    n_passes = _MOST_PASSES if 0 < k < problem.n_candidates else 0
    for _ in tracked(range(n_passes), n_passes, "Selecting", problem.progress):
        support = objective.support(fit)
        others, n_active = problem.candidates_beside(support.columns), len(fit.active)
        scores = squared_norms(problem.design.correlate(others, fit.loss.gradient))
        next_best = _promising(problem, others, scores, _NEXT_BEST)
        if is_ahead := _is_ahead(objective, fit, problem.grouping.worth(others, scores).max()):
            scores *= problem.are_outside(others, objective.columns)
        count = max(2 * size, 30) if is_ahead else n_screened(k)
        screened = _promising(problem, others, scores, count)
        renewed = search_objective(problem, np.append(support.columns, screened), ridge)
        kept = fit._replace(active=renewed.all_indices[:n_active])
        trial = exchange(renewed, kept if is_ahead else _reduce(renewed, support.coefs, size))
        if trial.active.max() < n_active or not _is_better(renewed, trial, kept):
            break
        objective, fit = renewed, trial

    # 5. Among few terms, a user can see that a better support was missed.
    if not problem.family.is_quadratic and 0 < k < problem.n_candidates <= SMALLEST_WORKING_SET:
        fit = try_doubtful_exchanges(objective, fit)
    objective.record(fit)
    return Found(objective.support(fit), ridge, next_best)


def _promising(problem: Problem, columns: Ints, scores: Floats, count: int) -> Ints:
    """Return the columns of the best `count` terms, without any that are worth nothing."""
    count = min(count, int(np.count_nonzero(problem.grouping.worth(columns, scores))))
    return columns[problem.grouping.best(columns, scores, count)]


def _is_better(objective: Objective, trial: Fit, fit: Fit) -> bool:
    grouping, columns = objective.problem.grouping, objective.columns
    price = grouping.price(columns[trial.active]) - grouping.price(columns[fit.active])
    return trial.value + price * objective.price_unit(trial) < fit.value * (1 - LEAST_GAIN)


def surrogate_problem(problem: Problem) -> Problem:
    """Return the problem under the family's surrogate loss, or itself if there is none."""
    family = problem.family.surrogate()
    if family is None:
        return problem
    start_loss, ridge = family.evaluate(family.offset), problem.ridge / problem.curvature
    return replace(problem, family=family, start_loss=start_loss, ridge=ridge)


def _reduce(objective: Objective, coefs: Floats, size: int) -> Fit:
    """Anneal the working set to at most twice the terms sought, eliminate the rest, and refit."""
    problem = objective.problem
    k, room = size - problem.n_fixed_terms, problem.n_rows / problem.mean_width - size
    # For a quadratic loss, eliminating a few dozen columns is exact, and quicker than annealing.
    fewest = int(25 / problem.mean_width) if objective.family.is_quadratic else 0
    spare = min(max(k, fewest, 5), _MOST_SPARE + k // 4, int(room) // 2)
    fit = anneal(objective, coefs, size + max(spare, 0))
    return refit(objective, eliminate(objective, fit, size))


def search_objective(problem: Problem, columns: Ints, ridge: float) -> Objective:
    """Copy `columns` to a working set. Single precision is enough to compare supports."""
    is_small = len(columns) * len(problem.design.rows) <= _CELLS_IN_CACHE
    objective = Objective.on(problem, columns, np.float64 if is_small else np.float32)
    return _regularised(replace(objective, family=problem.family.for_search()), ridge)


def _regularised(objective: Objective, ridge: float) -> Objective:
    """Add `ridge` to the user's, and more for a column whose variance is that of a few rows.

    Such a column soon fits those rows perfectly. The loss is then flat in its coefficient, so
    elimination would remove the best features first.
    """
    problem = objective.problem
    penalties = problem.penalties(objective.columns, ridge)
    if not objective.family.is_quadratic:
        blocks = objective.blocks(objective.all_indices)
        excess = (
            kurtoses(objective.working_set, problem.family.weights, blocks) - _ORDINARY_KURTOSIS
        )
        penalties += _KURTOSIS_RIDGE / problem.n_rows * np.maximum(excess, 0)
    return replace(objective, penalties=penalties)


def _initial_ridge(problem: Problem) -> float:
    share = _INITIAL_QUADRATIC_RIDGE if problem.family.is_quadratic else _INITIAL_RIDGE
    return share * problem.curvature / problem.n_rows


def _signal_ridge(objective: Objective, fit: Fit) -> float:
    """Return a ridge in proportion to the noise variance over the mean squared coefficient."""
    problem = objective.problem
    signals = squared_norms(fit.coefs)[objective.columns[fit.active] != INTERCEPT]
    noise = 2 * fit.loss.value if objective.family.is_quadratic else max(1, len(fit.coefs) - 1)
    wanted = _SIGNAL_RIDGE * noise * len(signals) / problem.n_rows
    most = _LARGEST_RIDGE * problem.curvature
    return float(wanted / signals.sum()) if wanted < most * signals.sum() else most


def _is_ahead(objective: Objective, fit: Fit, best_score: float) -> bool:
    """Tell whether every removal costs far more than the best squared gradient could gain."""
    blocks = objective.blocks(fit.active)
    statistics = squared_norms(whitened(invert(objective.hessian(fit)), blocks, fit.coefs.T).T)
    costs = (blocks.sums(statistics) / blocks.thresholds)[objective.problem.n_fixed_terms :]
    factor = _QUADRATIC_LEAD if objective.family.is_quadratic else _LEAD
    return bool(factor * best_score < costs.min() * fit.loss.curvature.sum())
