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

MOST_ROUNDS = 8
# Pools hold so many columns for each feature sought, and at least so many in all.
_POOL = 16, 100
_CHECKING_POOL = 8, 30
# The first search ridge, in mean curvatures over rows.
_FIRST_RIDGE, _FIRST_QUADRATIC_RIDGE = 1e-2, 1e-3
_SIGNAL_RIDGE = 3
_FIRMEST_RIDGE = 0.25
# A support is clear when its weakest member is worth this many times the best outsider.
_CLEAR = 4


class Found(NamedTuple):
    """A support, and the ridge that steadied its search. No reported fit has that ridge."""

    support: Support
    search_ridge: float


def search(problem: Problem, size: int, rounds: int = MOST_ROUNDS, swaps: bool = True) -> Found:
    """Look for the best support of `size` columns, with one pass over X a round."""
    k = size - len(problem.fixed)
    ridge = _FIRST_QUADRATIC_RIDGE if problem.loss.is_quadratic else _FIRST_RIDGE
    ridge *= problem.curvature / problem.n_rows
    promise = problem.screening[problem.candidates]
    objective = _pooled(problem, problem.fixed, problem.candidates, promise, _POOL, k, ridge)
    fit = _thin(objective, problem.start.coefs, size)
    ridge += _signal_ridge(objective, fit)
    objective = replace(objective, penalties=problem.penalties(objective.columns, ridge))
    fit = settle(objective, objective.at(fit.members, fit.coefs))
    fit = swap(objective, fit) if swaps else fit

    further = rounds - 1 if 0 < k < len(problem.candidates) else 0
    for _ in tracked(range(further), further, "Selecting", problem.progress):
        support = objective.support(fit)
        outsiders = np.setdiff1d(problem.candidates, support.columns, assume_unique=True)
        promise = strengths(problem.design.correlate(outsiders, fit.point.gradient))
        is_clear = _is_clear(objective, fit, promise)
        if is_clear and not swaps:
            break
        shape = _CHECKING_POOL if is_clear else _POOL
        renewed = _pooled(problem, support.columns, outsiders, promise, shape, k, ridge)
        if is_clear:
            trial = renewed.at(renewed.everyone[:size], support.coefs)
        else:
            trial = _thin(renewed, support.coefs, size)
        trial = swap(renewed, trial) if swaps else trial
        if trial.members.max() < size or not trial.value < fit.value * (1 - LEAST_GAIN):
            break
        objective, fit = renewed, trial
    objective.record(fit)
    return Found(objective.support(fit), ridge)


def _pooled(
    problem: Problem,
    members: Ints,
    outsiders: Ints,
    promise: Floats,
    shape: tuple[int, int],
    k: int,
    ridge: float,
) -> Objective:
    """Pool `members` with the most promising of the `outsiders`."""
    chosen = outsiders[largest(promise, max(shape[0] * k, shape[1]))]
    columns = np.concatenate([members, chosen])
    return Objective.on(problem, problem.loss.for_search(), columns, ridge, np.float32)


def _thin(objective: Objective, coefs: Floats, size: int) -> Fit:
    """Anneal to about twice the features sought, and eliminate the rest."""
    k = size - objective.n_fixed
    spare = min(max(k, 5), int(objective.problem.n_rows - size) // 2)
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


def _is_clear(objective: Objective, fit: Fit, promise: Floats) -> bool:
    """Tell whether no outsider, taken alone, comes near the worth of any member."""
    worths = strengths(fit.coefs) / objective.inverse_hessian(fit).diagonal()
    weakest = worths[objective.n_fixed :].min()
    return bool(_CLEAR * promise.max() < weakest * fit.point.curvature.sum())
