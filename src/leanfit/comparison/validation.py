"""Fitting every model to every fold."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import _safe_indexing

from leanfit._core.arrays import Floats, Ints
from leanfit._core.errors import quoted
from leanfit._core.folds import given_folds, shuffled_folds
from leanfit._core.options import Seed, check_count, check_flag
from leanfit._core.progress import Progress, check_progress, tracked
from leanfit._core.threads import check_n_jobs, has_cluster, row_slices, spread_map
from leanfit.annealing.cv.folds import warn_of_divided_subjects
from leanfit.comparison.models import BASE_RATE, suitable_names
from leanfit.comparison.nesting import set_inner_folds, weight_arguments
from leanfit.comparison.rows import ComparedRows, Entry, read_entries
from leanfit.comparison.scores import HeldOut, Results, prediction_table, tabulate
from leanfit.comparison.survival import HeldOutRisks, score_fold

_Fold: TypeAlias = tuple[Ints, Ints]
_MANY_CLASSES = 20
_WORTH_THREADS = 200_000


def compare(
    X: Any,
    y: Any = None,
    models: Mapping[str, Any] | Sequence[Any] | None = None,
    cv: Any = 5,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    strata: Any = None,
    return_predictions: bool = False,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
    progress: Progress = "auto",
) -> Any:
    """Cross-validate classifiers and the base rate on the same folds, and list the best first.

    It also compares survival models, given a formula with `Surv` or such `models`.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame
    y : array-like of shape (n_rows,), or str
        The classes; or, for a data frame, the name of their column or a formula such as
        ``"Class ~ . - id"``. It may be left out if `models` holds a `Formula`.
    models : list or dict of classifiers, optional
        Estimators, `Formula` models, or names as for ``leanfit fit --model``. The default is "lda",
        "qda" and "fsa-classifier", which is ``FSACV(FSAClassifier())``; also the Gips models for 2
        to 8 columns. For sparse X it is "fsa-classifier" alone, and for survival "fsa-cox".
    cv : int, splitter or list of splits, default 5
        A number gives shuffled folds, stratified by class.
    groups : array-like of shape (n_rows,) or column name, optional
        Rows that belong together, such as one patient's, and so must share a fold.
    sample_weight : array-like of shape (n_rows,) or column name, optional
        For the fits and the scores.
    strata : array-like of shape (n_rows,) or column name, optional
        For survival models.
    return_predictions : bool, default False
    random_state : int, Generator or None, default 0
        Shuffles the rows into a number of folds.
    n_jobs : int, default -1
        Threads for the fits, or the workers of a joblib backend.
    progress : bool or "auto", default "auto"

    Returns
    -------
    scores : pandas.DataFrame
        For each model, over all held-out rows: `accuracy` and `log_loss` with their standard
        errors, `auc`, the `brier` score, and whether it `beats_base_rate` by two standard errors of
        the difference. Then the median `fit_seconds`, and the `error` that stopped it, if any.
        Survival models have the folds' mean `concordance` and `deviance_gain` over equal risks.
    predictions : pandas.DataFrame
        Only if `return_predictions`. For each model and row: the `fold`, the `truth`, the
        `prediction`, and the `probability_` of each class. For survival, the fold and the risk.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> compare(*load_iris(return_X_y=True)).loc[["lda", "base-rate"], "accuracy"].round(1).tolist()
    [1.0, 0.3]
    """
    check_n_jobs(n_jobs)
    check_progress(progress)
    check_flag("return_predictions", return_predictions)
    extras = {"sample_weight": sample_weight, "groups": groups, "strata": strata}
    entries, rows = read_entries(X, y, models, extras)
    results = cross_validate(entries, rows, cv, random_state, n_jobs, progress)
    scores = tabulate(results, rows)
    return (scores, prediction_table(results, rows)) if return_predictions else scores


def cross_validate(
    entries: dict[str, Entry],
    rows: ComparedRows,
    cv: Any,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
    progress: Progress = "auto",
) -> Results:
    """Return the held-out predictions of the base rate and each model, or why it failed."""
    folds = _folds(cv, rows, random_state)
    dummy = (
        DummyClassifier()
        if rows.survival is None
        else DummyRegressor(strategy="constant", constant=0.0)
    )
    base_rate = Entry(dummy, rows.codes[:, None], rows.classes[rows.codes])
    entries = {BASE_RATE: base_rate} | entries
    tasks = list(product(entries, range(len(folds))))
    n_jobs = _useful_jobs(entries, n_jobs)
    done = spread_map(partial(_try_fold, entries, rows, folds), tasks, n_jobs)
    outcomes = list(tracked(done, len(tasks), "Comparing", progress))
    spans = row_slices(len(tasks), len(folds))
    return {name: _joined(outcomes[span]) for name, span in zip(entries, spans, strict=True)}


def _useful_jobs(entries: dict[str, Entry], n_jobs: int | None) -> int | None:
    """Use one thread for the usual models on a small table, whose fits are mostly Python."""
    n_rows, n_columns = list(entries.values())[-1].X.shape
    are_usual = set(entries) <= {BASE_RATE, *suitable_names(n_columns, is_sparse=False)}
    is_small = are_usual and n_rows * n_columns < _WORTH_THREADS
    return 1 if is_small and not has_cluster(n_jobs) else n_jobs


def _folds(cv: Any, rows: ComparedRows, random_state: Seed) -> list[_Fold]:
    classes, codes = rows.classes, rows.codes
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {quoted(classes[0])}. A classifier needs two.")
    if not isinstance(cv, Integral):
        return given_folds(cv, codes[:, None], codes, rows.groups)
    n_folds, counts = check_count("cv", cv, minimum=2), np.bincount(codes)
    if rows.survival is not None and rows.groups is None:
        warn_of_divided_subjects(rows.survival)
    if counts.min() < n_folds and rows.survival is None:
        is_measured = classes.dtype.kind in "iuf" and len(classes) > _MANY_CLASSES
        advice = (
            "compare takes classes, not counts or measurements."
            if is_measured
            else "Lower cv, or merge rare classes."
        )
        raise ValueError(
            f"The class {quoted(classes[counts.argmin()])} has {counts.min()} row(s), too few "
            f"for each of {cv} folds to test one. {advice}"
        )
    return shuffled_folds(n_folds, np.arange(len(codes)), codes, rows.groups, random_state)


def _try_fold(
    entries: dict[str, Entry], rows: ComparedRows, folds: list[_Fold], task: tuple[str, int]
) -> HeldOut | HeldOutRisks | str:
    """Fit one model to one fold and predict its test rows, or say why that failed."""
    entry, (train, test) = entries[task[0]], folds[task[1]]
    try:
        start = time.perf_counter()
        model = _fit(entry, rows, train)
        seconds = np.array([time.perf_counter() - start])
        if rows.survival is not None:
            return score_fold(
                rows.survival, model.predict(entry.X), train, test, task[1], seconds[0]
            )
        predictions = _predict(model, _safe_indexing(entry.X, test), pd.Index(rows.classes))
    except (TypeError, ValueError) as error:
        return str(error)
    return HeldOut(test, np.full(len(test), task[1]), *predictions, seconds)


def _fit(entry: Entry, rows: ComparedRows, train: Ints) -> Any:
    model = clone(entry.model)
    set_inner_folds(model, rows.codes[train], None if rows.groups is None else rows.groups[train])
    y = None if entry.y is None else _safe_indexing(entry.y, train)
    extras = (
        {} if rows.weights is None else dict.fromkeys(weight_arguments(model), rows.weights[train])
    )
    if rows.strata is not None and not isinstance(model, DummyRegressor):
        extras["strata"] = rows.strata[train]
    return model.fit(_safe_indexing(entry.X, train), y, **extras)


def _predict(model: Any, X: Any, classes: "pd.Index[Any]") -> tuple[Ints, Floats, Floats]:
    """Return the predicted classes, their probabilities, and the scores that rank the rows."""
    predicted = classes.get_indexer(pd.Index(model.predict(X)))
    shape, known = (len(predicted), len(classes)), classes.get_indexer(pd.Index(model.classes_))
    probabilities, scores = np.full(shape, np.nan), np.full(shape, np.nan)
    if hasattr(model, "predict_proba"):
        probabilities = scores = np.zeros(shape)
        probabilities[:, known] = model.predict_proba(X)
    elif hasattr(model, "decision_function") and len(known) == len(classes):
        # Of two classes there is one score, that of the second.
        scores[:, known] = np.reshape(model.decision_function(X), (len(predicted), -1))
    return predicted, probabilities, scores


def _joined(outcomes: list[Any]) -> Any:
    if errors := [each for each in outcomes if isinstance(each, str)]:
        return errors[0]
    return type(outcomes[0])(*map(np.concatenate, zip(*outcomes, strict=True)))
