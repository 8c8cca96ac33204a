"""Selecting whole terms, and counting how often each is selected, beside their peers."""

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import ndtr
from sklearn.linear_model import Lars
from threadpoolctl import threadpool_limits

from benchmarks.measure import duration, median_seconds, timed
from benchmarks.peers import external, in_process
from benchmarks.selection_speed import ESTIMATORS
from leanfit import FSARegressor, stability
from leanfit._core.folds import random_halves
from leanfit.datasets import make_sparse
from tests.annealing.cases import draw_response

# Family, rows, terms, planted terms, and each one's standard deviation in the linear predictor.
DESIGNS = [
    ("gaussian", 200, 200, 8, 0.6),
    ("gaussian", 1000, 2000, 20, 0.3),
    ("logistic", 500, 200, 8, 0.8),
    ("logistic", 2000, 2000, 20, 0.5),
    ("poisson", 500, 500, 8, 0.5),
    ("cox", 500, 500, 8, 0.5),
]
STABILITY_DESIGNS = {
    "neighbours 0.9": {"scattered": True},
    "all 0.5": {"scattered": True, "correlation": 0, "shared_factor": 1},
    "independent, weak signal": {"scattered": True, "correlation": 0, "signal": 0.5},
}
SEEDS = range(9000, 9008)
_KNOTS = np.r_[[0] * 4, 1 / 3, 2 / 3, [1] * 4]


def terms_recovery():
    """Numbers, splines and factors: % of the planted terms found, and the time on one thread."""
    adelie = external.commands().get("adelie")
    for family, *shape in DESIGNS:
        runs = [_race(family, shape[2], *planted(family, *shape, seed), adelie) for seed in SEEDS]
        row = {"family, rows, terms, k": ", ".join(map(str, [family, *shape[:3]]))}
        seconds = {name: np.median([run[name][0] for run in runs]) for name in runs[0]}
        for name in seconds:
            found = np.mean([run[name][1] for run in runs])
            row[name] = f"{100 * found:.0f}%, {duration(seconds[name])}"
        ours = seconds.pop("leanfit")
        yield row | {"speed": f"{min(seconds.values()) / ours:.1f}x"}


def terms_stability():
    """Ten true columns of 200 x 1000, in 100 halves: the time, and true / false columns at 0.6."""
    for name, design in STABILITY_DESIGNS.items():
        runs = [
            _stability_race(make_sparse(200, 1000, 10, random_state=s, **design)) for s in SEEDS
        ]
        means = np.mean(runs, axis=0)
        cells = [f"{duration(seconds)}, {true:.1f} / {false:.1f}" for seconds, true, false in means]
        speed = f"{means[1, 0] / means[0, 0]:.1f}x"
        yield {"columns": name, "leanfit, k = 15": cells[0], "LARS": cells[1], "speed": speed}


def _stability_race(data):
    X, y = data.X, data.y
    halves = random_halves(50, np.arange(len(y)), None, None, np.random.default_rng(0))

    def ours():
        return stability(FSARegressor(15, n_jobs=1), X, y, n_jobs=1).frequency.to_numpy()

    def lars():
        model = Lars(n_nonzero_coefs=30, precompute=False, fit_path=False)
        return np.mean([model.fit(X[rows], y[rows]).coef_ != 0 for rows in halves], axis=0).ravel()

    with threadpool_limits(1):
        FSARegressor(15).fit(X, y)
        results = [timed(work) for work in (ours, lars)]
    counts = [(np.sum(each[data.support] >= 0.6), np.sum(each >= 0.6)) for each, _ in results]
    return [
        (seconds, true, stable - true)
        for (_, seconds), (true, stable) in zip(results, counts, strict=True)
    ]


def planted(family, n_rows, n_terms, k, signal, seed):
    """Return X, y, each column's term and the true terms. Neighbours correlate at 0.7."""
    rng = np.random.default_rng(seed)
    values = make_sparse(n_rows, n_terms, 1, correlation=0.7, random_state=rng).X
    blocks = [_coded(column, rng) for column in values.T]
    truth = rng.choice(n_terms, k, replace=False)
    parts = [blocks[term] @ rng.normal(size=blocks[term].shape[1]) for term in truth]
    link = sum(signal * (part - part.mean()) / part.std() for part in parts)
    terms = np.repeat(np.arange(n_terms), [block.shape[1] for block in blocks])
    return np.asfortranarray(np.hstack(blocks)), draw_response(family, link, rng), terms, truth


def _coded(values, rng):
    kind = rng.choice(["number", "spline", "factor"])
    if kind == "number":
        return values[:, None]
    if kind == "spline":
        return BSpline.design_matrix(ndtr(values), _KNOTS, 3).toarray()[:, 1:]
    n_levels = rng.choice([2, 3, 4, 6, 12])
    return np.eye(n_levels)[(ndtr(values) * n_levels).astype(int), 1:]


def _race(family, k, X, y, terms, truth, adelie):
    """Return each method's seconds and share of the truth. All start from the same raw X."""

    def share(sizes):
        norms = np.bincount(terms, np.ravel(sizes) ** 2)
        return np.isin(truth, np.argsort(-norms)[: min(k, np.count_nonzero(norms))]).mean()

    fits = {
        "leanfit": lambda: ESTIMATORS[family](k, terms=terms, n_jobs=1).fit(X, y).coef_,
        "abess": in_process.abess(family, X, y, k, terms=terms),
    }
    with threadpool_limits(1):
        shares = [share(fit()) for fit in fits.values()]
        seconds = median_seconds(*fits.values(), repeats=1)
    results = dict(zip(fits, zip(seconds, shares, strict=True), strict=True))
    if adelie:
        seconds, sizes = external.run(adelie, family, X, y, k, 3, 1, terms=terms)
        results["adelie"] = seconds, share(sizes)
    return results


TABLES = [terms_recovery, terms_stability]
