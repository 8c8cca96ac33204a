"""Rotation criteria, which choose among the factors that fit equally well.

Each takes the (item, factor) loadings of uncorrelated factors θ, and returns a matrix R with rows
of length 1. The rotated factors are ``R @ θ``, their loadings ``loadings @ inv(R)``, and their
correlations ``R @ R.T``.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize

from leanfit._core.arrays import Floats

_VARIMAX_PASSES = 200
# The usual value. With 0.003 or 0.05, planted loadings were recovered less well.
_GEOMIN_OFFSET = 0.01


def varimax(loadings: Floats) -> Floats:
    """Maximise the variance of the squared loadings, keeping R orthogonal (Kaiser, 1958)."""
    axes = principal(loadings).T
    for _ in range(_VARIMAX_PASSES):
        rotated = loadings @ axes
        axes = nearest_orthogonal(loadings.T @ (rotated**3 - rotated * (rotated**2).mean(axis=0)))
    return axes.T


def principal(loadings: Floats) -> Floats:
    """Let each factor explain the most that it can of what the stronger ones leave."""
    return np.asarray(np.linalg.eigh(loadings.T @ loadings)[1].T)


def nearest_orthogonal(matrices: Floats) -> Floats:
    """Return the orthogonal matrix that is nearest to each, by least squares."""
    left, _, right = np.linalg.svd(matrices)
    return left @ right


def unit_rows(matrices: Floats) -> Floats:
    """Scale each row to length 1."""
    return np.asarray(matrices / np.linalg.norm(matrices, axis=-1, keepdims=True))


def _oblique(criterion: Callable[[Floats], tuple[float, Floats]], loadings: Floats) -> Floats:
    """Minimise a criterion of the rotated loadings, starting from varimax."""
    start = varimax(loadings)

    def value_and_gradient(entries: Floats) -> tuple[float, Floats]:
        rows = entries.reshape(start.shape)
        R = unit_rows(rows)
        inverse = np.linalg.inv(R)
        value, gradient = criterion(rotated := loadings @ inverse)
        d_R = -rotated.T @ gradient @ inverse.T
        d_rows = (d_R - R * np.vecdot(d_R, R)[:, None]) / np.vecdot(rows, R)[:, None]
        return value, d_rows.ravel()

    found = minimize(value_and_gradient, start.ravel(), jac=True, method="BFGS", tol=1e-7)
    return unit_rows(found.x.reshape(start.shape))


def _geomin(loadings: Floats) -> tuple[float, Floats]:
    """Sum each item's geometric mean of squared loadings (Yates, 1987; Browne, 2001)."""
    squares = loadings**2 + _GEOMIN_OFFSET
    means = np.exp(np.log(squares).mean(axis=1, keepdims=True))
    return means.sum(), 2 * loadings / squares * means / loadings.shape[1]


def _quartimin(loadings: Floats) -> tuple[float, Floats]:
    """Sum the products of an item's squared loadings on two factors: oblimin with gamma = 0."""
    squares = loadings**2
    others = squares.sum(axis=1, keepdims=True) - squares
    return (squares * others).sum() / 4, loadings * others


ROTATIONS: dict[str, Callable[[Floats], Floats]] = {
    "geomin": partial(_oblique, _geomin),
    "oblimin": partial(_oblique, _quartimin),
    "principal": principal,
    "varimax": varimax,
}
