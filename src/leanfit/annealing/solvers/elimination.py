"""Backward elimination of terms, under a quadratic model of the objective."""

import numpy as np

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.threads import stop_if_cancelled
from leanfit.annealing.designs.gram_schmidt import subtract
from leanfit.annealing.solvers.blocks import quadratic_form
from leanfit.annealing.solvers.factorisation import invert
from leanfit.annealing.solvers.objective import Fit, Objective

# Unless the loss is quadratic, the Hessian is recomputed after removing this share of the terms.
_SHARE_PER_HESSIAN = 0.18


def eliminate(objective: Objective, fit: Fit, size: int, n_protected: int | None = None) -> Fit:
    """Reduce `fit` to `size` active terms, keeping its first `n_protected` (default: the fixed)."""
    n_protected = objective.problem.n_fixed_terms if n_protected is None else n_protected
    while (surplus := objective.size(fit.active) - size) > 0:
        stop_if_cancelled()
        inverse, count = invert(objective.hessian(fit)), surplus
        newton = objective.gradient(fit) @ inverse
        if objective.family.is_quadratic:
            coefs: Floats = fit.coefs - newton
        else:
            coefs = objective.line_search(fit, newton).coefs
            count = min(surplus, max(2, int(_SHARE_PER_HESSIAN * (size + surplus))))
        limits = n_protected, count, surplus
        fit = objective.at(*remove_terms(objective, fit.active, coefs, inverse, limits))
        objective.record(fit)
    return fit


def remove_terms(
    objective: Objective, active: Ints, coefs: Floats, inverse: Floats, limits: tuple[int, int, int]
) -> tuple[Ints, Floats]:
    """Remove terms one by one from the minimum `coefs`, overwriting the `inverse` Hessian.

    Each removal is the one that raises the objective least for the term's threshold. The `limits`
    are the numbers of terms to keep at the front, to remove now, and to remove in the end.
    """
    (n_protected, count, surplus), blocks = limits, objective.blocks(active)
    coefs, is_active, holds = coefs.copy(), np.ones(len(active), bool), blocks.n_interactions()
    holds[:n_protected] += len(holds)
    scratch = np.empty((blocks.width, blocks.width)), np.empty((len(coefs), blocks.width))
    terms = blocks.starts, blocks.thresholds, blocks.margins, holds, np.empty(len(holds))
    _remove_terms(inverse, coefs, is_active, terms, scratch, count, surplus)
    return active[is_active], coefs.compress(is_active, axis=1)


@kernel
def _remove_terms(
    inverse: Floats,
    coefs: Floats,
    is_active: Bools,
    terms: tuple[Ints, Floats, Ints, Ints, Floats],
    scratch: tuple[Floats, Floats],
    count: int,
    surplus: int,
) -> None:
    # `holds` counts each term's reasons to stay, such as its active interactions.
    starts, thresholds, margins, holds, costs = terms
    for done in range(count):
        for term in range(len(costs)):
            if is_active[starts[term]]:
                statistic = _wald_statistic(inverse, coefs, starts[term], starts[term + 1], scratch)
                costs[term] = statistic / thresholds[term]
        removed = _least_costly(costs, margins, holds, surplus - done)
        holds[removed] = 1
        for margin in margins[removed]:
            holds[margin] -= margin >= 0
        for column in range(starts[removed], starts[removed + 1]):
            _remove_column(inverse, coefs, is_active, column)


@step
def _wald_statistic(
    inverse: Floats, coefs: Floats, start: int, stop: int, scratch: tuple[Floats, Floats]
) -> float:
    matrix, vectors = scratch
    for a in range(stop - start):
        for output in range(len(coefs)):
            vectors[output, a] = coefs[output, start + a]
        for b in range(a, stop - start):
            matrix[a, b] = inverse[start + a, start + b]
    return quadratic_form(matrix, vectors, stop - start)


@step
def _least_costly(costs: Floats, margins: Ints, holds: Ints, surplus: int) -> int:
    """Return the cheapest term. An interaction shares its cost with the margins that it frees."""
    best, least = -1, np.inf
    for term in range(len(costs)):
        if holds[term]:
            continue
        cost, places = costs[term], 1
        for margin in margins[term]:
            is_freed = margin >= 0 and holds[margin] == 1 and places < surplus
            if is_freed and costs[margin] < costs[term]:
                cost, places = cost + costs[margin], places + 1
        if best < 0 or cost / places <= least:
            best, least = term, cost / places
    return best


@step
def _remove_column(inverse: Floats, coefs: Floats, is_active: Bools, column: int) -> None:
    is_active[column] = False
    pivot_row = inverse[column]
    for row in coefs:
        subtract(row, row[column] / pivot_row[column], pivot_row)
    for j in range(len(is_active)):
        if is_active[j]:
            subtract(inverse[j], inverse[j, column] / pivot_row[column], pivot_row)
