"""Running the chains: warm-up, sampling, and the stored draws."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import count, islice, pairwise
from statistics import geometric_mean
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.compile import announced_compilation
from leanfit._core.progress import tracked
from leanfit._core.threads import (
    has_cluster,
    ordered_map,
    serial_blas,
    spread_map,
    stop_if_cancelled,
)
from leanfit.spatial.model.options import SpatialOptions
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
_TARGET_ACCEPTANCE = 0.88
_INITIAL_STEP_SIZE, _SMALLEST_STEP_SIZE = 0.1, 1e-12
# Far from the posterior's bulk, short trajectories lower the energy as well as long ones.
_SHORT_TIME, _SHORT_WINDOWS = 3.0, 2
# With fewer respondents, trajectories are cheaper and need the moves less, so sweeps are rarer.
_SWEEP_ALWAYS_FROM, _LONGEST_SWEEP_PERIOD = 500, 25
# A vague range depends on the sweeps for most of its effective draws.
_VAGUE_SWEEP_PERIOD = 2
# Threads join after this many answers times iterations, so progress shows and Ctrl-C is prompt.
_ANSWERS_PER_ROUND = 300_000


class Chain:
    """One Markov chain, with its own step size and preconditioner."""

    def __init__(self, model: FactorModel, initial: Mapping[str, Floats], rng: Generator) -> None:
        self._model, self._rng, self._iterations = model, rng, count()
        self._moves = [move for kind in plan_moves(model).values() for move in kind]
        state, self._step_size = initial_state(model, initial, rng), _INITIAL_STEP_SIZE
        self._hmc = Hamiltonian(model, AdaptationWindow(model, [state]).preconditioner(), state)
        n = len(model.location)
        # With more respondents, the global parameters are more tightly tied to the latent ones.
        self._integration_time = 6.5 * max(1, n / 100) ** 0.25
        longest = _VAGUE_SWEEP_PERIOD if vague_ranges(model) else _LONGEST_SWEEP_PERIOD
        self._sweep_period = min(math.ceil((_SWEEP_ALWAYS_FROM / n) ** 2), longest)

    def run(self, options: SpatialOptions, draws: "Draws", number: int) -> Iterator[None]:
        """Warm up, then sample into chain `number` of `draws`, yielding after each iteration."""
        yield from self._warm_up(options.n_warmup)
        for draw in range(options.n_draws):
            transitions = []
            for _ in range(options.thin):
                transitions.append(self.advance())
                yield
            draws.record((number, draw), self._hmc.point, transitions)

    def advance(self, time: float | None = None) -> Transition:
        """Make one iteration: a sweep of the moves if one is due, then a Hamiltonian transition."""
        stop_if_cancelled()
        if next(self._iterations) % self._sweep_period == 0:
            state = self._hmc.state()
            for move in self._moves:
                if (signs := move(state, self._model, self._rng)) is not None:
                    self._hmc.reflect(signs)
            self._hmc.move_to(state)
        return self._hmc.transition(self._step_size, time or self._integration_time, self._rng)

    def _warm_up(self, n_iterations: int) -> Iterator[None]:
        """Adapt in windows, yielding after each iteration. The last adapts only the step size."""
        ends = np.unique((_WINDOW_ENDS * n_iterations).round().astype(int))
        for number, (start, end) in enumerate(pairwise(ends)):
            window = AdaptationWindow(self._model)
            time = _SHORT_TIME if number < _SHORT_WINDOWS else self._integration_time
            yield from self._adapt(window, end - start, time)
            if end < n_iterations:
                self._hmc.precondition(window.preconditioner(), self._hmc.state())

    def _adapt(self, window: AdaptationWindow, length: int, time: float) -> Iterator[None]:
        """Adapt the step size by Robbins-Monro, and fill `window` from the last two thirds."""
        first, step_sizes = length // 3, []
        kept = range(length - 1, first - 1, -math.ceil((length - first) / _STATES_PER_WINDOW))
        for i in range(length):
            transition = self.advance(time)
            change = (transition.acceptance - _TARGET_ACCEPTANCE) / (i + 3) ** 0.6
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
    processes, factors : ndarray of shapes (chains, draws, G, S) and (chains, draws, m, n)
        In single precision.
    acceptance, divergent, n_steps : ndarray of shape (chains, draws)
        The mean, any and total over the iterations that led to each draw.
    """

    parameters: Parameters
    processes: Floats
    factors: Floats
    acceptance: Floats
    divergent: Bools
    n_steps: Ints

    @classmethod
    def empty(cls, model: FactorModel, *shape: int) -> Self:
        """Allocate draws, given the numbers of chains and of draws."""
        return cls(
            model.free.global_draws(*shape),
            np.empty(shape + model.free.processes.shape, np.float32),
            np.empty(shape + model.free.residuals.shape, np.float32),
            *(np.empty(shape, kind) for kind in (float, bool, int)),
        )

    def record(
        self, at: tuple[int, int], point: DensityPoint, transitions: list[Transition]
    ) -> None:
        """Store the point at which the density was last evaluated."""
        self.parameters.flat[at] = point.state.flat[point.state.n_latent :]
        self.processes[at], self.factors[at] = point.state.processes, point.factors[1:]
        acceptances, _, divergences, steps = zip(*transitions, strict=True)
        self.acceptance[at] = sum(acceptances) / len(transitions)
        self.divergent[at], self.n_steps[at] = any(divergences), sum(steps)

    def set_chain(self, number: int, single: "Draws") -> None:
        """Copy in the draws of a chain that ran in another Python process."""
        self.parameters.flat[number] = single.parameters.flat[0]
        for ours, theirs in zip(self[1:], single[1:], strict=True):
            ours[number] = theirs[0]


def sample(
    model: FactorModel, initial: Mapping[str, Floats], options: SpatialOptions, rng: Generator
) -> Draws:
    """Run the chains, each on its own random stream, from the blocks in `initial` or at random."""
    n_jobs, progress, streams = options.n_jobs, options.progress, rng.spawn(options.n_chains)
    draws = Draws.empty(model, options.n_chains, options.n_draws)
    if has_cluster(n_jobs):
        done = spread_map(partial(_whole_chain, model, initial, options), streams, n_jobs)
        for number, chain in enumerate(tracked(done, len(streams), "Sampling", progress)):
            draws.set_chain(number, chain)
        return draws
    per_round = math.ceil(_ANSWERS_PER_ROUND / max(model.answers.size, 1000))
    n_rounds = (options.n_warmup + options.n_draws * options.thin) // per_round + 1
    with serial_blas, announced_compilation(progress):
        chains = ordered_map(partial(Chain, model, initial), streams, n_jobs)
        runs = [chain.run(options, draws, number) for number, chain in enumerate(chains)]
        for _ in tracked(range(n_rounds), n_rounds, "Sampling", progress):
            list(ordered_map(lambda run: deque(islice(run, per_round), 0), runs, n_jobs))
    return draws


def _whole_chain(
    model: FactorModel, initial: Mapping[str, Floats], options: SpatialOptions, rng: Generator
) -> Draws:
    draws = Draws.empty(model, 1, options.n_draws)
    deque(Chain(model, initial, rng).run(options, draws, 0), 0)
    return draws
