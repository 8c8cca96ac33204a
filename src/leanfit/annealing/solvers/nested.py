"""Nested supports of several sizes from the swap solver."""

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.solvers.eliminate import eliminate
from leanfit.annealing.solvers.objective import Fit, Objective
from leanfit.annealing.solvers.problem import Problem, Support
from leanfit.annealing.solvers.search import Found, rough_search, search, search_objective
from leanfit.annealing.solvers.swap import settle, swap


def nested_supports(problem: Problem, sizes: list[int]) -> list[Support]:
    """Return a support for each of the decreasing `sizes`, each within the one before.

    Descending from the largest size alone often misses the truth. So a rough descent only finds
    the most plausible size, the anchor; that is searched in full, and the others grow from it.
    """
    if len(sizes) == 1:
        return [search(problem, sizes[0]).support]
    objective, rough = _descend(problem, rough_search(problem, sizes[0]), sizes, swaps=False)
    anchor = int(np.argmin([information(problem, fit) for fit in rough]))
    larger = [objective.support(fit) for fit in rough[:anchor]]
    found = search(problem, sizes[anchor])
    objective, smaller = _descend(problem, found, sizes[anchor:], swaps=True)
    return _grow(problem, found, larger) + [objective.support(fit) for fit in smaller]


def _descend(
    problem: Problem, found: Found, sizes: list[int], swaps: bool
) -> tuple[Objective, list[Fit]]:
    """Fit each size within the last, starting from a support of the first."""
    objective = search_objective(problem, found.support.columns, found.search_ridge)
    fits = [objective.at(objective.everyone, found.support.coefs)]
    for size in sizes[1:]:
        fit = settle(objective, eliminate(objective, fits[-1], size))
        fits.append(swap(objective, fit, among=fits[-1].members) if swaps else fit)
    return objective, fits


def _grow(problem: Problem, found: Found, rough: list[Support]) -> list[Support]:
    """Rebuild each rough support, from the smallest up, around the one below it."""
    if not rough:
        return []
    anchor = found.support
    columns = joined(anchor.columns, rough[0].columns)
    objective = search_objective(problem, columns, found.search_ridge)
    fit = objective.at(objective.everyone[: len(anchor.columns)], anchor.coefs)
    grown = []
    for support in reversed(rough):
        members = joined(fit.members, np.flatnonzero(np.isin(columns, support.columns)))
        wide = objective.at(members, widened(fit.coefs, len(members)))
        narrow = eliminate(objective, wide, len(support.columns), n_protected=len(fit.members))
        fit = settle(objective, narrow)
        grown.append(objective.support(fit))
    return grown[::-1]


def information(problem: Problem, fit: Fit) -> float:
    """Return the deviance plus what searching for each feature would gain from noise alone."""
    n_responses, loss = len(fit.coefs), fit.point.value
    if problem.loss.is_quadratic:
        loss = n_responses * np.log(max(loss, 1e-12)) / 2
    price = np.log(len(problem.screening)) + n_responses - 1
    return float(problem.n_rows * loss + price * len(fit.members))


def joined(first: Ints, second: Ints) -> Ints:
    """Append to `first` the columns of `second` that it lacks."""
    return np.concatenate([first, np.setdiff1d(second, first, assume_unique=True)])


def widened(coefs: Floats, size: int) -> Floats:
    """Pad coefficients with zeros to `size` columns."""
    return np.hstack([coefs, np.zeros((len(coefs), size - coefs.shape[1]))])
