"""Cox's model with strata and with start and stop times, beside lifelines."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import duration
from benchmarks.peers import external
from leanfit import FSACox

SEED, REPEATS = 7002, 3
# Rows, columns, strata, and whether rows enter late.
COHORTS = [
    (200, 5, 4, False),
    (2000, 20, 1, False),
    (2000, 20, 10, False),
    (2000, 5, 500, False),
    (50_000, 20, 10, False),
    (2000, 20, 10, True),
    (20_000, 20, 10, True),
]


def survival_strata():
    """All columns, with Efron's ties, on one thread: CPU time, and the gap in the coefficients."""
    for n_rows, n_columns, n_strata, enters_late in COHORTS:
        X, y, strata = _cohort(n_rows, n_columns, n_strata, enters_late)
        seconds, coefs = _fit(X, y, strata)
        row = {
            "rows x columns": f"{n_rows:,} x {n_columns}",
            "strata": n_strata,
            "times": "start, stop" if enters_late else "stop",
            "leanfit": duration(seconds),
        }
        peer = dict.fromkeys(["lifelines", "ratio", "largest difference"], "-")
        if result := external.fit_lifelines(X, np.column_stack([y, strata]), REPEATS):
            gap = np.abs(result[1] - coefs).max()
            cells = duration(result[0]), f"{result[0] / seconds:.0f}x", f"{gap:.0e}"
            peer = dict(zip(peer, cells, strict=True))
        yield row | peer


def _fit(X, y, strata):
    model, seconds = FSACox(X.shape[1]), []
    with threadpool_limits(1):
        for _ in range(REPEATS + 1):
            start = time.process_time()
            model.fit(X, y, strata=strata)
            seconds.append(time.process_time() - start)
    return np.median(seconds[1:]), model.coef_


def _cohort(n_rows, n_columns, n_strata, enters_late):
    """Draw times in whole days, of which about a third are censored."""
    rng = np.random.default_rng(SEED)
    X, strata = rng.standard_normal((n_rows, n_columns)), np.arange(n_rows) % n_strata
    link = X @ rng.normal(0, n_columns**-0.5, n_columns) + rng.normal(0, 0.5, n_strata)[strata]
    waits, ends = rng.exponential(365 * np.exp(-link)), rng.exponential(730, n_rows)
    starts = rng.integers(365, size=n_rows) * enters_late
    y = np.column_stack([starts, starts + np.ceil(np.minimum(waits, ends)), waits < ends])
    return X, y if enters_late else y[:, 1:], strata


TABLES = [survival_strata]
