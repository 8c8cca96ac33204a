"""Peers that share our environment. Each returns a function that fits and gives coefficients."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.linear_model import Lars, OrthogonalMatchingPursuit

# Shares of the largest penalty. skglm is faster on this grid than on glmnet's finer one.
_PENALTIES = 0.8 ** np.arange(1, 30)


def omp(family, X, y, k):
    if family == "gaussian" and not sparse.issparse(X):
        return lambda: (
            OrthogonalMatchingPursuit(n_nonzero_coefs=k, precompute=False).fit(X, y).coef_
        )
    return None


def lars(family, X, y, k):
    if family == "gaussian" and not sparse.issparse(X):
        return lambda: Lars(n_nonzero_coefs=k, precompute=False, fit_path=False).fit(X, y).coef_
    return None


def abess(family, X, y, k, n_threads=1, folds=1, terms=None):
    from abess import linear

    kind = {
        "gaussian": linear.LinearRegression,
        "logistic": linear.LogisticRegression,
        "poisson": linear.PoissonRegression,
        "multinomial": linear.MultinomialRegression,
        "cox": linear.CoxPHSurvivalAnalysis,
    }[family]
    if sparse.issparse(X):
        # It takes sparse X, but had not finished the benchmark's after 8 minutes.
        return None
    sizes = sorted(np.atleast_1d(k).tolist())
    model = kind(support_size=sizes, thread=n_threads, cv=folds, group=terms)
    return lambda: model.fit(X, y).coef_.T


def skglm(family, X, y, k, bare=True):
    """The lasso, warm-started down a grid. Its `bare` solvers do not check X, as `fit` does."""
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    if family == "multinomial":
        return None
    X = sparse.csc_matrix(X) if sparse.issparse(X) else X
    target = 2.0 * y - 1 if family == "logistic" else y.astype(float)
    datafit = {
        "gaussian": datafits.Quadratic,
        "logistic": datafits.Logistic,
        "poisson": datafits.Poisson,
        "cox": datafits.Cox,
    }[family]
    kind = solvers.AndersonCD if family == "gaussian" else solvers.ProxNewton
    has_intercept = family != "cox"
    solver = partial(kind, fit_intercept=has_intercept, tol=1e-4, warm_start=True)
    residuals = _martingale_residuals(*y.T) if family == "cox" else y - y.mean()

    def of_solvers(grid):
        coefs, link = np.zeros(X.shape[1] + has_intercept), np.zeros(len(y))
        for penalty in grid:
            coefs = solver().solve(X, target, datafit(), penalty, coefs, link)[0]
            yield coefs[: X.shape[1]]

    def of_estimator(grid):
        model = GeneralizedLinearEstimator(datafit(), solver=solver())
        for model.penalty in grid:
            yield model.fit(X, target).coef_.ravel()

    # Its estimator for Cox's model has no warm start.
    path = of_solvers if bare or family == "cox" else of_estimator

    def fit():
        largest = np.abs(X.T @ residuals).max() / len(y)
        for coefs in path(map(penalties.L1, largest * _PENALTIES)):
            if np.count_nonzero(coefs) >= k:
                break
        return coefs

    return fit


def _martingale_residuals(times, events):
    order = times.argsort()
    hazards = np.cumsum(events[order] / np.arange(len(times), 0, -1))
    return events - hazards[order.argsort()]
