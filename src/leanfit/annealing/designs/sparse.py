"""A sparse X, and working sets that are centred implicitly and so stay sparse."""

from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.annealing.designs.base import ALL, ColumnMoments
from leanfit.annealing.designs.dense import DenseMatrix

# Implicit centring of a mean of this many standard deviations would start to cancel. Such a column
# has hardly any zeros, so centring its values instead costs no memory.
_LARGE_MEAN = 10
# Where each line starts, and the position and value of each stored entry.
Arrays = tuple[Ints, Ints, Array]


class SparseMatrix:
    """A `Matrix` in CSR or CSC format, without duplicate entries."""

    def __init__(self, values: Any) -> None:
        self._values, self.shape, self.dtype = values, values.shape, values.dtype
        self._lines = _Lines(values)
        self._by_column = values.format == "csc"

    def moments(self, weights: Floats, vector: Floats) -> ColumnMoments:
        """Summarise the columns under `weights`, which sum to 1."""
        sums = np.zeros((self.shape[1], 5))
        _scan(self._lines.arrays, self._by_column, weights, vector, sums)
        means, squares, products, lowest, highest = sums.T
        products = products - vector.sum() * means
        moments = np.array([means, squares - means**2, products, lowest, highest])
        full = np.flatnonzero(means**2 > _LARGE_MEAN**2 * moments[1])
        if len(full):
            block = DenseMatrix(self._values[:, full].toarray(), n_jobs=1)
            moments[:, full] = block.moments(weights, vector)
        return ColumnMoments(*moments)

    def correlate(self, vectors: Floats) -> Floats:
        """Return ``vectors @ X``."""
        multiply = self._lines.dot if self._by_column else self._lines.add
        return multiply(self._lines.all_indices, vectors)

    def combine(self, coefs: Floats) -> Floats:
        """Return ``coefs @ X.T``."""
        multiply = self._lines.add if self._by_column else self._lines.dot
        return multiply(self._lines.all_indices, coefs)

    def take(self, columns: Ints) -> Any:
        """Return some columns as they are."""
        return self._values[:, columns]

    def gather(
        self, rows: Ints, columns: Ints, centres: Floats, factors: Floats, dtype: DTypeLike
    ) -> "SparseWorkingSet":
        """Copy ``(X[rows, columns] - centres) * factors``; column -1, if first, is all ones."""
        block = sparse.csc_array(self._values[:, columns], dtype=np.float64)
        if len(rows) < self.shape[0]:
            block = block[rows]
        full = np.abs(centres * factors) > _LARGE_MEAN
        if full.any():
            ones = sparse.csc_array(np.ones((len(rows), 1)))
            block = block - ones @ sparse.csc_array([centres * full])
        is_intercept = columns < 0
        block.data *= np.repeat(np.where(is_intercept, 0, factors), np.diff(block.indptr))
        block.eliminate_zeros()
        return SparseWorkingSet(block, np.where(is_intercept, 1, -centres * factors * ~full))


class SparseWorkingSet:
    """A `WorkingSet` whose columns are each a sparse vector plus a constant."""

    def __init__(self, columns: Any, constants: Floats) -> None:
        self._columns = columns
        self._lines = _Lines(columns)
        self._constants = constants

    def correlate(self, indices: Ints, vectors: Floats) -> Floats:
        """Return the product of each vector with each chosen column."""
        totals = vectors.sum(axis=1, keepdims=True)
        return self._lines.dot(indices, vectors) + totals * self._constants[indices]

    def combine(self, indices: Ints, coefs: Floats) -> Floats:
        """Return the chosen columns' linear combinations."""
        sums = self._lines.add(indices, coefs)
        sums += (coefs @ self._constants[indices])[:, None]
        return sums

    def gram(self, indices: Ints, weights: Floats) -> Floats:
        """Return the chosen columns' weighted products with each other."""
        return self.cross(indices, indices, weights)

    def cross(self, indices: Ints, others: Ints, weights: Floats) -> Floats:
        """Return the weighted products of the chosen columns (rows) with the `others`."""
        products, scratch = np.empty((len(indices), len(others))), np.zeros(len(weights))
        _cross(self._lines.arrays, indices, others, weights, scratch, products)
        products += self._lines.dot(indices, weights[None]).T * self._constants[others]
        products += self._constants[indices, None] * self.correlate(others, weights[None])
        return products

    def block(self, indices: Ints | slice = ALL, rows: Ints | slice = ALL) -> Floats:
        """Return some rows of the chosen columns as a dense array, with one column for each row."""
        return self._columns[:, indices][rows].toarray().T + self._constants[indices, None]

    def power_sums(self, weights: Floats, power: Literal[2, 4]) -> Floats:
        """Return each column's weighted sum of squares, or of fourth powers."""
        sums = weights.sum() * self._constants**power
        _add_powers(self._lines.arrays, self._constants, weights, power, sums)
        return sums


@kernel
def _scan(arrays: Arrays, by_column: bool, weights: Floats, vector: Floats, sums: Floats) -> None:
    """Tally each column's weighted values and squares, products with `vector`, and extremes."""
    for line in range(len(arrays[0]) - 1):
        positions, values = _entries(arrays, line)
        if by_column:
            tally = (0.0, 0.0, 0.0, 0.0, 0.0)
            for entry in range(len(values)):
                row = np.uintp(positions[entry])
                tally = _tally(tally, values[entry], weights[row], vector[row])
            sums[line, 0], sums[line, 1], sums[line, 2], sums[line, 3], sums[line, 4] = tally
            continue
        weight, factor = weights[line], vector[line]
        for entry in range(len(values)):
            own = sums[np.uintp(positions[entry])]
            own[0], own[1], own[2], own[3], own[4] = _tally(own, values[entry], weight, factor)


@step
def _tally(
    sums: Any, stored: Any, weight: float, factor: float
) -> tuple[float, float, float, float, float]:
    value = np.float64(stored)
    counted = value if weight > 0 else 0.0
    first, second = sums[0] + weight * value, sums[1] + weight * value * value
    return first, second, sums[2] + factor * value, min(sums[3], counted), max(sums[4], counted)


@kernel
def _add_powers(
    arrays: Arrays, constants: Floats, weights: Floats, power: int, sums: Floats
) -> None:
    """Correct the sums of powers of the constants, for the rows that have a stored entry."""
    for column in range(len(sums)):
        rows, values = _entries(arrays, column)
        constant = constants[column]
        for entry in range(len(values)):
            change = (values[entry] + constant) ** power - constant**power
            sums[column] += weights[rows[entry]] * change


class _Lines:
    """The stored entries of a CSR or CSC matrix, read in place."""

    def __init__(self, matrix: Any) -> None:
        self.arrays: Arrays = matrix.indptr, matrix.indices, matrix.data
        self.all_indices = np.arange(len(matrix.indptr) - 1)
        self.length = matrix.shape[1 if matrix.format == "csr" else 0]

    def dot(self, indices: Ints, vectors: Floats) -> Floats:
        """Return the product of each vector with each of the lines `indices`."""
        products = np.empty((len(vectors), len(indices)))
        _dot(self.arrays, indices, np.ascontiguousarray(vectors, np.float64), products)
        return products

    def add(self, indices: Ints, multiples: Floats) -> Floats:
        """Return linear combinations of the lines `indices`."""
        sums = np.zeros((len(multiples), self.length))
        _add(self.arrays, indices, np.ascontiguousarray(multiples, np.float64), sums)
        return sums


@step
def _entries(arrays: Arrays, line: int) -> tuple[Ints, Array]:
    """Return the positions and values stored in one line."""
    starts, positions, values = arrays
    return positions[starts[line] : starts[line + 1]], values[starts[line] : starts[line + 1]]


@step
def _line_product(arrays: Arrays, line: int, vector: Floats) -> float:
    positions, values = _entries(arrays, line)
    total = 0.0
    for entry in range(len(values)):
        total += values[entry] * vector[np.uintp(positions[entry])]
    return total


@kernel
def _dot(arrays: Arrays, indices: Ints, vectors: Floats, products: Floats) -> None:
    for output in range(len(vectors)):
        for index in range(len(indices)):
            products[output, index] = _line_product(arrays, indices[index], vectors[output])


@kernel
def _add(arrays: Arrays, indices: Ints, multiples: Floats, sums: Floats) -> None:
    for output in range(len(sums)):
        for index in range(len(indices)):
            positions, values = _entries(arrays, indices[index])
            multiple = multiples[output, index]
            for entry in range(len(values)):
                sums[output, np.uintp(positions[entry])] += multiple * values[entry]


@kernel
def _cross(
    arrays: Arrays, indices: Ints, others: Ints, weights: Floats, scratch: Floats, products: Floats
) -> None:
    for index in range(len(indices)):
        positions, values = _entries(arrays, indices[index])
        for entry in range(len(values)):
            scratch[positions[entry]] = weights[positions[entry]] * values[entry]
        for other in range(len(others)):
            products[index, other] = _line_product(arrays, others[other], scratch)
        for entry in range(len(values)):
            scratch[positions[entry]] = 0.0
