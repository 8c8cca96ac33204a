"""Peers that share our environment. Each returns a function that fits and gives coefficients."""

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


def skglm(family, X, y, k):
    """The lasso, warm-started down a grid, by its solvers: the estimators check X each time."""
    from skglm import datafits, penalties, solvers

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
    solver = solvers.AndersonCD if family == "gaussian" else solvers.ProxNewton
    residuals = _martingale_residuals(*y.T) if family == "cox" else y - y.mean()

    def fit():
        largest = np.abs(X.T @ residuals).max() / len(y)
        has_intercept = family != "cox"
        coefs, link = np.zeros(X.shape[1] + has_intercept), np.zeros(len(y))
        for share in _PENALTIES:
            penalty = penalties.L1(largest * share)
            solve = solver(fit_intercept=has_intercept, tol=1e-4).solve
            coefs = solve(X, target, datafit(), penalty, coefs, link)[0]
            if np.count_nonzero(coefs[: X.shape[1]]) >= k:
                break
        return coefs[: X.shape[1]]

    return fit


def _martingale_residuals(times, events):
    order = times.argsort()
    hazards = np.cumsum(events[order] / np.arange(len(times), 0, -1))
    return events - hazards[order.argsort()]
