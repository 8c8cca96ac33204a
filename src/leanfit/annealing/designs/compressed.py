"""Products with the lines of a compressed sparse matrix: the rows of CSR, the columns of CSC."""

from typing import Any

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel, step

# Where each line starts, and the position and value of each stored entry.
Arrays = tuple[Ints, Ints, Array]


class Lines:
    """The stored entries of a CSR or CSC matrix, read in place."""

    def __init__(self, matrix: Any) -> None:
        self.arrays: Arrays = matrix.indptr, matrix.indices, matrix.data
        self.everyone = np.arange(len(matrix.indptr) - 1)
        self.length = matrix.shape[1 if matrix.format == "csr" else 0]

    def dot(self, members: Ints, vectors: Floats) -> Floats:
        """Return the product of each vector with each of the lines `members`."""
        products = np.empty((len(vectors), len(members)))
        _dot(self.arrays, members, np.ascontiguousarray(vectors, np.float64), products)
        return products

    def add(self, members: Ints, multiples: Floats) -> Floats:
        """Return linear combinations of the lines `members`."""
        sums = np.zeros((len(multiples), self.length))
        _add(self.arrays, members, np.ascontiguousarray(multiples, np.float64), sums)
        return sums

    def cross(self, members: Ints, others: Ints, weights: Floats) -> Floats:
        """Return the weighted products of the lines `members` with the lines `others`."""
        products = np.empty((len(members), len(others)))
        _cross(self.arrays, members, others, weights, np.zeros(self.length), products)
        return products


@step
def entries(arrays: Arrays, line: int) -> tuple[Ints, Array]:
    """Return the positions and values stored in one line."""
    starts, positions, values = arrays
    return positions[starts[line] : starts[line + 1]], values[starts[line] : starts[line + 1]]


@step
def _line_product(arrays: Arrays, line: int, vector: Floats) -> float:
    positions, values = entries(arrays, line)
    total = 0.0
    for entry in range(len(values)):
        total += values[entry] * vector[np.uintp(positions[entry])]
    return total


@kernel
def _dot(arrays: Arrays, members: Ints, vectors: Floats, products: Floats) -> None:
    for response in range(len(vectors)):
        for member in range(len(members)):
            products[response, member] = _line_product(arrays, members[member], vectors[response])


@kernel
def _add(arrays: Arrays, members: Ints, multiples: Floats, sums: Floats) -> None:
    for response in range(len(sums)):
        for member in range(len(members)):
            positions, values = entries(arrays, members[member])
            multiple = multiples[response, member]
            for entry in range(len(values)):
                sums[response, np.uintp(positions[entry])] += multiple * values[entry]


@kernel
def _cross(
    arrays: Arrays, members: Ints, others: Ints, weights: Floats, spread: Floats, products: Floats
) -> None:
    for member in range(len(members)):
        positions, values = entries(arrays, members[member])
        for entry in range(len(values)):
            spread[positions[entry]] = weights[positions[entry]] * values[entry]
        for other in range(len(others)):
            products[member, other] = _line_product(arrays, others[other], spread)
        for entry in range(len(values)):
            spread[positions[entry]] = 0.0
