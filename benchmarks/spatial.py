"""The spatial sampler: its speed, convergence, scaling, moves and calibration."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from unittest import mock

import numpy as np
from joblib import Parallel, delayed
from scipy.linalg import cho_factor, cho_solve, cholesky
from scipy.spatial.distance import cdist
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from benchmarks.measure import duration, median_seconds, timed
from leanfit import SpatialIFA
from leanfit.spatial import make_grid
from leanfit.spatial.results.diagnostics import describe
from leanfit.spatial.sampler import chains
from leanfit.spatial.sampler.moves import plan_moves
from tests.outside import extra_data
from tests.spatial import oracles, surveys
from tests.spatial.surveys import NESTED_MASK, ipixuna, nested_town, reference_model, town

# The sampler was tuned on seeds below 100.
SEED = 500
# Fits the pickled survey at the defaults, with whichever leanfit this Python imports.
_DEFAULT_FIT = """
import pickle, resource, sys, time
from leanfit import SpatialIFA
data, mask, seed = pickle.load(sys.stdin.buffer)
model = SpatialIFA(3, discrimination=mask, n_jobs=1, random_state=seed)
brief = SpatialIFA(**model.get_params() | {"n_warmup": 9, "n_draws": 9})
brief.fit(**{name: table[:50] for name, table in data.items()})
start = time.process_time()
model.fit(**data)
seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
beyond = peak * (1 if sys.platform == "darwin" else 1024) - model.posterior_.nbytes
print(int(model.converged_), seconds, model.summary().table["ess_bulk"].min(), beyond)"""


def spatial_peer():
    """The reference model on Ipixuna: least bulk ESS per CPU second, with and without warm-up."""
    if extra_data() is not None:
        yield from against_numpyro(reference_model(), ipixuna())


def against_numpyro(model, data):
    """Yield a row for each sampler. Each runs four chains of 1000 draws, on one thread."""
    # On more threads JAX spins, which would count against it.
    os.environ |= {"PJRT_NPROC": "1", "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}
    from benchmarks.peers import nuts

    model.set_params(n_draws=1000, n_jobs=1, random_state=SEED)
    timed_fit(clone(model).set_params(n_draws=1), data)
    ours, whole = timed_fit(model, data)
    before = timed_fit(clone(model).set_params(n_draws=1), data)[1]
    signs = np.sign(ours.posterior_["discrimination"].mean(["chain", "draw"]).to_numpy())
    with threadpool_limits(1):
        values, warmup, sampling = nuts.sample(model, signs, **data)
    table = ours.summary().table
    theirs = describe(table.index, values)
    errors = np.hypot(table["mcse_mean"], theirs["mcse_mean"])
    gap = ((table["mean"] - theirs["mean"]).abs() / errors).max()
    runs = {
        "leanfit": (table, whole, whole - before),
        "NumPyro": (theirs, warmup + sampling, sampling),
    }
    for name, (each, total, after) in runs.items():
        least = each["ess_bulk"].min()
        yield {
            "sampler": name,
            "CPU time": duration(total),
            "least ESS": f"{least:.0f}",
            "a second": f"{float(f'{least / total:.3g}'):g}",
            "after warm-up": f"{float(f'{least / after:.3g}'):g}",
            "largest R-hat": f"{each['rhat'].max():.3f}",
            "largest gap in means": f"{gap:.1f} errors" if name == "leanfit" else "",
        }


def spatial_defaults():
    """Default settings on one thread, over several seeds: medians, and the runs that converge."""
    designs = {}
    if extra_data() is not None:
        designs["Ipixuna, nested mask"] = 20, lambda _: (ipixuna(), NESTED_MASK)
        designs["Ipixuna, exploratory"] = 20, lambda _: (ipixuna(), None)
    designs |= {
        "300 households": (10, lambda seed: town(300, seed)),
        "300, exploratory": (10, lambda seed: (town(300, seed)[0], None)),
        "1000 households": (3, lambda seed: town(1000, seed)),
        "1000, nested mask": (3, lambda seed: nested_town(1000, seed)),
    }
    for name, (count, make) in designs.items():
        results = []
        for seed in range(SEED, SEED + count):
            data, mask = make(seed)
            model = SpatialIFA(3, discrimination=mask, random_state=seed, n_jobs=1)
            seconds = timed_fit(model, data)[1]
            table = model.summary().table
            results.append(
                [model.converged_, seconds, table["ess_bulk"].min(), table["rhat"].max()]
            )
        _, seconds, least, rhat = np.median(results, axis=0)
        yield {
            "survey": name,
            "converged": f"{sum(each[0] for each in results)}/{count}",
            "CPU time": duration(seconds),
            "least ESS": f"{least:.0f}",
            "largest R-hat": f"{rhat:.3f}",
        }


def spatial_ranges():
    """One factor at the defaults, on 10 surveys of 180 households for each design."""
    designs = {
        "one town": (surveys.even, 200),
        "four to a building": (surveys.buildings, 200),
        "the same, GPS error of 1 m": (lambda rng: surveys.buildings(rng, 1), 200),
        "a town among farms": (surveys.farms, 200),
        "six towns": (surveys.towns, 200),
        "six towns, long range": (surveys.towns, 100_000),
    }
    for name, (place, truth) in designs.items():
        results = []
        for seed in range(SEED, SEED + 10):
            data = _planted(place, truth, np.random.default_rng(seed))
            model, seconds = timed_fit(SpatialIFA(1, random_state=seed, n_jobs=1), data)
            low, median, high = np.quantile(model.posterior_["range"], [0.025, 0.5, 0.975])
            least = model.summary().table["ess_bulk"].min()
            results.append([low < truth < high, model.converged_, median, least, seconds])
        covered, converged, medians, least, seconds = np.transpose(results)
        yield {
            "design": name,
            "true range": f"{truth:,}",
            "medians": f"{medians.min():,.0f} to {medians.max():,.0f}",
            "covered": f"{covered.sum():.0f}/10",
            "converged": f"{converged.sum():.0f}/10",
            "least ESS": f"{np.median(least):.0f}",
            "CPU time": duration(np.median(seconds)),
        }


def spatial_patterns():
    """The share of factors in which a short fit finds a pattern, at true and shuffled locations."""
    designs = {
        "one town": lambda rng: (_planted(surveys.even, 200, rng), None),
        "one town, loading 0.4": lambda rng: (_planted(surveys.even, 200, rng, 0.4), None),
        "four to a building": lambda rng: (_planted(surveys.buildings, 200, rng), None),
        "six towns": lambda rng: (_planted(surveys.towns, 200, rng), None),
        "answers by coin toss": lambda rng: (_coin_tosses(rng), None),
        "100 households, 3 factors": lambda rng: town(100, rng),
        "200 households, 3 factors": lambda rng: town(200, rng),
    }
    if extra_data() is not None:
        designs["birds"] = lambda _: (surveys.birds(), None)
        designs["mites"] = lambda _: (surveys.mites(), None)
    for name, make in designs.items():
        true, shuffled = [], []
        for seed in range(SEED, SEED + 100):
            rng = np.random.default_rng(seed)
            data, mask = make(rng)
            model = SpatialIFA(1 if mask is None else 3, discrimination=mask, random_state=rng)
            model.set_params(n_chains=1, n_warmup=100, n_draws=100, n_jobs=1)
            true.append(timed_fit(model, data)[0].spatial_pattern_["found"].mean())
            data["coords"] = rng.permutation(np.asarray(data["coords"]))
            shuffled.append(timed_fit(model, data)[0].spatial_pattern_["found"].any())
        yield {
            "survey": name,
            "factors found": f"{np.mean(true):.0%}",
            "shuffled surveys with any found": f"{np.mean(shuffled):.0%}",
        }


def spatial_sizes():
    """Default fits on one thread, against the release whose source is in LEANFIT_BASELINE."""
    for n, n_seeds, is_compared in (400, 5, True), (4000, 2, True), (20_000, 1, False):
        releases = {"this": {}}
        if is_compared and (source := os.environ.get("LEANFIT_BASELINE")):
            releases["baseline"] = {"PYTHONPATH": source}
        seeds = range(SEED, SEED + n_seeds)
        results = [[_default_fit(n, seed, env) for env in releases.values()] for seed in seeds]
        for name, runs in zip(releases, np.transpose(results, (1, 2, 0)), strict=True):
            converged, seconds, least, beyond = runs
            yield {
                "households": f"{n:,}",
                "release": name,
                "converged": f"{converged.sum():.0f}/{n_seeds}",
                "CPU time": duration(seconds.mean()),
                "least ESS": f"{least.mean():.0f}",
                "a second": f"{float(f'{least.sum() / seconds.sum():.3g}'):g}",
                "memory": f"{beyond.max() / 1e6:.0f} MB",
            }


def spatial_scaling():
    """One chain on one thread, after its warm-up."""
    for n in (2000, 5000, 20_000):
        data, mask = town(n, SEED)
        model = SpatialIFA(3, discrimination=mask, n_draws=50, n_chains=1, n_jobs=1)
        seconds, steps = _last_iterations(model, data)
        yield {
            "households": f"{n:,}",
            "a step": duration(seconds / steps),
            "steps": f"{steps / model.n_draws:.0f}",
            "an iteration": duration(seconds / model.n_draws),
        }


def spatial_prediction():
    """Joint draws of three factors for 100 households' grid, on one thread, set-up included."""
    data, mask = town(100, SEED)
    model = timed_fit(SpatialIFA(3, discrimination=mask, n_draws=1000, n_jobs=1), data)[0]
    for n in ((40, 40), (200, 200)):
        grid = make_grid(data["coords"], n)
        works = [lambda grid=grid: model.predict(grid, 0, thin=10)]
        works += [_dense_kriging(data["coords"], grid)] * (len(grid) < 2000)
        with threadpool_limits(1):
            ours, *theirs = median_seconds(*works, repeats=3)
        yield {
            "grid": "{} x {}".format(*n),
            "cells": f"{len(grid):,}",
            "a draw, of 400": duration(ours / 400),
            "dense kriging": f"{duration(theirs[0])} ({400 * theirs[0] / ours:.0f}x)"
            if theirs
            else "-",
        }


def spatial_compilation():
    """A very short fit and prediction in a new process, with an empty cache and then a full one."""
    code = """
import time, numpy
from leanfit import SpatialIFA
X, start = numpy.random.default_rng(0).normal(size=(30, 7)), time.perf_counter()
SpatialIFA(2, n_warmup=9, n_draws=9).fit(X[:, :5] > 0, coords=X[:, 5:]).predict([[0, 0]])
print(time.perf_counter() - start)"""
    with tempfile.TemporaryDirectory() as cache:
        command, env = (
            [sys.executable, "-Wignore", "-c", code],
            os.environ | {"NUMBA_CACHE_DIR": cache},
        )
        times = [float(subprocess.check_output(command, env=env)) for _ in range(2)]
    yield dict(zip(("first process", "second"), map(duration, times), strict=True))


def spatial_moves():
    """The least bulk ESS of the block that a move serves, and the CPU time, with it and without."""
    plain, mask = town(1000, SEED)
    nested = nested_town(1000, SEED)[0]
    villages = town(600, SEED, n_villages=60, location_sd=0.8)[0]
    trials = [
        ("shift", "1000 households", "easiness", plain, mask),
        ("range", "3000 households", "range", town(3000, SEED)[0], mask),
        ("correlate", "1000, no coordinates", "correlation", plain | {"coords": None}, mask),
        (
            "shear",
            "1000, nested, no coordinates",
            "correlation",
            nested | {"coords": None},
            NESTED_MASK,
        ),
        ("rotate", "1000, exploratory", "loadings", plain, None),
        ("split", "600 in 60 villages", "location_sd", villages, mask),
    ]
    for kind, design, block, data, mask in trials:
        row = {"move": kind, "survey": design, "block": block}
        for column, dropped in {"with": {}, "without": {kind: []}}.items():
            with mock.patch.object(chains, "plan_moves", lambda m, d=dropped: plan_moves(m) | d):
                model = SpatialIFA(3, discrimination=mask, n_chains=2, n_draws=1000)
                model.set_params(random_state=SEED)
                seconds = timed_fit(model, data)[1]
            row[column] = f"{model.summary(block).table['ess_bulk'].min():.0f}, {duration(seconds)}"
        yield row


def spatial_calibration():
    """Ranks of the truth among 99 draws, over 1000 surveys drawn from the prior, in 10 bins."""
    for name, setting in oracles.SETTINGS.items():
        seeds = range(SEED, SEED + 1000)
        ranks = Parallel(-1)(delayed(oracles.calibration_ranks)(setting, seed, 5) for seed in seeds)
        p_values = oracles.uniformity(ranks, n_bins=10)
        yield {
            "model": name,
            "quantities": len(p_values),
            "smallest p": f"{p_values.min():.2g}",
            "with Bonferroni's correction": f"{min(1, p_values.min() * len(p_values)):.2g}",
        }


def _planted(place, range_, rng, loading=0.8):
    points = place(rng)
    return {"items": surveys.one_factor_answers(points, range_, rng, loading), "coords": points}


def _coin_tosses(rng):
    return {"items": rng.random((100, 12)) < 0.5, "coords": surveys.even(rng, 100)}


def timed_fit(model, data):
    """Return the fitted model and its CPU seconds."""
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        return model.fit(**data), time.process_time() - start


def _default_fit(n, seed, env):
    """Return whether a fit converged, its CPU seconds, least ESS, and peak bytes less its draws."""
    command = [sys.executable, "-Wignore", "-c", _DEFAULT_FIT]
    survey = pickle.dumps((*town(n, seed), seed))
    printed = subprocess.check_output(command, input=survey, env=os.environ | env)
    return [float(word) for word in printed.split()]


def _last_iterations(model, data):
    """Return the seconds and the steps of the iterations after warm-up."""
    advance, times = chains.Chain.advance, []

    def timed_advance(*arguments):
        transition, seconds = timed(lambda: advance(*arguments))
        times.append(seconds)
        return transition

    with mock.patch.object(chains.Chain, "advance", timed_advance):
        timed_fit(model, data)
    return sum(times[model.n_warmup :]), model.sample_stats_["n_steps"].sum().item()


def _dense_kriging(known, grid):
    """Return a function that makes one joint draw of three processes, as exact kriging must."""
    distances = cdist(known, known), cdist(known, grid), cdist(grid, grid)
    rng = np.random.default_rng(0)

    def draw():
        for range_ in (150, 350, 200):
            within, across, among = (np.exp(each / -range_) for each in distances)
            weights = cho_solve(cho_factor(within), across)
            root = cholesky(among - across.T @ weights, lower=True, check_finite=False)
            rng.standard_normal(len(known)) @ weights + root @ rng.standard_normal(len(grid))

    return draw


TABLES = [
    spatial_peer,
    spatial_defaults,
    spatial_ranges,
    spatial_patterns,
    spatial_sizes,
    spatial_scaling,
    spatial_prediction,
    spatial_compilation,
    spatial_moves,
    spatial_calibration,
]
