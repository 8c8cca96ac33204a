"""What the three estimators share: options, fitting, the linear predictor and the summary."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.feature_selection import SelectorMixin

from leanfit._core.arrays import Array, Bools, Floats, Ints, allow_overflow
from leanfit._core.errors import listed, quoted
from leanfit._core.estimator import Estimator, Inputs
from leanfit._core.labels import as_pandas
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.progress import Progress
from leanfit._core.summary import Summary
from leanfit._core.table import column_names, read_matching_table, remember_columns
from leanfit.annealing.families.base import Family
from leanfit.annealing.fitting import feasible_sizes, solve
from leanfit.annealing.inputs import PerRow, TrainingData, read_offset
from leanfit.annealing.standardising import build_problem
from leanfit.annealing.state import SelectionState, Solution, Trace, overall

_EFFECT = "An effect is a coefficient times its feature's standard deviation."
_JOINT_EFFECT = "An effect is the norm of a feature's coefficients, times its standard deviation."
_SELECTED = "These rows also chose the features, so effects and fit look better than they are."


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

    inputs = Inputs("y", ("sample_weight", "offset"))

    @abstractmethod
    def chosen_family(self) -> type[Family]:
        """Return the family that the options name."""

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: PerRow = None, offset: PerRow = None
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
        """
        return self._fit(X, y, sample_weight, offset)

    def _fit(self, X: Any, y: ArrayLike, *per_row: PerRow) -> Self:
        if np.ndim(self.k):
            raise ValueError(f"k must be one number; got {self.k!r}. fsa_path fits several sizes.")
        data = TrainingData.read(self, X, y, *per_row)
        sizes = data.options.check_sizes(self.k)
        problem = build_problem(data, data.rows)
        [solution] = solve(problem, data.options, feasible_sizes(problem, data.options, sizes, 4))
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

    def summary(self) -> Summary:
        """List the selected features by name, the strongest first."""
        state, solution = self.fitted_state(), self._solution
        is_joint, effects = len(solution.coefs) > 1, overall(solution.effects)
        outputs = list(map(str, np.asarray(state.labels))) if is_joint else ["coefficient"]
        features = pd.DataFrame(solution.coefs.T, names_at(self, solution.selected), outputs)
        features.insert(0, "position", solution.selected, allow_duplicates=True)
        features.insert(len(outputs) + 1, "effect", effects, allow_duplicates=True)
        tables = {"features": features.iloc[np.argsort(-np.abs(effects), kind="stable")]}
        if getattr(self, "fit_intercept", False):
            tables["intercept"] = pd.DataFrame([solution.intercepts], ["intercept"], outputs)
        fit = {"deviance": solution.deviance, "ridge": float(self.ridge), "eta": solution.eta}
        tables["fit"] = pd.DataFrame([fit], ["training rows"]).dropna(axis=1)
        notes = list(shared_notes(self))
        if len(effects):
            notes += [_JOINT_EFFECT if is_joint else _EFFECT, _SELECTED]
        if solution.prior_sd is not None:
            notes.append(
                "The loss has no minimum on these features, as when they separate the classes, so "
                f"each effect has a weak normal prior of standard deviation {solution.prior_sd}."
            )
        title = f"{title_of(self)}: {len(effects)} of {self.n_features_in_:,} features"
        return Summary(title, tables, tuple(notes))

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


def title_of(model: FSAEstimator) -> str:
    """Name a fitted estimator and its family."""
    return f"{type(model).__name__} ({model.fitted_state().family.title})"


def names_at(model: FSAEstimator, positions: Ints | list[int]) -> Array:
    """Name some of the columns of X."""
    return np.array(column_names(model), dtype=object)[positions]


def term_names(model: FSAEstimator, state: SelectionState | None = None) -> Array:
    """Name all the terms of a model, or of a `state` on the same columns."""
    terms = (state or model.fitted_state()).terms
    return terms.names if terms else np.array(column_names(model), dtype=object)


def shared_notes(model: FSAEstimator) -> tuple[str, ...]:
    """Return the notes of a summary that also hold for a path whose largest model this is."""
    state, notes = model.fitted_state(), []
    if is_classifier(model) and state.labels is not None and len(state.labels) == 2:
        (first, second), scale = map(quoted, state.labels), state.family.link.scale
        notes.append(f"The model gives the {scale} of the class {second} against {first}.")
    return (*notes, *state.weighting.notes, *_aliasing_notes(model))


def warn_of_aliasing(model: FSAEstimator, stacklevel: int = 3) -> None:
    """Name the columns that the user asked for, but that are combinations of others."""
    for note in _aliasing_notes(model):
        warnings.warn(note, stacklevel=stacklevel)


def _aliasing_notes(model: FSAEstimator) -> tuple[str, ...]:
    solution = model.fitted_state().solution
    if not len(aliased := np.setdiff1d(solution.aliased, solution.selected)):
        return ()
    names = listed(names_at(model, aliased))
    subject = f"column {names} is" if len(aliased) == 1 else f"columns {names} are each"
    strata = " or the strata" * (getattr(model, "strata_", None) is not None)
    return (
        f"The {subject} aliased: a linear combination of other columns{strata}, and so left out. "
        "Exclude or drop such columns, or set ridge above 0 to keep them.",
    )
