"""Cox's model written out one risk set at a time, and data with strata and late entry."""

import numpy as np
from scipy.special import logsumexp


def risk_sets(y, strata=None):
    """Yield masks of the events, and of all rows at risk, at each event time of each stratum."""
    stops, events = y[:, -2], y[:, -1] > 0
    starts = y[:, 0] if y.shape[1] == 3 else -np.inf
    strata = np.zeros(len(y)) if strata is None else strata
    for stratum, time in set(zip(strata[events], stops[events], strict=True)):
        at_risk = (strata == stratum) & (starts < time) & (stops >= time)
        yield at_risk & events & (stops == time), at_risk


def cox_log_likelihood(link, y, strata=None, ties="efron"):
    total = 0.0
    for died, at_risk in risk_sets(y, strata):
        gone = np.arange(died.sum()) / died.sum() * (ties == "efron")
        shares = 1 - np.outer(gone, died[at_risk])
        total += link[died].sum() - logsumexp(link[at_risk], b=shares, axis=1).sum()
    return total


def draw_cohort(n_rows=300, n_columns=40, n_strata=3, seed=0, late_entry=True):
    """Return X, y and strata. Columns 3 and 17 matter, and the strata differ in all columns."""
    rng = np.random.default_rng(seed)
    X, strata = rng.normal(size=(n_rows, n_columns)), rng.integers(n_strata, size=n_rows)
    X *= np.abs(X) > 0.5
    waits = rng.exponential(np.exp(X[:, 17] - X[:, 3] + strata % 3))
    ends, starts = rng.exponential(6, n_rows), rng.integers(20, size=n_rows) * late_entry
    y = np.column_stack([starts, starts + np.ceil(5 * np.minimum(waits, ends)), waits < ends])
    X += rng.normal(size=(n_strata, n_columns))[strata]
    return X, y if late_entry else y[:, 1:], np.array([f"s{each}" for each in strata])
