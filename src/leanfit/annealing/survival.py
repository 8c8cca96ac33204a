"""Sparse proportional hazards."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leanfit._core.arrays import Floats, allow_overflow
from leanfit._core.chunks import compute
from leanfit._core.errors import listed
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.progress import Progress
from leanfit._core.table import Table
from leanfit._core.targets import read_numbers
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.concordance import concordance
from leanfit.annealing.data import Response, read_row_weights
from leanfit.annealing.losses.cox import Cox
from leanfit.annealing.ties import snap_times, tie_times


class FSACox(FSAEstimator):
    """Cox's proportional hazards model on exactly k features, chosen by annealing.

    Ties are Breslow's, and there is no intercept. `y` has two columns: the time, and whether it
    ended in the event (1) or in censoring (0). scikit-survival's structured arrays work too.
    Times that differ only by rounding are tied, as in R's survival package.

    Parameters
    ----------
    k, ridge, include, exclude, standardize, weighting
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

    def __init__(
        self,
        k: int = 10,
        *,
        ridge: float = 0,
        include: Any = None,
        exclude: Any = None,
        standardize: bool = True,
        weighting: str = "auto",
        solver: str = "auto",
        n_iter: int | None = None,
        mu: float | None = None,
        eta: float | None = None,
        cap_eta: bool = True,
        keep_trace: bool = False,
        n_jobs: int | None = -1,
        progress: Progress = "auto",
    ) -> None:
        self.k = k
        self.ridge = ridge
        self.include = include
        self.exclude = exclude
        self.standardize = standardize
        self.weighting = weighting
        self.solver = solver
        self.n_iter = n_iter
        self.mu = mu
        self.eta = eta
        self.cap_eta = cap_eta
        self.keep_trace = keep_trace
        self.n_jobs = n_jobs
        self.progress = progress

    @property
    def event_times_(self) -> Floats:
        """The distinct times of the training events, in order."""
        return self._baseline[0]

    def predict(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """Return the risk score, the log relative hazard: a higher one means an earlier event."""
        return self.predict_link(X, offset)

    @lazy_on_chunks
    @allow_overflow
    def predict_survival(
        self, X: Any, times: ArrayLike | None = None, offset: ArrayLike | None = None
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
        event_times, log_hazards = self._baseline
        asked = event_times if times is None else np.atleast_1d(np.asarray(times, np.float64))
        if asked.ndim != 1 or not (asked >= 0).all():
            raise ValueError("times must be a list of times, none negative or missing.")
        asked = snap_times(asked, event_times, self._time_tolerance)
        logs = np.append(-np.inf, log_hazards)[event_times.searchsorted(asked, side="right")]
        return np.exp(-np.exp(self.predict(X, offset)[:, None] + logs))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return Harrell's concordance: 1 for a perfect ordering, 0.5 for a random one."""
        risks, y, sample_weight = compute(self.predict(X, offset), y, sample_weight)
        table = Table(risks, index=X.index if isinstance(X, pd.DataFrame) else None)
        weights = read_row_weights(sample_weight, table, "relative")[0]
        (times, events), _ = read_survival(y, table, weights)
        index = concordance(times, events, risks, weights)
        if np.isnan(index):
            raise ValueError("No row in y outlasts an event, so there is no pair to compare.")
        return index

    @property
    def _family_name(self) -> str:
        return "Breslow ties"

    @property
    def _baseline(self) -> tuple[Floats, Floats]:
        assert self._solution.baseline is not None
        return self._solution.baseline

    def _read_response(self, y: Any, table: Table, weights: Floats) -> Response:
        targets, tolerance = read_survival(y, table, weights)
        if not targets[1] @ weights:
            raise ValueError("y has no events: every row is censored. Code an event as 1.")
        strata = targets[1].astype(int)
        return Response(
            Cox, targets, strata=strata, needed={1: "an event"}, time_tolerance=tolerance
        )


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
    targets[0, counted], tolerance = tie_times(times[counted])
    return targets, tolerance
