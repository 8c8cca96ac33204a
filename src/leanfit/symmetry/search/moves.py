"""Compiled random changes to a permutation, made in place on its image."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import step

# Each of the first four is as likely as the move that undoes it, which a Metropolis chain needs.
TRANSPOSE, ROTATE_THREE, SWAP_LABELS, REGENERATE_CYCLE = range(4)
MOVE_COLUMN, MOVE_SEGMENT, REVERSE_SEGMENT, RAISE_CYCLE, INTERLEAVE = range(4, 9)


class Moves(NamedTuple):
    """How proposals are drawn.

    `thresholds` are the cumulative probabilities of the kinds of move. Row i of `partners` lists
    columns that resemble column i; half of all moves pair i with one of them, if there are any.
    """

    thresholds: Floats
    partners: Ints


def moves_from(shares: Mapping[int, float], partners: Ints) -> Moves:
    """Build proposals from the relative frequency of each kind of move."""
    cumulative = np.cumsum([shares.get(kind, 0.0) for kind in range(INTERLEAVE + 1)])
    return Moves(cumulative / cumulative[-1], np.ascontiguousarray(partners, dtype=np.int64))


@step
def below(limit: int, rng: np.random.Generator) -> int:
    """Draw a whole number from 0 to ``limit - 1``."""
    return int(rng.random() * limit)


@step
def propose(image: Ints, moves: Moves, cycle: Ints, rng: np.random.Generator) -> None:
    """Make one random move; `cycle` is scratch space."""
    size = len(image)
    i, j = below(size, rng), below(size, rng)
    if moves.partners.shape[1] and rng.random() < 0.5:
        j = moves.partners[i, below(moves.partners.shape[1], rng)]
    draw, kind = rng.random(), 0
    while draw >= moves.thresholds[kind]:
        kind += 1

    if kind == TRANSPOSE:
        _swap(image, i, j)
    elif kind == ROTATE_THREE:
        _swap(image, i, j)
        _swap(image, j, below(size, rng))
    elif kind == SWAP_LABELS:
        _swap_labels(image, i, j)
    else:
        length = _read_cycle(image, i, cycle)
        _change_cycle(image, kind, cycle[:length], j, rng)


@step
def _change_cycle(image: Ints, kind: int, cycle: Ints, j: int, rng: np.random.Generator) -> None:
    """Make a move that needs the whole cycle through a column, `cycle[0]`."""
    length = len(cycle)
    reach = below(length, rng)
    if kind == MOVE_COLUMN:
        _swap(image, cycle[length - 1], cycle[0])
        if rng.random() < 0.7:
            _swap(image, cycle[0], j)
    elif kind == MOVE_SEGMENT:
        _swap(image, cycle[length - 1], cycle[reach])
        _swap(image, cycle[reach], j)
    elif kind == REVERSE_SEGMENT:
        for t in range((reach + 1) // 2):
            _swap(cycle, t, reach - t)
        _write_cycle(image, cycle, length > 1)
    elif kind == INTERLEAVE:
        _interleave(image, cycle, j)
    elif kind == RAISE_CYCLE or math.gcd(reach, length) == 1:
        _write_cycle(image, cycle, reach)


@step
def _swap(values: Ints, i: int, j: int) -> None:
    values[i], values[j] = values[j], values[i]


@step
def _swap_labels(image: Ints, i: int, j: int) -> None:
    """Let two columns trade places in their cycles."""
    _swap(image, i, j)
    for column in range(len(image)):
        target = image[column]
        image[column] = j if target == i else i if target == j else target


@step
def _read_cycle(image: Ints, first: int, cycle: Ints) -> int:
    cycle[0], length = first, 1
    while image[cycle[length - 1]] != first:
        cycle[length] = image[cycle[length - 1]]
        length += 1
    return length


@step
def _write_cycle(image: Ints, cycle: Ints, power: int) -> None:
    for t in range(len(cycle)):
        image[cycle[t]] = cycle[(t + power) % len(cycle)]


@step
def _interleave(image: Ints, cycle: Ints, other: int) -> None:
    """Weave in the cycle through `other`, if it is as long, so that the square restores both."""
    column = other
    for t in range(len(cycle)):
        column = image[column]
        if column == cycle[0] or (column == other) != (t == len(cycle) - 1):
            return
    for member in cycle:
        following = image[other]
        image[other], image[member] = image[member], other
        other = following
