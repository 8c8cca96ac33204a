"""Compiled bookkeeping of a permutation's cycles."""

from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.compile import step


class Cycles(NamedTuple):
    """Room for one permutation's cycles; those that move columns come first.

    Cycle ``c`` is ``members[starts[c]:][:lengths[c]]``.
    """

    members: Ints
    starts: Ints
    lengths: Ints
    seen: Bools
    tally: Ints


def room_for_cycles(size: int) -> Cycles:
    """Allocate the buffers for permutations of `size` columns."""
    members, starts, lengths, tally = np.zeros((4, size + 1), dtype=np.int64)
    return Cycles(members, starts, lengths, np.zeros(size, dtype=np.bool_), tally)


@step
def decompose(image: Ints, cycles: Cycles) -> tuple[int, int]:
    """Fill in `cycles`; return how many move columns, and how many there are."""
    size = len(image)
    for column in range(size):
        cycles.seen[column] = False
    n_moving = n_fixed = filled = 0
    for first in range(size):
        if image[first] == first:
            n_fixed += 1
            cycles.members[size - n_fixed] = first
        elif not cycles.seen[first]:
            cycles.starts[n_moving] = filled
            column = first
            while not cycles.seen[column]:
                cycles.seen[column] = True
                cycles.members[filled] = column
                column = image[column]
                filled += 1
            cycles.lengths[n_moving] = filled - cycles.starts[n_moving]
            n_moving += 1
    for fixed in range(n_fixed):
        cycles.starts[n_moving + fixed] = filled + fixed
        cycles.lengths[n_moving + fixed] = 1
    return n_moving, n_moving + n_fixed


@step
def log_count_of_type(
    cycles: Cycles, n_moving: int, n_cycles: int, log_factorials: Floats
) -> float:
    """Return the log number of permutations with these cycle lengths: p! / Π l^a·a!."""
    total = log_factorials[len(cycles.seen)] - log_factorials[n_cycles - n_moving]
    for c in range(n_moving):
        cycles.tally[cycles.lengths[c]] = 0
    for c in range(n_moving):
        length = cycles.lengths[c]
        cycles.tally[length] += 1
        product = length * cycles.tally[length]
        total -= log_factorials[product] - log_factorials[product - 1]
    return float(total)
