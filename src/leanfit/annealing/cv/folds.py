"""Cross-validation folds that keep rare classes and events in every training set."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from leanfit._core.arrays import Ints
from leanfit._core.folds import given_folds, shuffled_folds
from leanfit._core.options import Seed, check_count
from leanfit.annealing.families.base import Family
from leanfit.annealing.families.cox import Cox
from leanfit.annealing.inputs import TrainingData


class Fold(NamedTuple):
    """The positions of the rows to fit, in order, and of the rows to score."""

    train: Ints
    test: Ints


def make_folds(cv: Any, data: TrainingData, groups: Any, random_state: Seed) -> list[Fold]:
    """Split the rows of positive weight, by a number of folds, a splitter or a list of splits."""
    strata = data.response.strata
    if cv is None or isinstance(cv, Integral):
        n_folds = check_count("cv", 5 if cv is None else cv, 2)
        splits = shuffled_folds(n_folds, data.rows, strata, groups, random_state)
        _check_strata(n_folds, data)
        if groups is None:
            warn_of_divided_subjects(data.response.family)
    else:
        splits = given_folds(cv, data.table.values, strata, groups)
    folds = [Fold(*(_counted(rows, data) for rows in split)) for split in splits]
    for number, fold in enumerate(folds):
        _check_fold(number, fold, data)
    return folds


def _check_strata(n_folds: int, data: TrainingData) -> None:
    strata, needed = data.response.strata, data.response.needed
    if strata is None or not needed:
        return
    counts = np.bincount(strata[data.rows])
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
            stacklevel=4,
        )


def warn_of_divided_subjects(family: Family) -> None:
    """Ask for groups, if some rows of survival times look like parts of one subject's."""
    if isinstance(family, Cox) and family.has_continued_rows:
        warnings.warn(
            "Some rows of y start where others stop, and each is taken for a subject of its own. "
            "Pass each row's subject as groups, so that its rows stay together.",
            stacklevel=4,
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
                "Pass a number as cv, which stratifies the folds; with groups, two must have it."
            )
