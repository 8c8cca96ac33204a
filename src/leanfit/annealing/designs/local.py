"""The matrix for values that this process can address, in memory or in a memory map."""

from typing import Any

from scipy import sparse

from leanfit.annealing.designs.dense import DenseMatrix
from leanfit.annealing.designs.interfaces import Matrix
from leanfit.annealing.designs.sparse import SparseMatrix


def local_matrix(values: Any, n_jobs: int | None) -> Matrix:
    """Wrap an array, or a CSR or CSC matrix."""
    if not sparse.issparse(values):
        return DenseMatrix(values, n_jobs)
    # Numba cannot read long doubles.
    return SparseMatrix(values.astype(float) if values.dtype.itemsize > 8 else values)
