"""Cross-validation folds that keep rare classes and events in every training set."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold, check_cv

from leanfit._core.arrays import Ints
from leanfit._core.options import Seed, check_count, make_generator
from leanfit.annealing.inputs import TrainingData


class Fold(NamedTuple):
    """The positions of the rows to fit, in order, and of the rows to score."""

    train: Ints
    test: Ints


def make_folds(cv: Any, data: TrainingData, groups: Any, random_state: Seed) -> list[Fold]:
    """Split the rows of positive weight, by a number of folds, a splitter or a list of splits."""
    strata = data.response.strata
    if cv is None or isinstance(cv, Integral):
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold(5).")
        return _shuffled_folds(check_count("cv", 5 if cv is None else cv, 2), data, random_state)
    splits = check_cv(cv).split(data.table.values, strata, groups)
    folds = [Fold(*(_counted(rows, data) for rows in split)) for split in splits]
    if not folds:
        raise ValueError("cv gave no folds. Pass a number, a splitter or a list of splits.")
    for number, fold in enumerate(folds):
        _check_fold(number, fold, data)
    return folds


def _shuffled_folds(n_folds: int, data: TrainingData, random_state: Seed) -> list[Fold]:
    rows, strata = make_generator(random_state).permutation(data.rows), data.response.strata
    if n_folds > len(rows):
        raise ValueError(f"cv={n_folds} needs as many rows, and n_samples={len(rows)}. Lower cv.")
    splitter = KFold(n_folds)
    if strata is not None:
        strata, splitter = strata[rows], StratifiedKFold(n_folds)
        counts = np.bincount(strata)
        _check_strata(counts, n_folds, data)
        # StratifiedKFold warns of, or refuses, strata with fewer rows than folds, like rare events.
        if counts[strata].min() < n_folds:
            splitter = PredefinedSplit(strata.argsort(kind="stable").argsort() % n_folds)
    splits = splitter.split(rows, strata)
    return [Fold(np.sort(rows[train]), np.sort(rows[test])) for train, test in splits]


def _check_strata(counts: Ints, n_folds: int, data: TrainingData) -> None:
    if not (needed := data.response.needed):
        return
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
    return np.sort(positions[data.weights[positions] > 0])


def _check_fold(number: int, fold: Fold, data: TrainingData) -> None:
    if not len(fold.test):
        raise ValueError(f"Fold {number} of cv tests no row that has any weight.")
    if (np.diff(fold.train) == 0).any():
        raise ValueError(f"Fold {number} of cv trains on a row twice. List each row once.")
    strata = data.response.strata
    for stratum, description in (data.response.needed or {}).items():
        if strata is not None and stratum not in strata[fold.train]:
            raise ValueError(
                f"No training row in fold {number} of cv has {description}. "
                "Pass a number as cv, which stratifies the folds."
            )
