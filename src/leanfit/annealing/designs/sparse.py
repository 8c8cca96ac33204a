"""Passes over a sparse X, and pools that stay sparse because they are centred in the algebra."""

from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.annealing.designs.compressed import Arrays, Lines, entries
from leanfit.annealing.designs.dense import DenseMatrix
from leanfit.annealing.designs.interfaces import Moments

# A mean of this many deviations would start to cancel in the algebra. Such a column has hardly any
# zeros, so centring its values instead costs no memory.
_LARGE_MEAN = 10


class SparseMatrix:
    """A `Matrix` in CSR or CSC format, without duplicate entries."""

    def __init__(self, values: Any) -> None:
        self._values, self.dtype = values, values.dtype
        self._lines = Lines(values)
        self._by_column = values.format == "csc"

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return tuple(self._values.shape)

    def moments(self, weights: Floats, vector: Floats) -> Moments:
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
        return Moments(*moments)

    def correlate(self, vectors: Floats) -> Floats:
        """Return ``vectors @ X``."""
        multiply = self._lines.dot if self._by_column else self._lines.add
        return multiply(self._lines.everyone, vectors)

    def combine(self, coefs: Floats) -> Floats:
        """Return ``coefs @ X.T``."""
        multiply = self._lines.add if self._by_column else self._lines.dot
        return multiply(self._lines.everyone, coefs)

    def take(self, columns: Ints) -> Any:
        """Return some columns as they are."""
        return self._values[:, columns]

    def gather(
        self, rows: Ints, columns: Ints, centres: Floats, factors: Floats, dtype: DTypeLike
    ) -> "SparsePool":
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
        return SparsePool(block, np.where(is_intercept, 1, -centres * factors * ~full))


class SparsePool:
    """A `Pool` whose columns are each a sparse vector plus a constant."""

    def __init__(self, columns: Any, constants: Floats) -> None:
        self._columns = columns
        self._lines = Lines(columns)
        self._constants = constants

    def correlate(self, members: Ints, vectors: Floats) -> Floats:
        """Return the product of each vector with each member."""
        totals = vectors.sum(axis=1, keepdims=True)
        return self._lines.dot(members, vectors) + totals * self._constants[members]

    def combine(self, members: Ints, coefs: Floats) -> Floats:
        """Return the members' linear combinations."""
        sums = self._lines.add(members, coefs)
        sums += (coefs @ self._constants[members])[:, None]
        return sums

    def gram(self, members: Ints, weights: Floats) -> Floats:
        """Return the members' weighted products with each other."""
        return self.cross(members, members, weights)

    def cross(self, members: Ints, others: Ints, weights: Floats) -> Floats:
        """Return the weighted products of the members (rows) with the `others`."""
        products = self._lines.cross(members, others, weights)
        products += self._lines.dot(members, weights[None]).T * self._constants[others]
        products += self._constants[members, None] * self.correlate(others, weights[None])
        return products

    def block(self, members: Ints, rows: Ints) -> Floats:
        """Return some rows of the members as a dense array, with one column for each row."""
        return self._columns[rows][:, members].toarray().T + self._constants[members, None]

    def power_sums(self, weights: Floats, power: Literal[2, 4]) -> Floats:
        """Return each column's weighted sum of squares, or of fourth powers."""
        sums = weights.sum() * self._constants**power
        _add_powers(self._lines.arrays, self._constants, weights, power, sums)
        return sums


@kernel
def _scan(arrays: Arrays, by_column: bool, weights: Floats, vector: Floats, sums: Floats) -> None:
    """Tally each column's weighted values and squares, products with `vector`, and extremes."""
    for line in range(len(arrays[0]) - 1):
        positions, values = entries(arrays, line)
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
        rows, values = entries(arrays, column)
        constant = constants[column]
        for entry in range(len(values)):
            change = (values[entry] + constant) ** power - constant**power
            sums[column] += weights[rows[entry]] * change
