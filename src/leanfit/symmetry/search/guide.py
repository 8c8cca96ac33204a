"""A smooth guide to where symmetries may lie.

On the true objective a partly right symmetry scores no better than a wrong one. Matching the
entries of the covariance's logarithm gives partial credit, and so shows the way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.symmetry.search.objective import PriorAndData

_PARTNERS = 6
# Keeps the noisy small eigenvalues from dominating the logarithm.
_FLOOR = 0.15


class Guide(NamedTuple):
    """The standardised logarithm of the posterior scale, in single precision for speed.

    Attributes
    ----------
    links : ndarray of shape (p, p)
        Its entries off the diagonal, with mean 0 and variance 1; the diagonal is zero.
    levels : ndarray of shape (p,)
        Its centred diagonal, on the same scale.
    """

    links: Floats
    levels: Floats

    def partners(self) -> Ints:
        """List for each column those whose sorted links are most like its own."""
        profiles = np.column_stack([np.sort(self.links), self.levels])
        lengths = (profiles**2).sum(axis=1)
        distances = lengths[:, None] + lengths - 2 * profiles @ profiles.T
        np.fill_diagonal(distances, np.inf)
        nearest: Ints = distances.argsort(kind="stable")
        return nearest[:, : min(_PARTNERS, len(lengths) - 1)]


def guide_for(samples: Sequence[PriorAndData]) -> Guide:
    """Build the guide to the samples' average, weighted by their degrees of freedom."""
    size, dof = len(samples[0].scatter), max(sum(sample.dof for sample in samples), 1)
    scales = [sample.posterior_scale for sample in samples]
    average = sum(
        s.dof / dof * size / np.trace(scale) * scale
        for s, scale in zip(samples, scales, strict=True)
    )
    values, vectors = np.linalg.eigh(average)
    logarithm = (vectors * np.log(values + min(1, _FLOOR * size / dof))) @ vectors.T
    levels = logarithm.diagonal() - logarithm.diagonal().mean()
    apart = ~np.eye(size, dtype=np.bool_)
    links = np.where(apart, logarithm - logarithm[apart].mean(), 0)
    spread = max(links[apart].std(), 1e-6 * levels.std(), 1e-12)
    return Guide((links / spread).astype(np.float32), (levels / spread).astype(np.float32))
