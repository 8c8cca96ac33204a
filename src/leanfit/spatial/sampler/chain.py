"""One chain: warm up, then sample."""

import math
from collections.abc import Iterator
from itertools import count, pairwise
from statistics import geometric_mean

import numpy as np
from numpy.random import Generator

from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.moves.plan import Move
from leanfit.spatial.sampler.moves.ranges import vague_ranges
from leanfit.spatial.sampler.state import State
from leanfit.spatial.sampler.tuning import Window
from leanfit.spatial.sampler.walker import Transition, Walker

# Where the windows of warm-up end, as shares of it.
_WINDOW_ENDS = np.array([0, 0.05, 0.1, 0.2, 0.4, 0.7, 1])
_STATES_PER_WINDOW = 8
_TARGET_ACCEPTANCE = 0.88
_FIRST_STEP, _SMALLEST_STEP = 0.1, 1e-12
# Far from the posterior, short trajectories shed energy as well as long ones.
_FIRST_DURATION, _SHORT_WINDOWS = 3.0, 2
# With fewer respondents the ridges are wider and trajectories cheaper, so sweeps are spaced out.
_SWEEP_ALWAYS_FROM, _LONGEST_PAUSE = 500, 25
# A vague range depends on the sweeps for most of its effective draws.
_PAUSE_FOR_VAGUE_RANGE = 2


class Chain:
    """Trajectories, with a sweep of `moves` after every few."""

    def __init__(self, model: Model, moves: list[Move], start: State, rng: Generator) -> None:
        self._model, self._moves, self._rng = model, moves, rng
        self.walker = Walker(model, Window(model, [start]).tuning(), start)
        self.step_size = _FIRST_STEP
        n = len(model.sites)
        # With more respondents, parameters must drag more latent values along with them.
        self._duration = 6.5 * max(1, n / 100) ** 0.25
        longest = _PAUSE_FOR_VAGUE_RANGE if vague_ranges(model) else _LONGEST_PAUSE
        self._pause = min(math.ceil((_SWEEP_ALWAYS_FROM / n) ** 2), longest)
        self._iterations = count()

    def warm_up(self, n_iterations: int) -> Iterator[None]:
        """Tune the sampler, yielding after each iteration."""
        ends = np.unique((_WINDOW_ENDS * n_iterations).round().astype(int))
        for number, (start, end) in enumerate(pairwise(ends)):
            window = Window(self._model)
            duration = _FIRST_DURATION if number < _SHORT_WINDOWS else self._duration
            yield from self._explore(window, end - start, duration)
            if end < n_iterations:
                self.walker.retune(window.tuning(), self.walker.state)

    def advance(self, duration: float | None = None) -> Transition:
        """Make one iteration."""
        if next(self._iterations) % self._pause == 0:
            state = self.walker.state
            for move in self._moves:
                move(state, self._model, self._rng)
            self.walker.move_to(state)
        return self.walker.transition(self.step_size, duration or self._duration, self._rng)

    def _explore(self, window: Window, length: int, duration: float) -> Iterator[None]:
        """Fill a window, and steer the step size towards the target acceptance."""
        settled, step_sizes = length // 3, []
        watched = range(
            length - 1, settled - 1, -math.ceil((length - settled) / _STATES_PER_WINDOW)
        )
        for i in range(length):
            transition = self.advance(duration)
            nudge = (transition.acceptance - _TARGET_ACCEPTANCE) / (i + 3) ** 0.6
            self.step_size = max(self.step_size * math.exp(nudge), _SMALLEST_STEP)
            step_sizes.append(self.step_size)
            if transition.is_accepted and i >= settled:
                window.add_gradients(self.walker.gradients(transition.n_steps))
            if i in watched:
                window.states.append(self.walker.state)
            yield
        self.step_size = geometric_mean(step_sizes[settled:])
