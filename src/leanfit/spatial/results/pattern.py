"""Standardised loadings, and what follows from them.

An item's latent response is ``discrimination @ θ`` plus an error of variance 1. The priors fix the
scale of θ only loosely, so each draw is standardised by the covariance of its own respondents' θ.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from leanfit._core.arrays import Bools, Floats
from leanfit._core.threads import row_slices

_VALUES_PER_BATCH = 2**18


@dataclass(frozen=True, eq=False)
class Pattern:
    """Each draw's standardised loadings, and its factors' sds and correlations."""

    draws: xr.Dataset
    loadings: Floats
    sds: Floats
    correlations: Floats

    @classmethod
    def of(cls, draws: xr.Dataset) -> Self:
        """Standardise the draws of a posterior."""
        discrimination = draws["discrimination"].to_numpy()
        covariances = factor_covariances(draws["theta"].to_numpy())
        sds = np.sqrt(covariances.diagonal(axis1=-2, axis2=-1))
        loadings = discrimination * sds[..., None, :] / response_sds(discrimination, covariances)
        correlations = _ratio(covariances, sds[..., None] * sds[..., None, :])
        return cls(draws, loadings, sds, correlations)

    def mean_loadings(self) -> pd.DataFrame:
        """Return the posterior means, by item and factor."""
        labels = self.draws.indexes
        return pd.DataFrame(self.loadings.mean(axis=(0, 1)), labels["item"], labels["factor"])

    def intervals(self, varies: Bools) -> pd.DataFrame:
        """Return each loading's mean, sd and 95% interval, for the items whose answer `varies`."""
        labels = self.draws.indexes
        return interval_table(self.loadings, (labels["item"], labels["factor"]), varies)

    def tables(self, varies: Bools) -> dict[str, pd.DataFrame]:
        """Tabulate the posterior means. An item has none unless its answer `varies`."""
        loadings, factors = self.mean_loadings(), self.draws.indexes["factor"]
        # Correlated factors share some variance, and each is credited with half of it.
        explained = (self.loadings * (self.loadings @ self.correlations)).mean(axis=(0, 1))
        loadings.insert(len(factors), "communality", explained.sum(axis=1), allow_duplicates=True)
        loadings.loc[~varies] = np.nan
        columns = {
            "sd": self.sds.mean(axis=(0, 1)),
            "explained_variance": explained[varies].sum(axis=0) / max(1, varies.sum()),
            "reliability": self._reliabilities(),
        }
        tables = {"pattern": loadings, "factors": pd.DataFrame(columns, factors)}
        if len(factors) > 1:
            correlations = self.correlations.mean(axis=(0, 1))
            tables["factor correlations"] = pd.DataFrame(correlations, factors, factors)
        return {name: table.rename_axis(index=None, columns=None) for name, table in tables.items()}

    def _reliabilities(self) -> Floats:
        """Return the variance of the respondents' mean scores, where each draw has variance 1."""
        theta, weights = self.draws["theta"].to_numpy(), _ratio(np.ones(1), self.sds)
        total = np.zeros(theta.shape[2:]).T
        for at, centred in _centred_batches(theta):
            total += np.einsum("dkn,dk->kn", centred, weights[at].astype(centred.dtype))
        return np.asarray((total / weights[..., 0].size).var(axis=1))


def interval_table(values: Floats, labels: tuple[Any, Any], varies: Bools) -> pd.DataFrame:
    """Tabulate (chain, draw, item, ·) values, for the items whose answer `varies`."""
    values = values.reshape(-1, values[0, 0].size)
    lower, upper = np.quantile(values, [0.025, 0.975], axis=0)
    columns = {"mean": values.mean(axis=0), "sd": values.std(axis=0), "2.5%": lower, "97.5%": upper}
    return pd.DataFrame(columns, pd.MultiIndex.from_product(labels))[varies.repeat(len(labels[1]))]


def factor_covariances(theta: Floats) -> Floats:
    """Return the covariance over the respondents of (chain, draw, respondent, factor) values."""
    covariances = np.empty((*theta.shape[:2], theta.shape[3], theta.shape[3]))
    for at, centred in _centred_batches(theta):
        covariances[at] = centred @ centred.mT / theta.shape[2]
    return covariances


def response_sds(discrimination: Floats, covariances: Floats) -> Floats:
    """Return the sd of each item's latent response, as a column."""
    return np.sqrt(1 + np.vecdot(discrimination @ covariances, discrimination))[..., None]


def _centred_batches(theta: Floats) -> Iterator[tuple[tuple[int, slice], Floats]]:
    """Yield places and (draw, factor, respondent) values, since theta may fill the memory."""
    for chain, values in enumerate(theta):
        for batch in row_slices(len(values), 1 + _VALUES_PER_BATCH // values[0].size):
            part = np.ascontiguousarray(values[batch].mT)
            yield (chain, batch), part - part.mean(axis=-1, keepdims=True)


def _ratio(values: Floats, sizes: Floats) -> Floats:
    """Divide, but give 0 where a size is 0, as the sd of a single respondent is."""
    return np.asarray(values / np.where(sizes > 0, sizes, np.inf))
