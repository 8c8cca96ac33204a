"""Newton's method on fixed columns."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.compile import kernel
from leanfit._core.threads import stop_if_cancelled
from leanfit.annealing.solvers.factorisation import solve, solver
from leanfit.annealing.solvers.objective import Fit, Objective

# A step that gains more than this share of the Newton decrement was too short; a quadratic gains
# a half.
_EXTRAPOLATE_ABOVE = 0.58
# The most numbers (128 MB) to spend on a preconditioner for each class.
_MOST_ENTRIES = 2**24
# Of more columns, a new Hessian costs more than the conjugate gradients that replace it.
_FEW_COLUMNS = 64
# A kept Hessian is renewed once the curvatures differ by this share of their sum.
_MOST_CHANGE = 0.5


_Operator: TypeAlias = Callable[[Floats], Floats]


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
    may_keep_hessian : bool
        Precondition several steps by one working Hessian, which under a ridge changes little.
    """

    steps: int
    gain: float
    inner_steps: int = 4
    inner_gain: float = 1e-2
    is_accurate: bool = False
    may_keep_hessian: bool = False


# The reported fit converges to rounding error.
EXACT = NewtonOptions(steps=100, gain=1e-13, inner_steps=200, inner_gain=1e-6, is_accurate=True)
ONE_EXACT_STEP = EXACT._replace(steps=1)


def minimise(
    objective: Objective, fit: Fit, options: NewtonOptions, to_beat: float = np.inf
) -> Fit:
    """Improve `fit`, giving up early if the objective will not fall below `to_beat`."""
    kept = _KeptHessian(objective) if _keeps_hessian(fit, options) else None
    for _ in range(options.steps):
        stop_if_cancelled()
        gradient = objective.gradient(fit)
        step = newton_step(objective, fit, gradient, options, kept.solver(fit) if kept else None)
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


def newton_step(
    objective: Objective,
    fit: Fit,
    gradient: Floats,
    options: NewtonOptions,
    kept: _Operator | None = None,
) -> Floats:
    """Solve directly or, where the true Hessian is not the working one, by conjugate gradients.

    `kept` is the inverse of an earlier working Hessian, to use in place of a new one.
    """
    if fit.loss.hessian_times is not None or kept is not None:
        precondition = kept or _preconditioner(objective, fit, options)
        return _conjugate_gradients(objective, fit, gradient, precondition, options)
    if options.is_accurate:
        return _preconditioner(objective, fit, options)(gradient)
    return solve(objective.hessian(fit), gradient)


def _keeps_hessian(fit: Fit, options: NewtonOptions) -> bool:
    """Tell whether to precondition by an old Hessian, or to solve directly at every step."""
    is_iterative = fit.loss.hessian_times is not None or len(fit.active) > _FEW_COLUMNS
    return options.may_keep_hessian and is_iterative


class _KeptHessian:
    """A factorised working Hessian, which serves until the rows' curvatures have changed much."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._kept: tuple[Floats, _Operator] | None = None

    def solver(self, fit: Fit) -> _Operator:
        """Return the function that multiplies by its inverse."""
        now = fit.loss.curvature
        if self._kept is None or np.abs(now - self._kept[0]).sum() > _MOST_CHANGE * now.sum():
            self._kept = now, solver(self._objective.hessian(fit, rough=True), len(fit.coefs))
        return self._kept[1]


def _conjugate_gradients(
    objective: Objective,
    fit: Fit,
    gradient: Floats,
    precondition: _Operator,
    options: NewtonOptions,
) -> Floats:
    working_set, active = objective.working_set, fit.active
    hessian_times = fit.loss.hessian_times or partial(np.multiply, fit.loss.curvature)
    step, residual, direction = np.zeros(gradient.shape), gradient.copy(), precondition(gradient)
    size = float(np.vdot(residual, direction))
    enough = size * _inner_gain(size, fit.value, options)
    for number in range(options.inner_steps):
        image = working_set.combine(active, direction)
        product = working_set.correlate(active, hessian_times(image))
        if not _advance(step, residual, direction, product, fit.penalties, size):
            return step if number else direction
        size = _conjugate(direction, residual, precondition(residual), size)
        if size <= enough:
            break
    return step


def _inner_gain(size: float, value: float, options: NewtonOptions) -> float:
    """Solve no more accurately than the quadratic model holds, or than the last step needs."""
    if not (options.may_keep_hessian and value > 0 and size > 0):
        return options.inner_gain
    share = size / value
    return min(options.inner_gain, max(share, options.gain**2 / share))


@kernel
def _advance(
    step: Floats,
    residual: Floats,
    direction: Floats,
    product: Floats,
    penalties: Floats,
    size: float,
) -> bool:
    """Go to the minimum along `direction`, whose `product` with the Hessian lacks the penalties."""
    curvature = 0.0
    for output in range(len(step)):
        for j in range(len(penalties)):
            product[output, j] += penalties[j] * direction[output, j]
            curvature += product[output, j] * direction[output, j]
    if not curvature > 0:
        return False
    length = size / curvature
    for output in range(len(step)):
        for j in range(len(penalties)):
            step[output, j] += length * direction[output, j]
            residual[output, j] -= length * product[output, j]
    return True


@kernel
def _conjugate(direction: Floats, residual: Floats, preconditioned: Floats, size: float) -> float:
    """Make the next direction, and return the new squared size of the residual."""
    new_size = 0.0
    for output in range(len(direction)):
        for j in range(direction.shape[1]):
            new_size += residual[output, j] * preconditioned[output, j]
    share = new_size / size
    for output in range(len(direction)):
        for j in range(direction.shape[1]):
            direction[output, j] = preconditioned[output, j] + share * direction[output, j]
    return new_size


def _preconditioner(objective: Objective, fit: Fit, options: NewtonOptions) -> _Operator:
    """Invert the working Hessian or, if asked and memory allows, one for each class."""
    if not options.is_accurate:
        return solver(objective.hessian(fit), len(fit.coefs))
    factor_of = partial(objective.inverse_factor, fit.active, penalties=fit.penalties)
    by_output, entries = fit.loss.output_curvatures, fit.coefs.size * len(fit.active)
    if by_output is None or entries > _MOST_ENTRIES:
        factor = factor_of(fit.loss.curvature)
        return lambda gradient: gradient @ factor @ factor.T
    factors = np.array([factor_of(curvature) for curvature in by_output()])
    centring = np.eye(len(factors)) - 1 / len(factors)

    def precondition(gradient: Floats) -> Floats:
        # The loss ignores the mean over classes, so a step must not change it.
        return centring @ ((centring @ gradient)[:, None] @ factors @ factors.mT)[:, 0]

    return precondition
