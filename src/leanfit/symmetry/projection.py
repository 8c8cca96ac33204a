"""Projection of a matrix onto those that a permutation leaves unchanged, and its posterior mean.

A permutation of the columns also permutes the entries, (i, j) to (σi, σj). The cycles of entries
are the orbits, and the projection is the mean over each.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from leanfit._core.arrays import Floats, Ints
from leanfit._core.threads import ordered_map, row_slices
from leanfit.symmetry.permutation import PermutationLike, as_permutation
from leanfit.symmetry.results import SubgroupProbabilities
from leanfit.symmetry.samples import column_labels, in_column_order

# Subgroups less probable than this, beside the best, cannot change the sum in double precision.
_NEGLIGIBLE = 1e-22
# With a quarter as many, a second thread gained nothing, as Python took too much of each task.
_ENTRIES_PER_TASK = 2**17


def project(S: ArrayLike, permutation: PermutationLike) -> Floats:
    """Replace each entry of `S` by its mean over the entries that `permutation` maps it to.

    For a sample covariance this is the maximum-likelihood estimate under the symmetry. It costs
    O(p² log p) whatever the order of the permutation.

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
    labels = column_labels(S)
    matrix = np.asarray(in_column_order("S", S, labels), dtype=np.float64)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"S must be a square matrix; got shape {matrix.shape}.")
    image = as_permutation(permutation, len(matrix), labels).image
    orbits = _orbits(np.add.outer(image * len(image), image).reshape(1, -1))
    return _orbit_means(matrix.reshape(-1, 1), orbits, np.ones(1)).reshape(matrix.shape)


def average_projections(
    matrices: Floats, probabilities: SubgroupProbabilities, n_jobs: int | None = 1
) -> Floats:
    """Return Σ P(G)·Π_G(M) for a symmetric matrix M, or for a stack of shape (p, p, count)."""
    relevant = probabilities.weights > _NEGLIGIBLE * probabilities.weights.max()
    images, weights = probabilities.images[relevant], probabilities.weights[relevant]
    size = len(matrices)
    # An entry and its mirror image count as one, which halves the work.
    rows, columns = np.tril_indices(size)
    numbers = np.empty((size, size), dtype=np.intp)
    numbers[rows, columns] = numbers[columns, rows] = np.arange(len(rows))
    entries = matrices[rows, columns].reshape(len(rows), -1)
    # The average is linear, so for very many matrices it is cheaper to apply it to a basis.
    by_basis = entries.shape[1] > len(entries)
    values = np.eye(len(entries)) if by_basis else entries

    def add_up(subgroups: slice) -> Floats:
        batch = images[subgroups].astype(np.intp)
        successors = numbers.take((batch * size).take(rows, 1) + batch.take(columns, 1))
        return _orbit_means(values, _orbits(successors), weights[subgroups])

    tasks = row_slices(len(weights), max(1, _ENTRIES_PER_TASK // len(entries)))
    mean = sum(ordered_map(add_up, tasks, n_jobs), np.zeros_like(values)) / weights.sum()
    return (mean @ entries if by_basis else mean)[numbers].reshape(matrices.shape)


def _orbits(successors: Ints) -> Ints:
    """Give a number to each cycle of some permutations, the rows of `successors`, in order.

    Each pass doubles the length of the path over which an entry knows the least index.
    """
    count, size = successors.shape
    successors = (successors + size * np.arange(count)[:, None]).ravel()
    least = indices = np.arange(count * size, dtype=np.int32 if count * size < 2**31 else np.int64)
    while ((least_ahead := least.take(successors)) < least).any():
        least = np.minimum(least, least_ahead)
        successors = successors.take(successors)
    numbers = np.cumsum(least == indices, dtype=indices.dtype) - 1
    return numbers.take(least).reshape(count, size)


def _orbit_means(values: Floats, orbits: Ints, weights: Floats) -> Floats:
    """Replace each row of `values` by its orbit's mean; add up the permutations by `weights`."""
    sizes = np.bincount(orbits.ravel())
    starts = np.arange(0, orbits.size + 1, len(orbits), dtype=orbits.dtype)
    membership = csr_array(
        (np.ones(orbits.size), orbits.T.ravel(), starts), (len(values), len(sizes))
    )
    orbit_weights = weights.repeat(np.diff(orbits[:, 0], append=len(sizes)))
    means = membership.T @ values
    means /= (sizes / orbit_weights)[:, None]
    return membership @ means
