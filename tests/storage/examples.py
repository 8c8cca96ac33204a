"""One small fitted model of each kind, and all that can be observed of one.

`python -m tests.storage.examples` adds the permanent files of a new format version.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import leanfit
from leanfit.spatial import LogNormal, Priors
from leanfit.storage.files import FORMAT_VERSION

FILES = Path(__file__).parent / "files"
_angles = np.arange(30)[:, None] * np.sqrt([2, 3, 5, 7]) ** 3
X = pd.DataFrame(
    np.sin(_angles) + np.arange(30)[:, None] % 3 * [0.5, 0, 0.3, 0], columns=list("abcd")
)
CLASSES, NOISE = np.arange(30) % 3, np.cos(np.arange(30.0) ** 2)
FRAME = X.assign(group=np.where(NOISE > 0, "up", "down"), kind=np.array(list("xyz"))[CLASSES])
SURVIVAL = np.column_stack([np.exp(NOISE - X["a"]), CLASSES > 0])
PLACES = (X[["b", "d"]] / 100 + 50).set_axis(["lon", "lat"], axis=1)

FITS = {
    "lda": lambda: leanfit.LDA(n_components=1).fit(X, FRAME["kind"]),
    "qda": lambda: leanfit.QDA(priors={0: 0.2, 1: 0.3, 2: 0.5}).fit(X, CLASSES),
    "gips-lda": lambda: leanfit.GipsLDA(average=True, weighted_avg=True).fit(X, CLASSES > 0),
    "gips-qda": lambda: leanfit.GipsQDA().fit(X, CLASSES * 1.0),
    "gips-mult-qda": lambda: leanfit.GipsMultQDA(permutation="(1,2,3)").fit(X, CLASSES),
    "gips-covariance": lambda: leanfit.GipsCovariance().fit(X),
    "fsa-regressor": lambda: leanfit.FSARegressor(2, family="poisson", keep_trace=True).fit(
        X, CLASSES
    ),
    "fsa-classifier": lambda: leanfit.FSAClassifier(2, ridge=0.1).fit(X, FRAME["kind"]),
    "fsa-cox": lambda: leanfit.FSACox(2, n_iter=20).fit(X, SURVIVAL),
    "fsa-path": lambda: leanfit.fsa_path(leanfit.FSARegressor(), X, SURVIVAL, k=[2, 1]),
    "fsa-cv": lambda: leanfit.FSACV(leanfit.FSAClassifier(), k=[2, 1], ridge=[0.1, 1]).fit(
        X, CLASSES > 0
    ),
    "formula": lambda: leanfit.Formula(
        leanfit.LDA(), "kind ~ poly(a, 2) + bs(b, df=4) + scale(c) * group", subset="d > -0.9"
    ).fit(FRAME),
    "spatial-ifa": lambda: leanfit.SpatialIFA(
        2, priors=Priors(range=LogNormal(500, 0.4)), n_warmup=20, n_draws=8, n_chains=2
    ).fit(X > 0.2, coords=PLACES, covariates=NOISE),
}


def fit(name):
    with warnings.catch_warnings(action="ignore"):
        return FITS[name]()


def predictions(model):
    """Return numbers that depend on all of a model's parts, but on no random stream."""
    if isinstance(model, leanfit.annealing.FSAPath):
        return np.hstack([each.predict(X) for each in model.models])
    if isinstance(model, leanfit.SpatialIFA):
        return model.predict(PLACES[:3], 1, residual=False).to_numpy()
    method = next(
        getattr(model, name)
        for name in ("predict_survival", "predict_proba", "mahalanobis", "predict")
        if hasattr(model, name)
    )
    return method(FRAME if isinstance(model, leanfit.Formula) else X)


if __name__ == "__main__":
    folder = FILES / str(FORMAT_VERSION)
    folder.mkdir(parents=True)
    for name in FITS:
        leanfit.save(model := fit(name), folder / f"{name}.leanfit")
        np.save(folder / f"{name}.npy", predictions(model))
