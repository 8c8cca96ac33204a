"""Linear algebra on very many small matrices.

A matrix's rows and columns are the first two axes, and a vector's entries the first. Each step is
then one NumPy operation on all the matrices, where LAPACK would need a call for each.
"""

import numpy as np

from leanfit._core.arrays import Floats

# In single precision a smaller pivot is rounding error, and could be negative.
_LEAST_PIVOT = 1e-6


def cholesky(matrices: Floats) -> Floats:
    """Return the lower triangular L for which L L' is each positive definite matrix."""
    L = np.zeros_like(matrices)
    for k in range(len(L)):
        column = matrices[k:, k] - _dot(L[k:, :k].swapaxes(0, 1), L[k, :k])
        L[k, k] = np.sqrt(np.maximum(column[0], _LEAST_PIVOT * matrices[k, k]))
        L[k + 1 :, k] = column[1:] / L[k, k]
    return L


def solve(L: Floats, vectors: Floats) -> Floats:
    """Return x for which L x is each vector."""
    x = np.empty((len(L), *np.broadcast_shapes(L.shape[2:], vectors.shape[1:])), L.dtype)
    for k in range(len(L)):
        np.divide(vectors[k] - _dot(L[k, :k], x[:k]), L[k, k], out=x[k])
    return x


def solve_transposed(L: Floats, vectors: Floats) -> Floats:
    """Return x for which L' x is each vector."""
    return solve(L.swapaxes(0, 1)[::-1, ::-1], vectors[::-1])[::-1]


def inverse_of_product(L: Floats) -> Floats:
    """Return the inverse of L L'."""
    identity = np.eye(len(L), dtype=L.dtype).reshape(L.shape[:2] + (1,) * (L.ndim - 2))
    inverse = solve(L, identity)
    return np.asarray(_dot(inverse[:, :, None], inverse[:, None]))


def log_determinant(L: Floats) -> Floats:
    """Return that of L."""
    return np.asarray(np.log(L.diagonal()).sum(axis=-1))


def squared_length(vectors: Floats) -> Floats:
    """Return the sum of each vector's squares."""
    return np.asarray(_dot(vectors, vectors))


def _dot(first: Floats, second: Floats) -> Floats | float:
    return np.einsum("k...,k...->...", first, second) if len(first) else 0.0
