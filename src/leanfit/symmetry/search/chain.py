"""Markov chains over subgroups, and the probabilities that their visits estimate."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from leanfit._core.arrays import Ints
from leanfit._core.compile import kernel, step
from leanfit._core.options import make_generator
from leanfit._core.progress import tracked
from leanfit._core.threads import ordered_map
from leanfit.symmetry.permutation import Permutation, write_canonical
from leanfit.symmetry.results import SearchResult, SubgroupProbabilities
from leanfit.symmetry.search import moves
from leanfit.symmetry.search.objective import IMAGE, Objective
from leanfit.symmetry.search.options import SearchOptions
from leanfit.symmetry.search.walk import Walk, walk

_MH_STEPS = 100_000
_MH_LEGS = 100
# Draws are thinned to this many entries in all, which bounds memory and the cost of naming them.
_MOST_ENTRIES = 1_000_000
_LOCAL_CHAINS = 4
_LOCAL_STEPS_PER_COLUMN = 400
# A step reads p² entries, so few columns can afford far longer chains.
_LOCAL_ENTRIES = 10_000_000
_SYMMETRIC_MOVES = {
    moves.TRANSPOSE: 0.35,
    moves.ROTATE_THREE: 0.25,
    moves.SWAP_LABELS: 0.3,
    moves.REGENERATE_CYCLE: 0.1,
}


def metropolis_search(objective: Objective, options: SearchOptions) -> SearchResult:
    """Walk from the identity by random transpositions: the published search."""
    n_steps = options.max_iter or _MH_STEPS
    n_legs = min(_MH_LEGS, n_steps)
    rng = make_generator(options.random_state)
    transpositions = moves.moves_from({moves.TRANSPOSE: 1}, np.empty((objective.size, 0), IMAGE))
    bounds = pairwise(n_steps * leg // n_legs for leg in range(n_legs + 1))
    state: Ints = np.arange(objective.size)
    legs = []
    for first, last in tracked(bounds, n_legs, "Metropolis-Hastings", options.progress):
        n_draws = min(last - first, _MOST_ENTRIES // (objective.size * n_legs))
        legs.append(
            walk(objective, state, transpositions, rng, n_steps=last - first, n_draws=n_draws)
        )
        state = legs[-1].draws[-1]
    after_warm_up = legs[n_legs // 10 :]
    return summarise_walks(objective, "mh", n_steps, legs, visit_shares(after_warm_up))


def sample_near(
    objective: Objective, start: Ints, effort: float, rng: np.random.Generator, n_jobs: int | None
) -> list[Walk]:
    """Run a few chains on the posterior from `start`, `effort` times the usual length."""
    symmetric = moves.moves_from(_SYMMETRIC_MOVES, np.empty((objective.size, 0), IMAGE))
    usual = max(_LOCAL_STEPS_PER_COLUMN * objective.size, _LOCAL_ENTRIES // objective.size**2)
    steps = math.ceil(effort * usual / _LOCAL_CHAINS)
    n_draws = min(steps, _MOST_ENTRIES // (objective.size * _LOCAL_CHAINS))

    def run(chain_rng: np.random.Generator) -> Walk:
        return walk(objective, start, symmetric, chain_rng, n_steps=steps, n_draws=n_draws)

    return list(ordered_map(run, rng.spawn(_LOCAL_CHAINS), n_jobs))


def visit_shares(chains: Iterable[Walk]) -> SubgroupProbabilities:
    """Estimate each subgroup's probability by its share of the draws."""
    draws = np.concatenate([chain.draws for chain in chains])
    arrivals = np.flatnonzero(np.r_[True, (draws[1:] != draws[:-1]).any(axis=1)])
    stays = np.diff(arrivals, append=len(draws))
    canonical = np.full((len(arrivals), draws.shape[1]), -1, IMAGE)
    _write_each_canonical(draws[arrivals], canonical, np.empty(draws.shape[1], IMAGE))
    whole_rows = canonical.view(f"V{canonical[0].nbytes}").ravel()
    _, firsts, subgroups = np.unique(whole_rows, return_index=True, return_inverse=True)
    visits = np.bincount(subgroups, stays)
    order = np.lexsort((firsts, -visits))
    return SubgroupProbabilities(canonical[firsts[order]], visits[order] / len(draws))


_write_canonical = step(write_canonical)


@kernel
def _write_each_canonical(images: Ints, results: Ints, scratch: Ints) -> None:
    for number in range(len(images)):
        _write_canonical(images[number], results[number], scratch)


def best_of(walks: Iterable[Walk], tolerance: float) -> Walk:
    """Return the walk that scored highest; ties go to the earliest."""
    first, *others = walks
    for other in others:
        if other.best_score > first.best_score + tolerance:
            first = other
    return first


def summarise_walks(
    objective: Objective,
    optimizer: str,
    n_iter: int,
    rounds: Sequence[Walk],
    probabilities: SubgroupProbabilities,
) -> SearchResult:
    """Report the best of a search's rounds."""
    best = best_of(rounds, objective.tolerance).best
    return SearchResult(
        permutation=Permutation(best).canonical(),
        log_posterior=objective.log_evidence(best),
        probabilities=probabilities,
        optimizer=optimizer,
        evaluations=sum(result.evaluations for result in rounds),
        n_iter=n_iter,
        best_scores=np.maximum.accumulate([result.best_score for result in rounds]),
    )
