"""Feature selection, beside the fastest peer that runs in this process."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LinearRegression

from benchmarks.peers.in_process import abess, omp, skglm
from benchmarks.selection_speed import ESTIMATORS, SIGNALS
from benchmarks.sweep.races import FOLDER, SEED, Race, file_races, plot_race, sweep
from leanfit import FSACV, Formula, FSAClassifier, FSARegressor, fsa_path, plot
from leanfit.datasets import make_sparse
from leanfit.export import to_onnx


def sweep_selection(names=None):
    """Feature selection among columns with correlation 0.5, in column order unless stated."""
    sizes = {
        "120 x 400, k = 4": (120, 400, 4),
        "800 x 4,000, k = 15": (800, 4000, 15),
        "800 x 40,000": (800, 40_000, 15),
        "8,000 x 4,000": (8000, 4000, 15),
    }
    return sweep(_selection_races, sizes, names)


def growth_large_models():
    """Many features, or up to 100 classes, among 5,000 columns."""
    sizes = {"500 rows, k = 5": (500, 5), "3,000 rows, k = 50": (3000, 50)}
    return sweep(_large_model_races, sizes | {"3,000 rows, k = 500": (3000, 500)})


def _data(family, n_rows, n_columns, k):
    options = {"correlation": 0.5, "scattered": True, "random_state": SEED}
    data = make_sparse(n_rows, n_columns, k, response=family, signal=SIGNALS[family], **options)
    return np.asfortranarray(data.X), data.y, partial(_found, data.support)


def _found(support, result):
    """Count the true features among the k largest of a model's, or a peer's, coefficients."""
    sizes = np.linalg.norm(np.atleast_2d(getattr(result, "coef_", result)), axis=0)
    largest = np.argsort(-sizes)[: min(len(support), np.count_nonzero(sizes))]
    return str(np.isin(support, largest).sum())


def _selection_races(n_rows, n_columns, k):
    for family in SIGNALS:
        X, y, judge = _data(family, n_rows, n_columns, k)
        peer, model = abess if family == "multinomial" else skglm, ESTIMATORS[family]
        theirs = peer.__name__, peer(family, X, y, k), judge
        yield Race(family, partial(model(k).fit, X, y), *theirs)
        for loss in ("lorenz", "svm", "hinge") if family == "logistic" else ():
            fit = partial(model(k, loss=loss).fit, X, y)
            yield Race(loss, fit, "skglm, logistic", *theirs[1:])
        if family in ("gaussian", "logistic"):
            fit = partial(model(k, solver="gradient").fit, X, y)
            yield Race(f"{family}, gradient solver", fit, *theirs)
    X, y, _ = _data("gaussian", n_rows, n_columns, k)
    yield from _input_races(X, y, k)
    yield from _path_races(X, y, k)


def _input_races(X, y, k):
    model, frame = FSARegressor(k), pd.DataFrame(X).add_prefix("x")
    forms = {"row order": np.ascontiguousarray(X), "float32": X.astype("f4"), "data frame": frame}
    for form, values in forms.items():
        fit = partial(model.fit, values, y)
        yield Race(f"gaussian, {form}", fit, "OMP", omp("gaussian", values, y, k))
    fit = partial(Formula(model, "y ~ .").fit, frame.assign(y=y))
    yield Race("gaussian, `Formula`", fit, "OMP", omp("gaussian", frame, y, k))
    responses = np.column_stack([y, y + X[:, 0], y - X[:, 1]])
    yield Race("3 responses", partial(model.fit, X, responses), "one", partial(model.fit, X, y))
    for form in (sparse.csc_array, sparse.csr_array):
        thinned = form(X * (np.abs(X) > 2.3))
        fit, theirs = partial(model.fit, thinned, y), skglm("gaussian", thinned, y, k)
        yield Race(f"gaussian, {thinned.format.upper()} of 2%", fit, "skglm", theirs)


def _path_races(X, y, k):
    model, sizes = FSARegressor(k, keep_trace=True).fit(X, y), [4 * k, 2 * k, k, k // 2, 1]
    search = FSACV(FSARegressor(), k=sizes)
    path = partial(fsa_path, FSARegressor(), X, y, sizes)
    yield Race("`fsa_path` to 4k", path, "skglm", skglm("gaussian", X, y, 4 * k))
    theirs = abess("gaussian", X, y, sizes, folds=5)
    yield Race("`FSACV` on that path", partial(search.fit, X, y), "abess", theirs)
    dense = LinearRegression().fit(X[:2], y[:2])
    yield Race("`predict`", partial(model.predict, X), "scikit-learn", partial(dense.predict, X))
    yield Race("`summary`", lambda: str(search.summary()))
    yield from file_races(search)
    yield Race("`to_onnx`", partial(to_onnx, model, FOLDER / "m.onnx"))
    yield plot_race(plot.path, search)
    yield plot_race(plot.cv, search)
    yield plot_race(plot.annealing_trace, model)


def _large_model_races(n_rows, k):
    for family in ("gaussian", "logistic"):
        X, y, judge = _data(family, n_rows, 5000, k)
        fit = partial(ESTIMATORS[family](k).fit, X, y)
        yield Race(family, fit, "skglm", skglm(family, X, y, k), judge)
    if k <= 50:
        rng = np.random.default_rng(SEED)
        y = (X[:, :k] @ rng.normal(size=(k, 100)) + rng.gumbel(size=(n_rows, 100))).argmax(axis=1)
        y = np.unique(y, return_inverse=True)[1]
        fit = partial(FSAClassifier(k).fit, X, y)
        yield Race(
            "100 classes",
            fit,
            "abess",
            abess("multinomial", X, y, k),
            partial(_found, np.arange(k)),
        )


TABLES = [sweep_selection]
