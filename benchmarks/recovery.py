"""How often feature selection finds the true features, and how well it predicts real text."""

import warnings
from functools import partial
from unittest import mock

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, RepeatedStratifiedKFold, cross_val_predict
from sklearn.svm import l1_min_c

from benchmarks.calibration import log_loss
from benchmarks.data import wide_sets
from benchmarks.peers import in_process
from benchmarks.selection_speed import ESTIMATORS
from leanfit.annealing.solvers import chance
from leanfit.datasets import make_sparse
from tests.outside import extra_data, load_dexter

# The defaults were tuned on seeds below 1000.
SEEDS = range(5000, 5100)
DESIGNS = {
    "separable": {"response": "separable"},
    "noisy": {"response": "separable", "label_noise": 0.1},
    "regression": {"response": "gaussian"},
}
# Tables 2 to 4 of Barbu, She, Ding and Gramajo (2017): logistic or squared, svm, and Lorenz.
PAPER = {
    ("separable", 300, 10): ("29/86.1", "30/84.7", "34/86.0"),
    ("separable", 1000, 10): ("100/100",) * 3,
    ("separable", 3000, 10): ("100/100",) * 3,
    ("separable", 1000, 30): ("24/93.8", "22/92.4", "21/92.6"),
    ("separable", 3000, 30): ("100/100",) * 3,
    ("noisy", 300, 10): ("0/44.5", "0/38.9", "1/43.7"),
    ("noisy", 1000, 10): ("45/92.5", "45/91.4", "86/98.5"),
    ("noisy", 3000, 10): ("100/100",) * 3,
    ("noisy", 1000, 30): ("0/49.5", "0/45.0", "0/53.7"),
    ("noisy", 3000, 30): ("12/92.4", "14/92.3", "68/98.7"),
    ("regression", 300, 30): ("67/98.5",),
    ("regression", 1000, 30): ("100/100",),
    ("regression", 3000, 30): ("100/100",),
}
_ALIKE = {"correlation": 0, "shared_factor": 1}
OTHER_DESIGNS = [
    ("gaussian", 300, 30, "neighbours 0.9", {}),
    ("separable", 300, 10, "neighbours 0.9", {}),
    ("gaussian", 300, 20, "all 0.5", _ALIKE),
    ("separable", 300, 10, "all 0.5", _ALIKE),
    ("poisson", 300, 10, "neighbours 0.9", {"signal": 0.4}),
    ("multinomial", 1000, 10, "neighbours 0.9", {"signal": 1.5}),
    ("cox", 1000, 10, "neighbours 0.9", {"signal": 0.7}),
]


def recovery_paper():
    """The paper's designs: % of runs with the whole support / % of its features found."""
    for (name, n_rows, k), published in PAPER.items():
        family = "gaussian" if name == "regression" else "logistic"
        fits = {"default": partial(_ours, family)}
        if family == "logistic":
            fits |= {loss: partial(_ours, family, loss=loss) for loss in ("svm", "lorenz")}
        rates = _rates(fits | _rivals(family), n_rows, k, DESIGNS[name])
        for column, figures in zip(fits, published, strict=True):
            rates[column] += f" ({figures})"
        columns = ("default", "svm", "lorenz", "gradient", "abess")
        yield {"design, n, k": f"{name}, {n_rows}, {k}"} | {c: rates.get(c, "") for c in columns}


def recovery_scattered():
    """The same measures, with the true features in random places and of random signs."""
    for response, n_rows, k, correlations, design in OTHER_DESIGNS:
        family = "logistic" if response == "separable" else response
        fits = {"default": partial(_ours, family)} | _rivals(family)
        rates = _rates(fits, n_rows, k, {"response": response, "scattered": True} | design)
        yield {"design, n, k": f"{response}, {n_rows}, {k}", "correlations": correlations} | rates


def recovery_schedule():
    """The published solver on the paper's hardest regression, by its step and its schedule."""
    settings = [{}, {"eta": 0.08, "cap_eta": False}, {"mu": 1}, {"mu": 10, "n_iter": 2000}]
    for options in settings:
        fit = partial(_ours, "gaussian", solver="gradient", **options)
        written = ", ".join(f"{name}={value}" for name, value in options.items())
        rates = _rates({"recovery": fit}, 300, 30, DESIGNS["regression"])
        yield {"options": f"`{written}`" if options else "the defaults"} | rates


def recovery_by_chance():
    """Classifiers of a size that separates by chance: the default, and the full search."""
    designs = {
        "8 true of 1000, n = 300, k = 30: % found": partial(_found, 300, 8, 30),
        "100 true of 1000, n = 600, k = 100: % found": partial(_found, 600, 100, 100),
        "a suppressor, n = 300, k = 30: % found": _suppressors_found,
    }
    if extra_data() is not None:
        name = "18 wide sets, k = {}: error in %, log-loss"
        designs |= {name.format(k): partial(_wide_scores, k) for k in (3, 10, 30)}
    for name, measure in designs.items():
        default = measure()
        with mock.patch.object(chance, "_ENTROPY_SHARE", np.inf):
            yield {"data": name, "default": default, "full search, ordinary fit": measure()}


def _found(n_rows, n_true, k):
    design = {"response": "logistic", "signal": 1.5, "scattered": True}
    draws = (make_sparse(n_rows, 1000, n_true, random_state=seed, **design) for seed in SEEDS[:30])
    found = [np.isin(each.support, _ours("logistic", each.X, each.y, k)) for each in draws]
    return f"{100 * np.mean(found):.1f}"


def _suppressors_found():
    """Column 0 is unrelated to y, but explains half of the variance of column 1."""
    found = []
    for rng in map(np.random.default_rng, SEEDS[:30]):
        X = rng.normal(size=(300, 1000))
        y = 4 * X[:, 1] + 2 * X[:, 2] + rng.logistic(size=300) > 0
        X[:, 1] += X[:, 0]
        found.append(0 in _ours("logistic", X, y, 30))
    return f"{100 * np.mean(found):.1f}"


def _wide_scores(k):
    scores = []
    for X, y, folds in wide_sets().values():
        model, cv = ESTIMATORS["logistic"](k), PredefinedSplit(folds)
        with warnings.catch_warnings(action="ignore"):
            probabilities = cross_val_predict(model, X, y, cv=cv, method="predict_proba")
        scores.append(
            [100 * np.mean(probabilities.argmax(axis=1) != y), log_loss(probabilities, y)]
        )
    return "{:.1f}, {:.2f}".format(*np.mean(scores, axis=0))


def recovery_dexter():
    """Cross-validated error on Dexter, in %, with the lasso at the same number of words."""
    if extra_data() is None:
        return
    X, y = load_dexter()
    folds = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0).split(X, y))
    sizes = (5, 10, 20, 50, 100)
    lasso = np.mean([_lasso_errors(X, y, *fold, sizes) for fold in folds], axis=0)
    for k, lasso_error in zip(sizes, lasso, strict=True):
        row = {"k": k}
        for ridge in (0, 0.01, 0.1, 1):
            fit = partial(_fitted, "logistic", k=k, ridge=ridge)
            scores = [fit(X[train], y[train]).score(X[test], y[test]) for train, test in folds]
            row[f"ridge {ridge}"] = f"{100 - 100 * np.mean(scores):.1f}"
        yield row | {"lasso": f"{100 * lasso_error:.1f}"}


def _lasso_errors(X, y, train, test, sizes):
    """Score the first lasso on standardised columns that has each number of features."""
    deviations = X[train].toarray().std(axis=0)
    Z = X.toarray()[:, deviations > 0] / deviations[deviations > 0]
    Z -= Z[train].mean(axis=0)
    model = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
    errors = []
    for C in l1_min_c(Z[train], y[train], loss="log") * 1.1 ** np.arange(200):
        count = np.count_nonzero(model.set_params(C=C).fit(Z[train], y[train]).coef_)
        reached = sum(count >= size for size in sizes[len(errors) :])
        errors += [1 - model.score(Z[test], y[test])] * reached
        if len(errors) == len(sizes):
            return errors
    raise RuntimeError("The lasso never reached the largest size.")


def _rivals(family):
    return {"gradient": partial(_ours, family, solver="gradient"), "abess": partial(_abess, family)}


def _fitted(family, X, y, k, **options):
    with warnings.catch_warnings(action="ignore"):
        return ESTIMATORS[family](k, **options).fit(X, y)


def _ours(family, X, y, k, **options):
    return _fitted(family, X, y, k, **options).selected_


def _abess(family, X, y, k):
    return np.atleast_2d(in_process.abess(family, X, y, k)()).any(axis=0).nonzero()[0]


def _rates(fits, n_rows, k, design):
    def shares(seed):
        data = make_sparse(n_rows, k=k, shuffle=True, random_state=seed, **design)
        return [np.isin(data.support, fit(data.X, data.y, k)).mean() for fit in fits.values()]

    by_fit = np.transpose(Parallel(-1)(map(delayed(shares), SEEDS)))
    return {
        name: f"{100 * np.mean(found == 1):.0f}/{100 * found.mean():.3g}"
        for name, found in zip(fits, by_fit, strict=True)
    }


TABLES = [
    recovery_paper,
    recovery_scattered,
    recovery_schedule,
    recovery_by_chance,
    recovery_dexter,
]
