"""Sparse proportional hazards."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leanfit._core.arrays import Array, Floats, Ints, allow_overflow
from leanfit._core.chunks import compute_beside
from leanfit._core.errors import listed
from leanfit._core.estimator import Inputs
from leanfit._core.labels import row_labels
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.memory import check_memory
from leanfit._core.options import check_choice
from leanfit._core.summary import Summary
from leanfit._core.table import Table
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.concordance import concordance
from leanfit.annealing.families.base import Family
from leanfit.annealing.families.cox import Cox, EfronCox
from leanfit.annealing.families.cox.baseline import Baseline
from leanfit.annealing.families.cox.times import read_strata, read_survival
from leanfit.annealing.inputs import PerRow, read_row_weights

_TIES = {"efron": EfronCox, "breslow": Cox}


@dataclass(eq=False, repr=False)
class FSACox(FSAEstimator):
    """Cox's proportional hazards model on exactly k features, chosen by annealing.

    `y` has two columns: the time, and whether it ended in the event (1) or in censoring (0). With
    three, start, stop and event, a row is at risk after its start, up to and at its stop.
    scikit-survival's structured arrays work too. Times that differ only by rounding are tied, as
    in R's survival package. There is no intercept.

    Parameters
    ----------
    ties : {"efron", "breslow"}, default "efron"
        The approximation for events at the same time, in the fit and in the baseline hazard.
    k, ridge, terms, include, exclude, shrink_included, standardize, weighting
        As in `FSARegressor`.
    solver, n_iter, mu, eta, cap_eta, keep_trace, n_jobs, progress
        As in `FSARegressor`.

    Attributes
    ----------
    selected_ : ndarray of int
    selected_terms_ : ndarray of shape (k,)
    coef_ : ndarray of shape (n_features,)
        Log hazard ratios.
    event_times_ : ndarray of shape (n_times,)
    strata_ : ndarray of shape (n_strata,) or None
    last_times_ : ndarray of shape (n_strata,)
    coef_covariance_, deviance_, eta_, trace_

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 1000))
    >>> times = rng.exponential(np.exp(X[:, 500] - X[:, 7]))
    >>> FSACox(k=2).fit(X, np.column_stack([np.minimum(times, 2), times < 2])).selected_
    array([  7, 500])
    """

    ties: str = field(default="efron", kw_only=True)

    inputs = Inputs("y", ("sample_weight", "offset", "strata", "groups"))

    def chosen_family(self) -> type[Family]:
        """Return Cox's partial likelihood."""
        return _TIES[check_choice("ties", self.ties, _TIES)]

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: PerRow = None,
        offset: PerRow = None,
        groups: PerRow = None,
        strata: PerRow = None,
    ) -> Self:
        """Choose k features and fit their coefficients.

        Parameters
        ----------
        X, sample_weight, offset, groups
            As in `FSARegressor.fit`.
        y : array-like of shape (n_rows, 2) or (n_rows, 3)
        strata : array-like of shape (n_rows,), optional
            A label for each row. Each stratum has its own baseline hazard.
        """
        return self._fit(X, y, sample_weight, offset, strata, groups)

    @property
    def event_times_(self) -> Floats:
        """The distinct times of the training events of all strata, in order."""
        return np.unique(self._baseline.event_times)

    @property
    def strata_(self) -> Array | None:
        """The labels of the training strata, in order, or None if there were none."""
        return self._baseline.strata

    @property
    def last_times_(self) -> Floats:
        """The end of follow-up in each of `strata_`, or in all rows."""
        return self._baseline.last_times

    @lazy_on_chunks
    def predict(self, X: Any, offset: PerRow = None, strata: PerRow = None) -> Floats:
        """Return the risk score ``X @ coef_ + offset``: a higher one means an earlier event.

        It is the log hazard ratio against a row of zeros in the same stratum: R's ``type="lp"``
        with ``reference="zero"``. It is the same in every stratum, so `strata` may be left out.
        """
        risks = self.predict_link(X, offset)
        if strata is not None:
            self._read_strata(strata, Table(risks, index=row_labels(X)))
        return risks

    @lazy_on_chunks
    @allow_overflow
    def predict_survival(
        self, X: Any, times: ArrayLike | None = None, offset: PerRow = None, strata: PerRow = None
    ) -> Floats:
        """Return the probability of having had no event by each time, as R's `survfit` does.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        times : array-like of shape (n_times,), optional
            The default is `event_times_`.
        offset : array-like of shape (n_rows,), optional
        strata : array-like of shape (n_rows,), optional
            Each row's stratum, if the model has strata.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
            The curves are steps. They are NaN after the last follow-up of the row's stratum.
        """
        asked = self.event_times_ if times is None else np.atleast_1d(np.asarray(times, np.float64))
        if asked.ndim != 1 or not (asked >= 0).all():
            raise ValueError("times must be a list of times, none negative or missing.")
        risks = self.predict_link(X, offset)
        labels, codes = self._read_strata(strata, Table(risks, index=row_labels(X)))
        check_memory(
            8.0 * (len(risks) + len(labels) - 1) * len(asked),
            f"The survival of {len(risks):,} rows at {len(asked):,} times",
            "Pass fewer times, as in times=[1, 5, 10], or predict some rows at a time.",
        )
        # In place, so that the result is the only array of its size.
        curves = self._baseline.log_hazards(self._positions_of(labels), asked)[codes]
        curves += risks[:, None]
        np.exp(curves, out=curves)
        return np.exp(np.negative(curves, out=curves), out=curves)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: PerRow = None,
        offset: PerRow = None,
        strata: PerRow = None,
    ) -> float:
        """Return Harrell's concordance: 1 for a perfect ordering, 0.5 for a random one.

        An event is compared only with the rows of its stratum that were then at risk.
        """
        index, risks, y, sample_weight, strata = compute_beside(
            X, self.predict_link(X, offset), y=y, sample_weight=sample_weight, strata=strata
        )
        table = Table(risks, index=index)
        weights = read_row_weights(sample_weight, table, "relative")[0]
        (times, events, starts), _ = read_survival(y, table, weights)
        codes = self._read_strata(strata, table)[1]
        share = concordance(times, events, risks, weights, starts, codes)
        if np.isnan(share):
            where = "" if strata is None else " of its stratum"
            raise ValueError(
                f"No row in y outlasts an event{where}, so there is no pair to compare."
            )
        return share

    def summary(self, level: float = 0.95) -> Summary:
        """Report the features and the fit; with nothing selected, also intervals at `level`."""
        summary = super().summary(level)
        if self.strata_ is None:
            return summary
        note = f"Each stratum has its own baseline hazard: {listed(self.strata_)}."
        return replace(summary, notes=(*summary.notes, note))

    @property
    def _baseline(self) -> Baseline:
        return Baseline(**self._solution.parameters)

    def _read_strata(self, strata: Any, table: Table) -> tuple[Array, Ints]:
        """Return the labels of some rows' strata, and each row's position among them."""
        if strata is None and self.strata_ is not None:
            raise ValueError("This model was fitted with strata. Pass each row's as strata=.")
        if strata is not None and self.strata_ is None:
            raise ValueError("This model was fitted without strata. Leave strata out.")
        if strata is None:
            return np.zeros(1), np.zeros(table.n_rows, np.intp)
        return read_strata(strata, table)

    def _positions_of(self, labels: Array) -> Ints:
        """Find some strata among those that have a baseline."""
        if self.strata_ is None:
            return np.zeros(1, np.intp)
        known, asked = (pd.Index(each).astype(object) for each in (self.strata_, labels))
        positions = known.get_indexer(asked)
        if (positions < 0).any():
            raise ValueError(
                f"The training rows had no stratum {listed(labels[positions < 0])}, so its "
                f"survival is unknown, though not its risk score. They had {listed(self.strata_)}."
            )
        return positions
