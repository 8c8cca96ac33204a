"""The grid of sizes and ridges that cross-validation scores, and the choice among them."""

from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Floats
from leanfit._core.options import check_non_negative

_SIZES = (100, 80, 63, 50, 40, 32, 25, 20, 16, 13, *range(10, 0, -1))
_ROWS_PER_FEATURE = 3


def default_sizes(n_included: int, n_usable: int, n_rows: int) -> list[int]:
    """Return decreasing sizes, from what the rows can support down to the included features."""
    top = max(1, min(_SIZES[0], n_usable - n_included, n_rows // _ROWS_PER_FEATURE))
    extras = [top, *(size for size in _SIZES if size < top), 0]
    return sorted({min(max(1, n_included + extra), max(1, n_usable)) for extra in extras})[::-1]


def check_ridges(ridge: Any) -> list[float]:
    """Return one or several ridges, largest first."""
    given = [ridge] if np.ndim(ridge) == 0 else list(ridge)
    if not given:
        raise ValueError("ridge is empty. List at least one value, or leave it out.")
    return sorted({check_non_negative("ridge", each) for each in given}, reverse=True)


def tabulate(
    scores: Floats, weights: Floats, ridges: list[float], sizes: list[int]
) -> pd.DataFrame:
    """Average (fold, ridge, size) scores over the folds, each with the weight of its test rows."""
    if not np.isfinite(scores).all():
        fold, ridge, size = np.argwhere(~np.isfinite(scores))[0]
        raise ValueError(
            f"The score is {scores[fold, ridge, size]} in fold {fold}, at k={sizes[size]}. Use "
            "fewer folds, or the default scoring, which is defined for any rows."
        )
    by_fold = scores.reshape(len(scores), -1)
    means = np.average(by_fold, axis=0, weights=weights)
    # A deviance is already a square of y, and squaring it again could underflow or overflow.
    unit = np.abs(by_fold).max() or 1.0
    variances = np.average(((by_fold - means) / unit) ** 2, axis=0, weights=weights)
    columns = {
        "ridge": np.repeat(ridges, len(sizes)),
        "k": np.tile(sizes, len(ridges)),
        "mean_test_score": means,
        "sem_test_score": unit * np.sqrt(variances / max(1, len(scores) - 1)),
    }
    return pd.DataFrame(columns | {f"split{n}_test_score": row for n, row in enumerate(by_fold)})


def capped(results: pd.DataFrame, ridge: float, rank: int) -> pd.DataFrame:
    """Merge the sizes from `rank` up at one ridge, which all gave the same models."""
    sizes = results["k"].mask((results["ridge"] == ridge) & (results["k"] > rank), rank)
    return results.assign(k=sizes).drop_duplicates(["ridge", "k"], keep="last", ignore_index=True)


def choose(results: pd.DataFrame) -> tuple[float, int, int]:
    """Return the best ridge and size, and that ridge's smallest size within a standard error.

    Among equal scores, the smallest size wins, and then the largest ridge.
    """
    names = "ridge", "k", "mean_test_score", "sem_test_score"
    ridges, sizes, means, errors = (results[name].to_numpy() for name in names)
    best = np.lexsort((-ridges, sizes, -means))[0]
    is_close = (ridges == ridges[best]) & (means >= means[best] - errors[best])
    return float(ridges[best]), int(sizes[best]), int(sizes[is_close].min())
