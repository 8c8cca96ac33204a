"""The exact search: score one generator of every cyclic subgroup.

A permutation is written cycle by cycle, each starting at the least column not yet used. Among the
generators of one subgroup, the canonical one has the least second member in each cycle that its
earlier cycles allow. So for given cycle lengths the canonical generators are the arrangements
that respect a few "greater than" constraints, and backtracking lists them with no hashing.
"""

import math
from collections.abc import Iterator

import numpy as np

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.progress import tracked
from leanfit._core.threads import ordered_map
from leanfit.symmetry.permutation import Permutation
from leanfit.symmetry.results import SearchResult, SubgroupProbabilities
from leanfit.symmetry.search.options import SearchOptions
from leanfit.symmetry.search.posterior import IMAGE, SubgroupPosterior

# By number of columns (OEIS A051625), for the progress bar.
SUBGROUP_COUNTS = (1, 1, 2, 5, 17, 67, 362, 2039, 14170, 109694, 976412, 8921002, 101134244)
_BATCH = 2**14
# Enough for every subgroup on 8 columns, and on 10.
_KEPT, _KEPT_FOR_AVERAGING = 20_000, 1_000_000
# The bound of a position that starts a cycle, and of one that has no constraint.
_FIRST, _FREE = -2, -1
_UNSET = -1


def exact_search(posterior: SubgroupPosterior, options: SearchOptions) -> SearchResult:
    """Return the most probable subgroup, with exact probabilities for the leading ones."""

    def score_batch(images: Ints) -> tuple[Ints, Floats, float]:
        scores = posterior.scores(images)
        best = float(scores.max())
        return images, scores, best + math.log(np.exp(scores - best).sum())

    batches = ordered_map(score_batch, subgroup_batches(posterior.size), options.n_jobs)
    n_batches = math.ceil(SUBGROUP_COUNTS[posterior.size] / _BATCH)
    top = _TopSubgroups(_KEPT_FOR_AVERAGING if options.average else _KEPT)
    log_total, evaluations, batch_bests = -math.inf, 0, []
    for images, scores, log_mass in tracked(batches, n_batches, "Exact search", options.progress):
        top.add(images, scores)
        log_total = np.logaddexp(log_total, log_mass)
        evaluations += len(scores)
        batch_bests.append(scores.max())

    images, scores = top.ranked(posterior.tolerance)
    return SearchResult(
        permutation=Permutation(images[0]),
        log_posterior=posterior.log_evidence(images[0]),
        probabilities=SubgroupProbabilities(images, np.exp(scores - log_total)),
        optimizer="exact",
        evaluations=evaluations,
        n_iter=1,
        best_scores=np.maximum.accumulate(batch_bests),
    )


class _TopSubgroups:
    """The best-scoring subgroups so far, in the order in which they were added."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._threshold = -math.inf
        self._images: list[Ints] = []
        self._scores: list[Floats] = []

    def add(self, images: Ints, scores: Floats) -> None:
        """Keep those that may be among the best."""
        good = scores > self._threshold
        self._images.append(images[good])
        self._scores.append(scores[good])
        if sum(map(len, self._scores)) > 2 * self._capacity:
            images, scores = np.concatenate(self._images), np.concatenate(self._scores)
            self._threshold = np.partition(scores, -self._capacity)[-self._capacity]
            good = scores >= self._threshold
            good[0] = True  # The identity wins ties, so it must survive them.
            self._images, self._scores = [images[good]], [scores[good]]

    def ranked(self, tolerance: float) -> tuple[Ints, Floats]:
        """Return the best, in order; ties go to the one added first."""
        images, scores = np.concatenate(self._images), np.concatenate(self._scores)
        shortfalls = np.floor((scores.max() - scores) / tolerance)
        order = np.argsort(shortfalls, kind="stable")[: self._capacity]
        return images[order], scores[order]


def subgroup_batches(size: int) -> Iterator[Ints]:
    """Yield the canonical generators as arrays of images, starting with the identity."""
    batch, filled = np.empty((_BATCH, size), IMAGE), 0
    for layout in _layouts(size, 0, 1):
        bounds, successors = np.array(layout)
        members, used, depth = np.full(size, _UNSET), np.zeros(size, dtype=np.bool_), 0
        while depth >= 0:
            filled, depth = _backtrack(bounds, successors, members, used, depth, batch, filled)
            if filled == _BATCH:
                yield batch
                batch, filled = np.empty_like(batch), 0
    if filled:
        yield batch[:filled]


def _layouts(size: int, start: int, order: int) -> Iterator[tuple[list[int], list[int]]]:
    """For each sequence of cycle lengths from position `start` on, describe every position.

    A position has a bound (the position whose member it must exceed) and a successor in its
    cycle. `order` is the least common multiple of the lengths before `start`.
    """
    if start == size:
        yield [], []
    for length in range(1, size - start + 1):
        end, shared = start + length, math.gcd(order, length)
        # The powers that keep the subgroup and the earlier cycles, and make member k the second.
        powers = [k for k in range(2, length) if math.gcd(k, length) == 1 and (k - 1) % shared == 0]
        bounds = [_FIRST] + [start + 1 if k in powers else _FREE for k in range(1, length)]
        successors = [*range(start + 1, end), start]
        for later_bounds, later_successors in _layouts(size, end, math.lcm(order, length)):
            yield bounds + later_bounds, successors + later_successors


@kernel
def _backtrack(
    bounds: Ints, successors: Ints, members: Ints, used: Bools, depth: int, batch: Ints, filled: int
) -> tuple[int, int]:
    """Resume at position `depth` until the batch is full or, at depth -1, all is listed."""
    size = len(members)
    while depth >= 0 and filled < len(batch):
        if not _advance(bounds, members, used, depth):
            depth -= 1
        elif depth < size - 1:
            depth += 1
        else:
            for position in range(size):
                batch[filled, members[position]] = members[successors[position]]
            filled += 1
    return filled, depth


@step
def _advance(bounds: Ints, members: Ints, used: Bools, position: int) -> bool:
    """Give `position` its next allowed member, or unset it and return False."""
    member, bound = members[position], bounds[position]
    members[position] = _UNSET
    if member != _UNSET:
        used[member] = False
        if bound == _FIRST:
            return False
    elif bound >= 0:
        member = members[bound]
    for candidate in range(member + 1, len(members)):
        if not used[candidate]:
            members[position] = candidate
            used[candidate] = True
            return True
    return False
