"""Choosing the number of features, and the ridge, by cross-validation."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from leanfit._core.arrays import Bools
from leanfit._core.estimator import Estimator, Inputs
from leanfit._core.labels import as_pandas
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.options import Seed, check_choice, check_flag
from leanfit._core.progress import Progress, check_progress
from leanfit._core.summary import Summary
from leanfit._core.table import read_matching_table, remember_columns
from leanfit._core.threads import check_n_jobs
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.cv.folds import make_folds
from leanfit.annealing.cv.grid import default_sizes, ridges_to_try
from leanfit.annealing.cv.results import choose, tabulate
from leanfit.annealing.cv.scoring import DEVIANCE, metric_scorer, negative_deviances, score_name
from leanfit.annealing.cv.state import CVState
from leanfit.annealing.cv.trial import Trial
from leanfit.annealing.fitting import Grid, feasible_sizes, solve_grid
from leanfit.annealing.inputs import PerRow, SelectionOptions, TrainingData
from leanfit.annealing.path import checked_estimator, path_of
from leanfit.annealing.solvers.objective import Problem
from leanfit.annealing.standardising import build_problem
from leanfit.annealing.summary import term_names, warn_of_aliasing

_RULES = ("min", "1se")


def _not_empty(results: pd.DataFrame) -> pd.DataFrame:
    if not results["k"].any():
        raise ValueError("allow_empty is False, but k is 0 or no column of X varies.")
    return results[results["k"] > 0]


def _method_of_best(name: str) -> Any:
    """Pass a method on to the chosen model, if the estimator has it."""

    def method(self: "FSACV", *arguments: Any, **options: Any) -> Any:
        return getattr(self.model(), name)(*arguments, **options)

    method.__name__, method.__doc__ = name, f"Call `{name}` of `best_estimator_`."
    return available_if(lambda self: bool(getattr(self.estimator, name)))(method)


def _part_of_state(name: str) -> property:
    return property(lambda self: attrgetter(name)(self.fitted_state()))


def _part_of_choice(rule: str, name: str) -> property:
    part = attrgetter(name)
    return property(lambda self: part(self.fitted_state().choices[rule]))


@dataclass(eq=False, repr=False)
class FSACV(MetaEstimatorMixin, SelectorMixin, Estimator[CVState]):  # type: ignore[misc]
    """An annealing model whose size and ridge are chosen by cross-validation.

    Each fold is standardised by its own training rows, and fitted as one `fsa_path` for each ridge.
    The chosen ridge's path is then fitted to all rows. Predictions come from `best_estimator_`.

    Parameters
    ----------
    estimator : FSARegressor, FSAClassifier or FSACox
        It gives every option but `k`.
    k : sequence of int, optional
        The sizes to try. By default they go up to 500 with a ridge, and without one to at most 100
        and a third of the rows. The empty model, or that of the included features, is always tried.
    ridge : float or sequence of float, optional
        The ridges to try; 0 gives unshrunk coefficients. The default is the estimator's own if that
        is not 0, and otherwise 0 and three that suit the scale of the loss.
    terms : array-like of shape (n_features,), optional
        The estimator's option, if it has none of its own. Sizes then count terms.
    cv : int, splitter or list of (train, test) positions, default 5
        A number gives shuffled folds, stratified by class, by event, or by zero counts.
        With `groups`, each group stays in one fold.
    scoring : str or scorer, optional
        Any scikit-learn scorer, or "concordance" for Cox's model. The default is the deviance.
    select : {"min", "1se"}, default "min"
        Use the best model, or the smallest of any ridge within one standard error of it.
    allow_empty : bool, default True
        Whether the empty model may be chosen. A later step of a pipeline needs some feature.
    random_state : int, Generator or None, default 0
        Shuffles the folds.
    n_jobs : int, default -1
        Threads for the folds, or the workers of a joblib backend.
    progress : bool or "auto", default "auto"

    Attributes
    ----------
    k_min_, k_1se_ : int
    ridge_min_, ridge_1se_ : float
        The size and the ridge that each rule chooses.
    cv_results_ : pandas.DataFrame
        For each `ridge` and `k`: `mean_test_score`, its standard error `sem_test_score`, and each
        fold's score. Higher is better, so a deviance is negated.
    path_ : FSAPath
        All sizes at the ridge of `best_estimator_`, fitted to all rows.
    best_estimator_ : estimator
    selected_, selected_terms_, coef_, intercept_, classes_, event_times_, strata_
        Those of `best_estimator_`.

    Examples
    --------
    >>> from leanfit import FSARegressor
    >>> from leanfit.datasets import make_sparse
    >>> data = make_sparse(k=4)
    >>> FSACV(FSARegressor(), k=[20, 8, 4, 2]).fit(data.X, data.y).selected_
    array([ 9, 19, 29, 39])
    """

    estimator: FSAEstimator
    _: KW_ONLY
    k: int | Sequence[int] | None = None
    ridge: float | Sequence[float] | None = None
    terms: Any = None
    cv: Any = 5
    scoring: str | Callable[..., float] | None = None
    select: str = "min"
    allow_empty: bool = True
    random_state: Seed = 0
    n_jobs: int | None = -1
    progress: Progress = "auto"

    inputs = Inputs("y", ("sample_weight", "offset", "groups", "strata"))

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: PerRow = None,
        offset: PerRow = None,
        groups: PerRow = None,
        strata: PerRow = None,
    ) -> Self:
        """Score every size and ridge, and fit the chosen ones to all rows.

        Parameters
        ----------
        X, y, sample_weight, offset, strata
            As in the estimator's `fit`.
        groups : array-like of shape (n_rows,), optional
            Rows that belong together, such as one patient's, and so must share a fold.
        """
        check_choice("select", self.select, _RULES)
        check_n_jobs(self.n_jobs)
        check_progress(self.progress)
        check_flag("allow_empty", self.allow_empty)
        estimator = self.fold_estimator()
        data = TrainingData.read(estimator, X, y, sample_weight, offset, strata, groups)
        whole = build_problem(data, data.rows)
        grid = self._grid(whole, data.options)
        folds = make_folds(self.cv, data, data.groups, self.random_state)
        score: Any = partial(negative_deviances, data, whole)
        if score_name(self.scoring) != DEVIANCE:
            score = metric_scorer(self.scoring, estimator, data, X, y, sample_weight is not None)

        scores, solutions = Trial(data, whole, grid, score).run(folds, self.n_jobs, self.progress)
        fold_weights = np.array([data.weights[fold.test].sum() for fold in folds])
        results = tabulate(scores, fold_weights, grid, whole.family.task == "survival")
        choices = choose(results if self.allow_empty else _not_empty(results))

        chosen = {ridge: grid[ridge] for ridge, _ in choices.values()}
        solutions = solutions or solve_grid(whole, data.options, chosen)
        paths = {ridge: path_of(estimator, data, solutions[ridge], ridge) for ridge in chosen}
        state = CVState.of(results, choices, paths, self.select)
        warn_of_aliasing(state.path.model(state.path.k[0]))
        remember_columns(self, data.table)
        return self.restore_state(state)

    def fold_estimator(self) -> FSAEstimator:
        """Return the estimator as it is fitted: the default ridges spare its included features."""
        estimator = checked_estimator(self.estimator, self.terms)
        has_default_ridges = self.ridge is None and np.array_equal(estimator.ridge, 0)
        if (
            has_default_ridges
            and estimator.include is not None
            and estimator.shrink_included is None
        ):
            return clone(estimator).set_params(shrink_included=False)
        return estimator

    def model(self, k: int | str | None = None) -> Any:
        """Return the model for "min", "1se" or a size on `path_`; by default, `best_estimator_`."""
        state = self.fitted_state()
        if isinstance(k, str):
            return state.model(check_choice("k", k, _RULES))
        return state.best_estimator if k is None else state.path.model(k)

    @lazy_on_chunks
    def transform(self, X: Any) -> Any:
        """Return the selected columns of `X`."""
        read_matching_table(self.model(), X, accept_sparse=True)
        if not len(self.selected_):
            warnings.warn(
                "No features were selected, since the empty model was chosen. To pass some on to a "
                "later step all the same, set allow_empty=False.",
                stacklevel=2,
            )
        return super().transform(as_pandas(X))

    def score_curves(self) -> dict[Any, pd.DataFrame]:
        """Tabulate each ridge's scores by size, without scikit-learn's negation of an error."""
        score, rows = score_name(self.scoring), self.cv_results_.set_index("k").sort_index()
        means = rows["mean_test_score"] * (-1 if score.startswith("neg_") else 1)
        name = score.removeprefix("neg_").replace("_", " ")
        curves = pd.DataFrame({name: means, "standard error": rows["sem_test_score"]})
        return dict(iter(curves.groupby(rows["ridge"].to_numpy())))

    def summary(self) -> Summary:
        """Report the score of each size, and the chosen model."""
        chosen, scores = self.model().summary(), self.score_curves()[self.path_.ridge]
        tables = {"cross-validation": scores.assign(ridge=self.path_.ridge), **chosen.tables}
        notes = (*self.fitted_state().notes(len(term_names(self.model()))), *chosen.notes)
        return Summary(f"Cross-validated {chosen.title}", tables, notes)

    predict = _method_of_best("predict")
    predict_link = _method_of_best("predict_link")
    predict_proba = _method_of_best("predict_proba")
    predict_log_proba = _method_of_best("predict_log_proba")
    predict_survival = _method_of_best("predict_survival")
    decision_function = _method_of_best("decision_function")
    compact = _method_of_best("compact")
    refit = _method_of_best("refit")
    path_ = _part_of_state("path")
    cv_results_ = _part_of_state("results")
    k_min_, k_1se_ = (_part_of_choice(rule, "k") for rule in _RULES)
    ridge_min_, ridge_1se_ = (_part_of_choice(rule, "ridge") for rule in _RULES)
    best_estimator_ = _part_of_state("best_estimator")
    selected_ = _part_of_state("best_estimator.selected_")
    selected_terms_ = _part_of_state("best_estimator.selected_terms_")
    coef_ = _part_of_state("best_estimator.coef_")
    intercept_ = _part_of_state("best_estimator.intercept_")
    classes_ = _part_of_state("best_estimator.classes_")
    event_times_ = _part_of_state("best_estimator.event_times_")
    strata_ = _part_of_state("best_estimator.strata_")

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: PerRow = None,
        offset: PerRow = None,
        strata: PerRow = None,
    ) -> float:
        """Return the chosen model's own score: R², accuracy or concordance."""
        extras = {} if strata is None else {"strata": strata}
        return float(self.model().score(X, y, sample_weight, offset, **extras))

    def predictor(self) -> Any:
        """Return `best_estimator_`."""
        return self.model()

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def _grid(self, whole: Problem, options: SelectionOptions) -> Grid:
        ridges = ridges_to_try(self.ridge, whole)
        if self.k is None:
            return default_sizes(whole, ridges)
        sizes = feasible_sizes(
            replace(whole, ridge=ridges[0]), options, options.check_sizes(self.k)
        )
        return dict.fromkeys(ridges, options.with_baseline(sizes))

    def _get_support_mask(self) -> Bools:
        return self.model().get_support()
