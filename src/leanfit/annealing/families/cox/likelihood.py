"""Cox's partial likelihood, with Breslow's or Efron's ties, strata, and late entry."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.table import Table
from leanfit.annealing.families.base import IDENTITY, Cone, Family, Loss, Response, register
from leanfit.annealing.families.cox.baseline import Baseline, accumulate_hazards
from leanfit.annealing.families.cox.cone import recession_cone
from leanfit.annealing.families.cox.denominators import Denominators
from leanfit.annealing.families.cox.risk_sets import RiskSets
from leanfit.annealing.families.cox.sums import ScaledSums
from leanfit.annealing.families.cox.times import read_strata, read_survival

# The rows of the targets. A count is the number of subjects for which a row stands.
STOP, EVENT, START, STRATUM, COUNT = range(5)


@register
@dataclass(frozen=True)
class Cox(Family):
    """The negative log partial likelihood, with Breslow's ties.

    An intercept changes nothing. The solvers keep one, because it centres the working Hessian.
    A new time within `time_tolerance` of a training time is tied with it.
    """

    time_tolerance: float = 0.0
    stratum_labels: Array | None = None

    name, title, task, link = "cox", "Breslow ties", "survival", IDENTITY
    has_intercept = False
    ratio, separated = "hazard ratio", "some events from the rows then at risk"
    required_parameters = Baseline._fields
    divides_ties: ClassVar[bool] = False

    @classmethod
    def read(cls, y: Any, table: Table, weights: Floats) -> Response:
        """Read times and events, with each row as one subject of the same stratum."""
        times, tolerance = read_survival(y, table, weights)
        if not times[EVENT] @ weights:
            raise ValueError("y has no events: every row is censored. Code an event as 1.")
        zeros = np.zeros((1, len(weights)))
        family = cls(np.vstack([times, zeros, zeros + 1]), weights, zeros, tolerance)
        return Response(family, strata=times[EVENT].astype(int), needed={1: "an event"})

    def with_subjects(self, strata: Any, table: Table, are_counts: bool) -> Self:
        """Take the rows' strata, if any, and their weights as numbers of subjects, if they are."""
        targets, labels = self.targets.copy(), None
        if strata is not None:
            labels, targets[STRATUM] = read_strata(strata, table)
        if are_counts:
            targets[COUNT] = self.weights
        return replace(self, targets=targets, stratum_labels=labels)

    def evaluate(self, linpred: Floats) -> Loss:
        """Return the loss and its derivatives at `linpred`, in a few passes over the graph."""
        parts, events, n_rows = self._denominators, self._event_weights, len(self.weights)
        sums = self._sums(linpred)
        totals = sums.totals.take(parts.nodes)
        hazards = parts.weights / totals
        expected = sums.transposed(self._on_nodes(hazards))[:n_rows]
        ratios = self._on_nodes(hazards / totals)

        def hessian_times(change: Floats) -> Floats:
            means = sums.transposed(sums.weighted(change[0]) * ratios)[:n_rows]
            return expected * change - means

        # Subtracted row by row, an outlier's huge linear predictor cancels exactly.
        gaps = sums.peaks.take(parts.of_events) - sums.peaks.take(self._sets.died)
        value = float(events.take(self._sets.died) @ gaps + parts.weights @ np.log(totals))
        return Loss(value + self._constant, (expected - events)[None], expected, hessian_times)

    def log_likelihood(self, linpred: Floats, n_rows: float) -> float:
        """Return the log partial likelihood of all rows, if the weights stand for `n_rows`."""
        parts = self._denominators
        saturated = -parts.weights @ np.log(n_rows * parts.least)
        return float(n_rows * (saturated - self.evaluate(linpred).value))

    def row_gradients(self, linpred: Floats, columns: Floats) -> Floats:
        """Return each row's share of the gradient in the coefficients of the (d, n) `columns`.

        These are minus the weighted score residuals.
        """
        parts, died, sums = self._denominators, self._sets.died, self._sums(linpred)
        totals = sums.totals.take(parts.nodes)
        shares = self._event_weights[died] / self._set_weights[self._sets.last[died]]
        gradients = columns * self.evaluate(linpred).gradient
        for gradient, column in zip(gradients, columns, strict=True):
            means = parts.weights * sums.weighted(column).take(parts.nodes) / totals
            gradient -= sums.transposed(self._on_nodes(means / totals))[: len(column)]
            gradient[died] += shares * np.bincount(parts.sets, means)[self._sets.last[died]]
        return gradients

    @property
    def event_share(self) -> float:
        """The total weight of the events."""
        return float(self._event_weights.sum())

    @property
    def informative_weights(self) -> Floats:
        """The weights, with 0 for rows that no risk set holds."""
        return self.weights * self._sets.is_at_risk

    @cached_property
    def row_blocks(self) -> Ints | None:
        """The strata, divided further wherever no row is at risk from one event to the next."""
        return self._sets.blocks(self.targets[STRATUM])

    @property
    def has_continued_rows(self) -> bool:
        """Whether some row starts at a time at which another stops, as one subject's rows do."""
        return bool(np.isin(self.targets[START], self.targets[STOP]).any())

    @cached_property
    def cone(self) -> Cone | None:
        """The changes that raise each event at least as much as every row then at risk."""
        return recession_cone(self._sets)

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
        """Return the `Baseline`, with ties treated as in the likelihood."""
        parts, sets, sums = self._denominators, self._sets, self._sums(linpred)
        log_hazards = np.log(np.bincount(parts.sets, parts.weights / sums.totals[parts.nodes]))
        log_hazards[sets.last[sets.died]] -= sums.peaks[parts.of_events]
        labels = self.stratum_labels
        last_times = np.full(1 if labels is None else len(labels), -np.inf)
        np.maximum.at(last_times, self.targets[STRATUM].astype(np.intp), self.targets[STOP])
        steps = sets.times, sets.strata, accumulate_hazards(sets, log_hazards)
        return Baseline(*steps, last_times, labels, self.time_tolerance)._asdict()

    def _sums(self, linpred: Floats) -> ScaledSums:
        return self._denominators.graph.exponentiate(linpred[0] + self._log_weights)

    def _on_nodes(self, values: Floats) -> Floats:
        """Give each denominator's node its value, and the other nodes 0."""
        spread = np.zeros(self._denominators.graph.n_nodes)
        spread[self._denominators.nodes] = values
        return spread

    @cached_property
    def _sets(self) -> RiskSets:
        return RiskSets.of(*self.targets[:COUNT])

    @cached_property
    def _denominators(self) -> Denominators:
        died = self._sets.died
        counts = np.bincount(self._sets.last[died], self.targets[COUNT, died]).round()
        return Denominators.of(self._sets, self._set_weights, counts * self.divides_ties)

    @cached_property
    def _log_weights(self) -> Floats:
        return np.log(self.weights)

    @cached_property
    def _event_weights(self) -> Floats:
        return self.weights * self.targets[EVENT]

    @cached_property
    def _set_weights(self) -> Array:
        """The weight of each risk set's events."""
        return np.bincount(self._sets.last[self._sets.died], self._event_weights[self._sets.died])

    @cached_property
    def _constant(self) -> float:
        """It makes the loss of a perfect ordering 0, whatever the ties and weights."""
        parts = self._denominators
        return float(parts.weights @ -np.log(parts.least) + self._event_weights @ self._log_weights)


@register
class EfronCox(Cox):
    """The same with Efron's ties: tied events leave their risk set in equal steps."""

    name, title = "cox-efron", "Efron ties"
    divides_ties = True
