"""The swap solver's nested path of sizes.

Eliminating from the largest size alone often misses the true features. So that only finds the most
plausible size, which is searched in full; the other sizes are built on it.
"""

import numpy as np

from leanfit.annealing.solvers.chance import annealed_support, separates_by_chance
from leanfit.annealing.solvers.elimination import eliminate
from leanfit.annealing.solvers.exchange import exchange, refit
from leanfit.annealing.solvers.objective import (
    Fit,
    Objective,
    Problem,
    Support,
    information_criterion,
    ordered_union,
    zero_padded,
)
from leanfit.annealing.solvers.swap import Found, search_objective, swap_search


def swap_supports(problem: Problem, sizes: list[int]) -> list[Support]:
    """Return a support for each of the decreasing `sizes`, each within the one before."""
    if len(sizes) == 1:
        if separates_by_chance(problem, sizes[0]):
            return [annealed_support(problem, sizes[0])]
        return [swap_search(problem, sizes[0]).support]
    larger = supports_above_plausible(problem, sizes)
    while True:
        searched = swap_search(problem, sizes[len(larger)])
        objective, fits = _larger_fits(problem, searched, larger)
        larger = list(map(objective.support, fits[:-1]))
        # Built on a good support, a larger size may turn out more plausible. It is searched next.
        if (best := _most_plausible(objective, fits)) == len(larger):
            break
        larger = larger[:best]
    objective, smaller = _smaller_fits(problem, searched, sizes[len(larger) :], exchanges=True)
    return larger + list(map(objective.support, smaller))


def supports_above_plausible(problem: Problem, sizes: list[int]) -> list[Support]:
    """Return rough supports of the decreasing `sizes`, until the most plausible size."""
    start = swap_search(problem, sizes[0], rough=True)
    objective, rough = _smaller_fits(problem, start, sizes, exchanges=False)
    return list(map(objective.support, rough[: _most_plausible(objective, rough)]))


def _most_plausible(objective: Objective, fits: list[Fit]) -> int:
    return int(np.argmin([information_criterion(objective, fit) for fit in fits]))


def _smaller_fits(
    problem: Problem, start: Found, sizes: list[int], exchanges: bool
) -> tuple[Objective, list[Fit]]:
    """Fit each size within the one before, from a support of the first."""
    objective = search_objective(problem, start.support.columns, start.ridge)
    fits = [objective.at(objective.all_indices, start.support.coefs)]
    for size in sizes[1:]:
        fit = refit(objective, eliminate(objective, fits[-1], size))
        fits.append(exchange(objective, fit, among=fits[-1].active) if exchanges else fit)
    return objective, fits


def _larger_fits(
    problem: Problem, searched: Found, rough: list[Support]
) -> tuple[Objective, list[Fit]]:
    """Rebuild each rough support so that it contains the one below, which at last is `searched`."""
    (held, coefs), ridge, next_best = searched
    columns = ordered_union(held, next_best, *(each.columns for each in rough[:1]))
    objective = search_objective(problem, columns, ridge)
    fits = [objective.at(objective.all_indices[: len(held)], coefs)]
    for support in reversed(rough):
        below, offered = fits[-1], objective.indices_of(np.append(support.columns, next_best))
        active = ordered_union(below.active, np.sort(offered))
        union = objective.at(active, zero_padded(below.coefs, len(active)))
        size = problem.grouping.count(support.columns)
        reduced = eliminate(objective, union, size, objective.size(below.active))
        fits.append(refit(objective, reduced))
    return objective, fits[::-1]
