"""The recession cone of the partial likelihood."""

from functools import partial

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.memory import check_memory
from leanfit.annealing.families.base import Cone
from leanfit.annealing.families.cox.risk_sets import RiskSets

# The test of separation holds about this many bytes for each pair.
_BYTES_PER_PAIR = 64


def recession_cone(sets: RiskSets) -> Cone | None:
    """Return the changes that raise each event at least as much as every row then at risk.

    One event, its leader, represents each set. It is paired both ways with its ties, and every
    other row lies below the leaders of its sets. A row below one leader is below those of all that
    leader's own sets, so without late entry one pair for each row implies the rest.
    """
    first, last, died = sets.first, sets.last, sets.died
    leaders = np.empty(len(sets.times), np.intp)
    # Of tied events, the one that entered first leads.
    by_entry = died if sets.are_nested else died[first[died].argsort()[::-1]]
    leaders[last[by_entry]] = by_entry
    tied = died[leaders[last[died]] != died]
    is_censored = sets.is_at_risk.copy()
    is_censored[died] = False
    censored, later = is_censored.nonzero()[0], np.flatnonzero(first[leaders] < last[leaders])

    upper, lower = [leaders[last[tied]], tied], [tied, leaders[last[tied]]]
    rows, at = np.append(leaders[later], censored), np.append(later - 1, last[censored])
    n_pairs = 0
    while len(rows):
        n_pairs += len(rows)
        if n_pairs > len(first):
            check_memory(_BYTES_PER_PAIR * n_pairs, "The test of separation", "Set ridge above 0.")
        upper.append(leaders[at])
        lower.append(rows)
        at = first[leaders[at]] - 1
        is_open = at >= first[rows]
        rows, at = rows[is_open], at[is_open]
    if not n_pairs + len(tied):
        return None
    multipliers = partial(_multipliers, sets, later, censored, 2 * len(tied))
    pairs = np.concatenate(upper), np.concatenate(lower)
    return Cone((1, len(first)), *pairs, multipliers if sets.are_nested else None)


def _multipliers(
    sets: RiskSets, later: Ints, censored: Ints, n_tied: int, gradient: Floats
) -> Floats:
    """Weigh a pair of leaders by the gradient of all rows in the later one's set.

    The sum may run on into later strata, since each stratum's gradient adds up to 0.
    """
    ending = np.bincount(sets.last[sets.is_at_risk], gradient[0, sets.is_at_risk])
    at_risk = ending[::-1].cumsum()[::-1]
    return np.concatenate([np.full(n_tied, np.inf), at_risk[later], gradient[0, censored]])
