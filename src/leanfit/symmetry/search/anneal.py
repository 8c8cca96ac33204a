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

# Rounds in one wave run side by side, and see only the leaders among earlier waves' results.
_WAVE = 8
_LEADERS = 8
_REHEATS_PER_WAVE = 3
_SWEEPS = (100, 200, 400, 800, 1600)
_POLISH_STEPS_PER_COLUMN = 40
_REHEAT_STEPS_PER_COLUMN = 200
_ROUNDS = 32
_AMPLE_ROWS_PER_COLUMN = 3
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
    n_rounds = options.max_iter or _default_rounds(objective)
    rng = make_generator(options.random_state)
    rounds = _Annealer(objective).rounds(n_rounds, rng, options.n_jobs)
    results = list(tracked(rounds, n_rounds, "Annealing", options.progress))
    best = best_of(results, objective.tolerance)
    chains = sample_near(objective, best.best, n_rounds / _ROUNDS, rng, options.n_jobs)
    results[-1] = _merged(objective, [results[-1], *chains])
    return summarise_walks(objective, "anneal", n_rounds, results, visit_shares(chains))


def _default_rounds(objective: Objective) -> int:
    """Search longer where few rows blur the guide, as far as few columns keep rounds cheap."""
    if objective.rows_per_column >= _AMPLE_ROWS_PER_COLUMN:
        return _ROUNDS
    return int(np.clip(_WAVE * (300 // objective.size), _ROUNDS, 3 * _ROUNDS))


class _Annealer:
    """The rounds of one search."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._guide = guide_for(objective.samples)
        self._moves = moves.moves_from(_POLISHING_MOVES, self._guide.partners())
        self._heat = max(2, 2 * objective.rows_per_column)

    def rounds(self, n_rounds: int, rng: np.random.Generator, n_jobs: int | None) -> Iterator[Walk]:
        """Yield the result of each round."""
        leaders: list[Ints] = [np.arange(self._objective.size)]
        for first in range(0, n_rounds, _WAVE):
            numbers = range(first, min(first + _WAVE, n_rounds))
            tasks = zip(numbers, rng.spawn(len(numbers)), strict=True)
            found = []
            for result in ordered_map(functools.partial(self._round, leaders), tasks, n_jobs):
                found.append(result.best)
                yield result
            leaders = self._leaders_among([*leaders, *found])

    def _round(self, leaders: list[Ints], task: tuple[int, np.random.Generator]) -> Walk:
        """Polish one start, and then the best of its relatives."""
        number, rng = task
        wave, place = divmod(number, _WAVE)
        if place < min(_REHEATS_PER_WAVE, len(leaders)):
            start = leaders[rng.integers(2 * place + 1) % len(leaders)]
            first = self._polish(start, _REHEAT_STEPS_PER_COLUMN, rng)
        else:
            first = self._polish(self._new_start(wave, place, rng), _POLISH_STEPS_PER_COLUMN, rng)
        relative = self._best_among(_relatives(first.best, leaders))
        second = self._polish(relative, _POLISH_STEPS_PER_COLUMN, rng)
        return _merged(self._objective, [first, second])

    def _new_start(self, wave: int, place: int, rng: np.random.Generator) -> Ints:
        if (wave, place) == (0, 1):
            rings = [tour_start(self._guide, rng), *angle_starts(self._guide)]
            return self._best_among(np.array(rings))
        n_sweeps = _SWEEPS[min(wave + place % 2, len(_SWEEPS) - 1)]
        return matching_start(self._guide, n_sweeps, shortest=3 if place % 4 < 2 else 2, rng=rng)

    def _polish(self, start: Ints, steps_per_column: int, rng: np.random.Generator) -> Walk:
        n_steps = steps_per_column * self._objective.size
        return walk(self._objective, start, self._moves, rng, n_steps=n_steps, heat=self._heat)

    def _best_among(self, images: Ints) -> Ints:
        return images[self._objective.scores(images).argmax()]

    def _leaders_among(self, images: list[Ints]) -> list[Ints]:
        """Return the best few distinct subgroups, the best first."""
        distinct = np.unique([Permutation(image).canonical().image for image in images], axis=0)
        ranking = np.argsort(-self._objective.scores(distinct), kind="stable")
        return list(distinct[ranking[:_LEADERS]])


def _relatives(image: Ints, leaders: list[Ints]) -> Ints:
    """List a permutation's first powers, and their products with each leader.

    The guide cannot tell a symmetry from its powers, nor a ring's turn from its reflections,
    of which two make a turn.
    """
    powers = [image]
    for _ in range(min(Permutation(image).order, len(image)) - 2):
        powers.append(image[powers[-1]])
    stack = np.array(powers)
    return np.concatenate([stack, *(stack[:, leader] for leader in leaders)])


def _merged(objective: Objective, walks: list[Walk]) -> Walk:
    evaluations = sum(each.evaluations for each in walks)
    return best_of(walks, objective.tolerance)._replace(evaluations=evaluations)
