"""The meta-estimator."""

import copy
import warnings
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from leanfit._core.chunks import is_chunked
from leanfit._core.errors import InputTypeError, quoted
from leanfit._core.estimator import Estimator, Inputs, predictor_of
from leanfit._core.lazy import predict_lazily
from leanfit._core.schema import Column, Schema
from leanfit._core.summary import Summary
from leanfit._core.table import blank_row
from leanfit.formula.design import Design, select
from leanfit.formula.parsing import columns_read
from leanfit.formula.rows import complete_rows, read_frame
from leanfit.formula.training import Training, named_extras, response, with_offset
from leanfit.formula.variables import as_numbers

_EVERY_ROW = "Every row gets a prediction, so fill them in or remove those rows."
_PASSED_ON = ("get_feature_names_out", "get_support", "model", "to_arviz")


def _on_predictors(name: str) -> Any:
    """Pass a method on to the fitted estimator, if it has it."""

    def method(self: "Formula", frame: Any, *arguments: Any, **options: Any) -> Any:
        if is_chunked(frame) and not arguments:
            return self._lazily(name, frame, options)
        table = self._table(frame)
        if name != "transform":
            options = with_offset(self._design, table, options)
        return getattr(self.estimator_, name)(self._design.predictors(table), *arguments, **options)

    method.__name__, method.__doc__ = name, f"Call the estimator's `{name}` on a data frame."
    return available_if(lambda self: bool(getattr(self.estimator, name)))(method)


class FormulaState(NamedTuple):
    """The fitted estimator, its design, and the number of incomplete rows that were dropped."""

    estimator: Any
    design: Design
    n_dropped: int


class Formula(MetaEstimatorMixin, Estimator[FormulaState]):  # type: ignore[misc]
    """Any leanfit estimator, fitted to a data frame through a formula as in R.

    Fitted attributes, `summary` and the plots are those of the estimator.

    Parameters
    ----------
    estimator : estimator
    formula : str
        Such as ``"Species ~ ."`` or ``"Surv(time, status) ~ log(age) + sex * stage"``. It can call
        only a fixed list of functions, and reads nothing but the data frame.
    subset : str, callable or mask, optional
        The rows to fit, such as ``"Species != 'setosa'"``. Prediction uses every row.
    missing : {"raise", "drop"}, default "raise"
        What to do with training rows that lack a value that the formula uses.

    Attributes
    ----------
    estimator_ : estimator
    feature_names_in_ : ndarray
        The columns that prediction needs, in any order.
    n_dropped_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from leanfit import LDA
    >>> iris = load_iris(as_frame=True).frame
    >>> model = Formula(LDA(), "target ~ . + log(`petal width (cm)`)", subset="target > 0")
    >>> model.fit(iris).classes_
    array([1, 2])
    """

    def __init__(
        self, estimator: Any, formula: str, *, subset: Any = None, missing: str = "raise"
    ) -> None:
        self.estimator = estimator
        self.formula = formula
        self.subset = subset
        self.missing = missing

    def fit(self, frame: Any, y: Any = None, **extras: Any) -> Self:
        """Fit the estimator to the columns that the formula describes.

        Parameters
        ----------
        frame : DataFrame
            For `SpatialIFA`, a GeoDataFrame also gives the coordinates.
        y : array-like, optional
            The response, where the frame lacks it or the formula has no left side.
        **extras
            Further arguments of the estimator's `fit` with a value for each row, such as
            `sample_weight` or `coords`. They may be column names.
        """
        inputs = self.inputs
        if "coords" in inputs.extras and hasattr(type(frame), "crs"):
            extras = {"coords": frame.geometry} | extras
        training = self._training(frame, y, extras, may_lack_answers=inputs.response == "items")
        if unknown := set(training.extras) - set(inputs.extras):
            raise ValueError(f"{type(self.estimator).__name__} takes no {unknown.pop()}.")
        estimator = _with_intercept(clone(self.estimator), training.design.has_intercept)
        _fit(estimator, training, inputs)
        self.restore_state(FormulaState(estimator, training.design, training.n_dropped))
        if self.n_dropped_:
            warnings.warn(dropped_note(self.n_dropped_), stacklevel=2)
        return self

    def design(self, frame: Any) -> pd.DataFrame:
        """Return the table of numbers that the estimator sees."""
        table = self._table(frame)
        return self._design.predictors(table)

    def predict(self, frame: Any = None, **options: Any) -> Any:
        """Predict for every row of a data frame, whose columns are matched by name.

        For `SpatialIFA` the rows are new sites, and with no frame they are the respondents.
        """
        check_is_fitted(self)
        if self.inputs.response != "items":
            return self._predict(frame, **options)
        if frame is not None:
            if hasattr(type(frame), "crs") and "range" in self.posterior_:
                options = {"coords": frame.geometry} | options
            options = named_extras(frame, read_frame(frame), options)[0]
            if self._design.terms:
                options["covariates"] = self.design(frame)
        return self.estimator_.predict(**options)

    _predict = _on_predictors("predict")
    class_scores = _on_predictors("class_scores")
    decision_function = _on_predictors("decision_function")
    mahalanobis = _on_predictors("mahalanobis")
    predict_link = _on_predictors("predict_link")
    predict_log_proba = _on_predictors("predict_log_proba")
    predict_proba = _on_predictors("predict_proba")
    predict_survival = _on_predictors("predict_survival")
    transform = _on_predictors("transform")
    _score = _on_predictors("score")

    def score(self, frame: Any, y: Any = None, **extras: Any) -> float:
        """Return the estimator's own score on every row of a data frame."""
        check_is_fitted(self)
        table = read_frame(frame)
        extras = named_extras(frame, table, extras)[0]
        return float(self._score(table, response(self._design, table, y), **extras))

    def leave_one_out(self, frame: Any, y: Any = None, **options: Any) -> Any:
        """Call the estimator's `leave_one_out` on the rows of the training frame that it used."""
        rows = self.training_rows(frame, y, sample_weight=options.pop("sample_weight", None))
        return self.estimator_.leave_one_out(rows.X, rows.y, **rows.extras, **options)

    def summary(self, *arguments: Any, **options: Any) -> Summary:
        """Return the estimator's summary, headed by the formula."""
        check_is_fitted(self)
        summary: Summary = self.estimator_.summary(*arguments, **options)
        notes = (*summary.notes, *_reference_notes(self._design))
        if self.n_dropped_:
            notes = (*notes, dropped_note(self.n_dropped_))
        return replace(summary, title=f"{summary.title}\n{self.formula}", notes=notes)

    def predictor(self) -> Any:
        """Return the fitted model that makes the predictions."""
        return predictor_of(estimator_of(self))

    def schema(self) -> Schema:
        """Return the name, kind, levels and role of each column that the model reads."""
        design = self._design
        responses = columns_read(each.text for each in design.responses)
        texts = set(design.text_inputs)
        inputs = [Column(name, "text" if name in texts else "number") for name in design.inputs]
        return Schema((*inputs, *(Column(name, role="response") for name in responses)))

    def training_rows(self, frame: Any, y: Any = None, **extras: Any) -> Training:
        """Return the rows of a frame that `fit` would use, under the fitted design."""
        return self._training(frame, y, extras, design=self._design)

    def restore_state(self, state: FormulaState) -> Self:
        """Take a state, and set the attributes that follow from it."""
        self.estimator_, design, self.n_dropped_ = state
        self.feature_names_in_ = np.array(design.inputs, dtype=object)
        self.n_features_in_ = len(design.inputs)
        return super().restore_state(state)

    @property
    def inputs(self) -> Inputs:  # type: ignore[override]
        """What the estimator's `fit` takes. For another library's, its tags tell."""
        if isinstance(self.estimator, Estimator):
            return self.estimator.inputs
        if not isinstance(self.estimator, BaseEstimator):
            raise InputTypeError(
                f"estimator must be a model such as LDA(); got {self.estimator!r}."
            )
        tags = get_tags(self.estimator)
        is_supervised = tags.target_tags.required or tags.estimator_type
        return Inputs("y" if is_supervised else "none", ("sample_weight",))

    def __getattr__(self, name: str) -> Any:
        is_result = name.endswith("_") and not name.startswith("_")
        if "estimator_" in vars(self) and (is_result or name in _PASSED_ON):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    @property
    def _design(self) -> Design:
        return self.fitted_state().design

    def _table(self, frame: Any) -> pd.DataFrame:
        check_is_fitted(self)
        table = select(read_frame(frame), self._design.inputs)
        complete_rows(table, _EVERY_ROW)
        return table

    def _lazily(self, name: str, frame: Any, options: dict[str, Any]) -> Any:
        """Delay the method `name` on each chunk of a Dask data frame."""
        check_is_fitted(self)
        select(read_frame(blank_row(frame)), self._design.inputs)
        blank = pd.DataFrame(0.0, [0], self.estimator_.feature_names_in_)
        zeros = {"offset": [0.0]} if self._design.offsets and name != "transform" else {}
        on_design = partial(getattr(self.estimator_, name), **zeros)
        return predict_lazily(getattr(copy.copy(self), name), frame, blank, options, on_design)

    def _training(self, frame: Any, y: Any, extras: dict[str, Any], **options: Any) -> Training:
        return Training.of(
            self.formula, frame, y, extras, subset=self.subset, missing=self.missing, **options
        )


def estimator_of(model: Any) -> Any:
    """Return the fitted estimator of a formula, and any other model as it is."""
    return model.fitted_state().estimator if isinstance(model, Formula) else model


def _with_intercept(estimator: Any, has_intercept: bool) -> Any:
    if has_intercept:
        return estimator
    switches = [name for name in estimator.get_params() if name.endswith("fit_intercept")]
    if not switches:
        raise ValueError(
            f"{type(estimator).__name__} has no intercept to remove. Drop the - 1 or + 0."
        )
    return estimator.set_params(**dict.fromkeys(switches, False))


def _fit(estimator: Any, training: Training, inputs: Inputs) -> None:
    X, y, name = training.X, training.y, type(estimator).__name__
    is_supervised = inputs.response != "none"
    if is_classifier(estimator) and len(training.design.responses) > 1:
        raise ValueError(f"{name} takes one response. Name only the column of classes.")
    if is_supervised and y is None:
        raise ValueError(f"{name} needs a response. Name it on the left of the ~.")
    if not is_supervised and training.design.responses:
        raise ValueError(f"{name} takes no response. Leave the left of the ~ empty.")
    if inputs.response == "items":
        estimator.fit(y, covariates=X if X.shape[1] else None, **training.extras)
        return
    if not X.shape[1]:
        raise ValueError(
            "The formula has no predictor. Name some on the right of the ~, or use a dot."
        )
    if (
        training.design.responses
        and isinstance(y, pd.Series | pd.DataFrame)
        and not is_classifier(estimator)
    ):
        for label, column in pd.DataFrame(y).items():
            as_numbers(column, str(label))
    estimator.fit(X, y, **training.extras)


def _reference_notes(design: Design) -> tuple[str, ...]:
    levels = [f"{quoted(level)} for {name}" for name, level in design.reference_levels.items()]
    if not levels:
        return ()
    return (f"The reference level is {', '.join(levels)}.",)


def dropped_note(count: int) -> str:
    """Say how many rows were dropped."""
    return f"Dropped {count:,} training row{'s' * (count > 1)} with missing values."
