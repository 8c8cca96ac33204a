"""Which rows are at risk at each event time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leanfit._core.arrays import Array, Bools, Floats, Ints


@dataclass(frozen=True)
class RiskSets:
    """A risk set for each event time of each stratum, numbered by stratum and then by time.

    Attributes
    ----------
    times, strata : ndarray of shape (n_sets,)
    first, last : ndarray of shape (n_rows,)
        A row is in all sets from its `first` to its `last`, and in none if `last` is the smaller.
    died : ndarray of int
        The rows that end in an event, which is in their last set.
    """

    times: Floats
    strata: Ints
    first: Ints
    last: Ints
    died: Ints

    @classmethod
    def of(cls, stops: Floats, events: Floats, starts: Floats, strata: Floats) -> Self:
        """Find them for rows that are at risk after their start, up to and at their stop."""
        died = events.nonzero()[0]
        times = np.unique(stops[died])
        first: Ints = times.searchsorted(starts, side="right")
        after = _count_up_to(stops, times)
        if not strata.any():
            return cls(times, np.zeros(len(times), np.intp), first, after - 1, died)
        shifts = strata.astype(np.intp) * len(times)
        keys = np.unique((shifts + after - 1)[died])
        first, after = (_count_up_to(shifts + each - 1, keys) for each in (first, after))
        return cls(times[keys % len(times)], keys // len(times), first, after - 1, died)

    @cached_property
    def is_at_risk(self) -> Bools:
        """Whether each row is in any set."""
        return self.first <= self.last

    @cached_property
    def is_linked(self) -> Bools:
        """Whether each set shares a row with the next."""
        entering, leaving = (
            np.bincount(each[self.is_at_risk], minlength=len(self.times))
            for each in (self.first, self.last)
        )
        return (entering - leaving).cumsum() > 0

    @cached_property
    def are_nested(self) -> bool:
        """Whether each set holds all of the next, if it holds any: no row enters late."""
        # The last set, which stands before the first here, is linked to none.
        return not self.is_linked[self.first[self.is_at_risk] - 1].any()

    def blocks(self, strata: Floats) -> Ints | None:
        """Return each row's run of linked sets. The rows in none form a block for each stratum.

        The result is None for a single run in a single stratum.
        """
        if self.is_linked[:-1].all() and not np.ptp(strata):
            return None
        runs = np.roll(~self.is_linked, 1).cumsum() - 1
        return np.where(self.is_at_risk, runs[self.last], runs[-1] + 1 + strata.astype(np.intp))


def _count_up_to(limits: Array, known: Array) -> Ints:
    """Count the sorted `known` up to each limit. Sorting the limits first is much quicker."""
    order, counts = limits.argsort(), np.empty(len(limits), np.intp)
    counts[order] = known.searchsorted(limits[order], side="right")
    return counts
