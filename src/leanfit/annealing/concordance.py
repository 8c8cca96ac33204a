"""Harrell's concordance index, in n log n time."""

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step


def concordance(times: Floats, events: Floats, risks: Floats, weights: Floats) -> float:
    """Return the share of comparable pairs in which the row that failed first had more risk.

    A row is comparable with an event before its time, or at its time if it is censored. Equal
    risks count a half. With no such pair the result is NaN.
    """
    order = np.lexsort((events, -times))
    ranks = np.unique(risks, return_inverse=True)[1][order] + 1
    tree = np.zeros(ranks.max() + 1)
    agreeing, comparable = _count_pairs(times[order], events[order], ranks, weights[order], tree)
    return agreeing / comparable if comparable else np.nan


@kernel
def _count_pairs(
    times: Floats, events: Floats, ranks: Ints, weights: Floats, tree: Floats
) -> tuple[float, float]:
    """Go back in time, keeping the weights of the later rows in a Fenwick tree by rank of risk."""
    agreeing = comparable = 0.0
    entered = 0
    for row in range(len(times)):
        if not events[row]:
            continue
        while not (events[entered] and times[entered] == times[row]):
            _enter(tree, ranks[entered], weights[entered])
            entered += 1
        safer = (_up_to(tree, ranks[row] - 1) + _up_to(tree, ranks[row])) / 2
        agreeing += weights[row] * safer
        comparable += weights[row] * _up_to(tree, len(tree) - 1)
    return agreeing, comparable


@step
def _enter(tree: Floats, rank: int, weight: float) -> None:
    while rank < len(tree):
        tree[rank] += weight
        rank += rank & -rank


@step
def _up_to(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
