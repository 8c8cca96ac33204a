"""One chain's place in the posterior, and the Hamiltonian transition that moves it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Floats, allow_overflow
from leanfit.spatial.sampler.density import Workspace
from leanfit.spatial.sampler.leapfrog import leapfrog
from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.moves.weighing import accepts
from leanfit.spatial.sampler.state import State
from leanfit.spatial.sampler.tuning import Tuning, parameter_signs

_MOST_PAIRS = 128
_DIVERGED = 1000


class Transition(NamedTuple):
    """How a trajectory went."""

    acceptance: float
    is_accepted: bool
    is_divergent: bool
    n_steps: int


class Walker:
    """A position at which the density has always just been evaluated."""

    def __init__(self, model: Model, tuning: Tuning, state: State) -> None:
        self.position, self.gradient = model.free.copy(), model.free.copy()
        self.work = Workspace.of(model)
        self._model = model
        n_parameters = len(model.free.flat) - model.free.n_latent
        self._history = np.empty((2 * _MOST_PAIRS + 1, n_parameters))
        self.retune(tuning, state)

    @property
    def state(self) -> State:
        """A copy of the position, on the natural scales."""
        return State.read(self.position, self.work.values, self._signs)

    def retune(self, tuning: Tuning, state: State) -> None:
        """Go to `state` in new coordinates."""
        self._tuning = tuning
        self._orient(state.signs)
        self.move_to(state)

    def move_to(self, state: State) -> None:
        """Go to `state`."""
        if (state.signs != self._signs).any():
            self._orient(state.signs)
        state.write(self._model, self._tuning.whitening, self.position)
        self.evaluate()

    def evaluate(self) -> None:
        """Bring the log density, the gradient and the workspace up to date with the position."""
        self.log_density = self._integrate(np.zeros(len(self.position.flat)), 0.0, 0)

    @allow_overflow
    def transition(self, step_size: float, duration: float, rng: Generator) -> Transition:
        """Follow a trajectory, and stay at its end or come back. Both settings are jittered."""
        step_size *= rng.uniform(0.8, 1.2)
        n_pairs = math.ceil(duration * rng.uniform(0.5, 1.5) / (2 * step_size))
        n_steps = 2 * min(n_pairs, _MOST_PAIRS)
        start, momentum = self.position.flat.copy(), rng.standard_normal(len(self.position.flat))
        energy = momentum @ momentum / 2 - self.log_density
        self.log_density = self._integrate(momentum, step_size, n_steps)
        error = float(momentum @ momentum / 2 - self.log_density - energy)
        error = error if math.isfinite(error) else math.inf
        is_accepted = accepts(-error, rng)
        if not is_accepted:
            self.position.flat[:] = start
            self.evaluate()
        return Transition(math.exp(-max(error, 0)), is_accepted, error > _DIVERGED, n_steps)

    def gradients(self, n_steps: int) -> Floats:
        """Return the parameters' gradients along the last trajectory, as if never reflected."""
        return self._history[1 : n_steps + 1] * self._parameter_signs

    def _orient(self, signs: Floats) -> None:
        """Reflect the metric along with the factors, so that it fits them as well as before."""
        self._signs, self._parameter_signs = signs, parameter_signs(self._model, signs)
        metric = self._tuning.metric
        root = self._parameter_signs[metric.coupled - self.position.n_latent, None] * metric.root
        self._metric = metric._replace(root=root, transposed_root=root.T.copy())

    def _integrate(self, momentum: Floats, step_size: float, n_steps: int) -> float:
        return leapfrog(
            self._model,
            self._tuning.whitening,
            self._metric,
            self.position,
            momentum,
            step_size,
            self.work,
            self.gradient,
            self._history[: n_steps + 1],
        )
