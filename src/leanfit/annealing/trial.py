"""Fitting and scoring a grid of sizes and ridges on every fold."""

from dataclasses import dataclass, replace

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.chunks import is_chunked
from leanfit._core.progress import Progress, tracked
from leanfit._core.threads import has_cluster, spread_map
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.data import TrainingData
from leanfit.annealing.fitting import pose, solve
from leanfit.annealing.folds import Fold
from leanfit.annealing.path import FSAPath
from leanfit.annealing.scoring import FoldScorer
from leanfit.annealing.settings import Settings
from leanfit.annealing.solvers.problem import Problem

# When it reads fewer cells than this, a fit is mostly Python, and threads only queue.
_WORTH_THREADS = 10_000_000
# For each pass over X, a fit reads about this many pooled columns a feature.
_READS_PER_FEATURE = 100


@dataclass(frozen=True)
class Trial:
    """All that a worker needs to fit and score a fold. `whole` is the problem of all rows."""

    data: TrainingData
    whole: Problem
    settings: Settings
    blank: FSAEstimator
    ridges: list[float]
    sizes: list[int]
    score: FoldScorer

    def run(
        self, folds: list[Fold], n_jobs: int | None, progress: Progress
    ) -> tuple[Floats, FSAPath | None]:
        """Return (fold, ridge, size) scores and, if there is one ridge, its path on all rows.

        That path waits for no score, so it can fill a core that the folds leave idle.
        """
        tasks: list[Fold | None] = [*folds, *[None] * (len(self.ridges) == 1)]
        done = spread_map(self._work, tasks, n_jobs if self._gains_from(n_jobs) else 1)
        results = list(tracked(done, len(tasks), "Cross-validating", progress))
        path = results[-1] if isinstance(results[-1], FSAPath) else None
        return np.array(results[: len(folds)]), path

    def path(self, problem: Problem, ridge: float, settings: Settings) -> FSAPath:
        """Fit every size under one ridge."""
        problem = replace(problem, ridge=ridge, progress=settings.progress)
        return FSAPath(self.blank, solve(problem, settings, self.sizes), ridge)

    def _work(self, fold: Fold | None) -> Floats | FSAPath:
        if fold is None:
            return self.path(self.whole, self.ridges[0], replace(self.settings, progress=False))
        quiet = replace(self.settings, keep_trace=False, progress=False)
        problem = pose(self.data, quiet, fold.train)
        return np.array([self.score(self.path(problem, each, quiet), fold) for each in self.ridges])

    def _gains_from(self, n_jobs: int | None) -> bool:
        # Dask already spreads each pass over its chunks.
        if is_chunked(self.data.table.values):
            return False
        n_rows, n_columns = self.data.matrix.shape
        cells = n_rows * (n_columns + _READS_PER_FEATURE * self.sizes[0])
        return has_cluster(n_jobs) or cells >= _WORTH_THREADS
