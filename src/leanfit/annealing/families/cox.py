"""Cox's partial likelihood with Breslow's ties, and reading survival times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel
from leanfit._core.errors import listed
from leanfit._core.precision import DOUBLE, SINGLE, stored_precision
from leanfit._core.table import Table
from leanfit._core.targets import read_numbers
from leanfit.annealing.families.base import IDENTITY, Cone, Family, Loss, Response, register

# Times this share of the mean apart are tied. It is the tolerance of R's survival package.
_TOLERANCE = DOUBLE**0.5
# A difference of single-precision ages carries their rounding, and they may be 500 times as large.
_SINGLE_TOLERANCE = 500 * SINGLE
# Continuous times have about nine times as many gaps up to this many tolerances as below one.
_WIDER = 10


class _Timeline(NamedTuple):
    """The rows from the last time to the first.

    All rows up to a position are at risk there, so `deaths` puts the weight of tied events at the
    last row of their time.
    """

    order: Ints
    ranks: Ints
    log_weights: Floats
    events: Floats
    deaths: Floats
    # The position of the last row of each row's time.
    ends: Ints
    # It makes the loss of a perfect ordering 0, whatever the ties and weights.
    constant: float


@register
@dataclass(frozen=True)
class Cox(Family):
    """The negative log partial likelihood; the targets are a row of times and a row of events.

    An intercept changes nothing. The solvers keep one, because it centres the working Hessian.
    A new time within `time_tolerance` of a training time is tied with it.
    """

    time_tolerance: float = 0.0

    name, title, task, link = "cox", "Breslow ties", "survival", IDENTITY
    has_intercept = False
    required_parameters = "event_times", "log_cumulative_hazard", "time_tolerance"

    @classmethod
    def read(cls, y: Any, table: Table, weights: Floats) -> Response:
        """Read times and events."""
        targets, tolerance = read_survival(y, table, weights)
        if not targets[1] @ weights:
            raise ValueError("y has no events: every row is censored. Code an event as 1.")
        family = cls(targets, weights, np.zeros((1, len(weights))), tolerance)
        return Response(family, strata=targets[1].astype(int), needed={1: "an event"})

    def evaluate(self, linpred: Floats) -> Loss:
        """Return the loss and its derivatives at `linpred`, in linear time."""
        line = self._timeline
        log_risks = linpred[0].take(line.order) + line.log_weights
        peaks, log_totals, own, earlier = _risk_sets(log_risks)
        expected = own * _running_sums(line.deaths, earlier, forward=False)

        def hessian_times(change: Floats) -> Floats:
            ordered = change[0].take(line.order)
            risk_means = _running_sums(own * ordered, earlier)
            later = _running_sums(line.deaths * risk_means, earlier, forward=False)
            return (expected * ordered - own * later).take(line.ranks)[None]

        # Subtracted row by row, an outlier's huge linear predictor cancels exactly.
        value = float(line.events @ (peaks.take(line.ends) - log_risks) + line.deaths @ log_totals)
        gradient = (expected - line.events).take(line.ranks)[None]
        return Loss(value + line.constant, gradient, expected.take(line.ranks), hessian_times)

    @property
    def informative_weights(self) -> Floats:
        """The weights, with 0 for rows censored before the first event, which no risk set holds."""
        times, events = self.targets
        return self.weights * (times >= times[events > 0].min())

    @cached_property
    def cone(self) -> Cone | None:
        """The changes that raise each event at least as much as every row then at risk.

        One event, its `leader`, represents each time. It is paired with the next time's, with the
        rows censored until then, and both ways with its ties. That implies all other pairs.
        """
        line = self._timeline
        # Periods count the times of events from the first; earlier rows have -1.
        periods = ((line.deaths > 0)[::-1].cumsum()[::-1] - 1).take(line.ranks)
        has_event = self.targets[1] > 0
        died, censored = has_event.nonzero()[0], np.flatnonzero(~has_event & (periods >= 0))
        leaders = np.empty(periods.max() + 1, dtype=np.intp)
        leaders[periods[died]] = died
        tied = died[leaders[periods[died]] != died]
        of_tied = leaders[periods[tied]]
        upper = np.concatenate([leaders[:-1], leaders[periods[censored]], of_tied, tied])
        lower = np.concatenate([leaders[1:], censored, tied, of_tied])
        multipliers = partial(_multipliers, periods, censored, 2 * len(tied))
        return Cone(self.offset.shape, upper, lower, multipliers) if len(upper) else None

    def held_out(self, train: Ints, test: Ints) -> Callable[[Floats], float]:
        """Return the loss that each `test` row adds to the `train` rows.

        This is the score of Verweij and van Houwelingen (1993). It exists with no test event.
        """
        rows = np.concatenate([train, test])
        both, alone = self.on(rows), self.on(train)
        share = float(both.weights[: len(train)].sum())

        def added(linpred: Floats) -> float:
            total = both.evaluate(linpred[:, rows]).value
            return (total - share * alone.evaluate(linpred[:, train]).value) / (1 - share)

        return added

    def fitted_parameters(self, linpred: Floats) -> dict[str, Any]:
        """Return Breslow's baseline, which is the hazard at a linear predictor of 0."""
        line = self._timeline
        peaks, log_totals, _, _ = _risk_sets(linpred[0, line.order] + line.log_weights)
        died = line.deaths.nonzero()[0][::-1]
        log_hazards = np.log(line.deaths[died]) - (peaks + log_totals)[died]
        return {
            "event_times": self.targets[0, line.order[died]],
            "log_cumulative_hazard": np.logaddexp.accumulate(log_hazards),
            "time_tolerance": self.time_tolerance,
        }

    @cached_property
    def _timeline(self) -> _Timeline:
        keys = -self.targets[0]
        order = keys.argsort()
        keys, weights = keys[order], self.weights[order]
        events = self.targets[1, order] * weights
        ends, log_weights = keys.searchsorted(keys, side="right") - 1, np.log(weights)
        deaths: Array = np.bincount(ends, events)
        tied = deaths[deaths > 0]
        constant = float(events @ log_weights - tied @ np.log(tied))
        return _Timeline(order, order.argsort(), log_weights, events, deaths, ends, constant)


def _multipliers(periods: Ints, censored: Ints, n_tied: int, gradient: Floats) -> Floats:
    """Weigh a pair of leaders by the gradient of all rows at risk at the later one's time."""
    at_risk = np.bincount(periods + 1, gradient[0])[:1:-1].cumsum()[::-1]
    return np.concatenate([at_risk, gradient[0, censored], np.full(n_tied, np.inf)])


def _risk_sets(log_risks: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Add up the risk at each position in units of the largest so far, which cannot overflow.

    Returns the log of that largest risk, the log of the total in its units, and the shares of the
    total from the position's own row and from the earlier ones.
    """
    peaks = np.maximum.accumulate(log_risks)
    risks, rescale = np.exp(log_risks - peaks), np.exp(peaks[:-1] - peaks[1:])
    totals = _running_sums(risks, rescale)
    return peaks, np.log(totals), risks / totals, rescale * totals[:-1] / totals[1:]


def _running_sums(values: Floats, shares: Floats, forward: bool = True) -> Floats:
    """Return running sums of which each passes only its share on to the next."""
    sums = values.copy()
    _accumulate(sums, shares, forward)
    return sums


@kernel
def _accumulate(sums: Floats, shares: Floats, forward: bool) -> None:
    if forward:
        for i in range(len(shares)):
            sums[i + 1] += shares[i] * sums[i]
    else:
        for i in range(len(shares) - 1, -1, -1):
            sums[i] += shares[i] * sums[i + 1]


def read_survival(y: Any, table: Table, weights: Floats) -> tuple[Floats, float]:
    """Return a row of times and a row of events, and the tolerance within which times are tied."""
    fields = getattr(getattr(y, "dtype", None), "names", None)
    if fields:
        time_first = sorted(fields, key=lambda name: y.dtype[name].kind == "b")
        y = np.column_stack([y[name] for name in time_first])
    values = read_numbers("y", y, table)
    if values.shape[1:] != (2,):
        raise ValueError(f"y must have two columns, time and event; got shape {values.shape}.")
    times, events = values.T
    is_code = np.isin(events, (0, 1))
    if not is_code.all():
        advice = "Write 1 for an event and 0 for censoring."
        if np.isin(times, (0, 1)).all():
            advice = "The columns look swapped: time comes first."
        elif np.isin(events, (1, 2)).all():
            advice = "If 2 is an event and 1 is censoring, subtract 1."
        raise ValueError(
            f"The event column of y holds {listed(np.unique(events[~is_code]))}, first in row "
            f"{table.row_label(int(is_code.argmin()))}. {advice}"
        )
    if (times < 0).any():
        row = int((times < 0).argmax())
        raise ValueError(
            f"y has the negative time {times[row]:g} in row {table.row_label(row)}. "
            "Measure time from the start of follow-up."
        )
    targets, counted = values.T.copy(), weights > 0
    targets[0, counted], tolerance = _tie_times(times[counted])
    return targets, tolerance


def _tie_times(times: Floats) -> tuple[Floats, float]:
    """Set nearly equal times to their smallest, and return the tolerance for new times."""
    distinct, codes = np.unique(times, return_inverse=True)
    is_single, mean = stored_precision(distinct) == SINGLE, float(distinct.mean())
    is_coarse = is_single and _has_rounding_clusters(distinct, _SINGLE_TOLERANCE * mean)
    tolerance = mean * (_SINGLE_TOLERANCE if is_coarse else _TOLERANCE)
    tied = _cluster_starts(distinct, tolerance)[codes]
    return tied, max(tolerance, SINGLE * float(distinct[-1]) * is_single)


def snap_times(times: Floats, known: Floats, tolerance: float) -> Floats:
    """Move each time that is within `tolerance` of one of the sorted `known` to the nearest."""
    if not tolerance:
        return times
    nearest = known[(known[:-1] + np.diff(known) / 2).searchsorted(times)]
    # A time in single precision is rounded even if the known ones are not.
    is_single = (times == times.astype(np.float32)) & (times != times.round())
    is_close = np.abs(times - nearest) <= np.maximum(tolerance, SINGLE * nearest * is_single)
    return np.where(is_close, nearest, times)


def _cluster_starts(distinct: Floats, tolerance: float) -> Floats:
    """Return the first of each sorted time's cluster, within which no gap exceeds `tolerance`."""
    starts = np.append(True, np.diff(distinct) > tolerance)
    return distinct[starts][starts.cumsum() - 1]


def _has_rounding_clusters(distinct: Floats, tolerance: float) -> bool:
    """Tell whether the gaps below `tolerance` are rounding, and not those of continuous times."""
    gaps = np.diff(distinct)
    n_small = np.count_nonzero(gaps <= tolerance)
    n_wider = np.count_nonzero(gaps <= _WIDER * tolerance) - n_small
    widest = (distinct - _cluster_starts(distinct, tolerance)).max()
    return bool(n_small > n_wider and widest <= _WIDER * tolerance)
