"""Folds for cross-validation, which share out each stratum and keep each group together."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold, check_cv

from leanfit._core.arrays import Ints
from leanfit._core.chunks import compute_per_row
from leanfit._core.errors import check_length, quoted
from leanfit._core.options import Seed, make_generator
from leanfit._core.table import Table


def read_groups(groups: Any, X: Any, table: Table, name: str = "groups") -> Any:
    """Return one label for each row, or None."""
    if groups is None:
        return None
    labels = np.asarray(table.paired(name, *compute_per_row(X, **{name: groups})))
    if labels.ndim != 1:
        raise ValueError(f"{name} must be one column of labels; got shape {labels.shape}.")
    check_length(name, labels, table.n_rows)
    if (is_missing := pd.isna(labels)).any():
        row = table.row_label(int(is_missing.argmax()))
        raise ValueError(f"{name} has no label in row {row}. Give every row a group.")
    return labels


def given_folds(cv: Any, X: Any, strata: Ints | None, groups: Any) -> list[tuple[Ints, Ints]]:
    """Return the splits of a splitter or a list, none of which may divide a group."""
    positions = np.arange(X.shape[0])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        splits = [(positions[a], positions[b]) for a, b in check_cv(cv).split(X, strata, groups)]
    if not splits:
        raise ValueError("cv gave no folds. Pass a number, a splitter or a list of splits.")
    for number, (train, test) in enumerate(splits if groups is not None else []):
        if (is_shared := pd.Index(groups[test]).isin(groups[train])).any():
            raise ValueError(
                f"Fold {number} of cv both fits and tests the group "
                f"{quoted(groups[test][is_shared][0])}. Pass a number as cv, or a GroupKFold."
            )
    return splits


def shuffled_folds(
    n_folds: int, rows: Ints, strata: Ints | None, groups: Any, random_state: Seed
) -> list[tuple[Ints, Ints]]:
    """Split `rows` into sorted training and test rows. `strata` and `groups` cover all rows."""
    if n_folds > len(rows):
        raise ValueError(f"cv={n_folds} needs as many rows, and n_samples={len(rows)}. Lower cv.")
    rows = make_generator(random_state).permutation(rows)
    splitter = KFold(n_folds) if strata is None else StratifiedKFold(n_folds)
    strata = np.zeros_like(rows) if strata is None else strata[rows]
    if groups is not None:
        splitter = PredefinedSplit(_dealt(n_folds, strata, pd.factorize(groups[rows])[0]))
    elif np.bincount(strata)[strata].min() < n_folds:
        # StratifiedKFold warns of, or refuses, strata with fewer rows than folds, like rare events.
        splitter = PredefinedSplit(_dealt(n_folds, strata, np.arange(len(rows))))
    splits = splitter.split(rows, strata)
    return [(np.sort(rows[train]), np.sort(rows[test])) for train, test in splits]


def _dealt(n_folds: int, strata: Ints, groups: Ints) -> Ints:
    """Give the groups a fold each in turn: by their rarest stratum, and then from the largest."""
    sizes = np.bincount(groups)
    if len(sizes) < n_folds:
        raise ValueError(f"cv={n_folds} needs as many groups, not {len(sizes)}. Lower cv.")
    ranks = np.bincount(strata).argsort(kind="stable").argsort()
    rarest = np.full(len(sizes), len(ranks))
    np.minimum.at(rarest, groups, ranks[strata])
    return (np.lexsort((-sizes, rarest)).argsort() % n_folds)[groups]
