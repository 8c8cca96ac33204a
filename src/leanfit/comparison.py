"""Cross-validating several classifiers on the same folds."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing

import leanfit
from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.errors import InputTypeError, quoted
from leanfit._core.options import Seed, check_count, make_generator
from leanfit._core.progress import Progress, check_progress, tracked
from leanfit._core.table import Table, read_table
from leanfit._core.targets import read_labels
from leanfit._core.threads import check_n_jobs, row_slices, spread_map

# The search for a symmetry pays, and is quick, up to this many columns.
_MOST_COLUMNS_SEARCHED = 64
_FEWEST_COLUMNS_SELECTED = 20
_RIDGES = (0.001, 0.01, 0.1)
_SCORES = ["accuracy", "accuracy_se", "log_loss", "log_loss_se", "fit_seconds"]
_LEAST_PROBABILITY = np.finfo(np.float64).eps


class _Outcome(NamedTuple):
    hits: Array
    losses: Floats
    fit_seconds: float


def compare(
    X: Any,
    y: ArrayLike,
    models: Mapping[str, Any] | Sequence[Any] | None = None,
    cv: Any = 5,
    *,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
    progress: Progress = "auto",
) -> pd.DataFrame:
    """Cross-validate classifiers on the same stratified folds, and list the best first.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    models : dict of str to classifier, or list of classifiers, optional
        By default `LDA` and `QDA`; the Gips models for 2 to 64 columns; and `FSACV` from 20
        columns up, or alone if X is sparse.
    cv : int, splitter or list of splits, default 5
    random_state : int, Generator or None, default 0
        Shuffles the rows into a number of folds.
    n_jobs : int, default -1
        Threads for the fits, or the workers of a joblib backend.
    progress : bool or "auto", default "auto"

    Returns
    -------
    pandas.DataFrame
        For each model: `accuracy` and `log_loss`, their standard errors over the held-out rows,
        the median `fit_seconds`, and the `error` that stopped it, if any. Sorted by log-loss.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> compare(*load_iris(return_X_y=True)).loc["LDA", "accuracy"].round(2).item()
    0.98
    """
    check_n_jobs(n_jobs)
    check_progress(progress)
    table = read_table(X, accept_sparse=True)
    table.check_finite()
    classes, codes = read_labels(y, table)
    folds = _folds(cv, classes, codes, random_state)
    named = _suitable(table) if models is None else _named(models)
    rows = X if isinstance(X, pd.DataFrame) else table.values
    tasks = list(product(named.values(), folds))
    done = spread_map(partial(_try_fold, rows, classes[codes]), tasks, n_jobs)
    outcomes = list(tracked(done, len(tasks), "Comparing", progress))
    results = [_summarise(outcomes[span]) for span in row_slices(len(tasks), len(folds))]
    frame = pd.DataFrame(results, pd.Index(list(named), name="model"), [*_SCORES, "error"])
    return frame.sort_values(["log_loss", "accuracy"], ascending=[True, False], kind="stable")


def _suitable(table: Table) -> dict[str, Any]:
    n_columns, is_dense = table.values.shape[1], not sparse.issparse(table.values)
    models: list[Any] = [leanfit.LDA(), leanfit.QDA()] if is_dense else []
    if is_dense and 1 < n_columns <= _MOST_COLUMNS_SEARCHED:
        models += [leanfit.GipsLDA(), leanfit.GipsQDA(), leanfit.GipsMultQDA()]
    if not is_dense or n_columns >= _FEWEST_COLUMNS_SELECTED:
        models.append(leanfit.FSACV(leanfit.FSAClassifier(), ridge=_RIDGES, cv=3))
    return {type(model).__name__: model for model in models}


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, list | tuple):
        models = {" ".join(repr(model).split()): model for model in models}
    if not (
        isinstance(models, Mapping)
        and models
        and all(isinstance(each, BaseEstimator) for each in models.values())
    ):
        raise InputTypeError(
            f"models must be a list or dict of classifiers, such as [LDA()]; got {models!r}."
        )
    return dict(models)


def _folds(cv: Any, classes: Array, codes: Ints, random_state: Seed) -> list[tuple[Ints, Ints]]:
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {quoted(classes[0])}. A classifier needs two.")
    if isinstance(cv, Integral):
        counts = np.bincount(codes)
        if counts.min() < check_count("cv", cv, minimum=2):
            raise ValueError(
                f"The class {quoted(classes[counts.argmin()])} has {counts.min()} row(s), too few "
                f"for each of {cv} folds to test one. Lower cv, or merge rare classes."
            )
        seed = int(make_generator(random_state).integers(2**32))
        cv = StratifiedKFold(cv, shuffle=True, random_state=seed)
    return list(check_cv(cv).split(codes[:, None], codes))


def _try_fold(X: Any, y: Array, task: tuple[Any, tuple[Ints, Ints]]) -> _Outcome | str:
    """Fit and score one model on one fold, or say why that failed."""
    model, (train, test) = task
    training, held_out = _safe_indexing(X, train), _safe_indexing(X, test)
    try:
        start = time.perf_counter()
        fitted = clone(model).fit(training, y[train])
        seconds = time.perf_counter() - start
        hits = fitted.predict(held_out) == y[test]
        return _Outcome(hits, _log_losses(fitted, held_out, y[test]), seconds)
    except (TypeError, ValueError) as error:
        return str(error)


def _summarise(outcomes: list[_Outcome | str]) -> dict[str, Any]:
    if errors := [each for each in outcomes if isinstance(each, str)]:
        return {"error": errors[0]}
    hits, losses, seconds = zip(*outcomes, strict=True)
    scores = [*_mean_and_error(hits), *_mean_and_error(losses), np.median(seconds)]
    return dict(zip(_SCORES, scores, strict=True)) | {"error": ""}


def _log_losses(model: Any, X: Any, y: Array) -> Floats:
    if not hasattr(model, "predict_proba"):
        return np.full(len(y), np.nan)
    of_truth = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return -np.log(np.maximum(of_truth, _LEAST_PROBABILITY))


def _mean_and_error(parts: Sequence[Array]) -> tuple[float, float]:
    values = pd.Series(np.concatenate(parts), dtype=float)
    return float(values.mean()), float(values.std() / len(values) ** 0.5)
