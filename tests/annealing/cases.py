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
    "logistic": FSAClassifier(3),
    "lorenz": FSAClassifier(3, loss="lorenz"),
    "svm": FSAClassifier(3, loss="svm"),
    "hinge": FSAClassifier(3, loss="hinge"),
    "multinomial": FSAClassifier(3),
    "cox": FSACox(3),
}
SMOOTH_AND_CONVEX = ["gaussian", "responses", "poisson", "logistic", "multinomial", "cox"]
_RESPONSES = {"responses": "gaussian", "lorenz": "logistic", "svm": "logistic", "hinge": "logistic"}


class Case(NamedTuple):
    family: str
    X: np.ndarray
    y: np.ndarray
    support: np.ndarray

    def model(self, **options):
        return clone(ESTIMATORS[self.family]).set_params(**options)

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
        signal={"poisson": 0.6, "cox": 1}.get(family, 2),
        random_state=rng,
    )
    X, y = data.X * (np.abs(data.X) > 0.7) * rng.uniform(0.2, 5, n_columns), data.y
    if family == "responses":
        y = np.column_stack([y, 30 * (data.X[:, data.support[0]] + rng.normal(size=n_rows)) + 7])
    if family == "cox":
        y[:, 0] = y[:, 0].round(1)
    return Case(family, X, y, data.support)
