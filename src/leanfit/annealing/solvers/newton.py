"""Newton's method on a fixed set of columns."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats
from leanfit.annealing.solvers.factor import inverse_factor
from leanfit.annealing.solvers.objective import Fit, Objective

# A step that gains more than this share of its promise stopped short; a quadratic gains a half.
_TOO_SHORT = 0.58
_MOST_ENTRIES = 2**24


class Effort(NamedTuple):
    """When Newton's method stops.

    Attributes
    ----------
    steps : int
    gain : float
        After a step that promised less than this share of the objective.
    inner_steps : int
        The most conjugate gradient steps, where the true Hessian is not the working one.
    inner_gain : float
        They stop at this share of the first squared residual.
    is_exact : bool
        Solve accurately for nearly collinear columns, and precondition each class by itself,
        which a long solve with rare classes repays.
    """

    steps: int
    gain: float
    inner_steps: int = 4
    inner_gain: float = 1e-2
    is_exact: bool = False


def minimise(objective: Objective, fit: Fit, effort: Effort, to_beat: float = math.inf) -> Fit:
    """Improve `fit`, giving up early if the objective will not fall below `to_beat`."""
    for _ in range(effort.steps):
        slope = objective.slope(fit)
        step = newton_step(objective, fit, slope, effort)
        # Twice what a quadratic would gain.
        promise = float(np.vdot(step, slope))
        if not promise > 0 or fit.value - promise > to_beat:
            break
        image = objective.pool.combine(fit.members, step)
        fit, before = objective.descend(fit, step, image), fit
        if fit is before or promise <= effort.gain * fit.value:
            break
        if before.value - fit.value > _TOO_SHORT * promise:
            fit = _press_on(objective, fit, step, image)
    return fit


def _press_on(objective: Objective, fit: Fit, step: Floats, image: Floats) -> Fit:
    """Repeat a step, twice as far each time, while that helps: Newton crawls down exponentials."""
    while True:
        further = objective.at_link(fit.members, fit.coefs - step, fit.link - image, fit.penalties)
        if not further.value < fit.value:
            return fit
        fit, step, image = further, 2 * step, 2 * image


def newton_step(objective: Objective, fit: Fit, slope: Floats, effort: Effort) -> Floats:
    """Solve directly or, where the true Hessian is not the working one, by conjugate gradients."""
    hessian_times = fit.point.hessian_times
    if hessian_times is None and not effort.is_exact:
        return np.ascontiguousarray(np.linalg.solve(objective.hessian(fit), slope.T).T)
    precondition = _preconditioner(objective, fit, effort)
    direction = precondition(slope)
    if hessian_times is None:
        return direction
    pool, step, residual = objective.pool, np.zeros_like(slope), slope
    size = first_size = np.vdot(residual, direction)
    for number in range(effort.inner_steps):
        product = pool.correlate(fit.members, hessian_times(pool.combine(fit.members, direction)))
        product += fit.penalties * direction
        curvature = np.vdot(direction, product)
        if not curvature > 0:
            return step if number else direction
        step += size / curvature * direction
        residual = residual - size / curvature * product
        preconditioned = precondition(residual)
        size, previous = np.vdot(residual, preconditioned), size
        if size <= effort.inner_gain * first_size:
            break
        direction = preconditioned + size / previous * direction
    return step


def _preconditioner(objective: Objective, fit: Fit, effort: Effort) -> Callable[[Floats], Floats]:
    """Invert the working Hessian or, if asked and memory allows, one for each class."""
    if not effort.is_exact:
        inverse = np.linalg.inv(objective.hessian(fit))
        return lambda slope: slope @ inverse
    factor_of = partial(inverse_factor, objective.pool, fit.members, penalties=fit.penalties)
    by_link, entries = fit.point.link_curvatures, fit.coefs.size * len(fit.members)
    if by_link is None or entries > _MOST_ENTRIES:
        factor = factor_of(fit.point.curvature)
        return lambda slope: slope @ factor @ factor.T
    factors = np.array([factor_of(curvature) for curvature in by_link()])

    def precondition(slope: Floats) -> Floats:
        # The loss is blind to what all classes share, so a step must leave that alone.
        steps = ((slope - slope.mean(axis=0))[:, None] @ factors @ factors.mT)[:, 0]
        return steps - steps.mean(axis=0)

    return precondition
