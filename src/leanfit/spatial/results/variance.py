"""Each factor's variance among the respondents, split by its sources."""

import numpy as np
import pandas as pd
import xarray as xr

from leanfit._core.threads import row_slices
from leanfit.spatial.data.survey import Rows

_VALUES_PER_BATCH = 2**18


def variance_shares(draws: xr.Dataset, rows: Rows) -> pd.DataFrame:
    """Return the posterior mean of each source's share, by factor.

    A source's variance is that of its term among the survey's own respondents, so a process
    counts only as far as it varies within the region. Covariances between terms are left out.
    """
    values = {name: array.to_numpy() for name, array in draws.items()}
    n_chains, n_draws, n, m = values["theta"].shape
    totals = np.zeros((1, m))
    for chain in range(n_chains):
        for batch in row_slices(n_draws, 1 + _VALUES_PER_BATCH // (n * m)):
            at, terms = (chain, batch), {}
            if "effects" in values:
                terms["covariates"] = values["effects"][at] @ rows.covariates.T
            if (locations := rows.locations) is not None:
                space = values["loadings"][at] @ values["field"][at].mT
                terms["space"] = space.take(locations.of_rows, axis=-1)
                if "location_effect" in values:
                    own = values["location_effect"][at].mT
                    terms["location"] = own.take(locations.of_rows, axis=-1)
            terms["respondent"] = values["theta"][at].mT - sum(terms.values())
            variances = np.array([each.var(axis=-1) for each in terms.values()])
            totals = totals + (variances / variances.sum(axis=0)).sum(axis=1)
    return pd.DataFrame(totals.T / (n_chains * n_draws), draws["factor"].to_numpy(), list(terms))
