"""Backward elimination: remove the column whose loss the others make up for best, and repeat."""

import numpy as np

from leanfit._core.arrays import Bools, Floats
from leanfit._core.compile import kernel, step
from leanfit.annealing.solvers.objective import Fit, Objective

# Unless the loss is quadratic, the Hessian is renewed after this share of the columns has gone.
_BATCH = 0.18


def eliminate(objective: Objective, fit: Fit, size: int, n_protected: int | None = None) -> Fit:
    """Reduce `fit` to `size` members, keeping its first `n_protected` (default: the fixed)."""
    n_protected = objective.n_fixed if n_protected is None else n_protected
    while (surplus := len(fit.members) - size) > 0:
        inverse = np.linalg.inv(objective.hessian(fit))
        newton_step = objective.slope(fit) @ inverse
        if objective.loss.is_quadratic:
            coefs: Floats = fit.coefs - newton_step
        else:
            coefs = objective.descend(fit, newton_step).coefs.copy()
            surplus = min(surplus, max(2, int(_BATCH * len(fit.members))))
        alive = np.ones(len(fit.members), dtype=bool)
        _remove_cheapest(inverse, coefs, alive, n_protected, surplus)
        fit = objective.at(fit.members[alive], coefs.compress(alive, axis=1))
        objective.record(fit)
    return fit


@kernel
def _remove_cheapest(
    inverse: Floats, coefs: Floats, alive: Bools, n_protected: int, count: int
) -> None:
    """Remove `count` columns one by one, updating the coefficients and the inverse Hessian."""
    for _ in range(count):
        gone = _cheapest(inverse, coefs, alive, n_protected)
        alive[gone] = False
        for response in range(len(coefs)):
            _cancel(coefs[response], inverse[gone], gone)
        for j in range(len(alive)):
            if alive[j]:
                _cancel(inverse[j], inverse[gone], gone)


@step
def _cheapest(inverse: Floats, coefs: Floats, alive: Bools, n_protected: int) -> int:
    best, least = -1, np.inf
    for j in range(n_protected, len(alive)):
        cost = 0.0
        for response in range(len(coefs)):
            cost += coefs[response, j] * coefs[response, j] / inverse[j, j]
        if alive[j] and (best < 0 or cost <= least):
            best, least = j, cost
    return best


@step
def _cancel(row: Floats, pivot_row: Floats, pivot: int) -> None:
    multiple = row[pivot] / pivot_row[pivot]
    for j in range(len(row)):
        row[j] -= multiple * pivot_row[j]
