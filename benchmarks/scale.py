"""Tables larger than the workers' memory, a second thread, and starting up."""

import os
import subprocess
import sys
import tempfile
import threading
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from benchmarks.measure import duration, median_seconds, timed
from leanfit import FSACV, LDA, FSAClassifier, FSARegressor, GipsLDA, SpatialIFA, compare
from leanfit.datasets import make_sparse, make_symmetric
from tests.spatial.surveys import town

SEED = 9200
_N_CHUNKS = 100


def beyond_memory():
    """8 GB of float64 in 100 files, on two workers of 1.5 GB each."""
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "memory_limit": "1.5GB", "dashboard_address": "127.0.0.1:0"}
    cases = {LDA(): (10_000_000, 100), FSARegressor(20): (100_000, 10_000)}
    for model, (n_rows, n_columns) in cases.items():
        with (
            tempfile.TemporaryDirectory() as folder,
            LocalCluster(n_workers=2, host="127.0.0.1", **options) as cluster,
            Client(cluster) as client,
        ):
            shape, paths = (
                (n_rows // _N_CHUNKS, n_columns),
                [Path(folder, f"{n}.npy") for n in range(_N_CHUNKS)],
            )
            y = np.concatenate([_write(path, shape) for path in paths])
            y = y > 0 if isinstance(model, LDA) else y
            X = da.concatenate(
                [da.from_delayed(dask.delayed(_read)(p), shape, float) for p in paths]
            )
            # Importing and compiling on the workers is not part of the fit.
            model.fit(X[: 4 * shape[0]], y[: 4 * shape[0]])
            log = Path(folder, "reads")
            log.write_text("")
            processes = [os.getpid(), *client.run(os.getpid).values()]
            with _Peaks(processes) as peaks:
                seconds = timed(partial(model.fit, X, y))[1]
            passes = log.stat().st_size / _N_CHUNKS
            one_pass = timed(X.sum().compute)[1]
        weights = np.abs(np.ravel(model.coef_))
        yield {
            "model": f"`{type(model).__name__}`, {n_rows:,} x {n_columns:,}",
            "passes": f"{passes:g}",
            "time": duration(seconds),
            "`X.sum()`": duration(one_pass),
            "peak of a worker": f"{max(peaks[1:]) / 1e9:.2f} GB",
            "of the caller": f"{peaks[0] / 1e9:.2f} GB",
            "true columns among its 20 largest": (np.argsort(-weights)[:20] < 20).sum(),
        }


def _write(path, shape):
    rng = np.random.default_rng([SEED, int(path.stem)])
    X = rng.random(shape)
    np.save(path, X)
    return X[:, :20].sum(axis=1) - 10 + rng.standard_normal(len(X))


def _read(path):
    with path.with_name("reads").open("a") as log:
        log.write("x")
    return np.load(path)


class _Peaks:
    """Watches the resident memory of some processes."""

    def __init__(self, pids):
        self._processes, self._done = list(map(psutil.Process, pids)), threading.Event()
        self._peaks, self._thread = np.zeros(len(pids)), threading.Thread(target=self._watch)

    def _watch(self):
        while not self._done.wait(0.01):
            now = [process.memory_info().rss for process in self._processes]
            np.maximum(self._peaks, now, out=self._peaks)

    def __enter__(self):
        self._thread.start()
        return self._peaks

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()


def second_thread():
    """The same work on one thread and on two."""
    for name, work in _threaded_works():
        one, two = median_seconds(*(partial(_limited, n, work) for n in (1, 2)), repeats=3)
        yield {
            "work": name,
            "one": duration(one),
            "two": duration(two),
            "gain": f"{one / two:.2f}x",
        }


def _limited(n_threads, work):
    with threadpool_limits(n_threads), warnings.catch_warnings(action="ignore"):
        work()


def _threaded_works():
    for name, n_columns, options in [
        ("exact search", 10, {}),
        ("exact search, averaged", 10, {"average": True}),
        ("annealed search", 15, {}),
        ("annealed search", 40, {}),
    ]:
        data = make_symmetric(5 * n_columns, n_columns, shared_covariance=True, random_state=SEED)
        yield f"{name}, {n_columns} columns", partial(GipsLDA(**options).fit, data.X, data.y)
    for shape in ((200, 1000), (1000, 10_000), (10_000, 5000)):
        for family, model in {"gaussian": FSARegressor(), "logistic": FSAClassifier()}.items():
            options = {"response": family, "correlation": 0.5, "random_state": SEED}
            data, search = make_sparse(*shape, 15, **options), FSACV(model, k=[100, 50, 15, 8, 4])
            name = "`FSACV`, {}, {:,} x {:,}".format(family, *shape)
            yield name, partial(search.fit, np.asfortranarray(data.X), data.y)
    data = make_symmetric(150, 20, n_classes=3, random_state=SEED)
    yield "`compare`, 150 x 20", partial(compare, data.X, data.y)
    for n_households in (100, 500):
        data, mask = town(n_households, SEED)
        model = SpatialIFA(3, discrimination=mask, n_draws=400)
        yield f"4 chains, {n_households} households", partial(model.fit, **data)


_TABLE = "import numpy as np; X = np.random.default_rng(0).random((60, 12)); y = np.arange(60) % 2"
_SHORT_RUN = "n_chains=1, n_warmup=5, n_draws=10"
_FITS = {
    "`LDA`": "LDA().fit(X, y)",
    "`QDA`": "QDA().fit(X, y)",
    "`GipsLDA`, exact": "GipsLDA().fit(X[:, :6], y)",
    "`GipsQDA`, annealed": "GipsQDA().fit(X, y)",
    "`FSARegressor`": "FSARegressor(3).fit(X, y)",
    "`FSAClassifier`": "FSAClassifier(3).fit(X, y)",
    "`FSACox`": "FSACox(3).fit(X, np.c_[X[:, 0] + X[:, 1], y])",
    "`SpatialIFA`, 15 iterations": f"SpatialIFA(1, {_SHORT_RUN}).fit(X > 0.5, coords=X[:, :2])",
}
_PEER_FIT = (
    "from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA; LDA().fit(X, y)"
)


def start_up():
    """Whole processes that fit a 60 x 12 table, beside one that fits scikit-learn's LDA."""
    bare, ours, theirs = median_seconds(
        *(partial(_python, code) for code in ("pass", "import leanfit", "import sklearn"))
    )
    yield {
        "process": "`import leanfit`, beside `import sklearn`",
        "first": "-",
        "later": duration(ours - bare),
        "of scikit-learn's": f"{(ours - bare) / (theirs - bare):.2f}",
    }
    for name, fit in _FITS.items():
        with tempfile.TemporaryDirectory() as cache:
            run = partial(
                _python, f"{_TABLE}; import leanfit; leanfit.{fit}", NUMBA_CACHE_DIR=cache
            )
            first = timed(run)[1]
            ours, theirs = median_seconds(
                run, partial(_python, f"{_TABLE}; {_PEER_FIT}"), repeats=3
            )
        yield {
            "process": name,
            "first": duration(first),
            "later": duration(ours),
            "of scikit-learn's": f"{ours / theirs:.2f}",
        }


def _python(code, **variables):
    subprocess.run([sys.executable, "-Wignore", "-c", code], check=True, env=os.environ | variables)


TABLES = [beyond_memory, second_thread, start_up]
