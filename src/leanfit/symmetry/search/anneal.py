"""The search for many columns: simulated annealing from informed starts, then local sampling.

The manual's page on algorithms derives it and explains its constants.
"""

import functools
import math
from collections.abc import Iterator

import numpy as np

from leanfit._core.arrays import Ints
from leanfit._core.options import make_generator
from leanfit._core.progress import tracked
from leanfit._core.threads import ordered_map
from leanfit.symmetry.permutation import Permutation
from leanfit.symmetry.results import SearchResult
from leanfit.symmetry.search import moves
from leanfit.symmetry.search.exact import exact_search
from leanfit.symmetry.search.metropolis import (
    MOST_ENTRIES_DRAWN,
    ChainResult,
    best_of,
    run_chain,
    summarise,
)
from leanfit.symmetry.search.options import SearchOptions
from leanfit.symmetry.search.posterior import SubgroupPosterior
from leanfit.symmetry.search.starts import (
    log_covariance,
    matching_start,
    ring_starts,
    similar_columns,
)

_ROUNDS = 32
_AMPLE_DOF_PER_COLUMN = 3
# The rounds of one batch run side by side, and see only the elite of earlier batches.
_BATCH = 8
_ELITE = 8
_REHEATS_PER_BATCH = 3
_SWEEPS = (100, 200, 400, 800, 1600)
_POLISH_STEPS_PER_COLUMN = 40
_REHEAT_STEPS_PER_COLUMN = 200
_POLISHING_MOVES = {
    moves.SWAP_LABELS: 35,
    moves.TRANSPOSITION: 20,
    moves.MOVE_COLUMN: 17,
    moves.MOVE_SEGMENT: 6,
    moves.REVERSE_SEGMENT: 6,
    moves.ANY_POWER: 8,
    moves.INTERLEAVE: 5,
    moves.THREE_CYCLE: 3,
}
_CHAINS = 4
_SAMPLING_STEPS_PER_COLUMN = 400
# A step reads p² entries, so few columns can afford far longer chains.
_SAMPLING_ENTRIES = 10_000_000
_SAMPLING_MOVES = {
    moves.TRANSPOSITION: 0.35,
    moves.THREE_CYCLE: 0.25,
    moves.SWAP_LABELS: 0.3,
    moves.COPRIME_POWER: 0.1,
}


def anneal_search(posterior: SubgroupPosterior, options: SearchOptions) -> SearchResult:
    """Anneal from many starts, then sample around the best to estimate probabilities."""
    if posterior.size == 1:
        return exact_search(posterior, options)
    n_rounds = options.max_iter or _default_rounds(posterior)
    rng = make_generator(options.random_state)
    pending = _Annealer(posterior).rounds(n_rounds, rng, options.n_jobs)
    rounds = list(tracked(pending, n_rounds, "Annealing", options.progress))
    mode = best_of(rounds, posterior.tolerance).best
    chains = _sample_from(mode, posterior, n_rounds / _ROUNDS, rng, options.n_jobs)
    # The chains may find a better permutation, and count as part of the last round.
    rounds[-1] = best_of([rounds[-1], *chains], posterior.tolerance)
    return summarise(posterior, "anneal", n_rounds, rounds, chains)


def _default_rounds(posterior: SubgroupPosterior) -> int:
    """Search longer when few rows make the starts noisy, if few columns make the rounds cheap."""
    if posterior.dof_per_column >= _AMPLE_DOF_PER_COLUMN:
        return _ROUNDS
    return int(np.clip(_BATCH * (300 // posterior.size), _ROUNDS, 3 * _ROUNDS))


class _Annealer:
    """The rounds of one search. To polish a permutation is to anneal from it on the score."""

    def __init__(self, posterior: SubgroupPosterior) -> None:
        self._posterior = posterior
        self._A = log_covariance(posterior.samples)
        self._proposal = moves.mixture(_POLISHING_MOVES, similar_columns(self._A))

    def rounds(
        self, n_rounds: int, rng: np.random.Generator, n_jobs: int | None
    ) -> Iterator[ChainResult]:
        """Yield the result of each round."""
        elite: list[Ints] = [np.arange(self._posterior.size)]
        for first in range(0, n_rounds, _BATCH):
            tasks = enumerate(rng.spawn(min(_BATCH, n_rounds - first)), first)
            found = []
            for result in ordered_map(functools.partial(self._round, elite), tasks, n_jobs):
                found.append(result.best)
                yield result
            elite = self._elite_among([*elite, *found])

    def _round(self, elite: list[Ints], task: tuple[int, np.random.Generator]) -> ChainResult:
        """Polish an elite permutation or a new start, then the best of its powers and products."""
        number, rng = task
        batch, place = divmod(number, _BATCH)
        if place < min(_REHEATS_PER_BATCH, len(elite)):
            start = elite[rng.integers(2 * place + 1) % len(elite)]
            first = self._polish(start, _REHEAT_STEPS_PER_COLUMN, rng)
        else:
            first = self._polish(self._new_start(batch, place, rng), _POLISH_STEPS_PER_COLUMN, rng)
        derived = self._best_among(_powers_and_products(first.best, elite))
        second = self._polish(derived, _POLISH_STEPS_PER_COLUMN, rng)
        return best_of([first, second], self._posterior.tolerance)

    def _new_start(self, batch: int, place: int, rng: np.random.Generator) -> Ints:
        if (batch, place) == (0, 1):
            return self._best_among(ring_starts(self._A, rng))
        n_sweeps = _SWEEPS[min(batch + place % 2, len(_SWEEPS) - 1)]
        return matching_start(self._A, n_sweeps, shortest=3 if place % 4 < 2 else 2, rng=rng)

    def _polish(self, start: Ints, steps_per_column: int, rng: np.random.Generator) -> ChainResult:
        posterior = self._posterior
        n_steps = steps_per_column * posterior.size
        # Differences between scores grow with the degrees of freedom.
        temperature = max(2, 2 * posterior.dof_per_column)
        return run_chain(posterior, start, self._proposal, rng, n_steps, temperature=temperature)

    def _best_among(self, images: Ints) -> Ints:
        return images[self._posterior.scores(images).argmax()]

    def _elite_among(self, images: list[Ints]) -> list[Ints]:
        """Return the best few distinct subgroups, the best first."""
        distinct = np.unique([Permutation(image).canonical().image for image in images], axis=0)
        ranking = np.argsort(-self._posterior.scores(distinct), kind="stable")
        return list(distinct[ranking[:_ELITE]])


def _powers_and_products(image: Ints, elite: list[Ints]) -> Ints:
    """List a permutation's first powers, and their products with each elite permutation.

    Matching cannot tell a symmetry from its powers, nor a ring's rotation from its reflections,
    and the product of two reflections is a rotation.
    """
    powers = [image]
    for _ in range(min(Permutation(image).order, len(image)) - 2):
        powers.append(image[powers[-1]])
    stack = np.array(powers)
    return np.concatenate([stack, *(stack[:, other] for other in elite)])


def _sample_from(
    start: Ints,
    posterior: SubgroupPosterior,
    effort: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[ChainResult]:
    """Run a few chains on the posterior, for `effort` times the usual number of steps."""
    size, proposal = posterior.size, moves.mixture(_SAMPLING_MOVES)
    usual = max(_SAMPLING_STEPS_PER_COLUMN * size, _SAMPLING_ENTRIES // size**2)
    n_steps = math.ceil(effort * usual / _CHAINS)
    n_draws = min(n_steps, MOST_ENTRIES_DRAWN // (size * _CHAINS))
    run = functools.partial(run_chain, posterior, start, proposal, n_steps=n_steps, n_draws=n_draws)
    return list(ordered_map(run, rng.spawn(_CHAINS), n_jobs))
