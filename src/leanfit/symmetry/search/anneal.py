"""The search for many columns: polish informed starts on the true objective."""

import functools
from collections.abc import Iterator

import numpy as np

from leanfit._core.arrays import Ints
from leanfit._core.options import make_generator
from leanfit._core.progress import tracked
from leanfit._core.threads import ordered_map
from leanfit.symmetry.permutation import Permutation
from leanfit.symmetry.results import SearchResult
from leanfit.symmetry.search import moves
from leanfit.symmetry.search.chain import best_of, sample_near, summarise_walks, visit_shares
from leanfit.symmetry.search.exact import exact_search
from leanfit.symmetry.search.guide import guide_for
from leanfit.symmetry.search.matching import matching_start
from leanfit.symmetry.search.objective import Objective
from leanfit.symmetry.search.options import SearchOptions
from leanfit.symmetry.search.rings import angle_starts, tour_start
from leanfit.symmetry.search.walk import Walk, walk

_ROUNDS = 32
# Rounds in one wave run side by side, and see only the results of earlier waves.
_WAVE = 8
_SWEEPS = (100, 200, 400, 800, 1600, 3200)
_POLISH_STEPS_PER_COLUMN = 40
_FINISH_STEPS_PER_COLUMN = 150
_CHAIN_STEPS_PER_COLUMN = 400
_POLISHING_MOVES = {
    moves.SWAP_LABELS: 35,
    moves.TRANSPOSE: 20,
    moves.MOVE_COLUMN: 17,
    moves.MOVE_SEGMENT: 6,
    moves.REVERSE_SEGMENT: 6,
    moves.RAISE_CYCLE: 8,
    moves.INTERLEAVE: 5,
    moves.ROTATE_THREE: 3,
}


def anneal_search(objective: Objective, options: SearchOptions) -> SearchResult:
    """Anneal from many starts, then sample around the best to estimate probabilities."""
    if objective.size == 1:
        return exact_search(objective, options)
    n_rounds = options.max_iter or _ROUNDS
    rng = make_generator(options.random_state)
    rounds = _Annealer(objective).rounds(n_rounds, rng, options.n_jobs)
    results = list(tracked(rounds, n_rounds, "Annealing", options.progress))
    best = best_of(results, objective.tolerance)
    n_steps = _CHAIN_STEPS_PER_COLUMN * objective.size * n_rounds // _ROUNDS
    chains = sample_near(objective, best.best, n_steps, rng, options.n_jobs)
    results[-1] = _merged(objective, [results[-1], *chains])
    return summarise_walks(objective, "anneal", n_rounds, results, visit_shares(chains))


class _Annealer:
    """The rounds of one search."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._guide = guide_for(objective.samples)
        self._moves = moves.moves_from(_POLISHING_MOVES, self._guide.partners())
        self._heat = max(2, 2 * sum(sample.dof for sample in objective.samples) / objective.size)

    def rounds(self, n_rounds: int, rng: np.random.Generator, n_jobs: int | None) -> Iterator[Walk]:
        """Yield the result of each round."""
        identity = np.arange(self._objective.size)
        best = Walk(identity, self._objective.scores(identity[None])[0], identity[None], 1)
        for first in range(0, n_rounds, _WAVE):
            numbers = range(first, min(first + _WAVE, n_rounds))
            tasks = zip(numbers, rng.spawn(len(numbers)), strict=True)
            for result in ordered_map(functools.partial(self._round, best), tasks, n_jobs):
                best = best_of([best, result], self._objective.tolerance)
                yield result

    def _round(self, best: Walk, task: tuple[int, np.random.Generator]) -> Walk:
        number, rng = task
        first = self._polish(self._start(number, best.best, rng), _POLISH_STEPS_PER_COLUMN, rng)
        relatives = _relatives(first.best, best.best)
        start = self._best_among(relatives)
        second = self._polish(start, _POLISH_STEPS_PER_COLUMN, rng)
        return _merged(self._objective, [first, second])

    def _start(self, number: int, best: Ints, rng: np.random.Generator) -> Ints:
        if number % _WAVE == 0:
            return best
        if number == 1:
            return self._best_among(
                np.array([tour_start(self._guide, rng), *angle_starts(self._guide)])
            )
        wave = number // _WAVE
        return matching_start(self._guide, _SWEEPS[min(wave + number % 2, len(_SWEEPS) - 1)], rng)

    def _polish(self, start: Ints, steps_per_column: int, rng: np.random.Generator) -> Walk:
        n_steps = steps_per_column * self._objective.size
        return walk(self._objective, start, self._moves, rng, n_steps=n_steps, heat=self._heat)

    def _best_among(self, images: Ints) -> Ints:
        best: Ints = images[self._objective.scores(images).argmax()]
        return best


def _relatives(image: Ints, best: Ints) -> Ints:
    """List a permutation's first powers, and their products with the best one so far."""
    powers = [image]
    for _ in range(min(Permutation(image).order, len(image)) - 2):
        powers.append(image[powers[-1]])
    stack = np.array(powers)
    return np.concatenate([stack, stack[:, best]])


def _merged(objective: Objective, walks: list[Walk]) -> Walk:
    evaluations = sum(each.evaluations for each in walks)
    return best_of(walks, objective.tolerance)._replace(evaluations=evaluations)
