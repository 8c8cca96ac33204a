"""What the three annealing estimators share: fitting, the link, and selecting columns."""

import copy
import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin

from leanfit._core.arrays import Array, Bools, Floats, Ints, allow_overflow
from leanfit._core.chunked_table import read_chunked
from leanfit._core.chunks import compute, is_chunked
from leanfit._core.estimator import Estimator, Inputs
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.summary import Summary
from leanfit._core.table import Table, read_matching_table, read_table, remember_columns
from leanfit._core.targets import check_given
from leanfit.annealing.data import Response, TrainingData, read_offset, read_row_weights
from leanfit.annealing.fitting import count_usable, most_determined, pose, solve
from leanfit.annealing.report import aliasing_notes, summarise_model
from leanfit.annealing.settings import Settings
from leanfit.annealing.solution import Solution, Trace
from leanfit.annealing.solvers.problem import Problem


class FSAEstimator(SelectorMixin, Estimator[Any], ABC):  # type: ignore[misc]
    """A linear model on exactly k of the features."""

    inputs = Inputs("y", ("sample_weight", "offset"))
    k: int
    weighting: str
    n_jobs: int | None
    _fitted_solution: Solution | None = None

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Choose k features and fit their coefficients.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            A memory map or a Dask collection is read a few times, and never held whole.
        y : array-like
        sample_weight : array-like of shape (n_rows,), optional
            Counts or relative weights; see the option `weighting`.
        offset : array-like of shape (n_rows,) or (n_rows, n_links), optional
            A known term of the link, such as a log exposure. Predictions then need one too.
        """
        if np.ndim(self.k):
            raise ValueError(f"k must be one number; got {self.k!r}. fsa_path fits several sizes.")
        data, settings = self._read(X, y, sample_weight, offset)
        sizes = settings.check_sizes(self.k)
        problem = pose(data, settings, data.rows)
        [solution] = solve(problem, settings, feasible_sizes(problem, settings, sizes))
        self._remember(data)
        self._fitted_solution = solution
        warn_of_aliasing(self, solution)
        return self

    @lazy_on_chunks
    def predict_link(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """Return ``X @ coef_.T + intercept_ + offset``, with a column for each link if several."""
        return self._by_link(self._link(X, offset)).T

    @lazy_on_chunks
    def transform(self, X: Any) -> Any:
        """Return the selected columns of `X`."""
        self._matching_table(X)
        return super().transform(X)

    def summary(self) -> Summary:
        """List the selected features by name, the strongest first."""
        return summarise_model(self, self._solution)

    @property
    def selected_(self) -> Ints:
        """The sorted positions of the selected features."""
        return self._solution.selected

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

    def response_names(self) -> list[str] | None:
        """Name the columns of `predict`, if it gives several."""
        return None if self._labels is None or is_classifier(self) else list(map(str, self._labels))

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_solution is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @abstractmethod
    def _read_response(self, y: Any, table: Table, weights: Floats) -> Response:
        """Check `y`, and choose the loss."""

    @property
    @abstractmethod
    def _family_name(self) -> str:
        """The model, as a summary calls it."""

    @property
    def _link_notes(self) -> tuple[str, ...]:
        """What a summary must say for the signs of the coefficients to be read."""
        return ()

    @property
    def _has_flat_coefs(self) -> bool:
        return self._labels is None

    def _by_link(self, values: Floats) -> Floats:
        return values[0] if self._has_flat_coefs else values

    def _read(
        self, X: Any, y: Any, sample_weight: Any, offset: Any
    ) -> tuple[TrainingData, Settings]:
        check_given(y)
        if is_chunked(X):
            table, (y, sample_weight, offset) = read_chunked(X, y, sample_weight, offset)
        else:
            table = read_table(X, accept_sparse=True)
            y, sample_weight, offset = compute(y, sample_weight, offset)
        settings = Settings.of(self, table)
        weights, weighting = read_row_weights(sample_weight, table, self.weighting)
        response = self._read_response(y, table, weights)
        data = TrainingData.assemble(table, response, weights, weighting, offset, self.n_jobs)
        return data, settings

    def _remember(self, data: TrainingData) -> None:
        remember_columns(self, data.table)
        self._labels: Array | None = data.response.labels
        self._needs_offset = data.has_offset
        self._family = data.response.family
        self._weighting = data.weighting
        self._time_tolerance = data.response.time_tolerance

    def _blank_for(self, data: TrainingData) -> Self:
        """Return an unfitted copy that knows the columns and classes of `data`."""
        blank: Self = clone(self)
        blank._remember(data)
        return blank

    def _holding(self, solution: Solution, ridge: float) -> Self:
        """Return a fitted copy of a blank."""
        model = copy.copy(self)
        model.k, model.ridge = max(1, len(solution.selected)), ridge
        model._fitted_solution = solution
        return model

    @property
    def _solution(self) -> Solution:
        if self._fitted_solution is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted_solution

    def _get_support_mask(self) -> Bools:
        selected = self.selected_
        mask = np.zeros(self.n_features_in_, dtype=bool)
        mask[selected] = True
        return mask

    def _matching_table(self, X: Any) -> Table:
        assert self._solution
        return read_matching_table(self, X, accept_sparse=True)

    @allow_overflow
    def _link(self, X: Any, offset: Any) -> Floats:
        table = self._matching_table(X)
        table.check_finite()
        if offset is None and self._needs_offset:
            raise ValueError(
                "This model was fitted with an offset, so it needs one to predict. "
                "Pass offset=, or zeros to leave it out."
            )
        link = self._solution.link(table.values[:, self.selected_])
        link += read_offset(offset, table, len(link))
        table.check_scored(np.isfinite(np.abs(link).max(axis=0)))
        return link


def feasible_sizes(problem: Problem, settings: Settings, sizes: list[int]) -> list[int]:
    """Cap decreasing sizes at the usable features, and warn of sizes that the data cannot fill."""
    usable = count_usable(problem, settings)
    if sizes[0] > usable:
        warnings.warn(
            f"k={sizes[0]} is more than the {usable} columns of X that are neither constant nor "
            "excluded, so all of those are kept.",
            stacklevel=3,
        )
        sizes = [usable, *(size for size in sizes if size < usable)]
    if sizes[0] > (most := most_determined(problem, settings)) and not problem.ridge:
        warnings.warn(
            f"{len(problem.design.rows)} rows cannot determine the coefficients of {sizes[0]} "
            f"features, so at most {most} are kept. Lower k, or set ridge above 0.",
            stacklevel=3,
        )
    return sizes


def warn_of_aliasing(model: FSAEstimator, solution: Solution) -> None:
    """Name the columns that the user asked for, but that are combinations of others."""
    for note in aliasing_notes(model, solution):
        warnings.warn(note, stacklevel=3)
