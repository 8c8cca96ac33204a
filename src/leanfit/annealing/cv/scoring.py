"""Scoring models on the held-out rows of a fold. Higher is always better."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from leanfit._core.arrays import Ints, allow_overflow
from leanfit._core.chunks import compute, is_chunked
from leanfit._core.table import Table
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.cv.folds import Fold
from leanfit.annealing.inputs import TrainingData
from leanfit.annealing.path import path_of
from leanfit.annealing.solvers.objective import Problem
from leanfit.annealing.state import Solution

# It scores the solutions of one ridge on one fold.
FoldScorer: TypeAlias = Callable[[list[Solution], float, Fold], list[float]]
DEVIANCE = "neg_deviance"


def score_name(scoring: Any) -> str:
    """Name what `scoring` measures."""
    if scoring is None or scoring in ("deviance", DEVIANCE):
        return DEVIANCE
    return scoring if isinstance(scoring, str) else "score"


@allow_overflow
def negative_deviances(
    data: TrainingData, whole: Problem, solutions: list[Solution], ridge: float, fold: Fold
) -> list[float]:
    """Score by minus the deviance, on the scale of `whole`, the problem of all rows."""
    rows, family = whole.design.rows, whole.family
    held_out = family.held_out(rows.searchsorted(fold.train), rows.searchsorted(fold.test))
    linpreds = (each.linpred(data.matrix.take(each.selected))[:, rows] for each in solutions)
    scaled = ((each - whole.y_centres[:, None]) / whole.y_scales[:, None] for each in linpreds)
    return [-2 * whole.deviance_scale * held_out(each + family.offset) for each in scaled]


def metric_scorer(
    scoring: Any, estimator: FSAEstimator, data: TrainingData, X: Any, y: Any, is_weighted: bool
) -> FoldScorer:
    """Score by a scikit-learn scorer, or by a survival model's "concordance"."""
    if data.has_offset:
        raise ValueError("A scorer cannot pass the offset to predict. Leave scoring as deviance.")
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name; got {scoring!r}.")
    is_concordance = scoring == "concordance" and data.response.family.task == "survival"
    scorer = type(estimator).score if is_concordance else get_scorer(scoring)
    rows_of_X, y = _row_picker(X, data.table), compute(y)[0]

    def score(solutions: list[Solution], ridge: float, fold: Fold) -> list[float]:
        held_out = rows_of_X(fold.test), _safe_indexing(y, fold.test)
        weights = {"sample_weight": data.weights[fold.test]} if is_weighted else {}
        path = path_of(estimator, data, solutions, ridge)
        models = (path.model(len(each.selected)) for each in solutions)
        return [float(scorer(model, *held_out, **weights)) for model in models]

    return score


def _row_picker(X: Any, table: Table) -> Callable[[Ints], Any]:
    """Return a function from positions to those rows of X, under its own column names."""
    if table.columns is None or not is_chunked(X):
        return partial(_safe_indexing, table.values if table.columns is None else X)
    return lambda rows: table.values[rows].to_dask_dataframe(columns=X.columns)
