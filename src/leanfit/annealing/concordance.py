"""Harrell's concordance index, within strata and with late entry."""

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.annealing.families.cox.risk_sets import RiskSets


def concordance(
    times: Floats,
    events: Floats,
    risks: Floats,
    weights: Floats,
    starts: Floats | None = None,
    strata: Array | None = None,
) -> float:
    """Return the share of comparable pairs in which the row that failed first had more risk.

    An event is comparable with the rows of its stratum that are then at risk and do not fail too.
    Equal risks count a half. With no such pair the result is NaN.
    """
    starts = np.full(len(times), -np.inf) if starts is None else starts
    codes = np.zeros(len(times)) if strata is None else strata.astype(float)
    sets = RiskSets.of(times, events * (weights > 0), starts, codes)
    outlasted = sets.last - (events > 0)
    rivals = np.flatnonzero((sets.first <= outlasted) & (weights > 0))
    if not len(rivals):
        return np.nan
    # At each risk set, rivals leave, then others enter, and then its events are compared.
    rows = np.concatenate([rivals, rivals, sets.died])
    signs = np.repeat([-1, 1, 0], [len(rivals), len(rivals), len(sets.died)])
    at = np.concatenate([outlasted[rivals] + 1, sets.first[rivals], sets.last[sets.died]])
    order = at.argsort(kind="stable")
    rows, ranks = rows[order], np.unique(risks, return_inverse=True)[1] + 1
    tree = np.zeros(ranks.max() + 1)
    agreeing, comparable = _count_pairs(signs[order], ranks[rows], weights[rows], tree)
    return min(max(agreeing / comparable, 0.0), 1.0)


@kernel
def _count_pairs(signs: Ints, ranks: Ints, weights: Floats, tree: Floats) -> tuple[float, float]:
    """Keep the weights of the rows at risk in a Fenwick tree, by rank of risk."""
    agreeing = comparable = 0.0
    for at in range(len(signs)):
        rank = ranks[at]
        if not signs[at]:
            agreeing += weights[at] * (_up_to(tree, rank - 1) + _up_to(tree, rank)) / 2
            comparable += weights[at] * _up_to(tree, len(tree) - 1)
            continue
        while rank < len(tree):
            tree[rank] += signs[at] * weights[at]
            rank += rank & -rank
    return agreeing, comparable


@step
def _up_to(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
