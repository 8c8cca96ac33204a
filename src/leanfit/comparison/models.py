"""The models to compare, and their names."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator, is_classifier

import leanfit
from leanfit._core.errors import InputTypeError, listed
from leanfit._core.options import check_choice
from leanfit._models import COMMANDS, MODELS
from leanfit.formula.responses import fits_survival

BASE_RATE = "base-rate"
_LOGISTIC, _COX = "fsa-classifier", "fsa-cox"
_CLASSIFIERS = ["lda", "qda", "gips-lda", "gips-qda", "gips-mult-qda", _LOGISTIC]
# Up to this many columns, the search for a symmetry takes milliseconds.
_MOST_COLUMNS_SEARCHED = 8


def suitable_names(n_columns: int, is_sparse: bool, is_survival: bool = False) -> list[str]:
    """Name the models that suit a table."""
    if is_survival:
        return [_COX]
    if is_sparse:
        return [_LOGISTIC]
    is_searched = 1 < n_columns <= _MOST_COLUMNS_SEARCHED
    return [name for name in _CLASSIFIERS if is_searched or not name.startswith("gips")]


def named_models(models: Any) -> dict[str, Any]:
    """Return the user's list or dict of models, or of their names, as a dict."""
    if not isinstance(models, list | tuple | Mapping) or not models:
        raise InputTypeError(
            f"models must be a list or dict of classifiers, such as [LDA(), 'qda']; got {models!r}."
        )
    built = list(map(_model, models.values() if isinstance(models, Mapping) else models))
    if len(set(map(fits_survival, built))) > 1:
        raise ValueError("models has both classifiers and survival models. Compare one kind.")
    names = list(models) if isinstance(models, Mapping) else list(map(name_of, built))
    if repeated := {name for name in names if [BASE_RATE, *names].count(name) > 1}:
        raise ValueError(
            f"Two models would have the name {listed(sorted(repeated))}. Leave one out, or pass "
            "a dict with other names."
        )
    return dict(zip(names, built, strict=True))


def name_of(model: Any) -> str:
    """Name a model as ``leanfit fit --model`` does, with the options that differ from its own."""
    if isinstance(model, leanfit.Formula):
        return f"{name_of(model.estimator)}: {model.formula}"
    is_tuned = isinstance(model, leanfit.FSACV)
    inner = model.estimator if is_tuned else model
    kind = MODELS.get(type(inner).__name__)
    if (
        kind is None
        or kind.command is None
        or type(inner) is not getattr(leanfit, type(inner).__name__)
    ):
        return " ".join(repr(model).split())
    options = _changed(inner, type(inner)())
    if is_tuned:
        options = {key: options[key] for key in options if key != "k"}
        options |= _changed(model, leanfit.FSACV(inner))
    elif hasattr(inner, "k"):
        options = {"k": inner.k} | options
    return " ".join([kind.command, *(f"{key}={value}" for key, value in options.items())])


def _changed(model: Any, default: Any) -> dict[str, Any]:
    own, usual = model.get_params(deep=False), default.get_params(deep=False)
    return {key: value for key, value in own.items() if repr(value) != repr(usual[key])}


def _model(model: Any) -> Any:
    if isinstance(model, str):
        name = check_choice("A model's name", model, [*_CLASSIFIERS, _COX])
        estimator = getattr(leanfit, COMMANDS[name])()
        return leanfit.FSACV(estimator) if name in (_LOGISTIC, _COX) else estimator
    if not isinstance(model, BaseEstimator):
        raise InputTypeError(f"models must hold classifiers, such as LDA(); got {model!r}.")
    if not (is_classifier(model) or fits_survival(model)):
        raise InputTypeError(
            f"compare takes only classifiers and survival models, and {name_of(model)} is neither. "
            "For other models, use scikit-learn's cross_val_score."
        )
    return model
