"""How far the classifiers' probabilities can be believed."""

import time
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from threadpoolctl import threadpool_limits

from benchmarks.data import wide_sets
from benchmarks.measure import duration
from leanfit import LDA, QDA

SEED = 20_270_102
_LEAST_PROBABILITY = 1e-6
MODELS = {
    "`LDA`": LDA,
    "`LDA`, not calibrated": partial(LDA, calibrate=False),
    "`QDA`": QDA,
    "`QDA`, not calibrated": partial(QDA, calibrate=False),
}


def wide_data():
    """Error in % (log-loss) on the stored five folds of each real wide set, on one thread."""
    # scikit-learn's shrunk LDA forms a p x p matrix for each class, which these sets do not allow.
    models = MODELS | {"scikit-learn LDA": LinearDiscriminantAnalysis}
    runs = {name: partial(_cross_validate, kind) for name, kind in models.items()}
    tables = []
    for name, (X, y, folds) in wide_sets().items():
        with threadpool_limits(1):
            tables.append(
                pd.DataFrame({key: _scores(run, X, y, folds) for key, run in runs.items()})
            )
        yield {"data": f"{name}, {len(X)} x {X.shape[1]:,}"} | _cells(tables[-1])
    means = sum(tables) / len(tables)
    yield {"data": "**mean**"} | _cells(means)
    yield {"data": "mean CPU time of a fit"} | (means.loc["seconds"] / 5).map(duration).to_dict()


def _cross_validate(kind, X, y, folds):
    probabilities, total = np.empty((len(y), y.max() + 1)), 0
    for test in (folds == fold for fold in np.unique(folds)):
        train, start = (X[~test], y[~test]), time.process_time()
        model = kind().fit(*train)
        total += time.process_time() - start
        probabilities[test] = model.predict_proba(X[test])
    return total, probabilities


def _scores(run, X, y, folds):
    seconds, probabilities = run(X, y, folds)
    error = np.mean(probabilities.argmax(axis=1) != y)
    return {"error": error, "log-loss": log_loss(probabilities, y), "seconds": seconds}


def log_loss(probabilities, y):
    return np.log(1 / np.maximum(probabilities[np.arange(len(y)), y], _LEAST_PROBABILITY)).mean()


def _cells(table):
    return {
        name: f"{100 * each['error']:.1f} ({each['log-loss']:.2f})" for name, each in table.items()
    }


def simulated_probabilities(n_trials=20):
    """Log-loss on new rows, where the best possible probabilities are known."""
    cases = {"noise, 100 x 1500, classes of 80% and 20%": (100, 1500, [0.8, 0.2], 0)}
    for n_rows, separation in product((300, 3000), (1, 4)):
        name = f"Gaussian, {n_rows} x 10, three classes {separation} apart"
        cases[name] = n_rows, 10, [1 / 3] * 3, separation
    for name, case in cases.items():
        trials = [_simulate(*case, np.random.default_rng([SEED, each])) for each in range(n_trials)]
        yield {"data": name} | pd.DataFrame(trials).mean().map("{:.3f}".format).to_dict()


def _simulate(n_rows, n_columns, shares, separation, rng):
    means = np.eye(len(shares), n_columns) * separation / 2**0.5

    def draw(count):
        y = np.repeat(np.arange(len(shares)), np.rint(count * np.array(shares)).astype(int))
        return rng.normal(size=(len(y), n_columns)) + means[y], y

    train, (X, y) = draw(n_rows), draw(3000)
    truth = shares * np.exp(X @ means.T)
    losses = {
        name: log_loss(kind().fit(*train).predict_proba(X), y) for name, kind in MODELS.items()
    }
    return losses | {"the truth": log_loss(truth / truth.sum(axis=1, keepdims=True), y)}


TABLES = [wide_data, simulated_probabilities]
