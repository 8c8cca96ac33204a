"""Choosing the number of features, and the ridge, by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from leanfit._core.arrays import Bools
from leanfit._core.chunks import compute
from leanfit._core.estimator import Estimator, Inputs
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.options import Seed, check_choice
from leanfit._core.progress import Progress, check_progress
from leanfit._core.summary import Summary
from leanfit._core.table import read_matching_table, remember_columns
from leanfit._core.threads import check_n_jobs
from leanfit.annealing.base import FSAEstimator, warn_of_aliasing
from leanfit.annealing.cv import grid
from leanfit.annealing.cv.folds import make_folds
from leanfit.annealing.cv.scoring import DEVIANCE, metric_scorer, negative_deviances, score_name
from leanfit.annealing.cv.trial import Trial
from leanfit.annealing.fitting import build_problem, feasible_sizes, solve
from leanfit.annealing.inputs import PerRow, TrainingData
from leanfit.annealing.path import FSAPath, checked_estimator, path_of

_RULES = ("min", "1se")


@dataclass(frozen=True, eq=False)
class CVState:
    """A fitted `FSACV`, whose docstring describes these."""

    path: FSAPath
    results: pd.DataFrame
    ridge_min: float
    k_min: int
    k_1se: int
    best_estimator: FSAEstimator


def _method_of_best(name: str) -> Any:
    """Pass a method on to the chosen model, if the estimator has it."""

    def method(self: "FSACV", *arguments: Any, **options: Any) -> Any:
        return getattr(self.model(), name)(*arguments, **options)

    method.__name__, method.__doc__ = name, f"Call `{name}` of `best_estimator_`."
    return available_if(lambda self: bool(getattr(self.estimator, name)))(method)


def _part_of_state(name: str) -> property:
    return property(lambda self: attrgetter(name)(self.fitted_state()), doc="See `FSACV`.")


@dataclass(eq=False, repr=False)
class FSACV(MetaEstimatorMixin, SelectorMixin, Estimator[CVState]):  # type: ignore[misc]
    """An annealing model whose size, and ridge, are chosen by cross-validation.

    Each fold is standardised by its own training rows and fitted as one `fsa_path`. The same path
    is then fitted to all rows. Predictions come from `best_estimator_`.

    Parameters
    ----------
    estimator : FSARegressor, FSAClassifier or FSACox
        It gives every option but `k`.
    k : sequence of int, optional
        The sizes to try. The default is each up to 10, and then steps of a quarter, to at most
        100 and a third of the rows.
    ridge : sequence of float, optional
        The ridges to try with each size. The default is the estimator's own. Where classes may be
        separable, try several, such as ``[1e-3, 1e-2, 0.1, 1]``.
    cv : int, splitter or list of (train, test) positions, default 5
        A number gives shuffled folds, stratified by class, by event, or by zero counts.
    scoring : str or scorer, optional
        Any scikit-learn scorer, or "concordance" for Cox's model. The default is the deviance.
    select : {"min", "1se"}, default "min"
        Use the best size, or the smallest within one standard error of it.
    random_state : int, Generator or None, default 0
        Shuffles the folds.
    n_jobs : int, default -1
        Threads for the folds, or the workers of a joblib backend.
    progress : bool or "auto", default "auto"

    Attributes
    ----------
    k_min_, k_1se_ : int
        Both are for the ridge `ridge_min_`.
    ridge_min_ : float
    cv_results_ : pandas.DataFrame
        For each `ridge` and `k`: `mean_test_score`, its standard error `sem_test_score`, and each
        fold's score. Higher is better, so a deviance is negated.
    path_ : FSAPath
        All sizes at `ridge_min_`, fitted to all rows.
    best_estimator_ : estimator
    selected_, coef_, intercept_, classes_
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
    cv: Any = 5
    scoring: str | Callable[..., float] | None = None
    select: str = "min"
    random_state: Seed = 0
    n_jobs: int | None = -1
    progress: Progress = "auto"

    inputs = Inputs("y", ("sample_weight", "offset", "groups"))

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: PerRow = None,
        offset: PerRow = None,
        groups: PerRow = None,
    ) -> Self:
        """Score every size and ridge, and fit the best ridge's path to all rows.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in the estimator's `fit`.
        groups : array-like of shape (n_rows,), optional
            For a splitter such as `GroupKFold`.
        """
        check_choice("select", self.select, _RULES)
        check_n_jobs(self.n_jobs)
        check_progress(self.progress)
        estimator = checked_estimator(self.estimator)
        data = TrainingData.read(estimator, X, y, sample_weight, offset)
        options = data.options
        ridges = grid.check_ridges(options.ridge if self.ridge is None else self.ridge)
        whole = replace(build_problem(data, data.rows), ridge=ridges[-1])
        default = grid.default_sizes(len(options.include), whole.n_usable, len(data.rows))
        sizes = feasible_sizes(whole, default if self.k is None else options.check_sizes(self.k))
        folds = make_folds(self.cv, data, compute(groups)[0], self.random_state)
        score: Any = partial(negative_deviances, data, whole)
        if score_name(self.scoring) != DEVIANCE:
            score = metric_scorer(self.scoring, estimator, data, X, y, sample_weight is not None)

        trial = Trial(data, whole, ridges, sizes, score)
        scores, solutions = trial.run(folds, self.n_jobs, self.progress)
        fold_weights = np.array([data.weights[fold.test].sum() for fold in folds])
        results = grid.tabulate(scores, fold_weights, ridges, sizes)
        ridge, k_min, k_1se = grid.choose(results)

        solutions = solutions or solve(replace(whole, ridge=ridge), options, sizes)
        path = path_of(estimator, data, solutions, ridge)
        rank = int(path.k[0])
        warn_of_aliasing(path.model(rank))
        k_min, k_1se = min(k_min, rank), min(k_1se, rank)
        best = path.model(k_min if self.select == "min" else k_1se)
        results = grid.capped(results, ridge, rank)
        remember_columns(self, data.table)
        return self.restore_state(CVState(path, results, ridge, k_min, k_1se, best))

    def model(self, k: int | str | None = None) -> Any:
        """Return the model on `path_` for "min", "1se" or a size; by default, `best_estimator_`."""
        if k is None:
            return self.best_estimator_
        if isinstance(k, str):
            k = self.k_min_ if check_choice("k", k, _RULES) == "min" else self.k_1se_
        return self.path_.model(k)

    @lazy_on_chunks
    def transform(self, X: Any) -> Any:
        """Return the selected columns of `X`."""
        read_matching_table(self.model(), X, accept_sparse=True)
        return super().transform(X)

    def score_curves(self) -> dict[Any, pd.DataFrame]:
        """Tabulate each ridge's scores by size, without scikit-learn's negation of an error."""
        score, rows = score_name(self.scoring), self.cv_results_.set_index("k").sort_index()
        means = rows["mean_test_score"] * (-1 if score.startswith("neg_") else 1)
        name = score.removeprefix("neg_").replace("_", " ")
        curves = pd.DataFrame({name: means, "standard error": rows["sem_test_score"]})
        return dict(iter(curves.groupby(rows["ridge"].to_numpy())))

    def summary(self) -> Summary:
        """Report the score of each size, and the chosen model."""
        chosen, scores = self.model().summary(), self.score_curves()[self.ridge_min_]
        notes = [
            f"The best k is {self.k_min_}, with ridge {self.ridge_min_:g}; the smallest within one "
            f"standard error is {self.k_1se_}."
        ]
        if len(scores) > 1 and self.k_min_ == scores.index[-1] < self.n_features_in_:
            notes.append("The best k is the largest tried, so a larger one may be better still.")
        tables = {"cross-validation": scores, **chosen.tables}
        return Summary(f"Cross-validated {chosen.title}", tables, (*notes, *chosen.notes))

    predict = _method_of_best("predict")
    predict_link = _method_of_best("predict_link")
    predict_proba = _method_of_best("predict_proba")
    predict_log_proba = _method_of_best("predict_log_proba")
    predict_survival = _method_of_best("predict_survival")
    decision_function = _method_of_best("decision_function")
    path_ = _part_of_state("path")
    cv_results_ = _part_of_state("results")
    ridge_min_ = _part_of_state("ridge_min")
    k_min_ = _part_of_state("k_min")
    k_1se_ = _part_of_state("k_1se")
    best_estimator_ = _part_of_state("best_estimator")
    selected_ = _part_of_state("best_estimator.selected_")
    coef_ = _part_of_state("best_estimator.coef_")
    intercept_ = _part_of_state("best_estimator.intercept_")
    classes_ = _part_of_state("best_estimator.classes_")

    def score(
        self, X: Any, y: ArrayLike, sample_weight: PerRow = None, offset: PerRow = None
    ) -> float:
        """Return the chosen model's own score: R², accuracy or concordance."""
        return float(self.model().score(X, y, sample_weight, offset))

    def predictor(self) -> Any:
        """Return `best_estimator_`."""
        return self.model()

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def _get_support_mask(self) -> Bools:
        return self.model().get_support()
