"""Choosing the number of features, and the ridge, by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from leanfit._core.arrays import Bools
from leanfit._core.chunks import compute
from leanfit._core.estimator import Estimator, Inputs
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.options import Seed, check_choice
from leanfit._core.progress import Progress, check_progress
from leanfit._core.summary import Summary
from leanfit._core.table import remember_columns
from leanfit._core.threads import check_n_jobs
from leanfit.annealing import grid
from leanfit.annealing.base import FSAEstimator, feasible_sizes, warn_of_aliasing
from leanfit.annealing.fitting import count_usable, distinct, pose
from leanfit.annealing.folds import make_folds
from leanfit.annealing.path import checked_estimator
from leanfit.annealing.report import score_curve, summarise_search
from leanfit.annealing.scoring import (
    DEVIANCE,
    deviance_scorer,
    metric_scorer,
    score_name,
)
from leanfit.annealing.trial import Trial

_RULES = ("min", "1se")


def _method_of_best(name: str) -> Any:
    """Pass a method on to the chosen model, if the estimator has it."""

    def method(self: "FSACV", *arguments: Any, **options: Any) -> Any:
        return getattr(self.model(), name)(*arguments, **options)

    method.__name__, method.__doc__ = name, f"Call `{name}` of `best_estimator_`."
    return available_if(lambda self: bool(getattr(self.estimator, name)))(method)


def _attribute_of_best(name: str) -> property:
    return property(lambda self: getattr(self.model(), name), doc="That of `best_estimator_`.")


class FSACV(MetaEstimatorMixin, SelectorMixin, Estimator[Any]):  # type: ignore[misc]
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

    inputs = Inputs("y", ("sample_weight", "offset", "groups"))

    def __init__(
        self,
        estimator: FSAEstimator,
        *,
        k: int | Sequence[int] | None = None,
        ridge: float | Sequence[float] | None = None,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        select: str = "min",
        random_state: Seed = 0,
        n_jobs: int | None = -1,
        progress: Progress = "auto",
    ) -> None:
        self.estimator = estimator
        self.k = k
        self.ridge = ridge
        self.cv = cv
        self.scoring = scoring
        self.select = select
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        groups: ArrayLike | None = None,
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
        data, settings = checked_estimator(self.estimator)._read(X, y, sample_weight, offset)
        ridges = grid.check_ridges(settings.ridge if self.ridge is None else self.ridge)
        whole = replace(pose(data, settings, data.rows), ridge=ridges[-1])
        if self.k is None:
            usable = count_usable(whole, settings)
            sizes = grid.default_sizes(len(settings.include), usable, len(data.rows))
        else:
            sizes = settings.check_sizes(self.k)
        sizes = feasible_sizes(whole, settings, sizes)
        folds = make_folds(self.cv, data, compute(groups)[0], self.random_state)
        if score_name(self.scoring) == DEVIANCE:
            score = deviance_scorer(data, whole)
        else:
            score = metric_scorer(self.scoring, data, X, y, sample_weight is not None)
        blank = self.estimator._blank_for(data)
        trial = Trial(data, whole, settings, blank, ridges, sizes, score)
        scores, path = trial.run(folds, self.n_jobs, self.progress)
        fold_weights = np.array([data.loss.weights[fold.test].sum() for fold in folds])
        results = grid.tabulate(scores, fold_weights, ridges, sizes)
        ridge, k_min, k_1se = grid.choose(results)
        path = path or trial.path(whole, ridge, settings)
        warn_of_aliasing(blank, path._solutions[0])
        rank = int(path.k[0])

        self.path_ = replace(path, _solutions=distinct(path._solutions))
        self.cv_results_: pd.DataFrame = grid.capped(results, ridge, rank)
        self.ridge_min_, self.k_min_, self.k_1se_ = ridge, min(k_min, rank), min(k_1se, rank)
        self.best_estimator_ = self.path_.model(
            self.k_min_ if self.select == "min" else self.k_1se_
        )
        remember_columns(self, data.table)
        return self

    def model(self, k: int | str | None = None) -> Any:
        """Return the model on `path_` for "min", "1se" or a size; by default, `best_estimator_`."""
        check_is_fitted(self)
        if k is None:
            return self.best_estimator_
        if isinstance(k, str):
            k = self.k_min_ if check_choice("k", k, _RULES) == "min" else self.k_1se_
        return self.path_.model(k)

    @lazy_on_chunks
    def transform(self, X: Any) -> Any:
        """Return the selected columns of `X`."""
        self.model()._matching_table(X)
        return super().transform(X)

    def summary(self) -> Summary:
        """Report the score of each size, and the chosen model."""
        return summarise_search(self, self.model().summary(), self._curves()[self.ridge_min_])

    predict = _method_of_best("predict")
    predict_link = _method_of_best("predict_link")
    predict_proba = _method_of_best("predict_proba")
    predict_log_proba = _method_of_best("predict_log_proba")
    predict_survival = _method_of_best("predict_survival")
    decision_function = _method_of_best("decision_function")
    selected_ = _attribute_of_best("selected_")
    coef_ = _attribute_of_best("coef_")
    intercept_ = _attribute_of_best("intercept_")
    classes_ = _attribute_of_best("classes_")

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return the chosen model's own score: R², accuracy or concordance."""
        return float(self.model().score(X, y, sample_weight, offset))

    def predictor(self) -> Any:
        """Return `best_estimator_`."""
        return self.model()

    def __sklearn_is_fitted__(self) -> bool:
        return "best_estimator_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def _curves(self) -> dict[Any, pd.DataFrame]:
        check_is_fitted(self)
        by_ridge = self.cv_results_.groupby("ridge")
        return {ridge: score_curve(rows, score_name(self.scoring)) for ridge, rows in by_ridge}

    def _get_support_mask(self) -> Bools:
        return self.model().get_support()
