"""Sparse proportional hazards, and the concordance index that scores them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.chunks import compute_beside
from leanfit._core.compile import kernel, step
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.memory import check_memory
from leanfit._core.table import Table
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.families.base import Family
from leanfit.annealing.families.cox import Cox, read_survival, snap_times
from leanfit.annealing.inputs import PerRow, read_row_weights


class FSACox(FSAEstimator):
    """Cox's proportional hazards model on exactly k features, chosen by annealing.

    Ties are Breslow's, and there is no intercept. `y` has two columns: the time, and whether it
    ended in the event (1) or in censoring (0). scikit-survival's structured arrays work too.
    Times that differ only by rounding are tied, as in R's survival package.

    Parameters
    ----------
    k, ridge, include, exclude, shrink_included, standardize, weighting
        As in `FSARegressor`.
    solver, n_iter, mu, eta, cap_eta, keep_trace, n_jobs, progress
        As in `FSARegressor`.

    Attributes
    ----------
    selected_ : ndarray of shape (k,)
    coef_ : ndarray of shape (n_features,)
        Log hazard ratios.
    event_times_ : ndarray of shape (n_times,)
    deviance_, eta_, trace_

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 1000))
    >>> times = rng.exponential(np.exp(X[:, 500] - X[:, 7]))
    >>> FSACox(k=2).fit(X, np.column_stack([np.minimum(times, 2), times < 2])).selected_
    array([  7, 500])
    """

    def chosen_family(self) -> type[Family]:
        """Return Cox's partial likelihood."""
        return Cox

    @property
    def event_times_(self) -> Floats:
        """The distinct times of the training events, in order."""
        return self._solution.parameters["event_times"]

    def predict(self, X: Any, offset: PerRow = None) -> Floats:
        """Return the risk score, the log relative hazard: a higher one means an earlier event."""
        return self.predict_link(X, offset)

    @lazy_on_chunks
    @allow_overflow
    def predict_survival(
        self, X: Any, times: ArrayLike | None = None, offset: PerRow = None
    ) -> Floats:
        """Return the probability of having had no event by each time, from Breslow's baseline.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        times : array-like of shape (n_times,), optional
            The default is `event_times_`. The curves are steps, and flat after the last event.
        offset : array-like of shape (n_rows,), optional

        Returns
        -------
        ndarray of shape (n_rows, n_times)
        """
        baseline, event_times = self._solution.parameters, self.event_times_
        asked = event_times if times is None else np.atleast_1d(np.asarray(times, np.float64))
        if asked.ndim != 1 or not (asked >= 0).all():
            raise ValueError("times must be a list of times, none negative or missing.")
        asked = snap_times(asked, event_times, baseline["time_tolerance"])
        log_hazards = np.append(-np.inf, baseline["log_cumulative_hazard"])
        logs = log_hazards[event_times.searchsorted(asked, side="right")]
        risks = self.predict(X, offset)
        check_memory(
            8.0 * len(risks) * len(logs),
            f"The survival of {len(risks):,} rows at {len(logs):,} times",
            "Pass fewer times, as in times=[1, 5, 10], or predict some rows at a time.",
        )
        # In place, so that the result is the only array of its size.
        curves = risks[:, None] + logs
        np.exp(curves, out=curves)
        return np.exp(np.negative(curves, out=curves), out=curves)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: PerRow = None, offset: PerRow = None
    ) -> float:
        """Return Harrell's concordance: 1 for a perfect ordering, 0.5 for a random one."""
        labels, risks, y, sample_weight = compute_beside(
            X, self.predict(X, offset), y=y, sample_weight=sample_weight
        )
        table = Table(risks, index=labels)
        weights = read_row_weights(sample_weight, table, "relative")[0]
        (times, events), _ = read_survival(y, table, weights)
        index = concordance(times, events, risks, weights)
        if np.isnan(index):
            raise ValueError("No row in y outlasts an event, so there is no pair to compare.")
        return index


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
            rank = ranks[entered]
            while rank < len(tree):
                tree[rank] += weights[entered]
                rank += rank & -rank
            entered += 1
        safer = (_up_to(tree, ranks[row] - 1) + _up_to(tree, ranks[row])) / 2
        agreeing += weights[row] * safer
        comparable += weights[row] * _up_to(tree, len(tree) - 1)
    return agreeing, comparable


@step
def _up_to(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
