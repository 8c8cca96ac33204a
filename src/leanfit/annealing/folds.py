"""Cross-validation folds that keep rare classes and events in every training set."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from leanfit._core.arrays import Ints
from leanfit._core.options import Seed, check_count, make_generator
from leanfit.annealing.data import TrainingData


class Fold(NamedTuple):
    """The positions of the rows to fit, in order, and of the rows to score."""

    train: Ints
    test: Ints


def make_folds(cv: Any, data: TrainingData, groups: Any, random_state: Seed) -> list[Fold]:
    """Split the rows that count, by a number of folds, a splitter or a list of splits."""
    strata = data.response.strata
    if cv is None or isinstance(cv, Integral):
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold(5).")
        return _dealt_folds(check_count("cv", 5 if cv is None else cv, 2), data, random_state)
    splits = check_cv(cv).split(data.table.values, strata, groups)
    folds = [Fold(*(_counted(rows, data) for rows in split)) for split in splits]
    if not folds:
        raise ValueError("cv gave no folds. Pass a number, a splitter or a list of splits.")
    for number, fold in enumerate(folds):
        _check_fold(number, fold, data)
    return folds


def _dealt_folds(n_folds: int, data: TrainingData, random_state: Seed) -> list[Fold]:
    """Shuffle the rows, and deal them out one stratum after another."""
    rows = make_generator(random_state).permutation(data.rows)
    if n_folds > len(rows):
        raise ValueError(f"cv={n_folds} needs as many rows, and n_samples={len(rows)}. Lower cv.")
    strata = data.response.strata
    if strata is not None:
        _check_strata(np.bincount(strata[rows]), n_folds, data)
        rows = rows[strata[rows].argsort(kind="stable")]
    tests = [np.sort(rows[number::n_folds]) for number in range(n_folds)]
    return [Fold(np.setdiff1d(rows, test), test) for test in tests]


def _check_strata(counts: Ints, n_folds: int, data: TrainingData) -> None:
    needed = data.response.needed
    rarest = min(needed, key=lambda stratum: counts[stratum])
    if counts[rarest] == 1:
        raise ValueError(
            f"Only 1 row has {needed[rarest]}, so one fold would be fitted without it. "
            "Cross-validation needs at least 2."
        )
    if counts[rarest] < n_folds and data.response.labels is not None:
        warnings.warn(
            f"Only {counts[rarest]} rows have {needed[rarest]}, so some of the {n_folds} folds "
            "test none of it. Lower cv, or merge rare classes.",
            stacklevel=5,
        )


def _counted(rows: Any, data: TrainingData) -> Ints:
    positions = np.arange(data.table.n_rows)[rows]
    return np.sort(positions[data.loss.weights[positions] > 0])


def _check_fold(number: int, fold: Fold, data: TrainingData) -> None:
    if not len(fold.test):
        raise ValueError(f"Fold {number} of cv tests no row that has any weight.")
    if (np.diff(fold.train) == 0).any():
        raise ValueError(f"Fold {number} of cv trains on a row twice. List each row once.")
    strata = data.response.strata
    for stratum, description in data.response.needed.items():
        if strata is not None and stratum not in strata[fold.train]:
            raise ValueError(
                f"No training row in fold {number} of cv has {description}. "
                "Pass a number as cv, which stratifies the folds."
            )
