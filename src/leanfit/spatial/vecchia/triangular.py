"""Lower triangular matrices whose row i has `entries[i]` in the columns `neighbours[i]`.

Slot 0 of a row is the diagonal. Spare slots repeat its column, with an entry of 0.
"""

import math

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step


def multiply(neighbours: Ints, entries: Floats, vector: Floats) -> Floats:
    """Return the product with a vector."""
    product = np.empty(len(neighbours))
    _multiply(neighbours, entries, vector, product)
    return product


def add_to_diagonal(neighbours: Ints, entries: Floats, diagonal: Floats) -> Floats:
    """For a matrix U, return S on the same pattern with ``S'S`` close to ``U'U + diagonal``.

    This is an incomplete Cholesky factorisation, from the last row to the first.
    """
    result = np.zeros_like(entries)
    result[:, 0] = diagonal
    _factorise(neighbours, entries, np.zeros(len(neighbours), np.intp), result)
    return result


@step
def row_product(neighbours: Ints, entries: Floats, row: int, vector: Floats) -> float:
    """Return one entry of the product with a vector."""
    total = 0.0
    for slot in range(neighbours.shape[1]):
        total += entries[row, slot] * vector[neighbours[row, slot]]
    return total


@kernel
def solve(neighbours: Ints, entries: Floats, vector: Floats) -> None:
    """Solve in place for the entries of `vector` that have a row; any others are known."""
    for row in range(len(neighbours)):
        own = neighbours[row, 0]
        target, vector[own] = vector[own], 0.0
        vector[own] = (target - row_product(neighbours, entries, row, vector)) / entries[row, 0]


@kernel
def solve_transposed(neighbours: Ints, entries: Floats, vector: Floats) -> None:
    """Solve in place by the transpose of a square matrix."""
    for row in range(len(neighbours) - 1, -1, -1):
        solved = vector[row] / entries[row, 0]
        for slot in range(1, neighbours.shape[1]):
            vector[neighbours[row, slot]] -= entries[row, slot] * solved
        vector[row] = solved


@kernel
def _multiply(neighbours: Ints, entries: Floats, vector: Floats, product: Floats) -> None:
    for row in range(len(neighbours)):
        product[row] = row_product(neighbours, entries, row, vector)


@kernel
def _factorise(neighbours: Ints, entries: Floats, slots: Ints, result: Floats) -> None:
    """Until its turn, a row of `result` holds what later rows have left for it to account for."""
    for row in range(len(neighbours) - 1, -1, -1):
        old, new = entries[row], result[row]
        new[0] = math.sqrt(max(new[0], 0.0) + old[0] * old[0])
        count = min(row + 1, len(new))
        for slot in range(1, count):
            new[slot] = (new[slot] + old[slot] * old[0]) / new[0]
            slots[neighbours[row, slot]] = slot
        for slot in range(1, count):
            other = neighbours[row, slot]
            _leave_over(old, new, slot, neighbours[other, : other + 1], slots, result[other])
        for slot in range(1, count):
            slots[neighbours[row, slot]] = 0


@step
def _leave_over(
    old: Floats, new: Floats, slot: int, columns: Ints, slots: Ints, remainder: Floats
) -> None:
    """Pass on the change in one row's outer product, where a neighbour's row has room for it."""
    for place in range(len(columns)):
        partner = slots[columns[place]]
        if partner:
            remainder[place] += old[slot] * old[partner] - new[slot] * new[partner]
