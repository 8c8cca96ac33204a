"""The compiled score of a permutation, from the log-determinants of its blocks.

The block basis is never formed. Between two cycles whose lengths have greatest common divisor g,
the entries of a matrix fall into g orbits, and a block entry is a Fourier sum of their totals.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Bools, Floats, Ints
from leanfit._core.compile import kernel, step

REAL, COMPLEX = 0, 1


class ScoreTables(NamedTuple):
    """All that the score needs and that does not depend on the permutation.

    A block of a kind (real or complex) and size r adds ``constants[kind, r]`` and, for each
    matrix m, ``exponents[m, kind, r]`` times the log-determinant of that block of the matrix.
    """

    matrices: Floats
    inverses: Floats
    log_dets: Floats
    exponents: Floats
    constants: Floats
    gcds: Ints
    roots: Array  # roots[q, t] = exp(2πi·t/q)
    logs: Floats
    log_factorials: Floats
    log_totient_factors: Floats  # their sum over the divisors of an order is log φ(order)
    by_cycle_type: bool


class Cycles(NamedTuple):
    """A permutation's cycles, fixed points last: cycle c is `members[starts[c]:][:lengths[c]]`."""

    members: Ints
    starts: Ints
    lengths: Ints
    length_counts: Ints
    seen: Bools


class ScoreBuffers(NamedTuple):
    """The memory in which one thread computes scores."""

    cycles: Cycles
    rows: Ints  # the cycle, or the column, behind each row of the current block
    orbit_sums: Floats
    real_block: Floats
    complex_block: Array
    real_roots: Floats


def score_buffers(size: int) -> ScoreBuffers:
    """Allocate the buffers for permutations of `size` columns."""
    members, starts, lengths, length_counts = np.zeros((4, size + 1), dtype=np.int64)
    return ScoreBuffers(
        Cycles(members, starts, lengths, length_counts, np.zeros(size, dtype=np.bool_)),
        rows=np.zeros(size, dtype=np.int64),
        orbit_sums=np.zeros((size, size)),
        real_block=np.zeros((size, size)),
        complex_block=np.zeros((size // 3, size // 3), dtype=np.complex128),
        real_roots=np.array([1.0, -1.0]),
    )


@kernel
def score_all(images: Ints, tables: ScoreTables, buffers: ScoreBuffers, scores: Floats) -> None:
    """Put the score of each row of `images` into `scores`."""
    for index in range(len(images)):
        scores[index], _ = score(images[index], tables, buffers)


@step
def score(image: Ints, tables: ScoreTables, buffers: ScoreBuffers) -> tuple[float, float]:
    """Return the score of a permutation, and the log number of generators of its subgroup."""
    cycles = buffers.cycles
    n_nontrivial, n_cycles = _decompose(image, cycles)
    # With many fixed points the block at frequency 0 is large and its complement is small.
    by_complement = 2 * n_cycles > len(image)
    n_summed = n_nontrivial if by_complement else n_cycles
    longest = 1
    for c in range(n_nontrivial):
        longest = max(longest, cycles.lengths[c])

    total = log_generators = 0.0
    for m in range(len(tables.matrices)):
        _sum_orbits(tables.matrices[m], image, cycles, n_summed, tables.gcds, buffers.orbit_sums)
        if by_complement:
            total += _term_by_complement(m, image, n_nontrivial, n_cycles, tables, buffers)
        log_generators = 0.0
        for q in range(1 + by_complement, longest + 1):
            size, log_lengths = _select_cycles(q, n_summed, tables, buffers)
            if size:
                total += _terms_of_period(m, q, size, log_lengths, tables, buffers)
                log_generators += tables.log_totient_factors[q]

    if tables.by_cycle_type:
        log_count = _log_count_of_type(cycles, n_nontrivial, n_cycles, tables.log_factorials)
        total -= log_count - log_generators
    return (total if np.isfinite(total) else -np.inf), log_generators


@step
def _decompose(image: Ints, cycles: Cycles) -> tuple[int, int]:
    """Fill in `cycles`; return their number without the fixed points, and with them."""
    size = len(image)
    for column in range(size):
        cycles.seen[column] = False
    n_nontrivial = n_fixed = filled = 0
    for first in range(size):
        if image[first] == first:
            n_fixed += 1
            cycles.members[size - n_fixed] = first
        elif not cycles.seen[first]:
            cycles.starts[n_nontrivial] = filled
            column = first
            while not cycles.seen[column]:
                cycles.seen[column] = True
                cycles.members[filled] = column
                column = image[column]
                filled += 1
            cycles.lengths[n_nontrivial] = filled - cycles.starts[n_nontrivial]
            n_nontrivial += 1
    for fixed in range(n_fixed):
        cycles.starts[n_nontrivial + fixed] = filled + fixed
        cycles.lengths[n_nontrivial + fixed] = 1
    return n_nontrivial, n_nontrivial + n_fixed


@step
def _log_count_of_type(
    cycles: Cycles, n_nontrivial: int, n_cycles: int, log_factorials: Floats
) -> float:
    """Return log(p! / Π l^a·a!), which counts the permutations with a cycles of each length l."""
    total = log_factorials[len(cycles.seen)] - log_factorials[n_cycles - n_nontrivial]
    for c in range(n_nontrivial):
        cycles.length_counts[cycles.lengths[c]] = 0
    for c in range(n_nontrivial):
        length = cycles.lengths[c]
        cycles.length_counts[length] += 1
        factor = length * cycles.length_counts[length]
        total -= log_factorials[factor] - log_factorials[factor - 1]
    return float(total)


@step
def _sum_orbits(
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
def _select_cycles(
    q: int, n_cycles: int, tables: ScoreTables, buffers: ScoreBuffers
) -> tuple[int, float]:
    """List the cycles whose length q divides; return their number and their summed log length."""
    size, log_lengths = 0, 0.0
    for c in range(n_cycles):
        length = buffers.cycles.lengths[c]
        if tables.gcds[q, length] == q:
            buffers.rows[size] = c
            size += 1
            log_lengths += tables.logs[length]
    return size, log_lengths


@step
def _terms_of_period(
    m: int, q: int, size: int, log_lengths: float, tables: ScoreTables, buffers: ScoreBuffers
) -> float:
    """Add up matrix m's terms over the blocks whose frequency j/q has denominator q."""
    if q <= 2:
        _fill_block(buffers.real_block, size, buffers.real_roots[:q], q - 1, tables.gcds, buffers)
        return _term(m, REAL, size, _log_det(buffers.real_block, size) - log_lengths, tables)
    total, block = 0.0, buffers.complex_block
    for j in range(1, (q + 1) // 2):
        if tables.gcds[j, q] == 1:
            _fill_block(block, size, tables.roots[q, :q], j, tables.gcds, buffers)
            total += _term(m, COMPLEX, size, _log_det(block, size) - log_lengths, tables)
    return total


@step
def _fill_block(
    block: Array, size: int, roots: Array, j: int, gcds: Ints, buffers: ScoreBuffers
) -> None:
    """Fill the lower triangle of the block at frequency j/q, given the q-th roots of unity.

    Rows and columns are not divided by the square roots of their cycles' lengths.
    """
    q, cycles = len(roots), buffers.cycles
    for row in range(size):
        c = buffers.rows[row]
        for column in range(row + 1):
            b = buffers.rows[column]
            entry, phase = roots[0] * 0.0, 0
            for h in range(gcds[cycles.lengths[c], cycles.lengths[b]]):
                entry += roots[phase] * buffers.orbit_sums[b, cycles.starts[c] + h]
                phase += j - q if phase + j >= q else j  # j·h mod q, without a division
            block[row, column] = entry


@step
def _term_by_complement(
    m: int,
    image: Ints,
    n_nontrivial: int,
    n_cycles: int,
    tables: ScoreTables,
    buffers: ScoreBuffers,
) -> float:
    """Return matrix m's term for the block at frequency 0, by Jacobi's complementary minor.

    The determinant of M on a subspace is det M times that of its inverse on the complement,
    here the contrasts within cycles. A cycle's contrasts have its length as Gram determinant.
    """
    size, log_lengths = 0, 0.0
    for c in range(n_nontrivial):
        start, length = buffers.cycles.starts[c], buffers.cycles.lengths[c]
        log_lengths += tables.logs[length]
        for position in range(start + 1, start + length):
            buffers.rows[size] = buffers.cycles.members[position]
            size += 1
    _fill_contrasts(buffers.real_block, size, tables.inverses[m], image, buffers.rows)
    log_det = tables.log_dets[m] + _log_det(buffers.real_block, size) - log_lengths
    return _term(m, REAL, n_cycles, log_det, tables)


@step
def _fill_contrasts(block: Floats, size: int, matrix: Floats, image: Ints, columns: Ints) -> None:
    """Fill the lower triangle of Cᵀ·matrix·C, where C has e[i] - e[σi] for each i in `columns`."""
    for row in range(size):
        plus, minus = matrix[columns[row]], matrix[image[columns[row]]]
        for column in range(row + 1):
            i = columns[column]
            block[row, column] = plus[i] - minus[i] - plus[image[i]] + minus[image[i]]


@step
def _term(m: int, kind: int, size: int, log_det: float, tables: ScoreTables) -> float:
    """Return one block's term for matrix m. The first matrix also takes the block's constant."""
    constant = tables.constants[kind, size] if m == 0 else 0.0
    return float(constant + tables.exponents[m, kind, size] * log_det)


@step
def _log_det(block: Array, size: int) -> float:
    """Return a Hermitian block's log-determinant, or infinity if a pivot is not positive.

    The block is overwritten by its Cholesky factor, with the diagonal inverted.
    """
    total = 0.0
    for row in range(size):
        current = block[row]
        for column in range(row):
            earlier = block[column]
            residual = current[column] - _dot(current, earlier, column)
            current[column] = residual * earlier[column].real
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
