"""The exact search: score every cyclic subgroup."""

import math

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.progress import tracked
from leanfit._core.threads import ordered_map
from leanfit.symmetry.permutation import Permutation
from leanfit.symmetry.results import SearchResult, SubgroupProbabilities
from leanfit.symmetry.search.enumeration import BATCH, SUBGROUP_COUNTS, subgroup_batches
from leanfit.symmetry.search.objective import Objective
from leanfit.symmetry.search.options import SearchOptions

_KEPT = 20_000
# Enough for every subgroup on 10 columns.
_KEPT_FOR_AVERAGING = 1_000_000


def exact_search(objective: Objective, options: SearchOptions) -> SearchResult:
    """Return the most probable subgroup, with exact probabilities for the leading ones."""

    def score_batch(images: Ints) -> tuple[Ints, Floats, float]:
        scores = objective.scores(images)
        top = float(scores.max())
        return images, scores, top + math.log(np.exp(scores - top).sum())

    batches = ordered_map(score_batch, subgroup_batches(objective.size), options.n_jobs)
    n_batches = math.ceil(SUBGROUP_COUNTS[objective.size] / BATCH)
    leaders = _Leaders(_KEPT_FOR_AVERAGING if options.average else _KEPT)
    log_total, evaluations, batch_bests = -math.inf, 0, []
    for images, scores, log_mass in tracked(batches, n_batches, "Exact search", options.progress):
        leaders.offer(images, scores)
        log_total = np.logaddexp(log_total, log_mass)
        evaluations += len(scores)
        batch_bests.append(scores.max())

    images, scores = leaders.ranked(objective.tolerance)
    return SearchResult(
        permutation=Permutation(images[0]),
        log_posterior=objective.log_evidence(images[0]),
        probabilities=SubgroupProbabilities(images, np.exp(scores - log_total)),
        optimizer="exact",
        evaluations=evaluations,
        n_iter=1,
        best_scores=np.maximum.accumulate(batch_bests),
    )


class _Leaders:
    """The best-scoring subgroups so far, in the order in which they were offered."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._threshold = -math.inf
        self._images: list[Ints] = []
        self._scores: list[Floats] = []

    def offer(self, images: Ints, scores: Floats) -> None:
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
        """Return the best, in order; ties go to the one offered first."""
        images, scores = np.concatenate(self._images), np.concatenate(self._scores)
        shortfalls = np.floor((scores.max() - scores) / tolerance)
        order = np.argsort(shortfalls, kind="stable")[: self._capacity]
        return images[order], scores[order]
