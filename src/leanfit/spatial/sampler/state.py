"""The unknowns on their natural scales, and their way to and from the sampler's coordinates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leanfit._core.arrays import Floats
from leanfit.spatial.sampler.correlation import partials_of
from leanfit.spatial.sampler.density import Layers
from leanfit.spatial.sampler.fields import Whitening, whiten
from leanfit.spatial.sampler.model import Blocks, Model


@dataclass
class State:
    """One value of every unknown.

    Attributes
    ----------
    easiness : ndarray of shape (q,)
    discrimination : ndarray of shape (q, m)
    effects : ndarray of shape (m, p)
    loadings : ndarray of shape (m, G)
    log_ranges : ndarray of shape (G,)
    root : ndarray of shape (m, m)
        L, the Cholesky root of the residual covariance.
    fields : ndarray of shape (G, S)
    residuals : ndarray of shape (m, n)
    signs : ndarray of shape (m,)
        -1 for each factor that has been reflected an odd number of times.
    """

    easiness: Floats
    discrimination: Floats
    effects: Floats
    loadings: Floats
    log_ranges: Floats
    root: Floats
    fields: Floats
    residuals: Floats
    signs: Floats

    @classmethod
    def read(cls, position: Blocks, values: Layers, signs: Floats) -> Self:
        """Copy the state at `position`, where the density was last evaluated."""
        p, G = position.effects.shape[1], len(position.fields)
        items, weights = position.items.copy(), values.weights.copy()
        effects, loadings, root = weights[:, :p], weights[:, p : p + G], weights[:, p + G :]
        return cls(
            items[:, 0],
            items[:, 1:],
            effects,
            loadings,
            position.ranges.copy(),
            root,
            values.fields.copy(),
            root @ position.noise,
            signs.copy(),
        )

    def write(self, model: Model, whitening: Whitening, position: Blocks) -> None:
        """Set `position` to this state."""
        for g, (log_range, w) in enumerate(zip(self.log_ranges, self.fields, strict=True)):
            position.fields[g] = whiten(model.table.neighbours, whitening, g, log_range, w)
        position.noise[:] = self.noise
        position.items[:, 0], position.items[:, 1:] = self.easiness, self.discrimination
        position.effects[:], position.ranges[:] = self.effects, self.log_ranges
        position.loadings[:] = log_loadings(self.loadings)
        position.partials[:] = partials_of(self.root)

    @property
    def noise(self) -> Floats:
        """The residuals, whitened by their prior."""
        return np.linalg.inv(self.root) @ self.residuals

    def links(self, model: Model) -> Floats:
        """Return the (q, n) links."""
        spatial = (self.loadings @ self.fields)[:, model.sites]
        factors = self.effects @ model.covariates + spatial + self.residuals
        return self.easiness[:, None] + self.discrimination @ factors


def log_loadings(loadings: Floats) -> Floats:
    """Return the log of each loading, and 0 for one that is absent."""
    return np.log(loadings + (loadings == 0))
