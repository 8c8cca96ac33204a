"""What each covariate does to each item in all: through the factors, and directly.

A new respondent's residual is normal with covariance Σ, so it and the probit error together add
the variance ``1 + a'Σa`` to an item with discriminations a. Dividing by its root integrates the
residual out, and leaves a probit scale that does not depend on the scale of the factors.
"""

import numpy as np
import pandas as pd
import xarray as xr

from leanfit._core.arrays import Bools, Floats
from leanfit.spatial.results.pattern import interval_table, response_sds


def error_sds(draws: xr.Dataset, residual_sds: Floats) -> Floats:
    """Return the (chain, draw, item, 1) sds of the residual's part and the probit error."""
    covariances = np.outer(residual_sds, residual_sds) * draws["correlation"].to_numpy()
    return response_sds(draws["discrimination"].to_numpy(), covariances)


def total_effects(draws: xr.Dataset, residual_sds: Floats) -> Floats:
    """Return the (chain, draw, item, covariate) effects on the probit of an item's probability."""
    discrimination = draws["discrimination"].to_numpy()
    if "effects" not in draws:
        return discrimination[..., :0]
    slopes = discrimination @ draws["effects"].to_numpy()
    if "item_effects" in draws:
        direct = draws.indexes["covariate"].get_indexer(draws.indexes["item_covariate"])
        slopes[..., direct] += draws["item_effects"].to_numpy()
    return np.asarray(slopes / error_sds(draws, residual_sds))


def total_effects_table(draws: xr.Dataset, residual_sds: Floats, varies: Bools) -> pd.DataFrame:
    """Return each effect's mean, sd and 95% interval, for the items whose answer `varies`."""
    labels = draws.indexes["item"], draws.indexes["covariate"]
    return interval_table(total_effects(draws, residual_sds), labels, varies)
