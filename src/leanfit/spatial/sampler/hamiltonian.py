"""Hamiltonian Monte Carlo with a fixed mass matrix, and a random step size and integration time."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Array, Floats, Ints, allow_overflow
from leanfit._core.compile import kernel
from leanfit.spatial.model.parameters import Parameters
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.sampler.density import DensityPoint, copy, log_density_and_gradient
from leanfit.spatial.sampler.state import unconstrain
from leanfit.spatial.sampler.updates import metropolis
from leanfit.spatial.sampler.whitening import Whitening

_MOST_STEPS = 256
# With fewer latent variables, stability limits the step size before accuracy does.
_FOURTH_ORDER_FROM = 2000
# A trajectory is divergent if its energy rises by more than this.
_DIVERGENT_ERROR = 1000


class Integrator(NamedTuple):
    """A cycle of steps. Each updates the momentum and then the position, with these weights.

    Both have the mean 1. The first momentum update is shared with the end of the previous cycle.
    Warm-up adapts the step size to `target_acceptance`.
    """

    kicks: Floats
    drifts: Floats
    target_acceptance: float

    @classmethod
    def of(cls, kicks: list[float], drifts: list[float], target_acceptance: float) -> Self:
        """Take each update's share of a cycle."""
        return cls(len(kicks) * np.array(kicks), len(drifts) * np.array(drifts), target_acceptance)


# Leapfrog has the kicks 1/2 and 1/2, and far more error on a nearly normal target (Blanes, Casas
# and Sanz-Serna, 2014).
SECOND_ORDER = Integrator.of([0.4, 0.6], [0.5, 0.5], target_acceptance=0.88)
# Omelyan, Mryglod and Folk (2003). The curvature in every latent variable changes with the global
# parameters. At second order those errors add up, and force shorter steps in larger surveys.
FOURTH_ORDER = Integrator.of(
    [0.1679663053, 0.6822365336, -0.2662196862, -0.2662196862, 0.6822365336],
    [0.2539785108, -0.0323028677, 0.5566487137, -0.0323028677, 0.2539785108],
    target_acceptance=0.92,
)


class InverseMassRoot(NamedTuple):
    """A square root C of the inverse mass matrix. Momentum is standard normal, and velocity C p.

    C is the diagonal `scales`, plus the dense block `root` on the coordinates `dense`. The block is
    in single precision, and `gathered` is work space for those coordinates of a vector.
    """

    scales: Floats
    dense: Ints
    root: Array
    transposed_root: Array
    gathered: Array

    @classmethod
    def of(cls, scales: Floats, dense: Ints, root: Array) -> Self:
        """Lay out the block for the kernels."""
        root = root.astype(np.float32, order="C")
        return cls(scales, dense, root, root.T.copy(), np.empty(len(dense), np.float32))


class Preconditioner(NamedTuple):
    """What warm-up adapts besides the step size. It is stated for unreflected factors."""

    whitening: Whitening
    inverse_mass: InverseMassRoot


class Transition(NamedTuple):
    """The statistics of one transition.

    `acceptance` is the probability of accepting it, and `energy` the Hamiltonian where it ends.
    """

    acceptance: float
    is_accepted: bool
    is_divergent: bool
    n_steps: int
    energy: float


class Hamiltonian:
    """One chain's position. Between calls, `point` and `log_density` are evaluated at it."""

    def __init__(
        self, model: FactorModel, preconditioner: Preconditioner, state: Parameters
    ) -> None:
        self._model, self.point = model, DensityPoint.of(model)
        n_global = len(model.free.flat) - model.free.n_latent
        self._gradients = np.empty((_MOST_STEPS + 1, n_global))
        is_large = model.free.n_latent >= _FOURTH_ORDER_FROM
        self.integrator = FOURTH_ORDER if is_large else SECOND_ORDER
        # -1 for each global parameter whose sign the reflections so far have changed.
        self._signs = np.ones(n_global)
        self.precondition(preconditioner, state)

    def state(self) -> Parameters:
        """Return the position on the natural scale, in new memory."""
        state = self.point.state.copy()
        state.residuals[:] = state.cholesky @ self.point.position.residuals
        return state

    def move_to(self, state: Parameters) -> None:
        """Set the position from a state."""
        unconstrain(state, self._model, self._whitening, self.point.position)
        self.evaluate()

    def precondition(self, preconditioner: Preconditioner, state: Parameters) -> None:
        """Adopt a new whitening and mass matrix, and move to `state`."""
        self._whitening, self._inverse_mass = preconditioner
        # The constant part of the whitening's Jacobian, which differs between chains.
        self._log_jacobian = -float(np.log(self._whitening.roots[..., 0], dtype=np.float64).sum())
        self._reflect_mass(self._signs)
        self.move_to(state)

    def reflect(self, signs: Floats) -> None:
        """Reflect the mass matrix to match factors that a move has multiplied by `signs`."""
        changes = self._model.free.full(1)
        changes.scale_signed(signs)
        changes.cholesky[:] = np.outer(signs, signs)
        self._signs *= changes.flat[changes.n_latent :]
        self._reflect_mass(changes.flat[changes.n_latent :])

    def evaluate(self) -> None:
        """Bring `point` and `log_density` up to date with the position."""
        self.log_density = self._integrate(np.zeros(len(self.point.position.flat)), 0.0, 0)

    @allow_overflow
    def transition(self, step_size: float, time: float, rng: Generator) -> Transition:
        """Integrate for about `time` from a new momentum, and accept or reject the end point."""
        step_size *= rng.uniform(0.8, 1.2)
        per_cycle = len(self.integrator.drifts)
        n_cycles = math.ceil(time * rng.uniform(0.5, 1.5) / (per_cycle * step_size))
        n_steps = per_cycle * min(n_cycles, _MOST_STEPS // per_cycle)
        start = self.point.position.flat.copy()
        momentum = rng.standard_normal(len(start)) * self._model.free.flat
        energy = momentum @ momentum / 2 - self.log_density
        self.log_density = self._integrate(momentum, step_size, n_steps)
        error = float(momentum @ momentum / 2 - self.log_density - energy)
        error = error if math.isfinite(error) else math.inf
        is_accepted = metropolis(-error, rng)
        if is_accepted:
            energy += error
        else:
            self.point.position.flat[:] = start
            self.evaluate()
        acceptance, is_divergent = math.exp(-max(error, 0)), error > _DIVERGENT_ERROR
        return Transition(acceptance, is_accepted, is_divergent, n_steps, float(energy))

    def gradients(self, n_steps: int) -> Floats:
        """Return the global parameters' gradients on the last trajectory, as if unreflected."""
        return self._gradients[1 : n_steps + 1] * self._signs

    def _reflect_mass(self, signs: Floats) -> None:
        scales, dense, root, *_ = self._inverse_mass
        root = signs[dense - self._model.free.n_latent, None] * root
        self._inverse_mass = InverseMassRoot.of(scales, dense, root)

    def _integrate(self, momentum: Floats, step_size: float, n_steps: int) -> float:
        target = self._model, self._whitening, self.point
        dynamics = self._inverse_mass, self.integrator
        gradients = self._gradients[: n_steps + 1]
        value = _integrate(*target, *dynamics, momentum, step_size, gradients)
        return value + self._log_jacobian


@kernel
def _integrate(
    model: FactorModel,
    whitening: Whitening,
    point: DensityPoint,
    inverse_mass: InverseMassRoot,
    integrator: Integrator,
    momentum: Floats,
    step_size: float,
    gradients: Floats,
) -> float:
    """Take ``len(gradients) - 1`` steps, in whole cycles, and return the log density at the end.

    The rows of `gradients` receive the gradient in the global parameters at each point visited.
    """
    root, transposed_root = inverse_mass.root, inverse_mass.transposed_root
    kicks, drifts = integrator.kicks, integrator.drifts
    last, log_density = len(gradients) - 1, 0.0
    position, gradient = point.position.flat, point.gradient.flat
    global_gradient = gradient[len(gradient) - gradients.shape[1] :]
    for i in range(last + 1):
        if i:
            size = step_size * drifts[(i - 1) % len(drifts)]
            _add_scaled(inverse_mass, root, size, momentum, position)
        # A trajectory starts where the gradient is known.
        if i or not last:
            log_density = log_density_and_gradient(model, whitening, point, i == last)
        weight = kicks[i % len(kicks)] * (1 if 0 < i < last else 0.5)
        _add_scaled(inverse_mass, transposed_root, step_size * weight, gradient, momentum)
        copy(global_gradient, gradients[i])
    return log_density


@kernel
def _add_scaled(
    matrix: InverseMassRoot, block: Array, size: float, source: Floats, target: Floats
) -> None:
    """Add ``size * C @ source`` to `target`, where C is `matrix` with this dense block."""
    scales, dense, gathered = matrix.scales, matrix.dense, matrix.gathered
    for i in range(len(target)):
        target[i] += size * scales[i] * source[i]
    for row in range(len(dense)):
        gathered[row] = source[dense[row]]
    for row in range(len(dense)):
        total = np.float32(0)
        for column in range(len(dense)):
            total += block[row, column] * gathered[column]
        target[dense[row]] += size * total
