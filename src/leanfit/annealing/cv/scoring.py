"""Scoring models on the held-out rows of a fold. Higher is always better."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.chunks import compute, is_chunked
from leanfit._core.labels import as_pandas
from leanfit._core.table import Table
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.cv.folds import Fold
from leanfit.annealing.designs.base import Matrix
from leanfit.annealing.inputs import TrainingData
from leanfit.annealing.path import path_of
from leanfit.annealing.solvers.objective import Problem
from leanfit.annealing.state import Solution

# It scores every ridge's solutions on one fold, in order.
FoldScorer: TypeAlias = Callable[[dict[float, list[Solution]], Fold], list[float]]
DEVIANCE = "neg_deviance"


def score_name(scoring: Any) -> str:
    """Name what `scoring` measures."""
    if scoring is None or scoring in ("deviance", DEVIANCE):
        return DEVIANCE
    return scoring if isinstance(scoring, str) else "score"


@allow_overflow
def negative_deviances(
    data: TrainingData, whole: Problem, paths: dict[float, list[Solution]], fold: Fold
) -> list[float]:
    """Score by minus the deviance, on the scale of `whole`, the problem of all rows."""
    rows, family = whole.design.rows, whole.family
    held_out = family.held_out(rows.searchsorted(fold.train), rows.searchsorted(fold.test))
    linpreds = np.concatenate([_linpreds(data.matrix, each) for each in paths.values()])
    scaled = (linpreds.take(rows, axis=2) - whole.y_centres[:, None]) / whole.y_scales[:, None]
    return [-2 * whole.deviance_scale * held_out(each) for each in scaled + family.offset]


def _linpreds(matrix: Matrix, solutions: list[Solution]) -> Floats:
    """Return the (model, K, n) linear predictors of nested solutions, from one read of X."""
    columns, n_outputs = solutions[0].selected, len(solutions[0].coefs)
    coefs = np.zeros((len(solutions), n_outputs, len(columns)))
    for padded, solution in zip(coefs, solutions, strict=True):
        padded[:, columns.searchsorted(solution.selected)] = solution.coefs
    products = matrix.take(columns) @ coefs.reshape(len(coefs) * n_outputs, -1).T
    intercepts = np.array([each.intercepts for each in solutions])
    return products.T.reshape(len(solutions), n_outputs, -1) + intercepts[:, :, None]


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

    def score(paths: dict[float, list[Solution]], fold: Fold) -> list[float]:
        held_out = rows_of_X(fold.test), _safe_indexing(y, fold.test)
        per_row = {"sample_weight": data.weights[fold.test]} if is_weighted else {}
        if data.strata is not None:
            per_row["strata"] = np.asarray(data.strata)[fold.test]
        scores = []
        for ridge, solutions in paths.items():
            path = path_of(estimator, data, solutions, ridge)
            models = (path.model(len(each.selected)) for each in solutions)
            scores += [float(scorer(model, *held_out, **per_row)) for model in models]
        return scores

    return score


def _row_picker(X: Any, table: Table) -> Callable[[Ints], Any]:
    """Return a function from positions to those rows of X, under its own column names."""
    if table.columns is None or not is_chunked(X):
        return partial(_safe_indexing, table.values if table.columns is None else as_pandas(X))
    return lambda rows: table.values[rows].to_dask_dataframe(columns=X.columns)
