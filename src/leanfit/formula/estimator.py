"""The meta-estimator."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import UNUSED, MetadataRequest, get_routing_for_object
from sklearn.utils.metaestimators import available_if

from leanfit._core.arrays import Array
from leanfit._core.chunks import is_chunked
from leanfit._core.estimator import Estimator, Inputs, predictor_of
from leanfit._core.schema import Schema
from leanfit._core.summary import Summary
from leanfit.formula.arguments import named_arguments
from leanfit.formula.fitting import fit_clone, inputs_of, prepared
from leanfit.formula.frames import has_geometry
from leanfit.formula.notes import dropped_note, formula_notes
from leanfit.formula.overlap import hash_selecting_rows
from leanfit.formula.prediction import (
    FormulaState,
    call_on_chunks,
    call_on_rows,
    design_matrix,
    score_rows,
)
from leanfit.formula.respondents import call_on_respondents, predict_sites
from leanfit.formula.selection import formula_of
from leanfit.formula.training import Training

_PASSED_ON = ("get_support", "to_arviz")


def _if_estimator_has(name: str) -> Any:
    return available_if(lambda self: bool(getattr(self.estimator, name)))


def _on_predictors(name: str) -> Any:
    """Pass a method on to the fitted estimator, if it has it."""

    def method(self: "Formula", frame: Any, *arguments: Any, **options: Any) -> Any:
        if self.inputs.response == "items":
            return call_on_respondents(self.fitted_state(), name, frame, *arguments, **options)
        call = call_on_chunks if is_chunked(frame) else call_on_rows
        return call(self.fitted_state(), name, arguments, frame, **options)

    method.__name__, method.__doc__ = name, f"Call the estimator's `{name}` on a data frame."
    return _if_estimator_has(name)(method)


class Formula(MetaEstimatorMixin, Estimator[FormulaState]):  # type: ignore[misc]
    """Any leanfit estimator, fitted to a data frame through a formula as in R.

    Fitted attributes, `summary` and the plots are those of the estimator. New rows are read
    through the `schema` of the training rows, so a row's prediction never depends on the others.

    Parameters
    ----------
    estimator : estimator
    formula : str
        Such as ``"Species ~ ."`` or ``"Surv(time, status) ~ log(age) + sex * stage"``. It can call
        only a fixed list of functions, and reads nothing but the data frame.
    subset : str, callable or mask, optional
        The rows to fit, such as ``"Species != 'setosa'"``. Prediction uses every row.
    missing : {"raise", "drop", "impute"}, default "raise"
        What to do with training rows that lack a value that the formula uses. "impute" gives a
        number the training median and a factor a level of its own, also at prediction. It drops
        the rows that lack a response, weight, offset or coordinate. Dropping always warns.
    unseen : {"raise", "impute"}, default "raise"
        What prediction does with a level that the training rows lacked. "impute" gives it the
        average of the known levels, weighted by their numbers of training rows.

    Attributes
    ----------
    estimator_ : estimator
    feature_names_in_ : ndarray
        The columns that prediction needs, in any order: after selection, those of the chosen terms.
    n_dropped_ : int
    n_imputed_ : dict of str to int
        The number of training values that were filled, in each column that had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from leanfit import LDA
    >>> iris = load_iris(as_frame=True).frame
    >>> model = Formula(LDA(), "target ~ . + log(`petal width (cm)`)", subset="target > 0")
    >>> model.fit(iris).classes_
    array([1, 2])
    """

    # scikit-learn takes any argument but X and y for metadata.
    __metadata_request__fit = __metadata_request__score = {"frame": UNUSED}  # noqa: RUF012
    __metadata_request__predict = __metadata_request__transform = __metadata_request__fit
    __metadata_request__predict_proba = __metadata_request__fit
    __metadata_request__predict_log_proba = __metadata_request__fit
    __metadata_request__decision_function = __metadata_request__fit

    def __init__(
        self,
        estimator: Any,
        formula: str,
        *,
        subset: Any = None,
        missing: str = "raise",
        unseen: str = "raise",
    ) -> None:
        self.estimator = estimator
        self.formula = formula
        self.subset = subset
        self.missing = missing
        self.unseen = unseen

    def fit(self, frame: Any, y: Any = None, *, sample_weight: Any = None, **extras: Any) -> Self:
        """Fit the estimator to the columns that the formula describes.

        Parameters
        ----------
        frame : pandas or Polars DataFrame, or Arrow table
            For `SpatialIFA`, a GeoDataFrame also gives the coordinates.
        y : array-like, optional
            The values of the left side, in place of the frame's. Also for a formula without one.
        sample_weight : array-like or str, optional
            Weights, or the name of their column.
        **extras
            Further arguments of the estimator's `fit` with a value for each row, such as `offset`,
            `strata` or `coords`. They may be column names, which prediction reads from new rows.
        """
        inputs, extras = self.inputs, extras | {"sample_weight": sample_weight}
        if "coords" in inputs.extras and has_geometry(frame):
            extras = {"coords": frame.geometry} | extras
        training = self._training(frame, y, extras, may_lack_answers=inputs.response == "items")
        estimator, design = fit_clone(self.estimator, training), training.design
        named, for_refit = (
            named_arguments({name: extras.get(name) for name in names})
            for names in (("coords", "offset"), ("sample_weight", "groups"))
        )
        hashes = hash_selecting_rows(estimator, training)
        self.restore_state(
            FormulaState(estimator, design, training.counts, named, for_refit, hashes)
        )
        if self.n_dropped_:
            warnings.warn(dropped_note(self.n_dropped_), stacklevel=2)
        return self

    def design(self, frame: Any) -> pd.DataFrame:
        """Return the table of numbers that the estimator sees."""
        return design_matrix(self.fitted_state(), frame)

    def predict(self, frame: Any = None, *arguments: Any, **options: Any) -> Any:
        """Predict for every row of a data frame, whose columns are matched by name.

        For `SpatialIFA` the arguments are those of `predict_items`.
        """
        state = self.fitted_state()
        if self.inputs.response != "items":
            return self._predict(frame, *arguments, **options)
        return predict_sites(state, "predict", frame, *arguments, **options)

    @_if_estimator_has("predict_items")  # type: ignore[untyped-decorator]
    def predict_items(self, frame: Any = None, covariates: Any = None, **options: Any) -> Any:
        """Call `SpatialIFA.predict_items` at new sites, or else at the survey's.

        Parameters
        ----------
        frame : data frame, array of shape (n_sites, 2) or GeoSeries, optional
            A row for each site, or only their coordinates, as from `make_grid`.
        covariates : dict or data frame, optional
            Columns that the formula reads, each with one value or with one for each site. They
            replace any that the frame has.
        """
        return predict_sites(self.fitted_state(), "predict_items", frame, covariates, **options)

    _predict = _on_predictors("predict")
    class_scores = _on_predictors("class_scores")
    decision_function = _on_predictors("decision_function")
    mahalanobis = _on_predictors("mahalanobis")
    predict_link = _on_predictors("predict_link")
    predict_log_proba = _on_predictors("predict_log_proba")
    predict_proba = _on_predictors("predict_proba")
    predict_survival = _on_predictors("predict_survival")
    score_respondents = _on_predictors("score_respondents")
    transform = _on_predictors("transform")

    def score(
        self, frame: Any, y: Any = None, *, sample_weight: Any = None, **extras: Any
    ) -> float:
        """Return the estimator's own score on every row of a data frame."""
        state, extras = self.fitted_state(), extras | {"sample_weight": sample_weight}
        if self.inputs.response == "items":
            return float(call_on_respondents(state, "score", frame, y, **extras))
        return score_rows(state, frame, y, extras)

    def leave_one_out(self, frame: Any, y: Any = None, **options: Any) -> Any:
        """Call the estimator's `leave_one_out` on the rows of the training frame that it used."""
        rows = self.training_rows(frame, y, sample_weight=options.pop("sample_weight", None))
        return self.estimator_.leave_one_out(rows.X, rows.y, **rows.extras, **options)

    def summary(self, *arguments: Any, **options: Any) -> Summary:
        """Return the estimator's summary, headed by the formula."""
        state = self.fitted_state()
        summary: Summary = state.estimator.summary(*arguments, **options)
        notes = (*summary.notes, *formula_notes(state.design, state.counts, self.subset))
        return replace(summary, title=f"{summary.title}\n{self.formula}", notes=notes)

    @_if_estimator_has("model")  # type: ignore[untyped-decorator]
    def model(self, k: int | str | None = None) -> "Formula":
        """Return one of the models of an `FSACV`, in this formula."""
        state = self.fitted_state()
        return self._holding(replace(state, estimator=state.estimator.model(k)), self.formula)

    @_if_estimator_has("compact")  # type: ignore[untyped-decorator]
    def compact(self) -> "Formula":
        """Return the same model in a formula of its selected terms alone, for files and ONNX."""
        state = self.fitted_state()
        design = replace(state.compact.design, schema=state.schema)
        return self._holding(replace(state.compact, design=design), self._selected_formula())

    @_if_estimator_has("compact")  # type: ignore[untyped-decorator]
    def refit(self, frame: Any, y: Any = None, *, subset: Any = None, **extras: Any) -> "Formula":
        """Fit the selected terms to other rows, without a ridge, for intervals and p-values.

        Levels, knots and fills are learnt again. The arguments are those of `fit`, and any that it
        had by name are read from these rows. `subset` replaces the formula's own.
        """
        # Imported here so that a formula of another kind of model never loads Numba.
        from leanfit.annealing.compacting import check_refit, refit_options

        state, old = self.fitted_state(), self.predictor()
        if subset is None and np.ndim(subset := self.subset):
            raise ValueError(
                "The formula's subset is a mask of other rows. Pass these rows' subset=."
            )
        options = refit_options(old.fitted_state(), old.n_features_in_)
        estimator = clone(old).set_params(**options | {"terms": None, "exclude": None})
        new = self.like(estimator=estimator, formula=self._selected_formula(), subset=subset)
        extras = state.named | state.named_for_refit | extras
        check_refit(old.fitted_state(), new.fit(frame, y, **extras).predictor().fitted_state())
        if state.row_hashes:
            state.row_hashes.check_absent(new.training_rows(frame, y, **extras).table)
        # A further refit must not return to the rows that chose the terms either.
        new.restore_state(replace(new.fitted_state(), row_hashes=state.row_hashes))
        return new

    def like(self, **changes: Any) -> "Formula":
        """Return an unfitted formula with the same options, but for some `changes`."""
        return Formula(**self.get_params(deep=False) | changes)

    def unwrapped(self, frame: Any, y: Any = None, **extras: Any) -> tuple[Any, Any, Any, Any]:
        """Return the estimator, and the X, y and other arguments to which `fit` would fit it."""
        training = self._training(frame, y, extras)
        if training.counts.n_dropped:
            warnings.warn(dropped_note(training.counts.n_dropped), stacklevel=3)
        estimator, y = prepared(self.estimator, training)
        return estimator, training.X, y, training.extras

    def predictor(self) -> Any:
        """Return the fitted model that makes the predictions."""
        return predictor_of(estimator_of(self))

    def schema(self) -> Schema:
        """Return the name, kind, levels and role of each column that the model reads."""
        return self.fitted_state().schema

    def training_rows(self, frame: Any, y: Any = None, **extras: Any) -> Training:
        """Return the rows of a frame that `fit` would use, under the fitted design."""
        return self._training(frame, y, extras, design=self.fitted_state().design)

    def restore_state(self, state: FormulaState) -> Self:
        """Take a state, and set the attributes that follow from it."""
        self.estimator_ = state.estimator
        self.n_dropped_, self.n_imputed_ = state.counts.n_dropped, state.counts.n_imputed
        names = [column.name for column in state.schema.inputs]
        self.feature_names_in_, self.n_features_in_ = np.array(names, dtype=object), len(names)
        return super().restore_state(state)

    @property
    def inputs(self) -> Inputs:  # type: ignore[override]
        """What the estimator's `fit` takes."""
        return inputs_of(self.estimator)

    @_if_estimator_has("get_feature_names_out")  # type: ignore[untyped-decorator]
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of `transform`. They follow from the formula, whatever the input."""
        return self.fitted_state().estimator.get_feature_names_out()

    @_if_estimator_has("set_output")  # type: ignore[untyped-decorator]
    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns: "default", "pandas" or "polars"."""
        for estimator in self.estimator, getattr(self, "estimator_", self.estimator):
            estimator.set_output(transform=transform)
        return self

    def get_metadata_routing(self) -> Any:
        """Request the metadata that this formula asks for, or else that its estimator does."""
        requests, inner = super().get_metadata_routing(), get_routing_for_object(self.estimator)
        for method in ("fit", "score") if isinstance(inner, MetadataRequest) else ():
            own = getattr(requests, method)
            for name, alias in getattr(inner, method).requests.items():
                if own.requests.get(name) is None:
                    own.add_request(param=name, alias=alias)
        return requests

    def __getattr__(self, name: str) -> Any:
        is_result = name.endswith("_") and not name.startswith("_")
        if "estimator_" in vars(self) and (is_result or name in _PASSED_ON):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Any:
        tags = get_tags(self.estimator)
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags

    def _holding(self, state: FormulaState, formula: str) -> "Formula":
        estimator = clone(state.estimator).set_params(terms=None)
        return self.like(estimator=estimator, formula=formula).restore_state(state)

    def _selected_formula(self) -> str:
        return formula_of(self.fitted_state().compact.design, self.formula.rpartition("~")[0])

    def _training(self, frame: Any, y: Any, extras: dict[str, Any], **options: Any) -> Training:
        choices = {"subset": self.subset, "missing": self.missing, "unseen": self.unseen}
        return Training.of(self.formula, frame, y, extras, **choices, **options)


def estimator_of(model: Any) -> Any:
    """Return the fitted estimator of a formula, and any other model as it is."""
    return model.fitted_state().estimator if isinstance(model, Formula) else model
