"""Fitting and scoring a grid of sizes and ridges on every fold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.chunks import is_chunked
from leanfit._core.progress import Progress, tracked
from leanfit._core.threads import has_cluster, spread_map
from leanfit.annealing.cv.folds import Fold
from leanfit.annealing.cv.scoring import FoldScorer
from leanfit.annealing.fitting import Grid, solve_grid
from leanfit.annealing.inputs import TrainingData
from leanfit.annealing.solvers.objective import Problem
from leanfit.annealing.standardising import build_problem
from leanfit.annealing.state import Solution

# When it reads fewer cells than this, a fit is mostly Python, and threads only queue.
_WORTH_THREADS = 10_000_000
# For each pass over X, a fit reads about this many working-set columns a feature.
_READS_PER_FEATURE = 100


@dataclass(frozen=True)
class Trial:
    """All that a worker needs to fit and score a fold. `whole` is the problem of all rows."""

    data: TrainingData
    whole: Problem
    grid: Grid
    score: FoldScorer

    def run(
        self, folds: list[Fold], n_jobs: int | None, progress: Progress
    ) -> tuple[Floats, dict[float, list[Solution]]]:
        """Return (fold, model) scores and, if there is one ridge, its solutions on all rows.

        Those depend on no score, so they can use a core that the folds leave idle.
        """
        tasks: list[Fold | None] = [*folds, *[None] * (len(self.grid) == 1)]
        gains = gains_from_threads(self.data, max(map(max, self.grid.values())), n_jobs)
        done = spread_map(self._work, tasks, n_jobs if gains else 1)
        results = list(tracked(done, len(tasks), "Cross-validating", progress))
        return np.array(results[: len(folds)]), results[-1] if tasks[-1] is None else {}

    def _work(self, fold: Fold | None) -> Any:
        options = replace(self.data.options, progress=False)
        if fold is None:
            return solve_grid(self.whole, options, self.grid)
        problem, options = build_problem(self.data, fold.train), replace(options, keep_trace=False)
        return self.score(solve_grid(problem, options, self.grid), fold)


def gains_from_threads(data: TrainingData, k: int, n_jobs: int | None) -> bool:
    """Tell whether fits of size `k` to parts of the data are quicker side by side."""
    # Dask already spreads each pass over its chunks.
    if is_chunked(data.table.values):
        return False
    n_rows, n_columns = data.matrix.shape
    return has_cluster(n_jobs) or n_rows * (n_columns + _READS_PER_FEATURE * k) >= _WORTH_THREADS
