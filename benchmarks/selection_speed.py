"""Time and memory of feature selection, beside every peer that fits the same model."""

import warnings
from functools import partial

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.measure import duration, median_seconds, peak_megabytes, timed
from benchmarks.peers import external, in_process
from leanfit import FSACV, FSAClassifier, FSACox, FSARegressor
from leanfit.datasets import make_sparse

ESTIMATORS = {
    "gaussian": FSARegressor,
    "logistic": FSAClassifier,
    "poisson": partial(FSARegressor, family="poisson"),
    "multinomial": FSAClassifier,
    "cox": FSACox,
}
IN_PROCESS = {
    "OMP": in_process.omp,
    "LARS": in_process.lars,
    "skglm": in_process.skglm,
    "abess": in_process.abess,
}
SIGNALS = {"gaussian": 1, "logistic": 1.5, "poisson": 0.3, "multinomial": 1.5, "cox": 0.7}
SEED = 7001
# A peer slower than this is timed once.
_SLOW = 2.0


def selection_dense():
    """Independent columns in column order, one thread: time, and the true features found."""
    for shape, k in (((1000, 10_000), 30), ((10_000, 10_000), 50)):
        for family in ("gaussian", "logistic"):
            yield _race(family, *_dense(family, shape, k))


def selection_families():
    """The other families, and correlated columns, on one thread."""
    for family in ("poisson", "multinomial", "cox"):
        yield _race(family, *_dense(family, (1000, 5000), 20, signal=SIGNALS[family]))
    for family in ("gaussian", "logistic"):
        data = _dense(family, (1000, 10_000), 30, shared_factor=0.5)
        yield _race(family, *data, note=", shared factor")


def selection_small():
    """Small tables through each peer's public interface, on one thread."""
    peers = IN_PROCESS | {"skglm": partial(in_process.skglm, bare=False)}
    for family, signal in SIGNALS.items():
        yield _race(family, *_dense(family, (100, 500), 5, signal=signal), peers=peers)
    for shape, k in (((120, 400), 4), ((800, 4000), 15), ((8000, 4000), 15)):
        X, _, support = _dense("gaussian", shape, k)
        X = sparse.csc_array(X * (np.abs(X) > 2.3))
        y = X[:, support].sum(axis=1) + np.random.default_rng(SEED).normal(0, 0.5, shape[0])
        yield _race("gaussian", X, y, support, ", 2% stored", peers)


def selection_sparse():
    """A CSC matrix of density 0.001, on one thread."""
    rng = np.random.default_rng(SEED)
    shape, draw = (20_000, 200_000), rng.standard_normal
    X = sparse.random_array(shape, density=1e-3, format="csc", rng=rng, data_sampler=draw)
    support = rng.choice(shape[1], 50, replace=False)
    link = X[:, support] @ rng.choice([-4.0, 4.0], 50)
    yield _race("gaussian", X, link + 0.5 * draw(shape[0]), support)
    yield _race("logistic", X, (4 * link + rng.logistic(size=shape[0]) > 3) * 1, support)


def selection_passes():
    """A Gaussian fit in units of one product `X.T @ y`, and its memory as a share of X."""
    for shape, k in (((1000, 10_000), 30), ((10_000, 10_000), 50)):
        X, y, _ = _dense("gaussian", shape, k)
        for order, name in {"F": "column", "C": "row"}.items():
            X = np.asarray(X, order=order)
            fit = partial(FSARegressor(k).fit, X, y)
            row = {"rows x columns": "{:,} x {:,}".format(*shape), "order": name}
            for n_threads, label in {1: "one thread", 2: "two threads"}.items():
                with threadpool_limits(n_threads):
                    ours, unit = median_seconds(fit, partial(np.matmul, X.T, y), repeats=11)
                row[label] = f"{duration(ours)}, {ours / unit:.1f} units"
            yield row | {"memory": f"{peak_megabytes(fit) * 1e6 / X.nbytes:.0%}"}


def selection_cv():
    """Five folds over 8 sizes up to 80, on 1,000 x 10,000: time, size chosen, and true features."""
    sizes = [80, 50, 40, 30, 20, 10, 5, 2]
    for family in ("gaussian", "logistic"):
        X, y, support = _dense(family, (1000, 10_000), 30)
        for n_threads in (1, 2):
            search = FSACV(ESTIMATORS[family](), k=sizes)
            fits = {
                "leanfit": lambda search=search, X=X, y=y: search.fit(X, y).coef_,
                "abess": in_process.abess(family, X, y, sizes, n_threads, folds=5),
            }
            with threadpool_limits(n_threads):
                results = _time_all(fits)
            if n_threads == 1 and (command := external.commands().get("glmnet")):
                results["cv.glmnet"] = external.run(command, family, X, y, 80, 3, 1, folds=5)
            row = {"family": family, "threads": n_threads}
            for name in ("leanfit", "abess", "cv.glmnet"):
                row[name] = _cv_cell(results, name, support)
            yield row


def _cv_cell(results, name, support):
    if name not in results:
        return "-"
    seconds, sizes = results[name]
    ratio = "" if name == "leanfit" else f" ({seconds / results['leanfit'][0]:.1f}x)"
    return (
        f"{duration(seconds)}{ratio}, {np.count_nonzero(sizes)}, {np.count_nonzero(sizes[support])}"
    )


def _dense(family, shape, k, **design):
    options = {"correlation": 0, "scattered": True, "random_state": SEED} | design
    data = make_sparse(*shape, k, response=family, **options)
    return np.asfortranarray(data.X), data.y, data.support


def _race(family, X, y, support, note="", peers=IN_PROCESS):
    k = len(support)
    fits = {"leanfit": lambda: ESTIMATORS[family](k).fit(X, y).coef_}
    fits |= {name: fit for name, peer in peers.items() if (fit := peer(family, X, y, k))}
    with threadpool_limits(1):
        results = _time_all(fits)
    for name, command in external.commands().items():
        results[name] = external.run(command, family, X, y, k, repeats=5, n_threads=1)
    row = {"model": "{}, {:,} x {:,}, k = {}{}".format(family, *X.shape, k, note)}
    for name in ("leanfit", *IN_PROCESS, "adelie", "glmnet"):
        row[name] = "-"
        if name in results:
            seconds, sizes = results[name]
            found = np.isin(support, np.argsort(-sizes)[:k]) & (sizes[support] > 0)
            row[name] = f"{duration(seconds)}, {found.sum()}"
    ours = results.pop("leanfit")[0]
    return row | {"ratio to fastest": f"{min(each[0] for each in results.values()) / ours:.1f}x"}


def _time_all(fits):
    """Return each fit's seconds and the size of each feature's coefficients."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # skglm and leanfit compile on their first call.
        first = {name: timed(fit) for name, fit in fits.items()}
        seconds = {
            name: took for name, (_, took) in first.items() if name == "abess" and took > _SLOW
        }
        quick = [name for name in fits if name not in seconds]
        seconds |= zip(
            quick, median_seconds(*(fits[name] for name in quick), repeats=5), strict=True
        )
    return {
        name: (seconds[name], np.linalg.norm(np.atleast_2d(coefs), axis=0))
        for name, (coefs, _) in first.items()
    }


TABLES = [
    selection_dense,
    selection_families,
    selection_sparse,
    selection_small,
    selection_passes,
    selection_cv,
]
