"""One generator for every cyclic subgroup, with no hashing.

A permutation is written cycle by cycle, each led by the least column not yet used. Among the
generators of one subgroup, the canonical one has the least second member in each cycle that its
earlier cycles allow. So for given cycle lengths the canonical generators are the arrangements
that respect a few "greater than" constraints, and backtracking lists them.
"""

import math
from collections.abc import Iterator

import numpy as np

from leanfit._core.arrays import Bools, Ints
from leanfit._core.compile import kernel, step
from leanfit.symmetry.search.objective import IMAGE

SUBGROUP_COUNTS = (1, 1, 2, 5, 17, 67, 362, 2039, 14170, 109694, 976412, 8921002, 101134244)
BATCH = 2**14

_LEADS, _FREE = -2, -1
_UNSET = -1


def subgroup_batches(size: int) -> Iterator[Ints]:
    """Yield the canonical generators as arrays of images, starting with the identity."""
    batch, filled = np.empty((BATCH, size), IMAGE), 0
    for floors, successors in _layouts(size, 0, 1):
        layout = np.array([floors, successors])
        members, used, depth = np.full(size, _UNSET), np.zeros(size, dtype=np.bool_), 0
        while depth >= 0:
            filled, depth = _arrange(layout[0], layout[1], members, used, depth, batch, filled)
            if filled == BATCH:
                yield batch
                batch, filled = np.empty_like(batch), 0
    if filled:
        yield batch[:filled]


def _layouts(size: int, start: int, order: int) -> Iterator[tuple[list[int], list[int]]]:
    """For each sequence of cycle lengths from `start` on, describe every position.

    A position has a floor (the position whose member it must exceed) and a successor in its
    cycle. `order` is the least common multiple of the lengths before `start`.
    """
    if start == size:
        yield [], []
    for length in range(1, size - start + 1):
        pinned = math.gcd(order, length)
        rivals = [
            k > 1 and math.gcd(k, length) == 1 and (k - 1) % pinned == 0 for k in range(length)
        ]
        floors = [_LEADS] + [start + 1 if rival else _FREE for rival in rivals[1:]]
        successors = [*range(start + 1, start + length), start]
        for later_floors, later_successors in _layouts(
            size, start + length, math.lcm(order, length)
        ):
            yield floors + later_floors, successors + later_successors


@kernel
def _arrange(
    floors: Ints, successors: Ints, members: Ints, used: Bools, depth: int, batch: Ints, filled: int
) -> tuple[int, int]:
    """Resume backtracking at `depth` until the batch is full or, at depth -1, all is listed."""
    size = len(members)
    while depth >= 0 and filled < len(batch):
        if not _advance(floors, members, used, depth):
            depth -= 1
        elif depth < size - 1:
            depth += 1
        else:
            for position in range(size):
                batch[filled, members[position]] = members[successors[position]]
            filled += 1
    return filled, depth


@step
def _advance(floors: Ints, members: Ints, used: Bools, position: int) -> bool:
    """Give `position` its next allowed member, or unset it and return False."""
    member, floor = members[position], floors[position]
    members[position] = _UNSET
    if member != _UNSET:
        used[member] = False
        if floor == _LEADS:
            return False
    elif floor >= 0:
        member = members[floor]
    for candidate in range(member + 1, len(members)):
        if not used[candidate]:
            members[position] = candidate
            used[candidate] = True
            return True
    return False
