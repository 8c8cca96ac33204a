"""Several chains side by side, and the draws that they leave."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Self, TypeAlias

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.compile import announced_compilation
from leanfit._core.progress import Progress, tracked
from leanfit._core.threads import has_cluster, ordered_map, serial_blas, spread_map
from leanfit.spatial.sampler.chain import Chain
from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.moves.plan import plan_moves
from leanfit.spatial.sampler.state import State
from leanfit.spatial.sampler.walker import Transition, Walker

Start: TypeAlias = Callable[[Generator], State]

# Chains meet after about this much work, so that the bar moves and Ctrl-C is prompt.
_ANSWERS_PER_ROUND = 300_000


@dataclass(frozen=True)
class Schedule:
    """How long to sample. Each chain keeps `n_draws`, one from every `thin` iterations."""

    n_chains: int
    n_warmup: int
    n_draws: int
    thin: int


@dataclass
class Draws:
    """Arrays whose first two axes are the chain and the draw.

    Attributes
    ----------
    items, weights, log_ranges, fields
        As in `Blocks` and `Layers`. The fields are in single precision.
    factors : ndarray of shape (chains, draws, m, n)
        In single precision.
    acceptance, divergent, n_steps
        The mean, any and total over the iterations that led to each draw.
    """

    items: Floats
    weights: Floats
    log_ranges: Floats
    fields: Floats
    factors: Floats
    acceptance: Floats
    divergent: Bools
    n_steps: Ints

    @classmethod
    def empty(cls, model: Model, schedule: Schedule) -> Self:
        """Allocate the draws."""
        free, lead = model.free, (schedule.n_chains, schedule.n_draws)
        (m, p), G = free.effects.shape, len(free.fields)
        return cls(
            np.empty(lead + free.items.shape),
            np.empty((*lead, m, p + G + m)),
            np.empty((*lead, G)),
            np.empty(lead + free.fields.shape, np.float32),
            np.empty(lead + free.noise.shape, np.float32),
            np.empty(lead),
            np.empty(lead, bool),
            np.empty(lead, int),
        )

    def record(self, at: tuple[int, int], walker: Walker, transitions: list[Transition]) -> None:
        """Keep the walker's position."""
        values = walker.work.values
        self.items[at], self.log_ranges[at] = walker.position.items, walker.position.ranges
        self.weights[at], self.fields[at] = values.weights, values.fields
        self.factors[at] = values.factors[1:]
        acceptances, _, divergences, steps = zip(*transitions, strict=True)
        self.acceptance[at] = sum(acceptances) / len(transitions)
        self.divergent[at], self.n_steps[at] = any(divergences), sum(steps)

    def adopt(self, number: int, single: "Draws") -> None:
        """Copy in the draws of a chain that ran elsewhere."""
        for name, values in vars(single).items():
            getattr(self, name)[number] = values[0]


def sample(
    model: Model,
    start: Start,
    schedule: Schedule,
    rng: Generator,
    n_jobs: int | None,
    progress: Progress,
) -> Draws:
    """Run the chains, each from its own start and on its own random stream."""
    draws, streams = Draws.empty(model, schedule), rng.spawn(schedule.n_chains)
    if has_cluster(n_jobs):
        done = spread_map(partial(_whole_chain, model, start, schedule), streams, n_jobs)
        for number, chain in enumerate(tracked(done, len(streams), "Sampling", progress)):
            draws.adopt(number, chain)
        return draws
    chains = [_iterations(model, start, schedule, draws, *each) for each in enumerate(streams)]
    per_round = math.ceil(_ANSWERS_PER_ROUND / max(model.signs.size, 1000))
    n_rounds = (schedule.n_warmup + schedule.n_draws * schedule.thin) // per_round + 1
    with serial_blas, announced_compilation(progress):
        for _ in tracked(range(n_rounds), n_rounds, "Sampling", progress):
            list(ordered_map(lambda chain: deque(islice(chain, per_round), 0), chains, n_jobs))
    return draws


def _whole_chain(model: Model, start: Start, schedule: Schedule, stream: Generator) -> Draws:
    draws = Draws.empty(model, replace(schedule, n_chains=1))
    deque(_iterations(model, start, schedule, draws, 0, stream), 0)
    return draws


def _iterations(
    model: Model, start: Start, schedule: Schedule, draws: Draws, number: int, stream: Generator
) -> Iterator[None]:
    """Run the chain `number` into `draws`, yielding after each iteration."""
    moves = [move for kind in plan_moves(model).values() for move in kind]
    chain = Chain(model, moves, start(stream), stream)
    yield from chain.warm_up(schedule.n_warmup)
    for draw in range(schedule.n_draws):
        transitions = []
        for _ in range(schedule.thin):
            transitions.append(chain.advance())
            yield
        draws.record((number, draw), chain.walker, transitions)
