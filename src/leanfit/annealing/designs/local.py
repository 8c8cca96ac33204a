"""X in memory or in a memory map, as it is or with a few columns clipped."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from leanfit._core.arrays import Array, Floats, Ints
from leanfit.annealing.designs.base import ColumnMoments, Matrix, WorkingSet
from leanfit.annealing.designs.dense import DenseMatrix
from leanfit.annealing.designs.sparse import SparseMatrix


def local_matrix(values: Any, n_jobs: int | None) -> Matrix:
    """Wrap an array, or a CSR or CSC matrix."""
    if not sparse.issparse(values):
        return DenseMatrix(values, n_jobs)
    # Numba cannot read long doubles.
    return SparseMatrix(values.astype(float) if values.dtype.itemsize > 8 else values)


def column_entries(block: Any) -> list[tuple[Ints | slice, Array]]:
    """Return the rows and values that each column of a dense or sparse block stores."""
    if not sparse.issparse(block):
        return [(slice(None), column) for column in block.T]
    block = sparse.csc_array(block)
    return [(block.indices[a:b], block.data[a:b]) for a, b in pairwise(block.indptr)]


class ClippedMatrix:
    """A `Matrix` whose sorted `columns` are those of `copies`, which are sparse if it is."""

    def __init__(self, matrix: Matrix, columns: Ints, copies: Any) -> None:
        self.shape, self.dtype = matrix.shape, matrix.dtype
        self._matrix, self._columns = matrix, columns
        self._copies = local_matrix(copies, n_jobs=1)
        self._is_clipped = np.bincount(columns, minlength=self.shape[1]) > 0

    def moments(self, weights: Floats, vector: Floats) -> ColumnMoments:
        """Summarise the columns under `weights`, which sum to 1."""
        moments = np.array(self._matrix.moments(weights, vector))
        moments[:, self._columns] = self._copies.moments(weights, vector)
        return ColumnMoments(*moments)

    def correlate(self, vectors: Floats) -> Floats:
        """Return ``vectors @ X``."""
        products = self._matrix.correlate(vectors)
        products[:, self._columns] = self._copies.correlate(vectors)
        return products

    def combine(self, coefs: Floats) -> Floats:
        """Return ``coefs @ X.T``."""
        others = coefs.copy()
        others[:, self._columns] = 0
        return self._matrix.combine(others) + self._copies.combine(coefs[:, self._columns])

    def take(self, columns: Ints) -> Any:
        """Return some columns, clipped."""
        block, is_clipped = self._matrix.take(columns), self._is_clipped[columns]
        copies = self._copies.take(self._columns.searchsorted(columns[is_clipped]))
        if sparse.issparse(block):
            order = np.arange(len(columns))
            order[is_clipped] = len(columns) + np.arange(copies.shape[1])
            return sparse.hstack([block, copies], format="csc")[:, order]
        block = block.astype(np.result_type(block, np.float32), copy=False)
        block[:, is_clipped] = copies
        return block

    def gather(
        self, rows: Ints, columns: Ints, centres: Floats, factors: Floats, dtype: DTypeLike
    ) -> WorkingSet:
        """Copy ``(X[rows, columns] - centres) * factors``; column -1, if first, is all ones."""
        if not self._is_clipped[columns[columns >= 0]].any():
            return self._matrix.gather(rows, columns, centres, factors, dtype)
        positions = np.where(columns < 0, columns, np.arange(len(columns)))
        block = local_matrix(self.take(columns % self.shape[1]), n_jobs=1)
        return block.gather(rows, positions, centres, factors, dtype)
