"""A pool of dense columns, each contiguous."""

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel


class DensePool:
    """A dense `Pool`. Choosing members moves no data, and sums run in the pool's precision."""

    def __init__(self, columns: Floats) -> None:
        self._columns = columns
        self._dtype = columns.dtype

    def correlate(self, members: Ints, vectors: Floats) -> Floats:
        """Return the product of each vector with each member."""
        products = np.empty((len(vectors), len(members)))
        _correlate(self._columns, members, vectors.astype(self._dtype, order="C"), products)
        return products

    def combine(self, members: Ints, coefs: Floats) -> Floats:
        """Return the members' linear combinations."""
        sums = np.zeros((len(coefs), self._columns.shape[1]), self._dtype)
        _combine(self._columns, members, coefs.astype(self._dtype, order="C"), sums)
        return sums

    def gram(self, members: Ints, weights: Floats) -> Floats:
        """Return the members' weighted products with each other."""
        block = self._weighted(members, np.sqrt(weights))
        return (block @ block.T).astype(np.float64)

    def cross(self, members: Ints, weights: Floats) -> Floats:
        """Return the weighted products of the members (rows) with all columns."""
        return (self._weighted(members, weights) @ self._columns.T).astype(np.float64)

    def squares(self, weights: Floats) -> Floats:
        """Return each column's weighted sum of squares."""
        sums = np.empty(len(self._columns))
        _squares(self._columns, weights.astype(self._dtype), sums)
        return sums

    def _weighted(self, members: Ints, weights: Floats) -> Floats:
        block = self._columns.take(members, axis=0)
        block *= weights.astype(self._dtype)
        return block


@kernel
def _correlate(columns: Floats, members: Ints, vectors: Floats, products: Floats) -> None:
    for position in range(len(members)):
        column = columns[members[position]]
        for response in range(len(vectors)):
            total = columns.dtype.type(0)
            for i in range(len(column)):
                total += column[i] * vectors[response, i]
            products[response, position] = total


@kernel
def _combine(columns: Floats, members: Ints, coefs: Floats, sums: Floats) -> None:
    for position in range(len(members)):
        column = columns[members[position]]
        for response in range(len(sums)):
            coef = coefs[response, position]
            for i in range(len(column)):
                sums[response, i] += coef * column[i]


@kernel
def _squares(columns: Floats, weights: Floats, sums: Floats) -> None:
    for j in range(len(columns)):
        total = columns.dtype.type(0)
        for i in range(len(weights)):
            total += weights[i] * columns[j, i] * columns[j, i]
        sums[j] = total
