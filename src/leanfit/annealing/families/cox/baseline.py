"""The baseline hazard of each stratum, which a fitted model keeps."""

from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit.annealing.families.cox.risk_sets import RiskSets
from leanfit.annealing.families.cox.sums import SumGraph
from leanfit.annealing.families.cox.times import snap_times


class Baseline(NamedTuple):
    """The cumulative hazard at a linear predictor of 0. Its fields are the model's parameters.

    Attributes
    ----------
    event_times, event_strata, log_cumulative_hazard : ndarray of shape (n_steps,)
        By stratum, and then by time.
    last_times : ndarray of shape (n_strata,)
        The end of each stratum's follow-up.
    strata : ndarray of shape (n_strata,) or None
        Their labels.
    time_tolerance : float
        A new time this near to a training time is tied with it.
    """

    event_times: Floats
    event_strata: Ints
    log_cumulative_hazard: Floats
    last_times: Floats
    strata: Array | None
    time_tolerance: float

    def log_hazards(self, strata: Ints, times: Floats) -> Floats:
        """Return a row for each of `strata` with its value at `times`; NaN after its follow-up."""
        known = np.union1d(self.event_times, self.last_times[np.isfinite(self.last_times)])
        times = snap_times(times, known, self.time_tolerance)
        logs = np.empty((len(strata), len(times)))
        limits = self.event_strata.searchsorted(np.column_stack([strata, strata + 1]))
        for row, (start, end) in zip(logs, limits, strict=True):
            steps = np.append(-np.inf, self.log_cumulative_hazard[start:end])
            row[:] = steps[self.event_times[start:end].searchsorted(times, side="right")]
        logs[times > self.last_times[strata, None]] = np.nan
        return logs


def accumulate_hazards(sets: RiskSets, log_hazards: Floats) -> Floats:
    """Return the log of each set's hazard plus those of the earlier sets of its stratum."""
    count = len(log_hazards)
    own, earlier = np.arange(count), count + np.flatnonzero(np.diff(sets.strata) == 0)
    graph = SumGraph.of(2 * count, [(own, count + own), (earlier, earlier + 1)], np.empty(0))
    sums = graph.exponentiate(log_hazards)
    return sums.peaks[count:] + np.log(sums.totals[count:])
