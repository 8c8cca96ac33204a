"""Compiled log-determinants of the blocks of a matrix, without forming the block basis.

Between two cycles whose lengths have greatest common divisor g, the entries of a matrix fall
into g orbits. Every block entry is a short Fourier sum of those orbits' totals.
"""

import math
from typing import Any

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import step
from leanfit.symmetry.search.cycles import Cycles


@step
def sum_orbits(
    matrix: Floats, image: Ints, cycles: Cycles, n_cycles: int, gcds: Ints, sums: Floats
) -> None:
    """Put the total of orbit h between cycles b <= c into ``sums[b, starts[c] + h]``."""
    for c in range(n_cycles):
        start, length = cycles.starts[c], cycles.lengths[c]
        for b in range(c + 1):
            n_orbits = gcds[length, cycles.lengths[b]]
            orbit_size = length // n_orbits * cycles.lengths[b]
            for h in range(n_orbits):
                row, column = cycles.members[start + h], cycles.members[cycles.starts[b]]
                total = 0.0
                for _ in range(orbit_size):
                    total += matrix[row, column]
                    row, column = image[row], image[column]
                sums[b, start + h] = total


@step
def fill_block(
    block: Array,
    size: int,
    carriers: Ints,
    cycles: Cycles,
    gcds: Ints,
    sums: Floats,
    wave: Array,
    j: int,
) -> None:
    """Fill the lower triangle of the block at frequency j/q, where `wave` has the q-th roots of 1.

    Rows and columns are left unscaled by the square roots of the cycle lengths.
    """
    q = len(wave)
    for row in range(size):
        c = carriers[row]
        for column in range(row + 1):
            b = carriers[column]
            entry = wave[0] * 0.0
            turn = 0
            for h in range(gcds[cycles.lengths[c], cycles.lengths[b]]):
                entry += wave[turn] * sums[b, cycles.starts[c] + h]
                turn += j - q if turn + j >= q else j
            block[row, column] = entry


@step
def fill_contrasts(
    block: Floats, inverse: Floats, image: Ints, contrasted: Ints, size: int
) -> None:
    """Fill the lower triangle of `inverse` seen through the contrasts e[i] - e[image[i]]."""
    for row in range(size):
        upper, lower = inverse[contrasted[row]], inverse[image[contrasted[row]]]
        for column in range(row + 1):
            i = contrasted[column]
            block[row, column] = upper[i] - lower[i] - upper[image[i]] + lower[image[i]]


@step
def log_det(block: Array, size: int) -> float:
    """Factorise a real or complex Hermitian block in place; infinity if rounding defeats it."""
    total = 0.0
    for row in range(size):
        current = block[row]
        for column in range(row):
            earlier = block[column]
            current[column] = (current[column] - _dot(current, earlier, column)) * earlier[
                column
            ].real
        pivot = (current[row] - _dot(current, current, row)).real
        if not pivot > 0:
            return math.inf
        total += math.log(pivot)
        current[row] = 1 / math.sqrt(pivot)
    return total


@step
def _dot(left: Array, right: Array, length: int) -> Any:
    total = left[0] * 0.0
    for k in range(length):
        total += left[k] * right[k].conjugate()
    return total
