"""What the three estimators share: options, fitting and the linear predictor."""

import copy
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import SelectorMixin

from leanfit._core.arrays import Array, Bools, Floats, Ints, allow_overflow
from leanfit._core.chunks import is_chunked
from leanfit._core.estimator import Estimator, Inputs
from leanfit._core.labels import as_pandas
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.progress import Progress
from leanfit._core.summary import Summary
from leanfit._core.table import blank_row, read_matching_table, remember_columns, set_columns
from leanfit.annealing.compacting import check_refit, compact_options, compact_state, refit_options
from leanfit.annealing.families.base import Family
from leanfit.annealing.fitting import feasible_sizes, solve
from leanfit.annealing.inputs import PerRow, TrainingData, read_offset
from leanfit.annealing.intervals import covariance_table
from leanfit.annealing.standardising import build_problem
from leanfit.annealing.state import SelectionState, Solution, Trace
from leanfit.annealing.summary import names_at, summarise, term_names, warn_of_aliasing


# As a dataclass, it declares the options that all three constructors take.
@dataclass(eq=False, repr=False)
class FSAEstimator(SelectorMixin, Estimator[SelectionState], ABC):  # type: ignore[misc]
    """A linear model on exactly k of the features."""

    k: int | Literal["all"] = 10
    _: KW_ONLY
    ridge: float = 0
    terms: Any = None
    include: Any = None
    exclude: Any = None
    shrink_included: bool | None = None
    standardize: bool = True
    weighting: str = "auto"
    solver: str = "auto"
    n_iter: int | None = None
    mu: float | None = None
    eta: float | None = None
    cap_eta: bool = True
    keep_trace: bool = False
    n_jobs: int | None = -1
    progress: Progress = "auto"

    inputs = Inputs("y", ("sample_weight", "offset", "groups"))
    # Routed groups are for the splitter, unless the user asks for them here too.
    __metadata_request__fit = {"groups": False}  # noqa: RUF012

    @abstractmethod
    def chosen_family(self) -> type[Family]:
        """Return the family that the options name."""

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: PerRow = None,
        offset: PerRow = None,
        groups: PerRow = None,
    ) -> Self:
        """Choose k features and fit their coefficients.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            A memory map or a Dask collection is read a few times, and never held whole.
        y : array-like
        sample_weight : array-like of shape (n_rows,), optional
            Counts or relative weights; see the option `weighting`.
        offset : array-like of shape (n_rows,) or (n_rows, n_outputs), optional
            A known term of the linear predictor, such as a log exposure. Predicting needs one too.
        groups : array-like of shape (n_rows,), optional
            Rows that belong together, such as one patient's. Intervals then allow for that.
        """
        return self._fit(X, y, sample_weight, offset, None, groups)

    def _fit(self, X: Any, y: ArrayLike, *per_row: PerRow) -> Self:
        if np.ndim(self.k):
            raise ValueError(f"k must be one number; got {self.k!r}. fsa_path fits several sizes.")
        data = TrainingData.read(self, X, y, *per_row)
        sizes = data.options.check_sizes(self.k)
        problem = build_problem(data, data.rows)
        sizes = feasible_sizes(problem, data.options, sizes, stacklevel=4)
        [solution] = solve(problem, data.options, sizes, data.sampling)
        remember_columns(self, data.table)
        warn_of_aliasing(self.restore_state(data.state_of(solution)), stacklevel=4)
        return self

    @lazy_on_chunks
    def predict_link(self, X: Any, offset: PerRow = None) -> Floats:
        """Return the linear predictor, ``X @ coef_.T + intercept_ + offset``."""
        linpred = self._linpred(X, offset)
        is_flat = self._has_flat_coefs or (len(linpred) == 1 and is_classifier(self))
        return linpred[0] if is_flat else linpred.T

    @lazy_on_chunks
    def transform(self, X: Any) -> Any:
        """Return the selected columns of `X`."""
        read_matching_table(self.predictor(), X, accept_sparse=True)
        return super().transform(as_pandas(X))

    def summary(self, level: float = 0.95) -> Summary:
        """Report the features and the fit.

        If nothing was selected and there is no ridge, the features keep their order, and have
        standard errors, p-values and intervals at `level`. Otherwise the strongest come first.
        """
        return summarise(self, level)

    def compact(self) -> Self:
        """Return the same model on the selected columns alone, which `transform` gives."""
        state, names = compact_state(self.fitted_state()), self.columns_
        model = copy.copy(self)
        for name, value in compact_options(state).items():
            setattr(model, name, value)
        set_columns(model, len(self.selected_), None if names is None else names[self.selected_])
        return model.restore_state(state)

    def refit(self, X: Any, y: ArrayLike, **per_row: PerRow) -> Self:
        """Return the ordinary fit of the selected terms to other rows, with intervals and p-values.

        They are valid only if these rows had no part in the selection. The arguments are those of
        `fit`, and X has the same columns as it had there.
        """
        read_matching_table(self, blank_row(X) if is_chunked(X) else X, accept_sparse=True)
        state = self.fitted_state()
        model = clone(self).set_params(**refit_options(state, self.n_features_in_))
        check_refit(state, model.fit(X, y, **per_row).fitted_state())
        return model

    @property
    def selected_(self) -> Ints:
        """The sorted positions of the selected features."""
        return self._solution.selected

    @property
    def selected_terms_(self) -> Array:
        """The names of the selected terms; without the option `terms`, of the selected columns."""
        return term_names(self)[self._solution.terms]

    @property
    def coef_(self) -> Floats:
        """The coefficients in the units of X and y; those of the other features are 0."""
        coefs = np.zeros((len(self._solution.coefs), self.n_features_in_))
        coefs[:, self.selected_] = self._solution.coefs
        return coefs[0] if self._has_flat_coefs else coefs

    @property
    def intercept_(self) -> Any:
        """The intercept, or one for each row of `coef_`."""
        intercepts = self._solution.intercepts
        return float(intercepts[0]) if self._has_flat_coefs else intercepts

    @property
    def coef_covariance_(self) -> pd.DataFrame:
        """The covariance of the intercept and the selected coefficients, if they have intervals."""
        names, has_intercept = names_at(self, self.selected_), getattr(self, "fit_intercept", False)
        return covariance_table(self.fitted_state(), names, has_intercept)

    @property
    def deviance_(self) -> float:
        """Twice the mean loss on the training rows."""
        return self._solution.deviance

    @property
    def eta_(self) -> float | None:
        """The step that the gradient solver used, or None for the swap solver."""
        return self._solution.eta

    @property
    def trace_(self) -> Trace | None:
        """The solver's steps, if `keep_trace` was set."""
        return self._solution.trace

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _solution(self) -> Solution:
        return self.fitted_state().solution

    @property
    def _has_flat_coefs(self) -> bool:
        return self.fitted_state().labels is None

    def _get_support_mask(self) -> Bools:
        selected = self.selected_
        return np.bincount(selected, minlength=self.n_features_in_) > 0

    @allow_overflow
    def _linpred(self, X: Any, offset: Any) -> Floats:
        state = self.fitted_state()
        table = read_matching_table(self, X, accept_sparse=True)
        table.check_finite()
        if offset is None and state.needs_offset:
            raise ValueError(
                "This model was fitted with an offset, so it needs one to predict. "
                "Pass offset=, or zeros to leave it out."
            )
        linpred = state.solution.linpred(table.values[:, self.selected_])
        if offset is not None:
            linpred += read_offset(offset, table, len(linpred), state.labels)
        table.check_scored(np.isfinite(np.abs(linpred).max(axis=0)))
        return linpred
