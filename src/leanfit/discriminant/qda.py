"""Quadratic discriminant analysis."""

from dataclasses import dataclass
from typing import Any

from leanfit._core.options import check_non_negative
from leanfit.discriminant.base import DiscriminantClassifier


@dataclass(eq=False, repr=False, kw_only=True)
class QDA(DiscriminantClassifier):
    """Quadratic discriminant analysis: Gaussian classes, each with its own covariance.

    A class's covariance is ``(1 - shrinkage_) * S + shrinkage_ * mean_variance * I`` plus the
    regularisation, where ``S`` has divisor n - 1. It works with more columns than rows.

    Parameters
    ----------
    shrinkage : "auto", "evidence" or float, default "auto"
        A weight from 0 (the textbook estimate) to 1. "evidence" picks for each class the weight
        under which its rows are most probable. "auto" starts there and adjusts all classes
        together by leave-one-out.
    priors : sequence or mapping, optional
        Class probabilities, in the order of `classes_` or by label. The default is each class's
        share of the rows.
    rule : {"predictive", "plug-in", "debiased"}, default "predictive"
        Average over the estimates' uncertainty, treat them as true, or correct the log density's
        bias. "debiased" needs n > p + 2 in every class.
    regularization : "auto" or float, default "auto"
        Added to the diagonal of each covariance: in units of each column's overall variance with
        `standardize`, and in the columns' own units without. "auto" is 1e-6, or 0 where
        the shrinkage was lowered to keep a direction of very small variance.
    standardize : bool, default True
        Shrink with every column at unit variance within classes, so that units do not matter.
    calibrate, weighting
        As in `LDA`.
    n_jobs : int, default -1
        Threads for large tables. The result does not depend on them.

    Attributes
    ----------
    classes_, counts_, priors_, shrinkage_, log_det_ : ndarray of shape (n_classes,)
    means_ : ndarray of shape (n_classes, n_features)
    covariance_ : ndarray of shape (n_classes, n_features, n_features)
        A constant column is left out of the model, and has zeros here.
    calibration_ : float, ndarray of shape (n_classes,) or None
        The inverse temperature, or one for each predicted class. None if the probabilities are the
        Gaussian model's own.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> QDA().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95
    True
    """

    rule: str = "predictive"
    regularization: str | float = "auto"

    def _own_options(self) -> dict[str, Any]:
        amount = self.regularization
        if not (isinstance(amount, str) and amount == "auto"):
            amount = check_non_negative("regularization", amount)
        return {"shared": False, "regularization": amount}
