"""What is done with a questionnaire's draws: rotations, new respondents, and the summary."""

import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from benchmarks.measure import duration
from leanfit import SpatialIFA
from leanfit.datasets import load_senate, make_survey
from leanfit.spatial import Normal
from leanfit.spatial.results.rotation import ROTATIONS
from tests.outside import extra_data
from tests.spatial import oracles
from tests.spatial import questionnaires as planted

# The default rotation and the proposals were chosen on seeds below 100.
SEED = 700
SAMPLE = ("chain", "draw")
# The items of each factor, the factors' correlation, and how many items measure a second factor.
PATTERNS = {
    "uncorrelated": ([6, 6, 6], 0, 0),
    "correlation 0.3": ([6, 6, 6], 0.3, 0),
    "correlation 0.6": ([6, 6, 6], 0.6, 0),
    "uncorrelated, 6 cross-loadings": ([6, 6, 6], 0, 6),
    "0.3, 6 cross-loadings": ([6, 6, 6], 0.3, 6),
    "0.4, factors of 11, 4 and 3 items": ([11, 4, 3], 0.4, 0),
}


def rotation_recovery(n_runs=8):
    """600 respondents, 18 items, 3 factors: RMS errors of the loadings / of the correlations."""
    pairs, every = np.tril_indices(3, -1), []
    for name, (sizes, value, n_crossing) in PATTERNS.items():
        results = np.empty((n_runs, len(ROTATIONS), 3))
        for run in range(n_runs):
            rng, truth = np.random.default_rng(SEED + run), planted.equal_correlations(3, value)
            loadings = planted.simple_pattern(rng, sizes, n_crossing)
            items, _ = planted.questionnaire(rng, 600, loadings, truth)
            for k, rotation in enumerate(ROTATIONS):
                model = SpatialIFA(3, rotation=rotation, n_chains=1, n_warmup=100, n_draws=200)
                summary = _timed(model.fit, items)[0].summary()
                found = summary["pattern"].to_numpy()[:, :3]
                signs = planted.matched(found, loadings)
                errors = signs.T @ summary["factor correlations"].to_numpy() @ signs - truth
                draws = (signs.T @ model.posterior_["correlation"].to_numpy()[0] @ signs)[:, *pairs]
                low, high = np.quantile(draws, [0.025, 0.975], axis=0)
                results[run, k] = [
                    np.mean((found @ signs - loadings) ** 2),
                    np.mean(errors[pairs] ** 2),
                    np.mean((low <= value) & (value <= high)),
                ]
        every.append(results.mean(axis=0))
        yield _recovery_row(name, every[-1])
    yield _recovery_row("all", np.mean(every, axis=0))


def _recovery_row(name, results):
    cells = (f"{a**0.5:.3f} / {b**0.5:.3f}" for a, b, _ in results)
    covered = {"geomin's intervals that hold the correlation": f"{results[0, 2]:.0%}"}
    return {"pattern": name} | dict(zip(ROTATIONS, cells, strict=True)) | covered


def factor_choice(n_runs=10):
    """`GridSearchCV` over 1 to 4 factors, with 3 folds: 500 respondents, 12 mixed items."""
    model = SpatialIFA(1, n_chains=1, n_warmup=100, n_draws=400, n_jobs=1)
    for sizes in [12], [6, 6], [4, 4, 4]:
        chosen = []
        for run in range(n_runs):
            rng, m = np.random.default_rng(SEED + run), len(sizes)
            pattern = planted.simple_pattern(rng, sizes), planted.equal_correlations(m, 0.3)
            items, _ = planted.questionnaire(rng, 500, *pattern)
            search = GridSearchCV(model, {"n_factors": [1, 2, 3, 4]}, cv=3, refit=False)
            chosen.append(_timed(search.fit, items)[0].best_params_["n_factors"])
        right = f"{chosen.count(m)} of {n_runs}"
        yield {"planted factors": m, "found": right, "choices": " ".join(map(str, chosen))}


def transform_coverage(n_runs=20):
    """The share of factors in their 95% intervals: from `transform`, and from the fit itself."""
    designs = {
        "100 respondents, 12 mixed items, 2 factors": lambda seed: _plain_coverage(100, seed),
        "1000 respondents, likewise": lambda seed: _plain_coverage(1000, seed),
        "200 households, 3 spatial factors, new sites": _spatial_coverage,
    }
    for name, run in designs.items():
        yield _coverage_row(name, [run(SEED + seed) for seed in range(n_runs)])
    shares = [_prior_coverage(SEED + seed) for seed in range(10 * n_runs)]
    yield _coverage_row("30 households, 2 spatial factors, truth from the prior", shares)


def _coverage_row(name, shares):
    means, errors = np.mean(shares, axis=0), np.std(shares, axis=0, ddof=1) / len(shares) ** 0.5
    new, own = (f"{mean:.1%} ± {error:.1%}" for mean, error in zip(means, errors, strict=True))
    return {"fitted to": name, "new respondents": new, "the fit's own": own}


def _plain_coverage(n, seed):
    rng = np.random.default_rng(seed)
    loadings = planted.simple_pattern(rng, [6, 6])
    items, theta = planted.questionnaire(rng, n + 500, loadings, planted.equal_correlations(2, 0.4))
    items = items.mask(rng.random(items.shape) < 0.1)
    model = SpatialIFA(2, discrimination=loadings != 0, n_chains=2, n_draws=400, n_jobs=1)
    found = _timed(model.fit, items[:n])[0].summary()["pattern"][[0, 1]]
    return _covered(model, model.transform(items[n:]), theta @ planted.matched(found, loadings))


def _spatial_coverage(seed):
    survey = make_survey(700, missing=0.1, random_state=seed)
    tables = {"items": survey.items, "coords": survey.coords, "covariates": survey.covariates}
    model = SpatialIFA(3, discrimination=survey.mask, n_chains=2, n_draws=400, n_jobs=1)
    _timed(model.fit, **{name: table[:200] for name, table in tables.items()})
    draws = model.transform(*(table[200:] for table in tables.values()))
    return _covered(model, draws, survey.truth["theta"])


def _prior_coverage(seed):
    # The prior means give each factor a sign, which the truth then shares.
    prior = Normal(np.where(oracles.NESTED, 1.0, 0), 0.4)
    setting = oracles.Setting(oracles.NESTED, np.eye(2), np.full(2, 0.5), discrimination=prior)
    setting, rng = replace(setting, n=60, n_sites=60), np.random.default_rng(seed)
    truth, items = setting.draw_survey(rng)
    tables, model = setting.data(items), setting.model(n_chains=1, n_warmup=100, n_jobs=1)
    _timed(model.set_params(n_draws=1000).fit, **{name: each[:30] for name, each in tables.items()})
    return _covered(
        model, model.transform(*(each[30:] for each in tables.values())), truth["theta"]
    )


def _covered(model, new, truth):
    """Return the shares for the new respondents, and for the fitted ones, who come first."""
    own = model.posterior_["theta"]
    low, high = np.quantile(np.concatenate([own, new], axis=2), [0.025, 0.975], axis=(0, 1))
    return [part.mean() for part in np.split((low < truth) & (truth < high), [own.shape[2]])[::-1]]


def scoring_speed():
    """CPU time on one thread: a default fit, and `transform` of 1000 respondents."""
    for name, (model, tables) in _surveys().items():
        new = [table.sample(1000, replace=True, random_state=0) for table in tables.values()]
        if "coords" in tables:
            new[1] += np.random.default_rng(SEED).normal(0, 20, (1000, 2))
        # The first calls load the compiled code.
        _timed(clone(model).set_params(n_warmup=1, n_draws=8).fit, **tables)[0].transform(*new)
        fit, transform = _timed(model.fit, **tables)[1], _timed(model.transform, *new)[1]
        yield {
            "data": name,
            "fit": duration(fit),
            "transform": duration(transform),
            "ratio": f"{transform / fit:.3f}",
        }


def score_error(n_runs=4):
    """The Monte Carlo error of scores of a held-out fifth: as stated, and over default fits."""
    for name, (model, tables) in _surveys().items():
        is_new = np.arange(len(tables["items"])) % 5 == 0
        old, new = ({key: each[rows] for key, each in tables.items()} for rows in (~is_new, is_new))
        models = (clone(model).set_params(random_state=SEED + run) for run in range(n_runs))
        scores = np.array([_timed(each.fit, **old)[0].score_respondents(**new) for each in models])
        logs, stated = scores[..., 0], scores[..., 1]
        yield {
            "data": name,
            "score": f"{logs.mean():.3f}",
            "its sd": f"{logs.mean(axis=1).std(ddof=1):.2g}",
            "a respondent's sd": f"{logs.var(axis=0, ddof=1).mean() ** 0.5:.2g}",
            "stated": f"{np.mean(stated**2) ** 0.5:.2g}",
        }


def summary_speed():
    """CPU time of `summary("theta")` and of ArviZ's checks: 4000 draws of 1525 respondents."""
    rng = np.random.default_rng(SEED)
    items, _ = planted.questionnaire(rng, 1525, planted.simple_pattern(rng, [16]), np.eye(1), [2])
    model = _timed(SpatialIFA(1, n_draws=1000, n_jobs=1).fit, items)[0]
    values = np.moveaxis(model.posterior_["theta"].to_numpy()[..., 0], -1, 0).astype(float)

    def arviz():
        array_stats.ess(values, method="tail", prob=(0.05, 0.95))
        return array_stats.mcse(values), array_stats.rhat(values), array_stats.ess(values)

    (summary, ours), (checks, theirs) = _timed(model.summary, "theta"), _timed(arviz)
    yield {
        "leanfit": duration(ours),
        "ArviZ": duration(theirs),
        "ratio": f"{theirs / ours:.1f}",
        "relative gap in ESS": f"{abs(summary.table['ess_bulk'] / checks[2] - 1).max():.0e}",
    }


def _surveys():
    """Return a model and the arguments of its `fit`, by name."""
    surveys, town = {}, make_survey(1000, random_state=SEED)
    if (folder := extra_data()) is not None:
        ability = {"items": pd.read_csv(folder / "surveys" / "ability.csv")}
        bfi = pd.read_csv(folder / "surveys" / "bfi.csv").loc[:, "A1":"O5"]
        traits = pd.get_dummies(bfi.columns.str[0]).set_axis(bfi.columns)
        surveys["ability, 1 factor"] = SpatialIFA(1), ability
        surveys["ability, 2 factors"] = SpatialIFA(2), ability
        surveys["bfi, 5 factors"] = SpatialIFA(5, discrimination=traits), {"items": bfi}
    tables = {"items": town.items, "coords": town.coords, "covariates": town.covariates}
    surveys["1000 households, spatial"] = SpatialIFA(3, discrimination=town.mask), tables
    surveys["Senate, 1 factor"] = SpatialIFA(1), {"items": load_senate().filter(like="vote_")}
    return {name: (model.set_params(n_jobs=1), data) for name, (model, data) in surveys.items()}


def _timed(work, *arguments, **options):
    """Return the result and the CPU seconds. A fit that has not converged still counts."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        return work(*arguments, **options), time.process_time() - start


TABLES = [
    rotation_recovery,
    factor_choice,
    transform_coverage,
    scoring_speed,
    score_error,
    summary_speed,
]
