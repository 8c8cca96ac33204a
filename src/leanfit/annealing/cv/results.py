"""The table of cross-validated scores, and the choices that follow from it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from leanfit._core.arrays import Floats
from leanfit.annealing.fitting import Grid

# The best of many models is tested, so on noise about one search in ten passes at this level.
_LEVEL = 0.02


class Choice(NamedTuple):
    """One model of the grid."""

    ridge: float
    k: int


def tabulate(scores: Floats, weights: Floats, grid: Grid, is_relative: bool) -> pd.DataFrame:
    """Average (fold, model) scores over the folds, each with the weight of its test rows.

    Relative scores, such as Cox's deviance, have an arbitrary level in each fold. Their standard
    errors are those of the differences from the last model, which has no selected feature.
    """
    ridges = np.repeat(list(grid), list(map(len, grid.values())))
    sizes = np.concatenate(list(grid.values()))
    if not np.isfinite(scores).all():
        fold, model = np.argwhere(~np.isfinite(scores))[0]
        raise ValueError(
            f"The score is {scores[fold, model]} in fold {fold}, at k={sizes[model]}. Use "
            "fewer folds, or the default scoring, which is defined for any rows."
        )
    means = np.average(scores, axis=0, weights=weights)
    # A deviance is already a square of y, and squaring it again could underflow or overflow.
    gaps = scores - means
    gaps = gaps - gaps[:, -1:] if is_relative else gaps
    units = np.where(gaps.any(axis=0), np.abs(gaps).max(axis=0), 1)
    variances = np.average((gaps / units) ** 2, axis=0, weights=weights)
    columns = {
        "ridge": ridges,
        "k": sizes,
        "mean_test_score": means,
        "sem_test_score": units * np.sqrt(variances / max(1, len(scores) - 1)),
    }
    return pd.DataFrame(columns | {f"split{n}_test_score": row for n, row in enumerate(scores)})


def capped(results: pd.DataFrame, ridge: float, rank: int) -> pd.DataFrame:
    """Merge the sizes from `rank` up at one ridge, which all gave the same models."""
    is_beyond = (results["ridge"].to_numpy() == ridge) & (results["k"].to_numpy() > rank)
    if not is_beyond.any():
        return results
    sizes = results["k"].mask(is_beyond, rank)
    return results.assign(k=sizes).drop_duplicates(["ridge", "k"], keep="last", ignore_index=True)


def choose(results: pd.DataFrame) -> dict[str, Choice]:
    """Return the best model, and the smallest of any ridge within a standard error of it.

    Among equal scores, the smallest size wins, and then the largest ridge.
    """
    names = "ridge", "k", "mean_test_score", "sem_test_score"
    ridges, sizes, means, errors = (results[name].to_numpy() for name in names)
    order = np.lexsort((-ridges, sizes, -means))
    close = order[means[order] >= means[order[0]] - errors[order[0]]]
    rows = {"min": order[0], "1se": close[sizes[close].argmin()]}
    # The empty model is the same under every ridge, so it takes that of its best rival.
    rival = order[(sizes[order] > 0).argmax()]
    return {
        rule: Choice(float(ridges[row if sizes[row] else rival]), int(sizes[row]))
        for rule, row in rows.items()
    }


def is_clear_gain(results: pd.DataFrame, choice: Choice, k: int) -> bool:
    """Tell whether a paired t-test over the folds puts `choice` ahead of size `k` at its ridge.

    With one fold, or without that size, nothing speaks against it.
    """
    scores = results[results["ridge"] == choice.ridge].set_index("k").filter(like="split")
    if scores.shape[1] < 2 or k not in scores.index:
        return True
    gains = scores.loc[choice.k].to_numpy() - scores.loc[k].to_numpy()
    gains = gains / (np.abs(gains).max() or 1)
    error = gains.std(ddof=1) / len(gains) ** 0.5
    return bool(gains.mean() > stdtrit(len(gains) - 1, 1 - _LEVEL) * error)
