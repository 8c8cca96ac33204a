"""The model as the sampler sees it.

With n respondents, q items, m factors, p covariates and G processes on S sites, it is two linear
layers, with respondents along the last axis::

    factors = [effects | loadings | L] @ [covariates; fields at each respondent; noise]
    links = items @ [1; factors]
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from leanfit._core.arrays import Array, Bools, Floats, Ints
from leanfit.spatial.vecchia.table import RangeTable


class Blocks(NamedTuple):
    """A flat vector over the sampler's coordinates, and a view of each part of it.

    Attributes
    ----------
    flat : ndarray
    fields : ndarray of shape (G, S)
        Whitened.
    noise : ndarray of shape (m, n)
        The residuals are L times this.
    items : ndarray of shape (q, 1 + m)
        Easiness, then discrimination.
    effects : ndarray of shape (m, p)
    loadings, ranges : ndarray of shapes (m, G) and (G,)
        Logarithms.
    partials : ndarray of shape (m, m)
    """

    flat: Floats
    fields: Floats
    noise: Floats
    items: Floats
    effects: Floats
    loadings: Floats
    ranges: Floats
    partials: Floats

    @classmethod
    def zeros(cls, n: int, q: int, m: int, p: int, n_processes: int, n_sites: int) -> Self:
        """Lay out a vector of zeros."""
        G = n_processes
        shapes = [(G, n_sites), (m, n), (q, 1 + m), (m, p), (m, G), (G,), (m, m)]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        flat = np.zeros(ends[-1])
        return cls(flat, *map(np.reshape, np.split(flat, ends[:-1]), shapes))

    def copy(self) -> Self:
        """Return the same values in new memory."""
        (m, n), (q, _), (_, p) = self.noise.shape, self.items.shape, self.effects.shape
        twin = self.zeros(n, q, m, p, *self.fields.shape)
        twin.flat[:] = self.flat
        return twin

    @property
    def n_latent(self) -> int:
        """How many coordinates come before the parameters."""
        return self.fields.size + self.noise.size


class Model(NamedTuple):
    """Data, structure and priors.

    Attributes
    ----------
    signs : ndarray of shape (q, n)
        1 for a yes, -1 for a no, 0 for no answer.
    covariates : ndarray of shape (p, n)
    sites : ndarray of shape (n,)
        Each respondent's.
    table : RangeTable
    free : Blocks
        1 where a coordinate is sampled. The others stay 0, or for a loading, absent.
    means, precisions : Blocks
        Of the normal priors. The fields and partials have other priors, and a precision of 0.
    residual_sds, lkj_powers : ndarray of shape (m,)
    directions : ndarray of shape (q + p, m)
        The user's prior mean of each discrimination and effect, over its variance. Each factor is
        reported in the direction that agrees with its column. Sampling does not use them.
    """

    signs: Array
    covariates: Floats
    sites: Ints
    table: RangeTable
    free: Blocks
    means: Blocks
    precisions: Blocks
    residual_sds: Floats
    lkj_powers: Floats
    directions: Floats


def own_process(loading_mask: Array, factor: int) -> int | None:
    """Return a process that loads on `factor` alone, if there is one."""
    own = np.flatnonzero(loading_mask[factor] * (loading_mask.sum(axis=0) == 1))
    return int(own[0]) if len(own) else None


def linked_factors(loading_mask: Array) -> Bools:
    """Return a mask for each set of factors that shared processes connect."""
    count, labels = connected_components(loading_mask @ loading_mask.T)
    return labels == np.arange(count)[:, None]


def anchored_factors(model: Model) -> Bools:
    """Tell for each factor whether its priors prefer one of its two directions."""
    return np.abs(np.vstack([model.means.items[:, 1:], model.means.effects.T])).sum(axis=0) > 0
