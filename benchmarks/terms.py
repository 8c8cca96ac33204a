"""Selecting whole terms, beside the group lasso and best subsets of groups."""

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from benchmarks.measure import duration, median_seconds
from benchmarks.peers import external, in_process
from benchmarks.selection_speed import ESTIMATORS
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


TABLES = [terms_recovery]
