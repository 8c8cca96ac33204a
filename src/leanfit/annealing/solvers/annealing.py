"""Annealing, after Barbu and others: hard thresholding on a deterministic schedule."""

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.threads import stop_if_cancelled
from leanfit.annealing.solvers.objective import (
    Fit,
    Objective,
    Problem,
    squared_norms,
    zero_padded,
)

# Keeping 0.85 at each cut, or taking 5 steps, changed recovery little in simulations.
_STEPS_PER_CUT = 3
_SHARE_KEPT = 0.75
# From at most this many terms, cutting half at a time recovered as much. From more, it did not.
_FEW_TERMS, _SHARE_KEPT_OF_FEW = 120, 0.5
# While m columns are active, this times m / n mean curvatures is added to the ridge.
_SIZE_RIDGE = 0.1
# Below this squared sine, the previous step is parallel to the gradient.
_PARALLEL = 1e-8


def anneal(objective: Objective, coefs: Floats, size: int) -> Fit:
    """Reduce the working set to `size` active terms, from `coefs` on its first ones.

    A few gradient steps with momentum alternate with dropping the smallest coefficients. The
    `image` of a step is its effect on the linear predictor.
    """
    problem, active = objective.problem, objective.all_indices
    start = objective.at(active[: coefs.shape[1]], coefs)
    linpred, coefs = start.linpred, zero_padded(coefs, len(active))
    momentum, image = np.zeros_like(coefs), np.zeros_like(linpred)
    ridge_per_column = (objective.columns >= 0) * (_SIZE_RIDGE * problem.curvature / problem.n_rows)
    n_fixed, count = problem.n_fixed_terms, objective.size(active)
    share = _SHARE_KEPT if count - n_fixed > _FEW_TERMS else _SHARE_KEPT_OF_FEW
    while count > size:
        stop_if_cancelled()
        penalties = (objective.penalties + len(active) * ridge_per_column)[active]
        fit = objective.at_linpred(active, coefs, linpred, penalties)
        for _ in range(_STEPS_PER_CUT):
            gradient, curvature = objective.gradient(fit), fit.loss.curvature
            gradient_image = objective.working_set.combine(active, gradient)
            _update_momentum(gradient, gradient_image, momentum, image, penalties, curvature)
            if objective.family.is_quadratic:
                # The step is exact, and the value of the objective is not needed.
                _take_step(fit.coefs, momentum, fit.linpred, image, fit.loss.gradient, curvature)
            else:
                fit = objective.line_search(fit, momentum, image)
            objective.record(fit)
        count = max(size, n_fixed + int(share * (count - n_fixed)))
        kept = largest_coefs(
            problem, objective.columns[active], fit.coefs, count, objective.n_fixed
        )
        # Subtracting the dropped columns from the image too keeps the momentum valid.
        dropped = np.ones(len(active), dtype=bool)
        dropped[kept] = False
        both = np.concatenate([fit.coefs, momentum]).compress(dropped, axis=1)
        lost = objective.working_set.combine(active[dropped], both)
        linpred, image = fit.linpred - lost[: len(linpred)], image - lost[len(linpred) :]
        active, coefs, momentum = active[kept], fit.coefs.take(kept, 1), momentum.take(kept, 1)
    return objective.at_linpred(active, coefs, linpred, objective.penalties[active])


def largest_coefs(
    problem: Problem, columns: Ints, coefs: Floats, count: int, n_protected: int
) -> Ints:
    """Return the positions of the first columns and of the largest other terms, `count` in all."""
    scores = squared_norms(coefs)
    scores[:n_protected] = np.inf
    return problem.grouping.best(columns, scores, count)


@kernel
def _update_momentum(
    g: Floats, g_image: Floats, m: Floats, m_image: Floats, penalties: Floats, curvature: Floats
) -> None:
    """Replace the momentum m by the Newton step in the plane of m and the gradient g."""
    a = _product(g_image, g_image, curvature) + _product(g, g, penalties)
    b = _product(g_image, m_image, curvature) + _product(g, m, penalties)
    c = _product(m_image, m_image, curvature) + _product(m, m, penalties)
    along_g, along_m = 0.0, 0.0
    for output in range(len(g)):
        for j in range(len(penalties)):
            along_g += g[output, j] * g[output, j]
            along_m += g[output, j] * m[output, j]
    determinant = a * c - b * b
    if determinant > _PARALLEL * a * c:
        of_g = (c * along_g - b * along_m) / determinant
        of_m = (a * along_m - b * along_g) / determinant
    else:
        of_g, of_m = along_g / a if a > 0 else 0.0, 0.0
    _combine(g, of_g, m, of_m)
    _combine(g_image, of_g, m_image, of_m)


@kernel
def _take_step(
    coefs: Floats, change: Floats, linpred: Floats, image: Floats, g: Floats, curvature: Floats
) -> None:
    """Subtract `change` in place, and update the gradient g of a quadratic loss."""
    _combine(change, -1.0, coefs, 1.0)
    _combine(image, -1.0, linpred, 1.0)
    for output in range(len(g)):
        for i in range(len(curvature)):
            g[output, i] -= curvature[i] * image[output, i]


@step
def _product(left: Floats, right: Floats, weights: Floats) -> float:
    total = 0.0
    for output in range(len(left)):
        for i in range(len(weights)):
            total += weights[i] * left[output, i] * right[output, i]
    return total


@step
def _combine(new: Floats, of_new: float, old: Floats, of_old: float) -> None:
    for output in range(len(old)):
        for i in range(old.shape[1]):
            old[output, i] = of_new * new[output, i] + of_old * old[output, i]
