"""Metropolis chains over permutations, for annealing and for sampling, and the "mh" search."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.options import make_generator
from leanfit._core.progress import tracked
from leanfit._core.threads import interruptible
from leanfit.symmetry.permutation import Permutation, write_canonical
from leanfit.symmetry.results import SearchResult, SubgroupProbabilities
from leanfit.symmetry.search.moves import TRANSPOSITION, Proposal, mixture, propose
from leanfit.symmetry.search.options import SearchOptions
from leanfit.symmetry.search.posterior import IMAGE, SubgroupPosterior
from leanfit.symmetry.search.score import ScoreBuffers, ScoreTables, score, score_buffers

# A search thins its draws to this many entries in all, which bounds memory and counting time.
MOST_ENTRIES_DRAWN = 1_000_000
_STEPS = 100_000
# The chain stops this often, to report progress and to record the best score.
_ROUNDS = 100
# A kernel cannot be interrupted, so it returns after reading about this many entries.
_ENTRIES_PER_CALL = 10_000_000
# A chain near a mode repeats its proposals, so it keeps this many scores: a power of 2.
_MOST_REMEMBERED = 2**13

step(write_canonical)


class _Memo(NamedTuple):
    """Permutations with both results of `score`, each in the row that its hash picks."""

    images: Ints
    results: Floats


class ChainResult(NamedTuple):
    """The best permutation that a chain scored, its thinned draws, and how many it scored."""

    best: Ints
    best_score: float
    draws: Ints
    evaluations: int


def metropolis_search(posterior: SubgroupPosterior, options: SearchOptions) -> SearchResult:
    """Run one chain from the identity, proposing random transpositions: the published search."""
    n_steps = options.max_iter or _STEPS
    n_rounds = min(_ROUNDS, n_steps)
    rng = make_generator(options.random_state)
    proposal = mixture({TRANSPOSITION: 1})
    spans = pairwise(n_steps * number // n_rounds for number in range(n_rounds + 1))
    state: Ints = np.arange(posterior.size)
    rounds = []
    for first, last in tracked(spans, n_rounds, "Metropolis-Hastings", options.progress):
        n_draws = min(last - first, MOST_ENTRIES_DRAWN // (posterior.size * n_rounds))
        rounds.append(run_chain(posterior, state, proposal, rng, last - first, n_draws=n_draws))
        state = rounds[-1].draws[-1]
    after_burn_in = rounds[n_rounds // 10 :]
    return summarise(posterior, "mh", n_steps, rounds, after_burn_in)


def run_chain(
    posterior: SubgroupPosterior,
    start: Ints,
    proposal: Proposal,
    rng: np.random.Generator,
    n_steps: int,
    *,
    temperature: float = 1.0,
    n_draws: int = 1,
) -> ChainResult:
    """Take Metropolis steps from `start`, cooling geometrically from `temperature` to 1.

    The target divides a subgroup's posterior mass among its generators. So at temperature 1, and
    with a symmetric proposal, the draws' subgroups follow the posterior. The last draw is the
    final state.
    """
    states = np.tile(start.astype(IMAGE), (4, 1))
    draws = np.empty((n_draws, posterior.size), IMAGE)
    n_rows = min(_MOST_REMEMBERED, 1 << n_steps.bit_length())
    memo = _Memo(np.full((n_rows, posterior.size), -1, IMAGE), np.empty((n_rows, 2)))
    scoring = posterior.tables, score_buffers(posterior.size), memo, posterior.tolerance
    cooling = math.exp(-math.log(temperature) / n_steps)
    carried = -math.inf, 1, float(temperature)
    ends = [*range(0, n_steps, 1 + _ENTRIES_PER_CALL // posterior.size**2), n_steps]
    for first, last in interruptible(pairwise(ends)):
        steps = first, last, n_steps
        carried = _run(states, draws, *scoring, proposal, rng, steps, cooling, carried)
    best_score, evaluations, _ = carried
    return ChainResult(states[0], best_score, draws, evaluations)


@kernel
def _run(
    states: Ints,
    draws: Ints,
    tables: ScoreTables,
    buffers: ScoreBuffers,
    memo: _Memo,
    tolerance: float,
    proposal: Proposal,
    rng: np.random.Generator,
    steps: tuple[int, int, int],
    cooling: float,
    carried: tuple[float, int, float],
) -> tuple[float, int, float]:
    """Take some of a chain's steps, carrying on its best score, evaluations and temperature."""
    best, current, proposed, scratch = states[0], states[1], states[2], states[3]
    first, last, n_steps = steps
    best_score, evaluations, temperature = carried
    current_score, log_generators = score(current, tables, buffers)
    if first == 0:
        best_score = current_score
    log_target = current_score - log_generators
    n_drawn = first * len(draws) // n_steps
    for taken in range(first + 1, last + 1):
        _copy(current, proposed)
        propose(proposed, proposal, scratch, rng)
        if _differ(current, proposed):
            row = _hash(proposed) & (len(memo.images) - 1)
            if _differ(proposed, memo.images[row]):
                memo.results[row, 0], memo.results[row, 1] = score(proposed, tables, buffers)
                _copy(proposed, memo.images[row])
            proposed_score, log_generators = memo.results[row, 0], memo.results[row, 1]
            evaluations += 1
            if proposed_score > best_score + tolerance:
                best_score = proposed_score
                _copy(proposed, best)
            log_acceptance_ratio = proposed_score - log_generators - log_target
            if log_acceptance_ratio > temperature * math.log(rng.random()):
                log_target = proposed_score - log_generators
                _copy(proposed, current)
        temperature *= cooling
        if taken * len(draws) >= (n_drawn + 1) * n_steps:
            _copy(current, draws[n_drawn])
            n_drawn += 1
    return best_score, evaluations, temperature


@step
def _hash(image: Ints) -> int:
    total = 0
    for column in range(len(image)):
        total = total * 1_000_003 + image[column]
    return total ^ (total >> 17)


@step
def _copy(source: Ints, target: Ints) -> None:
    for column in range(len(source)):
        target[column] = source[column]


@step
def _differ(first: Ints, second: Ints) -> bool:
    differences = 0
    for column in range(len(first)):
        differences += first[column] != second[column]
    return differences > 0


def best_of(chains: Sequence[ChainResult], tolerance: float) -> ChainResult:
    """Return the chain that scored highest, with the evaluations of all. Ties go to the first."""
    best = chains[0]
    for chain in chains:
        if chain.best_score > best.best_score + tolerance:
            best = chain
    return best._replace(evaluations=sum(chain.evaluations for chain in chains))


def summarise(
    posterior: SubgroupPosterior,
    optimizer: str,
    n_iter: int,
    rounds: Sequence[ChainResult],
    sampled: Sequence[ChainResult],
) -> SearchResult:
    """Report the best of a search's `rounds`, with probabilities from the `sampled` chains."""
    overall = best_of(rounds, posterior.tolerance)
    return SearchResult(
        permutation=Permutation(overall.best).canonical(),
        log_posterior=posterior.log_evidence(overall.best),
        probabilities=_frequencies(np.concatenate([chain.draws for chain in sampled])),
        optimizer=optimizer,
        evaluations=overall.evaluations,
        n_iter=n_iter,
        best_scores=np.maximum.accumulate([each.best_score for each in rounds]),
    )


def _frequencies(draws: Ints) -> SubgroupProbabilities:
    """Return each subgroup's share of the draws. Ties go to the one drawn first."""
    # Most proposals are rejected, so only the draws that differ from the one before are named.
    changes = np.flatnonzero(np.r_[True, (draws[1:] != draws[:-1]).any(axis=1)])
    canonical = np.full((len(changes), draws.shape[1]), -1, IMAGE)
    _write_each_canonical(draws[changes], canonical, np.empty(draws.shape[1], IMAGE))
    whole_rows = canonical.view(f"V{canonical[0].nbytes}").ravel()
    _, firsts, subgroups = np.unique(whole_rows, return_index=True, return_inverse=True)
    counts = np.bincount(subgroups, np.diff(changes, append=len(draws)))
    order = np.lexsort((firsts, -counts))
    return SubgroupProbabilities(canonical[firsts[order]], counts[order] / len(draws))


@kernel
def _write_each_canonical(images: Ints, results: Ints, scratch: Ints) -> None:
    for index in range(len(images)):
        write_canonical(images[index], results[index], scratch)
