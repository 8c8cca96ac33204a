"""Posterior statistics, and the verdict on whether the chains can be trusted."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.stats import median_abs_deviation

from leanfit._core.arrays import Bools, Floats
from leanfit._core.threads import row_slices
from leanfit.spatial.identification import main_direction

_HIGHEST_RHAT, _LOWEST_ESS = 1.01, 400
# Among hundreds of parameters, a few pass that R-hat slightly by chance.
_SHARE_BY_CHANCE, _HIGHEST_BY_CHANCE = 0.01, 1.02
# Divergent trajectories are rejected, so a few do no harm; more show a region out of reach.
_MOST_DIVERGENT = 0.005
# Fewer mirrored draws than this shrink a map by under 2%.
_MOST_MIRRORED = 0.01
# Sizes have a mean of 1.3 sds in one cluster about 0. At 3 sds, draws near 0 are rare.
_APART = 3
_FEWEST_DRAWS = 8
_SCALARS_PER_RUN = 256


def describe(names: list[str], values: Floats) -> pd.DataFrame:
    """Tabulate (scalar, chain, draw) values."""
    runs = row_slices(len(values), _SCALARS_PER_RUN)
    table = pd.concat([_statistics(values[run].astype(np.float64)) for run in runs])
    return table.set_axis(names)


def find_troubles(table: pd.DataFrame, divergent: Bools) -> list[str]:
    """Describe each way in which the draws fall short."""
    if table["rhat"].isna().all():
        return ["there are too few draws to check them"]
    troubles = []
    rhats, sizes = table["rhat"].fillna(np.inf), table[["ess_bulk", "ess_tail"]].min(axis=1)
    count = (rhats >= _HIGHEST_RHAT).sum()
    if count > _SHARE_BY_CHANCE * len(table) or rhats.max() >= _HIGHEST_BY_CHANCE:
        troubles.append(
            f"the chains disagree on {count} of {len(table)} parameters (R-hat is "
            f"{rhats.max():.3f} for {rhats.idxmax()}, and should be under {_HIGHEST_RHAT})"
        )
    if sizes.min() < _LOWEST_ESS:
        troubles.append(
            f"{sizes.idxmin()} has only {sizes.min():.0f} effective draws, and needs {_LOWEST_ESS}"
        )
    if divergent.mean() > _MOST_DIVERGENT:
        troubles.append(f"{divergent.sum()} of {divergent.size} draws met a divergence")
    return troubles


def mixes_mirror_images(discrimination: Floats) -> bool:
    """Tell whether the (chain, draw, item) values of one factor lie in two opposite clusters.

    R-hat misses this when every chain visits both.
    """
    rows = discrimination.reshape(-1, discrimination.shape[-1])
    along = rows @ main_direction(rows)
    share, sizes = (along < 0).mean(), np.abs(along)
    return bool(min(share, 1 - share) > _MOST_MIRRORED and sizes.mean() > _APART * sizes.std())


def _statistics(values: Floats) -> pd.DataFrame:
    pooled = values.reshape(len(values), -1)
    low, median, high = np.quantile(pooled, [0.025, 0.5, 0.975], axis=1)
    columns = {
        "mean": pooled.mean(axis=1),
        "median": median,
        "sd": pooled.std(axis=1, ddof=min(1, pooled.shape[1] - 1)),
        "mad": median_abs_deviation(pooled, axis=1, scale="normal"),
        "q2.5": low,
        "q97.5": high,
    }
    checks = dict.fromkeys(("mcse_mean", "ess_bulk", "ess_tail", "rhat"), np.nan)
    return pd.DataFrame(columns | (_checks(values) if values.shape[2] >= _FEWEST_DRAWS else checks))


@np.errstate(divide="ignore", invalid="ignore")
def _checks(values: Floats) -> dict[str, Floats]:
    half = values.shape[2] // 2
    # ArviZ gives no R-hat for one chain, whose halves can still disagree.
    chains = values if values.shape[1] > 1 else values[..., : 2 * half].reshape(-1, 2, half)
    return {
        "mcse_mean": array_stats.mcse(values, method="mean"),
        "ess_bulk": array_stats.ess(values, method="bulk"),
        "ess_tail": array_stats.ess(values, method="tail", prob=(0.05, 0.95)),
        "rhat": array_stats.rhat(chains),
    }
