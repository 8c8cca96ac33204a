"""Scoring models on the held-out rows of a fold. Higher is always better."""

from collections.abc import Callable
from typing import Any, TypeAlias

from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from leanfit._core.arrays import Floats, allow_overflow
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
    centres, scales = whole.link_centres[:, None], whole.link_scales[:, None]

    @allow_overflow
    def score(path: FSAPath, fold: Fold) -> list[float]:
        rows = whole.design.rows
        held_out = whole.loss.held_out(rows.searchsorted(fold.train), rows.searchsorted(fold.test))
        links = (solution.link(data.table.values)[:, rows] for solution in path._solutions)
        unit = -2 * deviance_unit(whole)
        return [unit * held_out((link - centres) / scales + whole.loss.offset) for link in links]

    return score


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
    rows_of_X = data.table.values if data.table.columns is None else X

    def score(path: FSAPath, fold: Fold) -> list[float]:
        held_out = _safe_indexing(rows_of_X, fold.test), _safe_indexing(y, fold.test)
        weights = {"sample_weight": data.loss.weights[fold.test]} if is_weighted else {}
        return [float(scorer(model, *held_out, **weights)) for model in path.models]

    return score


def _own_score(model: Any, X: Any, y: Any, **weights: Floats) -> float:
    return float(model.score(X, y, **weights))
