"""Time and memory of the classifiers and the exact search."""

from functools import partial

import numpy as np
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from threadpoolctl import threadpool_limits

from benchmarks.measure import duration, median_seconds, peak_megabytes
from leanfit import LDA, QDA
from leanfit.datasets import make_symmetric
from leanfit.symmetry import find_symmetry, log_posterior
from tests import oracles

PEERS = {
    LDA: [partial(LinearDiscriminantAnalysis, solver=name) for name in ("svd", "lsqr", "eigen")],
    QDA: [partial(QuadraticDiscriminantAnalysis, solver=name) for name in ("svd", "eigen")],
}


def large_table():
    """200,000 rows, 100 columns, 10 classes, beside scikit-learn's fastest solver."""
    data = make_symmetric(220_000, 100, n_classes=10, separation=1.5, random_state=11)
    train, test = (data.X[:200_000], data.y[:200_000]), (data.X[200_000:], data.y[200_000:])
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            for kind in PEERS:
                yield from _race({"threads": n_threads}, kind, train, test, "predict_proba")


def small_tables():
    """Tables that take about a millisecond; accuracy is on the training rows."""
    for name, load in {"iris": load_iris, "wine": load_wine}.items():
        data = load(return_X_y=True)
        for kind in PEERS:
            yield from _race({"data": name}, kind, data, data, "predict")


def _race(label, kind, train, test, method):
    """Yield a row for fitting and one for predicting, both with default settings."""
    peers = [peer() for peer in PEERS[kind]]
    fastest = np.argmin(median_seconds(*(partial(peer.fit, *train) for peer in peers), repeats=1))
    models = [kind().fit(*train), peers[fastest]]
    for name, arguments in {"fit": train, method: train[:1]}.items():
        ours, theirs = median_seconds(*(partial(getattr(m, name), *arguments) for m in models))
        yield label | {
            "work": f"`{kind.__name__}.{name}`",
            "leanfit": duration(ours),
            "scikit-learn": duration(theirs),
            "ratio": f"{theirs / ours:.1f}x",
            "accuracy, ours and theirs": ", ".join(f"{m.score(*test):.2%}" for m in models),
        }


def memory():
    """Peak memory of `LDA.fit` beyond the data, beside scikit-learn's leanest solver."""
    rng = np.random.default_rng(12)
    for shape, solver in {(200_000, 100): "lsqr", (100, 20_000): "svd"}.items():
        y = np.arange(shape[0]) % 10
        X = rng.standard_normal(shape) + 0.1 * rng.standard_normal((10, shape[1]))[y]
        fits = [partial(m.fit, X, y) for m in (LDA(), LinearDiscriminantAnalysis(solver=solver))]
        ours, theirs = (
            f"{peak_megabytes(fit):.0f} MB, {duration(seconds)}"
            for fit, seconds in zip(fits, median_seconds(*fits, repeats=3), strict=True)
        )
        yield {
            "rows x columns": "{:,} x {:,}".format(*shape),
            "X": f"{X.nbytes / 1e6:.0f} MB",
            "leanfit": ours,
            "scikit-learn": theirs,
        }


def exact_search():
    """All 976,412 subgroups at p = 10, beside the plain NumPy evidence of the test suite."""
    n = 50
    S = np.cov(make_symmetric(n, 10, n_classes=1, random_state=13).X.T)
    rng = np.random.default_rng(13)
    images, D = [rng.permutation(10) for _ in range(300)], S.trace() / 10 * np.eye(10)

    def plain():
        return [oracles.log_evidence((n - 1) * S, n - 1, image, 3, D) for image in images]

    error = np.abs(np.divide([log_posterior(S, n, image) for image in images], plain()) - 1).max()
    for n_threads in (1, 2):
        search = partial(find_symmetry, S, n, n_jobs=n_threads, progress=False)
        ours, theirs = median_seconds(search, plain)
        ours_each, theirs_each = ours / search().evaluations, theirs / len(images)
        yield {
            "threads": n_threads,
            "whole search": duration(ours),
            "a subgroup": duration(ours_each),
            "plain NumPy": duration(theirs_each),
            "ratio": f"{theirs_each / ours_each:.0f}x",
            "largest relative difference": f"{error:.0e}",
        }


TABLES = [large_table, small_tables, memory, exact_search]
