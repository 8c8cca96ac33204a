"""Projection of a matrix onto those that a permutation leaves unchanged."""

import numpy as np
from numpy.typing import ArrayLike

from leanfit._core.arrays import Floats, Ints
from leanfit.symmetry.permutation import Permutation, PermutationLike, as_permutation


def project(S: ArrayLike, permutation: PermutationLike) -> Floats:
    """Replace each entry of `S` by its mean over the entries that `permutation` maps it to.

    For a sample covariance this is the maximum-likelihood estimate under the symmetry. It costs
    O(p²) whatever the order of the permutation.

    Parameters
    ----------
    S : array-like of shape (p, p)
    permutation : Permutation, cycle text or sequence of int

    Returns
    -------
    ndarray of shape (p, p)

    Examples
    --------
    >>> project([[1.0, 0.5], [0.5, 3.0]], "(1,2)")
    array([[2. , 0.5],
           [0.5, 2. ]])
    """
    matrix = np.asarray(S, dtype=np.float64)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"S must be a square matrix; got shape {matrix.shape}.")
    orbits = _orbits(as_permutation(permutation, len(matrix))).ravel()
    totals = np.bincount(orbits, weights=matrix.ravel())
    return (totals[orbits] / np.bincount(orbits)[orbits]).reshape(matrix.shape)


def _orbits(permutation: Permutation) -> Ints:
    """Label each pair (i, j) by the least pair in its orbit, doubling the stretch walked."""
    size = permutation.size
    labels = np.arange(size * size).reshape(size, size)
    lengths = np.unique([len(cycle) for cycle in permutation.cycles])
    longest_orbit = int(np.lcm.outer(lengths, lengths).max())
    image = permutation.image
    for _ in range((longest_orbit - 1).bit_length()):
        labels = np.minimum(labels, labels[image][:, image])
        image = image[image]
    return labels
