"""Cox's partial likelihood, with Breslow's treatment of ties."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel
from leanfit.annealing.losses.base import Loss, Point


class _Timeline(NamedTuple):
    """The rows in order of time.

    All rows from a position onwards are at risk there, so `deaths` puts the weight of tied events
    at the first row of their time.
    """

    order: Ints
    ranks: Ints
    log_weights: Floats
    events: Floats
    deaths: Floats
    # The loss of a perfect ordering, which ties keep above 0.
    least_loss: float


class Cox(Loss):
    """The negative log partial likelihood; the targets are a row of times and a row of events.

    Risk totals are kept as logs and as ratios of neighbours, so no spread of links overflows. An
    intercept changes nothing; the solvers keep one, because it centres the working Hessian.
    """

    def evaluate(self, link: Floats) -> Point:
        """Return the loss and its derivatives at `link`, in linear time."""
        line = self._timeline
        log_risks, log_totals = self._log_risks(link)
        own = np.exp(log_risks - log_totals)
        # The share of each risk total that is still at risk one row later.
        later = np.exp(np.diff(log_totals))
        expected = own * _carry_forward(line.deaths, later)

        def hessian_times(change: Floats) -> Floats:
            ordered = change[0, line.order]
            risk_means = _carry_forward((own * ordered)[::-1], later[::-1])[::-1]
            product = expected * ordered - own * _carry_forward(line.deaths * risk_means, later)
            return product[None, line.ranks]

        value = line.deaths @ log_totals - line.events @ (log_risks - line.log_weights)
        gradient = (expected - line.events)[None, line.ranks]
        return Point(value - line.least_loss, gradient, expected[line.ranks], hessian_times)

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
        died = line.deaths > 0
        log_hazards = np.log(line.deaths[died]) - self._log_risks(link)[1][died]
        return self.targets[0, line.order[died]], np.logaddexp.accumulate(log_hazards)

    def _log_risks(self, link: Floats) -> tuple[Floats, Floats]:
        log_risks = link[0, self._timeline.order] + self._timeline.log_weights
        return log_risks, np.logaddexp.accumulate(log_risks[::-1])[::-1]

    @cached_property
    def _timeline(self) -> _Timeline:
        order = self.targets[0].argsort(kind="stable")
        (times, happened), weights = self.targets[:, order], self.weights[order]
        events = happened * weights
        deaths = np.bincount(times.searchsorted(times), events, minlength=len(times))
        tied = deaths[deaths > 0]
        least = float(tied @ np.log(tied))
        return _Timeline(order, order.argsort(), np.log(weights), events, deaths, least)


def _carry_forward(values: Floats, shares: Floats) -> Floats:
    """Return running sums in which each passes only its share on to the next."""
    sums = values.copy()
    _accumulate(sums, np.ascontiguousarray(shares))
    return sums


@kernel
def _accumulate(sums: Floats, shares: Floats) -> None:
    for i in range(len(shares)):
        sums[i + 1] += shares[i] * sums[i]
