"""Fitting the estimator inside a formula, once it is known to suit the formula."""

from collections.abc import Mapping
from typing import Any

from pandas.api.types import is_list_like
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import get_tags

from leanfit._core.errors import InputTypeError
from leanfit._core.estimator import Estimator, Inputs
from leanfit.formula.design import Design
from leanfit.formula.responses import check_first_class, fits_survival, suited_response
from leanfit.formula.selection import pass_terms
from leanfit.formula.training import Training


def inputs_of(estimator: Any) -> Inputs:
    """Return what an estimator's `fit` takes. For another library's, its tags tell."""
    if isinstance(estimator, Estimator):
        return estimator.inputs
    if not isinstance(estimator, BaseEstimator):
        raise InputTypeError(f"estimator must be a model such as LDA(); got {estimator!r}.")
    tags = get_tags(estimator)
    is_supervised = tags.target_tags.required or tags.estimator_type
    return Inputs("y" if is_supervised else "none", ("sample_weight",))


def fit_clone(unfitted: Any, training: Training) -> Any:
    """Return a copy of an estimator, fitted to the training rows."""
    inputs, X = inputs_of(unfitted), training.X
    _check_arguments(unfitted, inputs, training)
    estimator, y = prepared(unfitted, training)
    if inputs.response == "items":
        estimator.fit(y, covariates=X if X.shape[1] else None, **training.extras)
    else:
        estimator.fit(X, y, **training.extras)
    return estimator


def prepared(unfitted: Any, training: Training) -> tuple[Any, Any]:
    """Return a copy of an estimator with the formula's intercept and terms, and its response."""
    design = training.design
    _check_suited(unfitted, inputs_of(unfitted), training)
    estimator = clone(unfitted) if design.has_intercept else _without_intercept(clone(unfitted))
    pass_terms(estimator, design)
    if inputs_of(unfitted).response == "items":
        estimator.item_effects = _with_columns_for_terms(estimator.item_effects, design)
    if is_classifier(estimator) and hasattr(estimator, "compact"):
        check_first_class(design, training.table)
    return estimator, suited_response(estimator, training.y, len(design.responses))


def _with_columns_for_terms(given: Any, design: Design) -> Any:
    """Replace each term among some names by its columns. The estimator checks what is left."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, Mapping) or not is_list_like(names):
        return given
    columns = {
        term.replace(" ", ""): list(design.column_names[design.column_terms == at])
        for at, term in enumerate(design.term_names)
    }
    return [each for name in names for each in columns.get(str(name).replace(" ", ""), [name])]


def _check_arguments(estimator: Any, inputs: Inputs, training: Training) -> None:
    name = type(estimator).__name__
    if unknown := set(training.extras) - set(inputs.extras):
        raise ValueError(
            f"{name} takes no {unknown.pop()}, only {' and '.join(inputs.extras) or 'X'}."
        )
    if "covariates" in training.extras:
        raise ValueError("The right side of the formula gives the covariates. Name them there.")


def _check_suited(estimator: Any, inputs: Inputs, training: Training) -> None:
    name, is_supervised = type(estimator).__name__, inputs.response != "none"
    if is_supervised and training.y is None:
        raise ValueError(f"{name} needs a response. Name it on the left of the ~.")
    if not is_supervised and training.design.responses:
        raise ValueError(f"{name} takes no response. Leave the left of the ~ empty.")
    if training.is_survival and not fits_survival(estimator):
        raise ValueError(f"{name} cannot fit Surv(), whose times may be censored. Use FSACox.")
    if inputs.response != "items" and not training.X.shape[1]:
        raise ValueError(
            "The formula has no predictor, or only factors with one level. Name some on the right "
            "of the ~, or use a dot."
        )


def _without_intercept(estimator: Any) -> Any:
    switches = [name for name in estimator.get_params() if name.endswith("fit_intercept")]
    if not switches:
        raise ValueError(
            f"{type(estimator).__name__} has no intercept to remove. Drop the - 1 or + 0."
        )
    return estimator.set_params(**dict.fromkeys(switches, False))
