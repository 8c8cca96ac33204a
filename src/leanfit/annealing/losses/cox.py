"""Cox's partial likelihood, with Breslow's treatment of ties."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel
from leanfit.annealing.losses.base import Loss, Point
from leanfit.annealing.losses.recession import Cone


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


class _RiskSets(NamedTuple):
    """Each position's total risk, and the shares of it from that row and the earlier.

    The log of the total is `peaks + log_totals`.
    """

    peaks: Floats
    log_totals: Floats
    own: Floats
    earlier: Floats


class Cox(Loss):
    """The negative log partial likelihood; the targets are a row of times and a row of events.

    An intercept changes nothing. The solvers keep one, because it centres the working Hessian.
    """

    def evaluate(self, link: Floats) -> Point:
        """Return the loss and its derivatives at `link`, in linear time."""
        line = self._timeline
        log_risks = link[0].take(line.order) + line.log_weights
        peaks, log_totals, own, earlier = _risk_sets(log_risks)
        expected = own * _sums_back(line.deaths, earlier)

        def hessian_times(change: Floats) -> Floats:
            ordered = change[0].take(line.order)
            risk_means = _sums_forward(own * ordered, earlier)
            product = expected * ordered - own * _sums_back(line.deaths * risk_means, earlier)
            return product.take(line.ranks)[None]

        # Subtracted row by row, an outlier's huge link cancels exactly.
        value = line.events @ (peaks.take(line.ends) - log_risks) + line.deaths @ log_totals
        gradient = (expected - line.events).take(line.ranks)[None]
        return Point(
            float(value) + line.constant, gradient, expected.take(line.ranks), hessian_times
        )

    @property
    def informative_weights(self) -> Floats:
        """The weights, with 0 for rows censored before the first event, which no risk set holds."""
        times, events = self.targets
        return self.weights * (times >= times[events > 0].min())

    @cached_property
    def cone(self) -> Cone | None:
        """The changes that leave each event's link at least that of every row then at risk.

        One event leads each time. It is paired with the next leader, with the rows censored until
        then, and both ways with the events tied to it, which implies all other pairs.
        """
        line = self._timeline
        # Periods count the times of events from the first; earlier rows have -1.
        periods = ((line.deaths > 0)[::-1].cumsum()[::-1] - 1).take(line.ranks)
        has_event = self.targets[1] > 0
        died, censored = has_event.nonzero()[0], np.flatnonzero(~has_event & (periods >= 0))
        leaders = np.empty(periods.max() + 1, dtype=np.intp)
        leaders[periods[died]] = died
        tied = died[leaders[periods[died]] != died]
        upper = np.concatenate(
            [leaders[:-1], leaders[periods[censored]], leaders[periods[tied]], tied]
        )
        lower = np.concatenate([leaders[1:], censored, tied, leaders[periods[tied]]])
        multipliers = partial(_multipliers, periods, censored, 2 * len(tied))
        return Cone(self.offset.shape, upper, lower, multipliers) if len(upper) else None

    def held_out(self, train: Ints, test: Ints) -> Callable[[Floats], float]:
        """Return the loss that each `test` row adds to the `train` rows.

        This is the score of Verweij and van Houwelingen (1993). It exists with no test event.
        """
        rows = np.concatenate([train, test])
        both, alone = self.on(rows), self.on(train)
        share = float(both.weights[: len(train)].sum())

        def added(link: Floats) -> float:
            total = both.evaluate(link[:, rows]).value
            return (total - share * alone.evaluate(link[:, train]).value) / (1 - share)

        return added

    def baseline(self, link: Floats) -> tuple[Floats, Floats]:
        """Return the times of events, and Breslow's log cumulative hazard there at a link of 0."""
        line = self._timeline
        peaks, log_totals, _, _ = _risk_sets(link[0, line.order] + line.log_weights)
        died = line.deaths.nonzero()[0][::-1]
        log_hazards = np.log(line.deaths[died]) - (peaks + log_totals)[died]
        return self.targets[0, line.order[died]], np.logaddexp.accumulate(log_hazards)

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


def _risk_sets(log_risks: Floats) -> _RiskSets:
    """Add up risks in units of the largest so far, so that no spread of links can overflow."""
    peaks = np.maximum.accumulate(log_risks)
    risks, rescale = np.exp(log_risks - peaks), np.exp(peaks[:-1] - peaks[1:])
    totals = _sums_forward(risks, rescale)
    return _RiskSets(peaks, np.log(totals), risks / totals, rescale * totals[:-1] / totals[1:])


def _sums_forward(values: Floats, shares: Floats) -> Floats:
    """Return running sums of which each passes only its share on to the next."""
    sums = values.copy()
    _accumulate(sums, shares, True)
    return sums


def _sums_back(values: Floats, shares: Floats) -> Floats:
    sums = values.copy()
    _accumulate(sums, shares, False)
    return sums


@kernel
def _accumulate(sums: Floats, shares: Floats, forward: bool) -> None:
    if forward:
        for i in range(len(shares)):
            sums[i + 1] += shares[i] * sums[i]
    else:
        for i in range(len(shares) - 1, -1, -1):
            sums[i] += shares[i] * sums[i + 1]
