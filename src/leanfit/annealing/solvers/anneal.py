"""Annealing a pool: a few steps of descent, then a cut of the weakest columns, and again."""

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.annealing.solvers.objective import Fit, Objective
from leanfit.annealing.solvers.problem import largest, strengths

_STEPS_PER_CUT = 3
_SHARE_KEPT = 0.75
# While m columns are alive, this times m / n mean curvatures is added to the ridge.
_CROWD_RIDGE = 0.1
# Below this sine squared, the previous step is parallel to the gradient.
_PARALLEL = 1e-8


def anneal(objective: Objective, coefs: Floats, size: int) -> Fit:
    """Thin the whole pool to `size` members, starting from `coefs` on its leading columns."""
    problem, members = objective.problem, objective.everyone
    start = objective.at(members[: coefs.shape[1]], coefs)
    link, coefs = start.link, np.zeros((len(coefs), len(members)))
    coefs[:, : len(start.members)] = start.coefs
    momentum, image = np.zeros_like(coefs), np.zeros_like(link)
    crowding = (objective.columns >= 0) * (_CROWD_RIDGE * problem.curvature / problem.n_rows)
    while len(members) > size:
        penalties = (objective.penalties + len(members) * crowding)[members]
        fit = objective.at_link(members, coefs, link, penalties)
        for _ in range(_STEPS_PER_CUT):
            fit = _descend(objective, fit, momentum, image)
            objective.record(fit)
        count = max(size, objective.n_fixed + int(_SHARE_KEPT * (len(members) - objective.n_fixed)))
        kept = strongest(fit.coefs, count, objective.n_fixed)
        # What the dropped columns did leaves both the link and the momentum, which so survives.
        dropped = np.ones(len(members), dtype=bool)
        dropped[kept] = False
        both = np.concatenate([fit.coefs, momentum]).compress(dropped, axis=1)
        lost = objective.pool.combine(members[dropped], both)
        link, image = fit.link - lost[: len(link)], image - lost[len(link) :]
        members, coefs, momentum = members[kept], fit.coefs.take(kept, 1), momentum.take(kept, 1)
    return objective.at_link(members, coefs, link, objective.penalties[members])


def strongest(coefs: Floats, count: int, n_fixed: int) -> Ints:
    """Return the positions of the fixed columns and of the largest others, `count` in all."""
    scores = strengths(coefs)
    scores[:n_fixed] = np.inf
    return largest(scores, count)


def _descend(objective: Objective, fit: Fit, momentum: Floats, image: Floats) -> Fit:
    """Step by the best mix of the gradient and the last step, which becomes the new momentum."""
    slope = objective.slope(fit)
    slope_image = objective.pool.combine(fit.members, slope)
    _mix(slope, slope_image, momentum, image, fit.penalties, fit.point.curvature)
    return objective.descend(fit, momentum, image)


@kernel
def _mix(
    slope: Floats,
    slope_image: Floats,
    momentum: Floats,
    image: Floats,
    penalties: Floats,
    curvature: Floats,
) -> None:
    """Solve Newton's equations for the multiples of two directions, and mix them in place."""
    a = _product(slope_image, slope_image, curvature) + _product(slope, slope, penalties)
    b = _product(slope_image, image, curvature) + _product(slope, momentum, penalties)
    c = _product(image, image, curvature) + _product(momentum, momentum, penalties)
    along_slope, along_momentum = 0.0, 0.0
    for response in range(len(slope)):
        for j in range(len(penalties)):
            along_slope += slope[response, j] * slope[response, j]
            along_momentum += slope[response, j] * momentum[response, j]
    determinant = a * c - b * b
    if determinant > _PARALLEL * a * c:
        of_slope = (c * along_slope - b * along_momentum) / determinant
        of_momentum = (a * along_momentum - b * along_slope) / determinant
    else:
        of_slope, of_momentum = along_slope / a if a > 0 else 0.0, 0.0
    _blend(slope, of_slope, momentum, of_momentum)
    _blend(slope_image, of_slope, image, of_momentum)


@step
def _product(left: Floats, right: Floats, weights: Floats) -> float:
    total = 0.0
    for response in range(len(left)):
        for i in range(len(weights)):
            total += weights[i] * left[response, i] * right[response, i]
    return total


@step
def _blend(new: Floats, of_new: float, old: Floats, of_old: float) -> None:
    for response in range(len(old)):
        for i in range(old.shape[1]):
            old[response, i] = of_new * new[response, i] + of_old * old[response, i]
