"""One small fitted model of each kind, and all that can be observed of one.

`python -m tests.storage.examples` adds the permanent files that the current format version lacks.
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
WIDE = np.sin(np.outer(np.arange(1, 31) ** 1.5, np.sqrt(np.arange(2, 82))))
WIDE[:, :10] += CLASSES[:, None] / 2
SURVEY_WEIGHTS = 1000 + 900 * NOISE
# The last column is 100 but for its rounding, which format 1 took for data.
SINGLE = np.column_stack([X, 100 + 1e-5 * np.round(NOISE)]).astype(np.float32)
# Two columns whose small difference tells the classes apart.
STAYS = np.column_stack([1000 * X["b"], 1000 * X["b"] + CLASSES + NOISE])
SPLINES = "bs(a, df=6) + bs(b, df=4, degree=2) + poly(c, 3) + center(d)"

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
    "lda-wide": lambda: leanfit.LDA().fit(WIDE, CLASSES),
    "qda-wide": lambda: leanfit.QDA().fit(WIDE.astype(np.float32), CLASSES),
    "lda-survey-weights": lambda: leanfit.LDA(rule="predictive").fit(X, CLASSES, SURVEY_WEIGHTS),
    "qda-counts": lambda: leanfit.QDA().fit(X, CLASSES, np.arange(30) % 4),
    "qda-shares": lambda: leanfit.QDA().fit(WIDE, CLASSES, SURVEY_WEIGHTS / SURVEY_WEIGHTS.sum()),
    "gips-lda-shares": lambda: leanfit.GipsLDA(weighted_avg=True, rule="debiased").fit(
        X, CLASSES, (1 + CLASSES + NOISE / 2) / 100
    ),
    "lda-single": lambda: leanfit.LDA().fit(SINGLE, CLASSES),
    "gips-qda-single": lambda: leanfit.GipsQDA().fit(SINGLE, CLASSES),
    "gips-covariance-single": lambda: leanfit.GipsCovariance().fit(SINGLE),
    "qda-stays": lambda: leanfit.QDA().partial_fit(STAYS, CLASSES),
    "fsa-survey-weights": lambda: leanfit.FSAClassifier(3).fit(WIDE, CLASSES > 0, SURVEY_WEIGHTS),
    "formula-splines": lambda: leanfit.Formula(leanfit.QDA(), f"kind ~ {SPLINES}").fit(
        FRAME, sample_weight=SURVEY_WEIGHTS
    ),
}


_DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(30) ** 2 % 47, "D")
MIXED = FRAME.assign(
    flag=X["d"] > 0,
    visits=np.arange(30) % 4,
    grade=pd.Categorical.from_codes(np.arange(30) // 10, ["low", "mid", "high"], ordered=True),
    start=_DAYS,
    end=_DAYS + pd.to_timedelta(np.arange(30) % 7, "D"),
    wave=pd.to_datetime(["2020-01-01", "2021-06-30"] * 15),
)
GAPS = MIXED.astype({"flag": "boolean"}).mask(np.add.outer(range(30), range(12)) % 9 == 0)
# Formulas that only one format can hold: its version, the right side, and the rows to fit and
# to predict. Format 1 had other rules for each term of its formula.
FORMULAS = {
    "formula-old-rules": (
        1,
        "flag / a + I(b > 0 & visits) + I(2 * visits %in% c(2)) + bs(b, degree=1) + c:group"
        " + c:kind + C(wave) + I(grade > 'low') + I(start < end) + poly(a, 2, raw=TRUE)",
        MIXED,
        MIXED.assign(b=3 * X["b"]),
    ),
    "formula-scaled-bases": (1, "I(2 * poly(a, 2)) + abs(bs(b, df=4) - 1)", MIXED, MIXED),
    "formula-imputed": (
        2,
        "log(a + 2) + b * group + flag + C(visits) + grade",
        GAPS,
        GAPS.replace("up", "new"),
    ),
    "formula-dates": (2, "I(end - start) + I(start > '2020-01-20') + C(wave)", GAPS, GAPS),
    "formula-functions": (
        2,
        "ns(a, 3) + bs(b, degree=1) + cut(c, 3) + C(kind, ref='y') + flag:pmax(a, b)"
        " + log(c + 2, 2)",
        MIXED,
        MIXED.assign(a=3 * X["a"], b=3 * X["b"]),
    ),
}


def fit(name):
    with warnings.catch_warnings(action="ignore"):
        return FITS[name]()


def fit_formula(name):
    version, right, training, _ = FORMULAS[name]
    options = {"missing": "impute", "unseen": "impute"} if version > 1 else {}
    # With a ridge, every column has a coefficient.
    model = leanfit.Formula(leanfit.FSARegressor(50, ridge=0.1), f"d ~ {right}", **options)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(training)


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
    if isinstance(model, leanfit.Formula):
        return method(FRAME)
    # Rows unlike the training rows, whose probabilities are not all 0 or 1.
    others = {80: (WIDE + WIDE[::-1]) / 2, 5: SINGLE[::-1] * np.float32(1 + 2e-7), 2: STAYS}
    return method(others.get(model.n_features_in_, X))


if __name__ == "__main__":
    folder = FILES / str(FORMAT_VERSION)
    folder.mkdir(exist_ok=True)
    for name in FITS:
        if not (path := folder / f"{name}.leanfit").exists():
            leanfit.save(model := fit(name), path)
            np.save(path.with_suffix(".npy"), predictions(model))
    for name, (version, _, _, new) in FORMULAS.items():
        if version == FORMAT_VERSION and not (path := folder / f"{name}.leanfit").exists():
            leanfit.save(model := fit_formula(name), path)
            np.save(path.with_suffix(".npy"), model.predict(new))
