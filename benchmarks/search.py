"""How often, and how fast, the searches find a symmetry."""

from collections import Counter
from functools import partial

import numpy as np

from benchmarks.data import cycle_lengths, landsat, shuffled_cycles, split
from benchmarks.measure import duration, peak_megabytes, timed
from leanfit import GipsCovariance, GipsLDA, GipsMultQDA
from leanfit.datasets import make_symmetric
from leanfit.symmetry import Permutation, find_symmetry, log_posterior
from tests.oracles import total_variation

KINDS = ("one long", "several short", "mixed")
# The searches were tuned on other seeds.
SEED = 20_270_101


class Planted:
    """One sample whose covariance has a symmetry of the given kind, with shuffled labels."""

    def __init__(self, kind, size, n, trial):
        rng = np.random.default_rng([SEED, KINDS.index(kind), size, n, trial])
        self.permutation = shuffled_cycles(cycle_lengths(kind, size), rng)
        data = make_symmetric(n, size, n_classes=1, permutation=self.permutation, random_state=rng)
        self.S, self.n = np.cov(data.X.T), n

    def search(self, **options):
        return find_symmetry(self.S, self.n, permutation_prior="uniform", progress=False, **options)

    def is_reached_by(self, result):
        return result.log_posterior >= log_posterior(self.S, self.n, self.permutation) - 1e-6

    def walk_for(self, seconds):
        """Run "mh" for as many steps as fill `seconds`."""
        steps = 20_000
        # A short walk's fixed costs would understate its pace, so it is measured twice.
        for share in (0.25, 1):
            _, spent = timed(partial(self.search, optimizer="mh", max_iter=steps))
            steps = int(steps * share * seconds / spent)
        return self.search(optimizer="mh", max_iter=steps)


def planted_scores(n_trials=15):
    """Runs that reach the planted score: uniform prior, one thread, "mh" given the same time."""
    _compile()
    for rows_a_column in (5, 1):
        for size in (20, 30, 60):
            hits, times = Counter(), []
            for kind in KINDS:
                for trial in range(n_trials):
                    problem = Planted(kind, size, rows_a_column * size, trial)
                    result, seconds = timed(partial(problem.search, n_jobs=1))
                    hits[kind] += problem.is_reached_by(result)
                    hits["same"] += result.permutation.same_subgroup(problem.permutation)
                    hits["mh"] += problem.is_reached_by(problem.walk_for(seconds))
                    times.append(seconds)
            runs = n_trials * len(KINDS)
            yield {
                "n": rows_a_column * size,
                "p": size,
                **{kind: f"{hits[kind]}/{n_trials}" for kind in KINDS},
                "all": f"{sum(hits[kind] for kind in KINDS) / runs:.0%}",
                '`"mh"`': f"{hits['mh'] / runs:.0%}",
                "planted group itself": f"{hits['same'] / runs:.0%}",
                "median time": duration(np.median(times)),
            }


def many_columns(n_trials=3):
    """The same at n = 5p on two threads."""
    _compile()
    for size in (100, 200):
        hits, times = Counter(), []
        for kind in KINDS:
            for trial in range(n_trials):
                problem = Planted(kind, size, 5 * size, trial)
                result, seconds = timed(partial(problem.search, n_jobs=2))
                hits[kind] += problem.is_reached_by(result)
                times.append(seconds)
        yield {
            "p": size,
            **{kind: f"{hits[kind]}/{n_trials}" for kind in KINDS},
            "median time": duration(np.median(times)),
            "peak memory": f"{peak_megabytes(partial(problem.search, n_jobs=2)):.0f} MB",
        }


def no_symmetry(n_trials=40):
    """Columns that `GipsCovariance` moves when there is no symmetry, at p = n = 20."""
    for prior in ("cycle-type", "uniform"):
        moved = []
        for trial in range(n_trials):
            rng = np.random.default_rng([SEED, trial])
            X = make_symmetric(20, 20, n_classes=1, permutation="()", random_state=rng).X
            found = GipsCovariance(permutation_prior=prior, progress=False).fit(X).permutation_
            moved.append(np.sum(found.image != np.arange(20)))
        yield {"prior": f'`"{prior}"`', "mean columns moved": f"{np.mean(moved):.2f}"}


def landsat_turns(n_trials=20):
    """Samples of 50 Landsat rows a class in which a turn of the patch is found, with no hint."""
    _compile()
    columns = np.arange(36).reshape(3, 3, 4)
    quarter, half = (Permutation(np.rot90(columns, turns).ravel()) for turns in (1, 2))
    X, y = landsat()
    for kind in (GipsLDA, GipsMultQDA):
        found, times = [], []
        for trial in range(n_trials):
            train, _ = split(X, y, 50, np.random.default_rng([SEED, trial]))
            model, seconds = timed(partial(kind(progress=False).fit, *train))
            found.append(model.permutation_)
            times.append(seconds)
        yield {
            "model": f"`{kind.__name__}`",
            "quarter turn": f"{sum(map(quarter.same_subgroup, found))}/{n_trials}",
            "half turn": f"{sum(map(half.same_subgroup, found))}/{n_trials}",
            "median time": duration(np.median(times)),
        }


def chain_error(n_trials=20):
    """Total variation between a chain's probabilities and the exact ones, at p = 7."""
    for optimizer in ("anneal", "mh"):
        for n in (7, 14, 35):
            errors = []
            for trial in range(n_trials):
                rng = np.random.default_rng([SEED, n, trial])
                planted = rng.permutation(7)
                data = make_symmetric(n, 7, n_classes=1, permutation=planted, random_state=rng)
                search = partial(find_symmetry, np.cov(data.X.T), n, progress=False)
                exact, sampled = search(), search(optimizer=optimizer)
                errors.append(total_variation(exact.probabilities, sampled.probabilities))
            yield {
                "optimizer": f'`"{optimizer}"`',
                "n": n,
                "mean": f"{np.mean(errors):.3f}",
                "largest": f"{max(errors):.3f}",
            }


def _compile():
    Planted("mixed", 12, 12, 0).search()


TABLES = [planted_scores, many_columns, no_symmetry, landsat_turns, chain_error]
