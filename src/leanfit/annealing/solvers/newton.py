"""Newton's method on fixed columns, and a factorisation that tolerates collinear ones."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.base import WorkingSet
from leanfit.annealing.solvers.objective import Fit, Objective

# A step that gains more than this share of the Newton decrement was too short; a quadratic gains
# a half.
_EXTRAPOLATE_ABOVE = 0.58
# The most numbers (128 MB) to spend on a preconditioner for each class.
_MOST_ENTRIES = 2**24
# Beyond about this variance inflation, a slight ridge hides a column's own contribution.
COLLINEAR = 1e3
# Up to this variance inflation, the Gram matrix in double precision keeps six digits.
_MOST_INFLATION = 1e9
# This share of each column's norm, about its rounding, keeps the factor invertible.
_FLOOR, _LEAST_NORM = 1e-15, 1e-15
# A QR update reads 8 MB of rows, in LAPACK's usual panels of columns.
_VALUES_PER_BATCH, _PANEL = 2**20, 32


class NewtonOptions(NamedTuple):
    """When Newton's method stops.

    Attributes
    ----------
    steps : int
    gain : float
        Stop when the Newton decrement is below this share of the objective.
    inner_steps : int
        The most conjugate gradient steps, where the true Hessian is not the working one.
    inner_gain : float
        They stop at this share of the first squared residual.
    is_accurate : bool
        Solve accurately for nearly collinear columns, and precondition each class by itself,
        which shortens a long solve with rare classes.
    """

    steps: int
    gain: float
    inner_steps: int = 4
    inner_gain: float = 1e-2
    is_accurate: bool = False


# The reported fit converges to rounding error.
EXACT = NewtonOptions(steps=100, gain=1e-13, inner_steps=200, inner_gain=1e-6, is_accurate=True)
ONE_EXACT_STEP = EXACT._replace(steps=1)


def minimise(
    objective: Objective, fit: Fit, options: NewtonOptions, to_beat: float = np.inf
) -> Fit:
    """Improve `fit`, giving up early if the objective will not fall below `to_beat`."""
    for _ in range(options.steps):
        gradient = objective.gradient(fit)
        step = newton_step(objective, fit, gradient, options)
        # The (squared) Newton decrement is twice what a quadratic would gain.
        decrement = float(np.vdot(step, gradient))
        if not decrement > 0 or fit.value - decrement > to_beat:
            break
        image = objective.working_set.combine(fit.active, step)
        fit, before = objective.line_search(fit, step, image), fit
        if fit is before or decrement <= options.gain * fit.value:
            break
        if before.value - fit.value > _EXTRAPOLATE_ABOVE * decrement:
            # Newton's steps are short on an exponential, so repeat and double while that helps.
            while (further := objective.stepped(fit, step, image)).value < fit.value:
                fit, step, image = further, 2 * step, 2 * image
    return fit


def newton_step(objective: Objective, fit: Fit, gradient: Floats, options: NewtonOptions) -> Floats:
    """Solve directly or, where the true Hessian is not the working one, by conjugate gradients."""
    hessian_times = fit.loss.hessian_times
    if hessian_times is None and not options.is_accurate:
        return np.ascontiguousarray(np.linalg.solve(objective.hessian(fit), gradient.T).T)
    precondition = _preconditioner(objective, fit, options)
    direction = precondition(gradient)
    if hessian_times is None:
        return direction
    working_set, step, residual = objective.working_set, np.zeros_like(gradient), gradient
    size = first_size = np.vdot(residual, direction)
    for number in range(options.inner_steps):
        image = working_set.combine(fit.active, direction)
        product = working_set.correlate(fit.active, hessian_times(image))
        product += fit.penalties * direction
        curvature = np.vdot(direction, product)
        if not curvature > 0:
            return step if number else direction
        step += size / curvature * direction
        residual = residual - size / curvature * product
        preconditioned = precondition(residual)
        size, previous = np.vdot(residual, preconditioned), size
        if size <= options.inner_gain * first_size:
            break
        direction = preconditioned + size / previous * direction
    return step


def _preconditioner(
    objective: Objective, fit: Fit, options: NewtonOptions
) -> Callable[[Floats], Floats]:
    """Invert the working Hessian or, if asked and memory allows, one for each class."""
    if not options.is_accurate:
        inverse = np.linalg.inv(objective.hessian(fit))
        return lambda gradient: gradient @ inverse
    factor_of = partial(inverse_factor, objective.working_set, fit.active, penalties=fit.penalties)
    by_output, entries = fit.loss.output_curvatures, fit.coefs.size * len(fit.active)
    if by_output is None or entries > _MOST_ENTRIES:
        factor = factor_of(fit.loss.curvature)
        return lambda gradient: gradient @ factor @ factor.T
    factors = np.array([factor_of(curvature) for curvature in by_output()])

    def precondition(gradient: Floats) -> Floats:
        # The loss ignores the mean over classes, so a step must not change it.
        steps = ((gradient - gradient.mean(axis=0))[:, None] @ factors @ factors.mT)[:, 0]
        return steps - steps.mean(axis=0)

    return precondition


def inverse_factor(
    working_set: WorkingSet, active: Ints, weights: Floats, penalties: Floats | float
) -> Floats:
    """Return the upper triangle U for which U Uᵀ inverts the Gram matrix plus `penalties`.

    Forming that matrix squares the condition number. Where this loses too many digits, U comes
    from a QR decomposition of the columns themselves.
    """
    if not len(active):
        return np.empty((0, 0))
    gram = working_set.gram(active, weights)
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    diagonal += penalties
    factor, failed = lapack.dpotrf(gram)
    if not failed:
        inverse = lapack.dtrtri(factor)[0]
        if (np.einsum("ij,ij->i", inverse, inverse) * diagonal).max() < _MOST_INFLATION:
            return inverse
    floors = np.sqrt(penalties + _FLOOR**2 * np.abs(diagonal) + _LEAST_NORM**2)
    return lapack.dtrtri(qr_factor(working_set, active, weights, floors))[0]


def qr_factor(working_set: WorkingSet, active: Ints, weights: Floats, floors: Floats) -> Floats:
    """Return R of the weighted columns under a diagonal of `floors`, a batch of rows at a time."""
    rows, factor = weights.nonzero()[0], np.diag(floors)
    length = max(len(active), _VALUES_PER_BATCH // len(active))
    for start in range(0, len(rows), length):
        some = rows[start : start + length]
        block = working_set.block(active, some) * np.sqrt(weights[some])
        factor = lapack.dtpqrt(0, min(len(active), _PANEL), factor, block.T, overwrite_b=True)[0]
    return factor
