"""One small problem for each family, with a known support."""

from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from leanfit import FSAClassifier, FSACox, FSARegressor
from leanfit.datasets import make_sparse

ESTIMATORS = {
    "gaussian": FSARegressor(3),
    "responses": FSARegressor(3),
    "poisson": FSARegressor(3, family="poisson"),
    "negative-binomial": FSARegressor(3, family="negative-binomial"),
    "logistic": FSAClassifier(3),
    "lorenz": FSAClassifier(3, loss="lorenz"),
    "svm": FSAClassifier(3, loss="svm"),
    "hinge": FSAClassifier(3, loss="hinge"),
    "multinomial": FSAClassifier(3),
    "cox": FSACox(3),
}
SMOOTH_AND_CONVEX = ["gaussian", "responses", "poisson", "logistic", "multinomial", "cox"]
_RESPONSES = {"responses": "gaussian", "lorenz": "logistic", "svm": "logistic", "hinge": "logistic"}
_RESPONSES["negative-binomial"] = "poisson"


class Case(NamedTuple):
    family: str
    X: np.ndarray
    y: np.ndarray
    support: np.ndarray

    def model(self, **options):
        return make_model(self.family, **options)

    def offset(self):
        n_links = {"responses": 2, "multinomial": 3}.get(self.family, 1)
        return np.random.default_rng(1).normal(0, 0.5, (len(self.X), n_links)).squeeze()


def make_case(family, n_rows=300, n_columns=150, seed=0):
    """Columns that are mostly 0 and in different units; Cox's times have many ties."""
    rng = np.random.default_rng(seed)
    data = make_sparse(
        n_rows,
        n_columns,
        3,
        response=_RESPONSES.get(family, family),
        correlation=0.3,
        scattered=True,
        signal={"poisson": 0.6, "negative-binomial": 0.6, "cox": 1}.get(family, 2),
        random_state=rng,
    )
    X, y = data.X * (np.abs(data.X) > 0.7) * rng.uniform(0.2, 5, n_columns), data.y
    if family == "responses":
        y = np.column_stack([y, 30 * (data.X[:, data.support[0]] + rng.normal(size=n_rows)) + 7])
    if family == "negative-binomial":
        y = rng.poisson(y * rng.gamma(4, 1 / 4, n_rows))
    if family == "cox":
        y[:, 0] = y[:, 0].round(1)
    return Case(family, X, y, data.support)


def make_model(family, **options):
    return clone(ESTIMATORS[family]).set_params(**options)


def draw_response(family, link, rng):
    """Draw y so that a high link means the last class, an early event or a count of 0."""
    if family == "gaussian":
        return link + rng.normal(size=len(link))
    if family == "poisson":
        return rng.poisson(np.exp(-link / 2))
    if family == "negative-binomial":
        return rng.poisson(rng.gamma(2, np.exp(-link / 2) / 2))
    if family == "multinomial":
        return (np.outer(link, [-1, 0, 1]) + rng.gumbel(size=(len(link), 3))).argmax(axis=1)
    if family == "cox":
        times, ends = rng.exponential(np.exp(-link)), rng.exponential(3, len(link))
        return np.column_stack([np.minimum(times, ends), times < ends])
    return (link + rng.logistic(size=len(link)) > 0) * 1


def with_harmless_outlier(family, cell, n_columns=120):
    """Slopes of 2 and 1, and `cell` in a row that a huge link suits. Also mask the other rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, n_columns))
    y = draw_response(family, 2 * X[:, 0] + X[:, 1], rng)
    if family == "cox":
        y[0] = 0, 1
    else:
        y[0] = 0 if family in ("poisson", "negative-binomial") else y.max()
    X[0, 0] = cell
    return X, y, np.arange(2000) > 0
