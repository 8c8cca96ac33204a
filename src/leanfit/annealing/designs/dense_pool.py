"""A pool of dense columns, each contiguous."""

from typing import Literal

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step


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

    def cross(self, members: Ints, others: Ints, weights: Floats) -> Floats:
        """Return the weighted products of the members (rows) with the `others`."""
        block = self._weighted(members, weights)
        # Copying most of the columns would cost more than multiplying by the rest.
        if 2 * len(others) > len(self._columns):
            return (block @ self._columns.T).take(others, axis=1).astype(np.float64)
        return (block @ self._columns.take(others, axis=0).T).astype(np.float64)

    def block(self, members: Ints, rows: Ints) -> Floats:
        """Return some rows of the members as a dense array, with one column for each row."""
        return self._columns[np.ix_(members, rows)]

    def power_sums(self, weights: Floats, power: Literal[2, 4]) -> Floats:
        """Return each column's weighted sum of squares, or of fourth powers."""
        sums = np.empty(len(self._columns))
        _power_sums(self._columns, weights.astype(self._dtype), power, sums)
        return sums

    def _weighted(self, members: Ints, weights: Floats) -> Floats:
        block = self._columns.take(members, axis=0)
        block *= weights.astype(self._dtype)
        return block


@step
def four(first: int, stride: int, count: int) -> tuple[int, int, int, int]:
    """Return four positions below `count`; those that would pass the end repeat the last.

    Reading four columns at once shares the loads of the vector, and hides memory's latency.
    """
    last = count - 1
    second, third, fourth = first + stride, first + 2 * stride, first + 3 * stride
    return first, min(second, last), min(third, last), min(fourth, last)


@kernel
def _correlate(columns: Floats, members: Ints, vectors: Floats, products: Floats) -> None:
    for first in range(0, len(members), 4):
        a, b, c, d = four(first, 1, len(members))
        for response in range(len(vectors)):
            vector, out = vectors[response], products[response]
            of_a = of_b = of_c = of_d = columns.dtype.type(0)
            for i in range(len(vector)):
                of_a += columns[members[a], i] * vector[i]
                of_b += columns[members[b], i] * vector[i]
                of_c += columns[members[c], i] * vector[i]
                of_d += columns[members[d], i] * vector[i]
            out[a], out[b], out[c], out[d] = of_a, of_b, of_c, of_d


@kernel
def _combine(columns: Floats, members: Ints, coefs: Floats, sums: Floats) -> None:
    for first in range(0, len(members), 4):
        a, b, c, d = four(first, 1, len(members))
        xa, xb = columns[members[a]], columns[members[b]]
        xc, xd = columns[members[c]], columns[members[d]]
        for response in range(len(sums)):
            by, out = coefs[response], sums[response]
            # A repeated position counts once.
            by_a, by_b, by_c, by_d = by[a], by[b] * (b > a), by[c] * (c > b), by[d] * (d > c)
            for i in range(len(out)):
                out[i] += by_a * xa[i] + by_b * xb[i] + by_c * xc[i] + by_d * xd[i]


@kernel
def _power_sums(columns: Floats, weights: Floats, power: int, sums: Floats) -> None:
    for j in range(len(columns)):
        total = columns.dtype.type(0)
        for i in range(len(weights)):
            square = columns[j, i] * columns[j, i]
            total += weights[i] * (square if power == 2 else square * square)
        sums[j] = total
