"""Scoring models on the held-out rows of a fold. Higher is always better."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.chunks import compute, is_chunked
from leanfit._core.table import Table
from leanfit.annealing.data import TrainingData
from leanfit.annealing.folds import Fold
from leanfit.annealing.losses.cox import Cox
from leanfit.annealing.path import FSAPath
from leanfit.annealing.solution import deviance_unit
from leanfit.annealing.solvers.problem import Problem

FoldScorer: TypeAlias = Callable[[FSAPath, Fold], list[float]]
DEVIANCE = "neg_deviance"


def score_name(scoring: Any) -> str:
    """Name what `scoring` measures."""
    if scoring is None or scoring in ("deviance", DEVIANCE):
        return DEVIANCE
    return scoring if isinstance(scoring, str) else "score"


def deviance_scorer(data: TrainingData, whole: Problem) -> FoldScorer:
    """Score by minus the deviance, on the scale of the problem of all rows."""
    return partial(_negative_deviances, data, whole)


def metric_scorer(
    scoring: Any, data: TrainingData, X: Any, y: Any, is_weighted: bool
) -> FoldScorer:
    """Score by a scikit-learn scorer, or by a Cox model's "concordance"."""
    if data.has_offset:
        raise ValueError("A scorer cannot pass the offset to predict. Leave scoring as deviance.")
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name; got {scoring!r}.")
    is_concordance = scoring == "concordance" and data.response.family is Cox
    scorer = _own_score if is_concordance else get_scorer(scoring)
    weights = data.loss.weights if is_weighted else None
    return partial(_metrics, scorer, _row_picker(X, data.table), compute(y)[0], weights)


@allow_overflow
def _negative_deviances(
    data: TrainingData, whole: Problem, path: FSAPath, fold: Fold
) -> list[float]:
    rows, centres, scales = whole.design.rows, whole.link_centres, whole.link_scales
    held_out = whole.loss.held_out(rows.searchsorted(fold.train), rows.searchsorted(fold.test))
    links = (each.link(data.matrix.take(each.selected))[:, rows] for each in path._solutions)
    standardised = ((link - centres[:, None]) / scales[:, None] for link in links)
    return [-2 * deviance_unit(whole) * held_out(link + whole.loss.offset) for link in standardised]


def _metrics(
    scorer: Callable[..., float],
    rows_of_X: Callable[[Ints], Any],
    y: Any,
    weights: Floats | None,
    path: FSAPath,
    fold: Fold,
) -> list[float]:
    held_out = rows_of_X(fold.test), _safe_indexing(y, fold.test)
    options = {} if weights is None else {"sample_weight": weights[fold.test]}
    return [float(scorer(model, *held_out, **options)) for model in path.models]


def _row_picker(X: Any, table: Table) -> Callable[[Ints], Any]:
    """Return a function from positions to those rows of X, under its own column names."""
    if table.columns is None or not is_chunked(X):
        return partial(_safe_indexing, table.values if table.columns is None else X)
    return lambda rows: table.values[rows].to_dask_dataframe(columns=X.columns)


def _own_score(model: Any, X: Any, y: Any, **weights: Floats) -> float:
    return float(model.score(X, y, **weights))
