"""Proposals: compiled random moves from one permutation to another, made in place on its image."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import step
from leanfit.symmetry.permutation import read_cycle, write_cycle

# Symmetric moves: with columns drawn uniformly, each is as likely as the move that undoes it.
TRANSPOSITION, THREE_CYCLE, SWAP_LABELS, COPRIME_POWER = range(4)
# Moves for annealing only.
MOVE_COLUMN, MOVE_SEGMENT, REVERSE_SEGMENT, ANY_POWER, INTERLEAVE = range(4, 9)
_SIMILAR_PROBABILITY = 0.5
_REINSERT_PROBABILITY = 0.7

# `permutation` must not import Numba, so its functions become steps here.
step(read_cycle)
step(write_cycle)


class Proposal(NamedTuple):
    """A proposal distribution: a mixture of moves, each on a random pair of columns.

    `cumulative` holds the moves' cumulative probabilities. Row i of `similar` lists the columns,
    if any, that are paired with column i more often than the others.
    """

    cumulative: Floats
    similar: Ints


def mixture(weights: Mapping[int, float], similar: Ints | None = None) -> Proposal:
    """Return the proposal that makes each move in proportion to its weight."""
    cumulative = np.cumsum([weights.get(move, 0.0) for move in range(INTERLEAVE + 1)])
    columns = np.empty((0, 0)) if similar is None else similar
    return Proposal(cumulative / cumulative[-1], np.ascontiguousarray(columns, dtype=np.int64))


@step
def propose(image: Ints, proposal: Proposal, scratch: Ints, rng: np.random.Generator) -> None:
    """Make one random move."""
    size, n_similar = len(image), proposal.similar.shape[1]
    i, j = _random_index(size, rng), _random_index(size, rng)
    if n_similar and rng.random() < _SIMILAR_PROBABILITY:
        j = proposal.similar[i, _random_index(n_similar, rng)]
    uniform, move = rng.random(), 0
    while uniform >= proposal.cumulative[move]:
        move += 1

    if move == TRANSPOSITION:
        _swap(image, i, j)
    elif move == THREE_CYCLE:
        _swap(image, i, j)
        _swap(image, j, _random_index(size, rng))
    elif move == SWAP_LABELS:
        _swap_labels(image, i, j)
    else:
        length = read_cycle(image, i, scratch)
        _change_cycle(image, move, scratch[:length], j, rng)


@step
def _change_cycle(image: Ints, move: int, cycle: Ints, j: int, rng: np.random.Generator) -> None:
    """Make a move on the cycle of column i, which is `cycle[0]`.

    Swapping the images of two columns splits their cycle, or joins their two cycles.
    """
    length = len(cycle)
    k = _random_index(length, rng)
    if move == MOVE_COLUMN:
        _swap(image, cycle[length - 1], cycle[0])
        if rng.random() < _REINSERT_PROBABILITY:
            _swap(image, cycle[0], j)
    elif move == MOVE_SEGMENT:
        _swap(image, cycle[length - 1], cycle[k])
        _swap(image, cycle[k], j)
    elif move == REVERSE_SEGMENT:
        for t in range((k + 1) // 2):
            _swap(cycle, t, k - t)
        # The power is 1, but Numba would compile the function again for a literal.
        write_cycle(image, cycle, min(length, 1))
    elif move == INTERLEAVE:
        _interleave(image, cycle, j)
    elif move == ANY_POWER or math.gcd(k, length) == 1:
        write_cycle(image, cycle, k)


@step
def _random_index(size: int, rng: np.random.Generator) -> int:
    return int(rng.random() * size)


@step
def _swap(values: Ints, i: int, j: int) -> None:
    values[i], values[j] = values[j], values[i]


@step
def _swap_labels(image: Ints, i: int, j: int) -> None:
    """Conjugate by (i j), so that the two columns exchange places in their cycles."""
    _swap(image, i, j)
    for column in range(len(image)):
        target = image[column]
        image[column] = j if target == i else i if target == j else target


@step
def _interleave(image: Ints, cycle: Ints, other: int) -> None:
    """Merge with the cycle of `other`, if it is as long, into one cycle whose square is the two."""
    column = other
    for t in range(len(cycle)):
        column = image[column]
        if column == cycle[0] or (column == other) != (t == len(cycle) - 1):
            return
    for member in cycle:
        following = image[other]
        image[other], image[member] = image[member], other
        other = following
