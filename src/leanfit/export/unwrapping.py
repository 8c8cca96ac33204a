"""Finding the estimator that does a model's predicting."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from leanfit._core.errors import InputTypeError
from leanfit.formula import Formula


def predictor_of(model: Any) -> Any:
    """Look inside a formula and a search."""
    if not isinstance(model, BaseEstimator):
        raise InputTypeError(f"Export needs a fitted estimator; got {model!r}.")
    check_is_fitted(model)
    if isinstance(model, Formula):
        return predictor_of(model.estimator_)
    return predictor_of(model.best_estimator_) if hasattr(model, "best_estimator_") else model
