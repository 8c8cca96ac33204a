"""The compiled score of a permutation: its log evidence plus its log prior."""

from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.symmetry.search.cycles import Cycles, decompose, log_count_of_type, room_for_cycles
from leanfit.symmetry.search.determinants import fill_block, fill_contrasts, log_det, sum_orbits

REAL, COMPLEX = 0, 1


class Tables(NamedTuple):
    """All that scoring needs and that does not depend on the permutation.

    A block of a kind (real or complex) and size r adds ``constants[kind, r]`` and, for each
    matrix m, ``exponents[m, kind, r]`` times the log-determinant of its block.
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
    log_totient_steps: Floats  # what a prime power adds to log φ when it first divides the order
    by_cycle_type: bool


class Workspace(NamedTuple):
    """The buffers of one thread."""

    cycles: Cycles
    chosen: Ints
    sums: Floats
    real_block: Floats
    complex_block: Array
    signs: Floats


def workspace(size: int) -> Workspace:
    """Allocate the buffers for scoring permutations of `size` columns."""
    return Workspace(
        room_for_cycles(size),
        chosen=np.zeros(size, dtype=np.int64),
        sums=np.zeros((size, size)),
        real_block=np.zeros((size, size)),
        complex_block=np.zeros((size // 3, size // 3), dtype=np.complex128),
        signs=np.array([1.0, -1.0]),
    )


@kernel
def score_all(images: Ints, tables: Tables, work: Workspace, scores: Floats) -> None:
    """Put the score of each row of `images` into `scores`."""
    for index in range(len(images)):
        scores[index], _ = score(images[index], tables, work)


@step
def score(image: Ints, tables: Tables, work: Workspace) -> tuple[float, float]:
    """Return the score of a permutation, and the log number of generators of its subgroup."""
    n_moving, n_cycles = decompose(image, work.cycles)
    # With many fixed points the block of cycle means is large and its complement is small.
    by_complement = 2 * n_cycles > len(image)
    n_summed = n_moving if by_complement else n_cycles
    longest = 1
    for c in range(n_moving):
        longest = max(longest, work.cycles.lengths[c])

    total = log_generators = 0.0
    for m in range(len(tables.matrices)):
        sum_orbits(tables.matrices[m], image, work.cycles, n_summed, tables.gcds, work.sums)
        if by_complement:
            total += _means_by_complement(m, image, n_moving, n_cycles, tables, work)
        log_generators = 0.0
        for q in range(1 + by_complement, longest + 1):
            size, log_lengths = _choose_carriers(q, n_summed, tables, work)
            if size:
                total += _blocks_of_period(m, q, size, log_lengths, tables, work)
                log_generators += tables.log_totient_steps[q]

    if tables.by_cycle_type:
        log_count = log_count_of_type(work.cycles, n_moving, n_cycles, tables.log_factorials)
        total -= log_count - log_generators
    return (total if np.isfinite(total) else -np.inf), log_generators


@step
def _choose_carriers(q: int, n_cycles: int, tables: Tables, work: Workspace) -> tuple[int, float]:
    """List the cycles whose length q divides; return their number and their summed log length."""
    size, log_lengths = 0, 0.0
    for c in range(n_cycles):
        length = work.cycles.lengths[c]
        if tables.gcds[q, length] == q:
            work.chosen[size] = c
            size += 1
            log_lengths += tables.logs[length]
    return size, log_lengths


@step
def _blocks_of_period(
    m: int, q: int, size: int, log_lengths: float, tables: Tables, work: Workspace
) -> float:
    """Add up matrix m's terms over the blocks whose frequency has denominator q."""
    cycles, gcds = work.cycles, tables.gcds
    if q <= 2:
        fill_block(
            work.real_block, size, work.chosen, cycles, gcds, work.sums, work.signs[:q], q - 1
        )
        return _term(m, REAL, size, log_det(work.real_block, size) - log_lengths, tables)
    total = 0.0
    for j in range(1, (q + 1) // 2):
        if gcds[j, q] == 1:
            block = work.complex_block
            fill_block(block, size, work.chosen, cycles, gcds, work.sums, tables.roots[q, :q], j)
            total += _term(m, COMPLEX, size, log_det(block, size) - log_lengths, tables)
    return total


@step
def _means_by_complement(
    m: int, image: Ints, n_moving: int, n_cycles: int, tables: Tables, work: Workspace
) -> float:
    """Return matrix m's term for the block of cycle means, by Jacobi's complementary minor.

    The determinant of M on a subspace is det M times that of its inverse on the complement,
    here the contrasts within cycles. A cycle's contrasts have its length as Gram determinant.
    """
    size, log_lengths = 0, 0.0
    for c in range(n_moving):
        start, length = work.cycles.starts[c], work.cycles.lengths[c]
        log_lengths += tables.logs[length]
        for position in range(start + 1, start + length):
            work.chosen[size] = work.cycles.members[position]
            size += 1
    fill_contrasts(work.real_block, tables.inverses[m], image, work.chosen, size)
    value = tables.log_dets[m] + log_det(work.real_block, size) - log_lengths
    return _term(m, REAL, n_cycles, value, tables)


@step
def _term(m: int, kind: int, size: int, block_log_det: float, tables: Tables) -> float:
    constant = tables.constants[kind, size] if m == 0 else 0.0
    return float(constant + tables.exponents[m, kind, size] * block_log_det)
