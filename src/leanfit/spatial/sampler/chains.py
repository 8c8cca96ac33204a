"""One chain: its warm-up, its sampling, and its stored draws."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from statistics import geometric_mean
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.threads import stop_if_cancelled
from leanfit.spatial.model.parameters import Parameters
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.sampler.adaptation import AdaptationWindow
from leanfit.spatial.sampler.density import DensityPoint
from leanfit.spatial.sampler.hamiltonian import Hamiltonian, Transition
from leanfit.spatial.sampler.moves import plan_moves, vague_ranges
from leanfit.spatial.sampler.state import initial_state

# Where the windows of warm-up end, as shares of it.
_WINDOW_ENDS = np.array([0, 0.05, 0.1, 0.2, 0.4, 0.7, 1])
_STATES_PER_WINDOW = 8
_INITIAL_STEP_SIZE, _SMALLEST_STEP_SIZE = 0.1, 1e-12
# How fast the log step size grows while all is accepted, whatever the target acceptance.
_GROWTH_RATE = 0.12
# With processes, the integration time grows with the respondents between these two numbers. Beyond
# them, longer trajectories gave fewer effective draws for their steps.
_BASE_TIME, _GROWS_FROM, _GROWS_UNTIL = 6.5, 100, 300
# Far from the posterior's bulk, short trajectories lower the energy as well as long ones.
_SHORT_TIME, _SHORT_WINDOWS = 3.0, 2
# With this many respondents, short ones also serve every later window but the last.
_ALL_SHORT_FROM = 1000
# With fewer respondents, trajectories are cheaper and need the moves less, so sweeps are rarer.
_SWEEP_ALWAYS_FROM, _LONGEST_SWEEP_PERIOD = 500, 25
# A vague range and a location sd depend on the sweeps for most of their effective draws.
_SHORT_SWEEP_PERIOD = 2


class Round(NamedTuple):
    """What each chain does in one round: `n_warmup` iterations, then `thin` for each draw."""

    n_warmup: int
    n_draws: int
    thin: int


class Chain:
    """One Markov chain, with its own step size and preconditioner."""

    def __init__(self, model: FactorModel, initial: Mapping[str, Floats], rng: Generator) -> None:
        self._model, self._rng, self._n_iterations = model, rng, 0
        self._moves = [move for kind in plan_moves(model).values() for move in kind]
        state, self._step_size = initial_state(model, initial, rng), _INITIAL_STEP_SIZE
        self._hmc = Hamiltonian(model, AdaptationWindow(model, [state]).preconditioner(), state)
        n = len(model.location)
        # With more respondents, the global parameters are more tightly tied to the processes.
        size = min(max(n, _GROWS_FROM), _GROWS_UNTIL) if model.free.processes.size else _GROWS_FROM
        self._integration_time = _BASE_TIME * (size / _GROWS_FROM) ** 0.25
        needs_sweeps = vague_ranges(model) or model.free.location_effects.size
        longest = _SHORT_SWEEP_PERIOD if needs_sweeps else _LONGEST_SWEEP_PERIOD
        self._sweep_period = min(math.ceil((_SWEEP_ALWAYS_FROM / n) ** 2), longest)

    def run(self, plan: Round, draws: "Draws") -> Iterator[None]:
        """Make one round, into this chain's `draws`, yielding after each iteration."""
        yield from self._warm_up(plan.n_warmup)
        for draw in range(plan.n_draws):
            transitions = []
            for _ in range(plan.thin):
                transitions.append(self.advance())
                yield
            draws.record(draw, self._hmc.point, transitions)

    def advance(self, time: float | None = None) -> Transition:
        """Make one iteration: a sweep of the moves if one is due, then a Hamiltonian transition."""
        stop_if_cancelled()
        if self._n_iterations % self._sweep_period == 0:
            state = self._hmc.state()
            for move in self._moves:
                if (signs := move(state, self._model, self._rng)) is not None:
                    self._hmc.reflect(signs)
            self._hmc.move_to(state)
        self._n_iterations += 1
        return self._hmc.transition(self._step_size, time or self._integration_time, self._rng)

    def _warm_up(self, n_iterations: int) -> Iterator[None]:
        """Adapt in windows, yielding after each iteration. The last adapts only the step size."""
        ends = np.unique((_WINDOW_ENDS * n_iterations).round().astype(int))
        is_large = len(self._model.location) >= _ALL_SHORT_FROM
        n_short = len(ends) - 2 if is_large else _SHORT_WINDOWS
        for number, (start, end) in enumerate(pairwise(ends)):
            window = AdaptationWindow(self._model)
            time = _SHORT_TIME if number < n_short else self._integration_time
            yield from self._adapt(window, end - start, time)
            if end < n_iterations:
                self._hmc.precondition(window.preconditioner(), self._hmc.state())

    def _adapt(self, window: AdaptationWindow, length: int, time: float) -> Iterator[None]:
        """Adapt the step size by Robbins-Monro, and fill `window` from the last two thirds."""
        first, step_sizes = length // 3, []
        kept = range(length - 1, first - 1, -math.ceil((length - first) / _STATES_PER_WINDOW))
        target = self._hmc.integrator.target_acceptance
        for i in range(length):
            transition = self.advance(time)
            change = _GROWTH_RATE * (transition.acceptance - target) / (1 - target) / (i + 3) ** 0.6
            self._step_size = max(self._step_size * math.exp(change), _SMALLEST_STEP_SIZE)
            step_sizes.append(self._step_size)
            if transition.is_accepted and i >= first:
                window.add_gradients(self._hmc.gradients(transition.n_steps))
            if i in kept:
                window.states.append(self._hmc.state())
            yield
        self._step_size = geometric_mean(step_sizes[first:])


class Draws(NamedTuple):
    """Arrays whose first two axes are the chain and the draw.

    Attributes
    ----------
    parameters : Parameters
        The global parameters, on the natural scale.
    processes, location_effects, factors : ndarray
        In single precision. Their last axes are (G, S), (m, S) and (m, n).
    acceptance, divergent, n_steps, n_iterations : ndarray of shape (chains, draws)
        The mean, any, total and count over the iterations that led to each draw.
    energy : ndarray of shape (chains, draws)
        The Hamiltonian after the last of them.
    """

    parameters: Parameters
    processes: Floats
    location_effects: Floats
    factors: Floats
    acceptance: Floats
    divergent: Bools
    n_steps: Ints
    n_iterations: Ints
    energy: Floats

    @classmethod
    def empty(cls, model: FactorModel, *shape: int) -> Self:
        """Allocate draws, given the numbers of chains and of draws."""
        return cls(
            model.free.global_draws(*shape),
            np.empty(shape + model.free.processes.shape, np.float32),
            np.empty(shape + model.free.location_effects.shape, np.float32),
            np.empty(shape + model.free.residuals.shape, np.float32),
            *(np.empty(shape, kind) for kind in (float, bool, int, int, float)),
        )

    def select(self, *index: Any) -> "Draws":
        """Return a view of some chains and draws."""
        parameters = Parameters(*(block[index] for block in self.parameters))
        return Draws(parameters, *(array[index] for array in self[1:]))

    def assign(self, source: "Draws") -> None:
        """Copy in other draws of the same shape."""
        self.parameters.flat[:] = source.parameters.flat
        for ours, theirs in zip(self[1:], source[1:], strict=True):
            ours[:] = theirs

    def without_latent(self) -> "Draws":
        """Return a copy of the global parameters, with no locations and no respondents."""
        return self._replace(
            parameters=self.parameters.copy(),
            processes=self.processes[..., :0],
            location_effects=self.location_effects[..., :0],
            factors=self.factors[..., :0],
        )

    def record(self, draw: int, point: DensityPoint, transitions: list[Transition]) -> None:
        """Store, in one chain's draws, the point at which the density was last evaluated."""
        state = point.state
        self.parameters.flat[draw] = state.flat[state.n_latent :]
        self.processes[draw], self.location_effects[draw] = state.processes, state.location_effects
        self.factors[draw] = point.factors[1 : 1 + len(state.residuals)]
        acceptances, _, divergences, steps, energies = zip(*transitions, strict=True)
        self.acceptance[draw] = sum(acceptances) / len(transitions)
        self.divergent[draw], self.n_steps[draw] = any(divergences), sum(steps)
        self.n_iterations[draw], self.energy[draw] = len(transitions), energies[-1]

    def halve(self) -> None:
        """Move every second draw to the first half, as if the thinning had been twice as great."""
        self.acceptance[:, 1::2] = (self.acceptance[:, ::2] + self.acceptance[:, 1::2]) / 2
        for totals in self.divergent, self.n_steps, self.n_iterations:
            totals[:, 1::2] += totals[:, ::2]
        # One draw at a time, since these may fill most of the memory.
        for draw in range(self.energy.shape[1] // 2):
            self.select(slice(None), draw).assign(self.select(slice(None), 2 * draw + 1))
