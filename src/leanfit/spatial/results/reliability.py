"""How much the data say of a site: 0 if nothing, and 1 if they fix its value."""

from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from leanfit._core.arrays import Floats, Ints
from leanfit.spatial.results.posterior import location_roots


class Moments(NamedTuple):
    """Means and variances over the draws."""

    means: Floats
    variances: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Reduce the leading axes of chains and draws."""
        return cls(values.mean(axis=(0, 1), dtype=float), values.var(axis=(0, 1), dtype=float))


def reliabilities(sites: Moments, unknown: Moments) -> Floats:
    """Return 1 minus the ratio of two mean squared distances from each site's mean.

    They are those of the site's own draws, and of an `unknown` place's, which has no data near it.
    """
    distances = unknown.variances + (sites.means - unknown.means) ** 2
    ratios = sites.variances / np.maximum(distances, np.finfo(float).tiny)
    return np.maximum(1 - ratios, 0, dtype=np.float32)


def place_variances(draws: xr.Dataset, weights: Floats) -> Floats:
    """Return each draw's variance at an unknown place of some weighted sums of the factors."""
    variances = ((weights @ draws["loadings"].to_numpy()) ** 2).sum(axis=-1)
    if "location_sd" in draws:
        variances += ((weights @ location_roots(draws)) ** 2).sum(axis=-1)
    return np.asarray(variances)


class PlaceScale(NamedTuple):
    """Each draw's mean over the survey and prior sd of what a place adds to the varying factors.

    The data fix neither, so a site's reliability is judged on values that they standardise.
    """

    factors: Ints
    centres: Floats
    sds: Floats

    @classmethod
    def of(cls, draws: xr.Dataset) -> Self:
        """Measure the draws of a spatial model."""
        sds = np.sqrt(place_variances(draws, np.eye(draws.sizes["factor"])))
        processes = draws["field"].to_numpy().mean(axis=2, keepdims=True, dtype=float)
        centres = np.vecdot(draws["loadings"].to_numpy(), processes)
        factors = np.flatnonzero(sds.all(axis=(0, 1)))
        return cls(factors, *(x[:, :, None, factors].astype(np.float32) for x in (centres, sds)))

    def reliabilities(self, effects: Floats) -> Floats:
        """Return each site's mean over the factors, from (chain, draw, site, factor) effects."""
        sites = Moments.of((effects[..., self.factors] - self.centres) / self.sds)
        means, variances = Moments.of(-self.centres / self.sds)
        return np.asarray(reliabilities(sites, Moments(means, variances + 1)).mean(axis=-1))
