"""Algebra on the diagonal blocks of a matrix, one for each term.

Blocks are stored in an array with a row for each column, whose first entries are those within its
term. For terms of one column, that is the diagonal.
"""

from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.annealing.designs.base import WorkingSet
from leanfit.annealing.designs.dense import DenseWorkingSet
from leanfit.annealing.designs.gram_schmidt import subtract
from leanfit.annealing.solvers.grouping import TermBlocks


def block_products(left: Floats, right: Floats, blocks: TermBlocks) -> Floats:
    """Return the blocks of ``left @ right.T``, which must be symmetric."""
    if blocks.width == 1:
        return np.einsum("ij,ij->i", left, right)[:, None]
    products = np.zeros((len(left), blocks.width))
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    _block_products(left, right, blocks.starts, products)
    return products


def block_grams(
    working_set: WorkingSet, indices: Ints, weights: Floats, blocks: TermBlocks
) -> Floats:
    """Return the blocks of some columns' weighted Gram matrix."""
    if blocks.width == 1:
        return working_set.power_sums(weights, 2)[indices, None]
    if not isinstance(working_set, DenseWorkingSet):
        grams = np.zeros((len(indices), blocks.width))
        for first, last in pairwise(blocks.starts):
            grams[first:last, : last - first] = working_set.gram(indices[first:last], weights)
        return grams
    columns = working_set.block(indices)
    columns *= np.sqrt(weights, dtype=columns.dtype)
    return block_products(columns, columns, blocks)


def kurtoses(working_set: WorkingSet, weights: Floats, blocks: TermBlocks) -> Floats:
    """Return the kurtosis of each column's term: Mardia's, shifted to be 3 for a normal one."""
    if blocks.width == 1:
        return working_set.power_sums(weights, 4)
    widths, moments = np.diff(blocks.starts), np.empty(len(blocks.thresholds))
    if isinstance(working_set, DenseWorkingSet):
        _fourth_moments(
            working_set.block(), weights, blocks.starts, np.empty(len(weights)), moments
        )
    else:
        terms = (working_set.block(np.arange(*each)) for each in pairwise(blocks.starts))
        moments[:] = [np.einsum("ij,ij->j", each, each) ** 2 @ weights for each in terms]
    return np.repeat(moments / widths - widths + 1, widths)


def whitened(covariance: Floats, blocks: TermBlocks, rows: Floats) -> Floats:
    """Divide each term's `rows` by the Cholesky factor of its block of `covariance`."""
    if blocks.width == 1:
        return rows / np.sqrt(covariance.diagonal())[:, None]
    terms = np.repeat(np.arange(len(blocks.thresholds)), np.diff(blocks.starts))
    factor = lapack.dpotrf(covariance * (terms == terms[:, None]), lower=True)[0]
    return lapack.dtrtri(factor, lower=True)[0] @ rows


@step
def quadratic_form(matrix: Floats, vectors: Floats, width: int) -> float:
    """Return Σ v A⁻¹ v over the first `width` columns of `vectors`, overwriting both arrays.

    A is the upper triangle of the first `width` rows and columns of `matrix`.
    """
    total = 0.0
    for a in range(width):
        pivot = matrix[a, a]
        for output in range(len(vectors)):
            multiple = vectors[output, a] / pivot
            total += multiple * vectors[output, a]
            for b in range(a + 1, width):
                vectors[output, b] -= multiple * matrix[a, b]
        for b in range(a + 1, width):
            subtract(matrix[b, b:width], matrix[a, b] / pivot, matrix[a, b:width])
    return total


@kernel
def _block_products(left: Floats, right: Floats, starts: Ints, products: Floats) -> None:
    for term in range(len(starts) - 1):
        first = starts[term]
        for a in range(first, starts[term + 1]):
            for b in range(a, starts[term + 1]):
                total = left.dtype.type(0)
                for i in range(left.shape[1]):
                    total += left[a, i] * right[b, i]
                products[a, b - first] = products[b, a - first] = total


@kernel
def _fourth_moments(
    columns: Floats, weights: Floats, starts: Ints, squares: Floats, moments: Floats
) -> None:
    for term in range(len(moments)):
        squares[:] = 0.0
        for column in columns[starts[term] : starts[term + 1]]:
            for i in range(len(squares)):
                squares[i] += column[i] * column[i]
        total = 0.0
        for i in range(len(squares)):
            total += weights[i] * squares[i] * squares[i]
        moments[term] = total
