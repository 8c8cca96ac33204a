"""Accuracy with few training rows, on real data and on data with a planted symmetry."""

import math
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics import log_loss

from benchmarks.data import cycle_lengths, real_sets, shuffled_cycles, split
from leanfit import LDA, QDA, GipsLDA, GipsMultQDA, GipsQDA
from leanfit.datasets import make_symmetric

# The defaults were tuned on other seeds.
SEED = 20_270_101
WITH_PEERS = {
    "`LDA`": LDA,
    "scikit-learn LDA": partial(LinearDiscriminantAnalysis, solver="lsqr", shrinkage="auto"),
    "`QDA`": QDA,
    # Without tol=0 it refuses columns in small units as collinear.
    "scikit-learn QDA": partial(
        QuadraticDiscriminantAnalysis, solver="eigen", shrinkage="auto", tol=0
    ),
}
WITH_TWINS = {
    "`LDA`": LDA,
    "`GipsLDA`": partial(GipsLDA, progress=False),
    "`QDA`": QDA,
    "`GipsQDA`": partial(GipsQDA, progress=False),
    "`GipsMultQDA`": partial(GipsMultQDA, progress=False),
}


def against_scikit_learn():
    """Accuracy in % (log-loss) at 0.5p, p and 3p rows a class, 30 splits of each."""
    yield from _on_real_sets(WITH_PEERS, n_splits=30)


def against_plain_twins():
    """The same for the models with a symmetry, 8 splits of each."""
    yield from _on_real_sets(WITH_TWINS, n_splits=8)


def _on_real_sets(models, n_splits):
    """Yield each set's means over the splits that every model could fit, then their mean."""
    means, failures = [], 0
    for name, (X, y) in real_sets().items():
        sizes = [max(3, math.ceil(share * X.shape[1])) for share in (0.5, 1, 3)]
        splits = (
            split(X, y, size, np.random.default_rng([SEED, size, trial]))
            for size in sizes
            for trial in range(n_splits)
        )
        scores = _score_all(models, splits)
        failures += scores["accuracy"].isna().sum()
        means.append(scores.dropna().mean())
        yield {"data": name} | _cells(means[-1], models)
    yield {"data": "**mean**"} | _cells(pd.DataFrame(means).mean(), models, decimals=2)
    yield {"data": "failed fits"} | {name: failures[name] for name in models}


def planted_gains(n_trials=12):
    """Accuracy in % on three classes in 20 columns, and the points that a symmetry gains."""
    for shared, kind in product((True, False), ("one long", "several short")):
        planted = shuffled_cycles(cycle_lengths(kind, 20), np.random.default_rng(SEED))
        models = WITH_TWINS | {
            "`GipsLDA`, given": partial(GipsLDA, permutation=planted),
            "`GipsMultQDA`, given": partial(GipsMultQDA, permutation=planted),
        }
        for rows in (10, 20, 40):
            splits = (_planted_split(planted, rows, shared, trial) for trial in range(n_trials))
            percent = 100 * _score_all(models, splits)["accuracy"].mean(skipna=False)
            row = {"covariances": "equal" if shared else "unequal", "cycles": kind, "rows": rows}
            for twin in ("LDA", "QDA"):
                plain = percent[f"`{twin}`"]
                gains = percent.filter(regex=f"Gips.*{twin}") - plain
                row |= {f"`{twin}`": f"{plain:.1f}"} | gains.map("{:+.1f}".format).to_dict()
            yield row


def _planted_split(planted, rows, shared, trial):
    rng = np.random.default_rng([SEED, rows, trial])
    data = make_symmetric(
        3000,
        planted.size,
        n_classes=3,
        permutation=planted,
        shared_covariance=shared,
        separation=1.5,
        random_state=rng,
    )
    return split(data.X, data.y, rows, rng)


def _score_all(models, splits):
    """Return a row for each split, and a column for each measure and model."""
    rows = [
        pd.DataFrame({name: _score(kind(), *sets) for name, kind in models.items()}).stack()
        for sets in splits
    ]
    return pd.DataFrame(rows)


def _score(model, train, test):
    X, y = test
    try:
        probabilities = model.fit(*train).predict_proba(X)
    except ValueError:
        return {"accuracy": np.nan, "log-loss": np.nan}
    return {
        "accuracy": np.mean(model.classes_[probabilities.argmax(axis=1)] == y),
        "log-loss": log_loss(y, probabilities, labels=model.classes_),
    }


def _cells(means, models, decimals=1):
    return {
        name: f"{100 * means['accuracy', name]:.{decimals}f} ({means['log-loss', name]:.2f})"
        for name in models
    }


TABLES = [against_scikit_learn, against_plain_twins, planted_gains]
