"""Cross-validated feature selection on real wide data, beside cv.glmnet with the same folds."""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits

from benchmarks.calibration import log_loss
from benchmarks.data import inner_folds, simulated_response, survival_sets, wide_sets
from benchmarks.measure import duration
from benchmarks.peers import external
from benchmarks.selection_speed import ESTIMATORS
from leanfit import FSACV
from leanfit.annealing.concordance import concordance

PEERS = {"lasso": 1, "elastic net": 0.5}


def selection_wide():
    """Error in %, log-loss, features and CPU time of a fit, over the stored five folds."""
    tables = {}
    for name, (X, y, folds) in wide_sets().items():
        family, inner = "multinomial" if y.max() > 1 else "logistic", inner_folds(y, folds)
        runs = _runs(family, X, y, inner)
        if "lasso" in runs:
            sizes = runs["lasso"][1]
            runs["at the lasso's size"] = _ours(family, X, y, inner, sizes)
        tables[name] = _table(runs, partial(_class_scores, y))
        yield _row(f"{name}, {len(X)} x {X.shape[1]:,}", tables[name], "{:.1f}, {:.2f}")
    yield _row("**mean**", _mean(tables), "{:.1f}, {:.3f}")


def selection_survival():
    """Concordance, features and CPU time of a fit, over the stored five folds."""
    tables = {}
    for name, (X, y, folds) in survival_sets().items():
        runs = _runs("cox", X, y, inner_folds(y[:, 1], folds))
        tables[name] = _table(runs, partial(_concordance, y.astype(float), folds))
        yield _row(f"{name}, {len(X)} x {X.shape[1]:,}", tables[name], "{:.3f}")
    if tables:
        yield _row("**mean**", _mean(tables), "{:.3f}")


def selection_simulated_responses():
    """The share of the deviance left, features and CPU time, for responses drawn on the wide X."""
    for family in ("gaussian", "poisson"):
        tables = {}
        for name, (X, _, folds) in wide_sets().items():
            y = simulated_response(family, X)
            runs = _runs(family, X, y, inner_folds(0 * folds, folds))
            tables[name] = _table(runs, partial(_deviance_left, family, y))
        ratios = pd.Series({name: _ratio(table) for name, table in tables.items()})
        least = f"{ratios.min():.1f}x, {ratios.idxmin()}" if ratios.notna().any() else "-"
        yield _row(family, _mean(tables), "{:.2f}") | {"least ratio": least}


def _runs(family, X, y, inner):
    """Return each method's mean seconds, its sizes, and its held-out predictions."""
    runs = {"`FSACV`": _ours(family, X, y, inner)}
    if external.has_glmnet():
        name = {"logistic": "binomial"}.get(family, family)
        for peer, alpha in PEERS.items():
            runs[peer] = external.cross_validate_glmnet(alpha, name, X, y, inner)
    return runs


def _ours(family, X, y, inner, sizes=None):
    is_classes = family in ("logistic", "multinomial")
    predictions, seconds, kept = np.empty((len(y), y.max() + 1) if is_classes else len(y)), [], []
    # The first fit loads the compiled code, and is done again.
    for number in (0, *range(len(inner))):
        train = inner[number] > 0
        k = None if sizes is None else sizes[number]
        search = FSACV(ESTIMATORS[family](), k=k, cv=PredefinedSplit(inner[number, train]))
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            rows, start = (X[train], y[train]), time.process_time()
            search.fit(*rows)
            seconds.append(time.process_time() - start)
        model = search.model(None if k is None else min(k, search.path_.k[0]))
        predictions[~train] = (model.predict_proba if is_classes else model.predict)(X[~train])
        kept.append(len(model.selected_))
    return np.mean(seconds[1:]), kept[1:], predictions


def _class_scores(y, probabilities):
    return 100 * np.mean(probabilities.argmax(axis=1) != y), log_loss(probabilities, y)


def _concordance(y, folds, risks):
    tests = [folds == fold for fold in np.unique(folds)]
    return [np.mean([concordance(*y[t].T.copy(), risks[t], np.ones(t.sum())) for t in tests])]


def _deviance_left(family, y, means):
    if family == "gaussian":
        return [np.mean((y - means) ** 2) / y.var()]
    of_mean = mean_poisson_deviance(y, np.full(len(y), y.mean()))
    return [mean_poisson_deviance(y, np.maximum(means, 1e-9)) / of_mean]


def _table(runs, score):
    """Tabulate scores, size and log seconds, so that the mean over data sets is geometric."""
    return pd.DataFrame(
        {
            name: [*score(predictions), np.mean(sizes), np.log(seconds)]
            for name, (seconds, sizes, predictions) in runs.items()
        }
    )


def _mean(tables):
    return sum(tables.values()) / len(tables)


def _ratio(table):
    """Return the time of the quicker peer over ours."""
    log_seconds = table.iloc[-1]
    return np.exp(log_seconds.filter(PEERS).min() - log_seconds.iloc[0])


def _row(name, table, layout):
    cells = {}
    for method, (*scores, size, log_seconds) in table.items():
        is_timed = method in ("`FSACV`", *PEERS)
        cost = f"; {size:.0f}; {duration(np.exp(log_seconds))}" if is_timed else ""
        cells[method] = layout.format(*scores) + cost
    return {"data": name} | cells | {"ratio": f"{_ratio(table):.1f}x".replace("nanx", "-")}


TABLES = [selection_wide, selection_survival, selection_simulated_responses]
