"""Fisher's discriminant directions, as combinations of the class means."""

from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats

# Between-class variance this small beside the largest is rounding.
_NEGLIGIBLE = 1e-14


class Fisher(NamedTuple):
    """The leading discriminants of class means M (one a column) under a covariance Σ.

    Attributes
    ----------
    combinations : ndarray of shape (K, q)
        The directions are Σ⁻¹ M @ combinations, and have unit variance within classes.
    flattening : ndarray of shape (K, K)
        M @ flattening are the means projected onto the directions' span.
    variances : ndarray of shape (K,)
        The between-class variance along every direction, the largest first.
    """

    combinations: Floats
    flattening: Floats
    variances: Floats


def fisher(products: Floats, priors: Floats, rank: int) -> Fisher:
    """Solve Fisher's problem from `products` = MᵀΣ⁻¹M, or from a stack of such matrices."""
    centring = np.eye(len(priors)) - priors[:, None]
    weighted = centring * np.sqrt(priors)
    variances, vectors = np.linalg.eigh(weighted.T @ products @ weighted)
    variances, vectors = variances[..., ::-1], vectors[..., ::-1]
    variances = np.where(variances > _NEGLIGIBLE * np.abs(variances[..., :1]), variances, 0)
    spreads = np.sqrt(np.where(variances > 0, variances, np.inf))
    combinations = weighted @ vectors[..., :rank] / spreads[..., None, :rank]
    coordinates = combinations.mT @ products @ centring
    signs = _signs(coordinates)
    flattening = priors[:, None] + combinations @ coordinates
    return Fisher(combinations * signs[..., None, :], flattening, variances)


def _signs(coordinates: Floats) -> Floats:
    """Point each axis away from the first class that is clearly off its centre."""
    magnitudes = np.abs(coordinates)
    first = (magnitudes > 1e-3 * magnitudes.max(axis=-1, keepdims=True)).argmax(axis=-1)
    return np.where(np.take_along_axis(coordinates, first[..., None], -1)[..., 0] > 0, -1.0, 1.0)
