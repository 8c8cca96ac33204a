"""Running the chains side by side, in rounds after each of which the caller may stop.

A round's length depends only on the options, and each chain has its own random stream, so the draws
do not depend on the threads.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice

from numpy.random import Generator

from leanfit._core.arrays import Floats
from leanfit._core.compile import announced_compilation
from leanfit._core.progress import tracked
from leanfit._core.threads import has_cluster, ordered_map, serial_blas, spread_map
from leanfit.spatial.model.options import SpatialOptions
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.sampler.chains import Chain, Draws, Round

# Threads join after this many answers times iterations, so progress shows and Ctrl-C is prompt.
_ANSWERS_PER_BATCH = 1_000_000


def sample(
    model: FactorModel, initial: Mapping[str, Floats], options: SpatialOptions, rng: Generator
) -> Iterator[Draws]:
    """Yield all the draws so far after each round, in memory that the next round reuses.

    Chains start from the blocks in `initial`, and otherwise at random. When the draws fill their
    memory, every other one is dropped and the thinning doubles.
    """
    with serial_blas, announced_compilation(options.progress):
        start = partial(Chain, model, initial)
        chains = list(ordered_map(start, rng.spawn(options.n_chains), options.n_jobs))
    draws = Draws.empty(model, options.n_chains, options.most_draws)
    n_warmup, n_kept, thin = options.n_warmup, 0, options.thin
    for end in options.round_ends:
        if n_kept == options.most_draws:
            draws.halve()
            n_kept, thin = n_kept // 2, 2 * thin
        plan = Round(n_warmup, end * options.thin // thin - n_kept, thin)
        new = draws.select(slice(None), slice(n_kept, n_kept + plan.n_draws))
        title = "Sampling further" if n_kept else "Sampling"
        run = _run_on_cluster if has_cluster(options.n_jobs) else _run_on_threads
        run(model, chains, plan, new, options, title)
        n_warmup, n_kept = 0, n_kept + plan.n_draws
        yield draws.select(slice(None), slice(n_kept))


def _run_on_threads(
    model: FactorModel,
    chains: list[Chain],
    plan: Round,
    draws: Draws,
    options: SpatialOptions,
    title: str,
) -> None:
    per_batch = math.ceil(_ANSWERS_PER_BATCH / max(model.answers.size, 3000))
    n_batches = (plan.n_warmup + plan.n_draws * plan.thin) // per_batch + 1
    runs = [chain.run(plan, draws.select(number)) for number, chain in enumerate(chains)]
    with serial_blas:
        for _ in tracked(range(n_batches), n_batches, title, options.progress):
            list(ordered_map(lambda run: deque(islice(run, per_batch), 0), runs, options.n_jobs))


def _run_on_cluster(
    model: FactorModel,
    chains: list[Chain],
    plan: Round,
    draws: Draws,
    options: SpatialOptions,
    title: str,
) -> None:
    """Send each chain to another Python process, and replace it by the one that comes back."""
    done = spread_map(partial(_run_alone, model, plan), list(chains), options.n_jobs)
    for number, (chain, own) in enumerate(tracked(done, len(chains), title, options.progress)):
        chains[number] = chain
        draws.select(number).assign(own)


def _run_alone(model: FactorModel, plan: Round, chain: Chain) -> tuple[Chain, Draws]:
    draws = Draws.empty(model, 1, plan.n_draws).select(0)
    deque(chain.run(plan, draws), 0)
    return chain, draws
