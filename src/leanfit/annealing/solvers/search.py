"""The swap solver: anneal a pool of promising columns, eliminate, swap, and look at X again."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.progress import tracked
from leanfit.annealing.designs.standardised import INTERCEPT
from leanfit.annealing.solvers.anneal import anneal
from leanfit.annealing.solvers.eliminate import eliminate
from leanfit.annealing.solvers.objective import Fit, Objective
from leanfit.annealing.solvers.problem import Problem, Support, largest, strengths
from leanfit.annealing.solvers.swap import LEAST_GAIN, settle, swap

_MOST_READMISSIONS = 7
# The first search ridge, in mean curvatures over rows.
_FIRST_RIDGE, _FIRST_QUADRATIC_RIDGE = 1e-2, 1e-3
_SIGNAL_RIDGE = 2
_FIRMEST_RIDGE = 0.25
_RARITY_RIDGE, _PLAIN_KURTOSIS = 1 / 30, 6
# A support is clear when its weakest member is worth this many times the best outsider. The
# measure of worth is exact for a quadratic loss, and too low for the others.
_CLEAR, _QUADRATIC_CLEAR = 1.5, 4


class Found(NamedTuple):
    """A support, and the ridge that steadied its search. No reported fit has that ridge."""

    support: Support
    search_ridge: float


def search(problem: Problem, size: int) -> Found:
    """Look for the best support of `size` columns."""
    objective, fit, ridge = _steadied_fit(problem, size)
    fit = swap(objective, fit)
    has_choice = 0 < size - len(problem.fixed) < len(problem.candidates)
    rounds = has_choice * _MOST_READMISSIONS
    for _ in tracked(range(rounds), rounds, "Selecting", problem.progress):
        renewed, trial = _readmit(objective, fit, ridge)
        trial = swap(renewed, trial)
        if trial.members.max() < size or not trial.value < fit.value * (1 - LEAST_GAIN):
            break
        objective, fit = renewed, trial
    objective.record(fit)
    return Found(objective.support(fit), ridge)


def rough_search(problem: Problem, size: int) -> Found:
    """Find a fair support of `size` columns, with no swaps and no further pass over X."""
    objective, fit, ridge = _steadied_fit(problem, size)
    return Found(objective.support(fit), ridge)


def _steadied_fit(problem: Problem, size: int) -> tuple[Objective, Fit, float]:
    """Settle the first fit under the ridge that its signal calls for, and return that ridge too."""
    objective, fit = _first_fit(problem, size)
    ridge = _first_ridge(problem) + _signal_ridge(objective, fit)
    objective = _steadied(objective, ridge)
    return objective, settle(objective, objective.at(fit.members, fit.coefs)), ridge


def _first_fit(problem: Problem, size: int) -> tuple[Objective, Fit]:
    """Thin the pool that the first pass over X chose."""
    pilot = problem.loss.pilot()
    if pilot is None:
        promising = largest(problem.screening[problem.candidates], _pool_size(problem, size))
        columns = np.concatenate([problem.fixed, problem.candidates[promising]])
        objective = search_objective(problem, columns, _first_ridge(problem))
        return objective, _thin(objective, problem.start.coefs, size)
    start, ridge = pilot.evaluate(pilot.offset), problem.ridge / problem.curvature
    guide, fit = _first_fit(replace(problem, loss=pilot, start_point=start, ridge=ridge), size)
    fit = swap(guide, fit)
    objective = _steadied(replace(guide, problem=problem, loss=problem.loss), _first_ridge(problem))
    return objective, settle(objective, objective.at(fit.members, fit.coefs))


def _readmit(objective: Objective, fit: Fit, ridge: float) -> tuple[Objective, Fit]:
    """Pass over X, and pool the support with the columns that now look best.

    A clear support only meets a few newcomers. Any other is annealed again among many.
    """
    problem, support, size = objective.problem, objective.support(fit), len(fit.members)
    promise = np.zeros(len(problem.units))
    products = problem.design.correlate(problem.candidates, fit.point.gradient)
    promise[problem.candidates] = strengths(products)
    promise[support.columns] = 0
    is_clear = _is_clear(objective, fit, promise.max())
    if is_clear:
        promise[objective.columns] = 0
    count = max(2 * size, 30) if is_clear else _pool_size(problem, size)
    outsiders = promise.nonzero()[0]
    newcomers = outsiders[largest(promise[outsiders], count)]
    renewed = search_objective(problem, np.concatenate([support.columns, newcomers]), ridge)
    if is_clear:
        return renewed, fit._replace(members=renewed.everyone[:size])
    return renewed, _thin(renewed, support.coefs, size)


def _pool_size(problem: Problem, size: int) -> int:
    return max(16 * (size - len(problem.fixed)), 100)


def search_objective(problem: Problem, columns: Ints, ridge: float) -> Objective:
    """Pool `columns` in single precision, which is enough to compare supports."""
    return _steadied(Objective.on(problem, problem.loss.for_search(), columns, np.float32), ridge)


def _steadied(objective: Objective, ridge: float) -> Objective:
    """Add `ridge` to the user's, and more for a column that lives in a few rows.

    Such a column soon fits its rows perfectly. The loss is then flat in its coefficient, so
    elimination would take the best features for worthless.
    """
    problem = objective.problem
    penalties = problem.penalties(objective.columns, ridge)
    if not objective.loss.is_quadratic:
        kurtoses = objective.pool.power_sums(objective.loss.weights, 4)
        penalties += _RARITY_RIDGE / problem.n_rows * np.maximum(kurtoses - _PLAIN_KURTOSIS, 0)
    return replace(objective, penalties=penalties)


def _first_ridge(problem: Problem) -> float:
    share = _FIRST_QUADRATIC_RIDGE if problem.loss.is_quadratic else _FIRST_RIDGE
    return share * problem.curvature / problem.n_rows


def _thin(objective: Objective, coefs: Floats, size: int) -> Fit:
    """Anneal to about twice the features sought, and eliminate the rest."""
    k = size - objective.n_fixed
    # For a quadratic loss, eliminating a few dozen columns is exact, and quicker than annealing.
    fewest = 25 if objective.loss.is_quadratic else 5
    spare = min(max(k, fewest), int(objective.problem.n_rows - size) // 2)
    fit = anneal(objective, coefs, size + max(spare, 0))
    return settle(objective, eliminate(objective, fit, size))


def _signal_ridge(objective: Objective, fit: Fit) -> float:
    """Return a ridge that is firm when the signal is weak, and slight when it is clean."""
    problem = objective.problem
    signals = strengths(fit.coefs)[objective.columns[fit.members] != INTERCEPT]
    n_responses = len(fit.coefs)
    noise = 2 * fit.point.value if objective.loss.is_quadratic else max(1, n_responses - 1)
    wanted = _SIGNAL_RIDGE * noise * len(signals) / problem.n_rows
    firmest = _FIRMEST_RIDGE * problem.curvature
    return float(wanted / signals.sum()) if wanted < firmest * signals.sum() else firmest


def _is_clear(objective: Objective, fit: Fit, best_promise: float) -> bool:
    """Tell whether no outsider, taken alone, comes near the worth of any member."""
    worths = strengths(fit.coefs) / np.linalg.inv(objective.hessian(fit)).diagonal()
    margin = _QUADRATIC_CLEAR if objective.loss.is_quadratic else _CLEAR
    weakest = worths[objective.n_fixed :].min()
    return bool(margin * best_promise < weakest * fit.point.curvature.sum())
