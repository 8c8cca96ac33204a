"""Scoring survival models, whose rows can only be scored beside each other, fold by fold."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.concordance import concordance
from leanfit.annealing.families.cox import Cox
from leanfit.comparison.models import BASE_RATE
from leanfit.comparison.rows import ComparedRows

_COLUMNS = [
    *("concordance", "concordance_se", "deviance_gain", "deviance_gain_se"),
    *("beats_base_rate", "fit_seconds", "error"),
]
# The level of two standard errors, were there many folds.
_LEVEL = 0.975


class HeldOutRisks(NamedTuple):
    """A model's risk scores for rows that it was not fitted to, and each fold's results.

    A fold's `gains` is the fall in its deviance from that of equal risks. Its concordance is NaN if
    it has no pair to compare.
    """

    positions: Ints
    folds: Ints
    risks: Floats
    weights: Floats
    concordances: Floats
    gains: Floats
    seconds: Floats


def score_fold(
    family: Cox, risks: Floats, train: Ints, test: Ints, number: int, seconds: float
) -> HeldOutRisks:
    """Score one fold, given the risk score of every row."""
    train, tested = (rows[family.weights[rows] > 0] for rows in (train, test))
    if not len(tested):
        raise ValueError(f"Fold {number} of cv tests no row that has any weight.")
    loss, weights = family.held_out(train, tested), family.weights[tested]
    gain = 2 * (loss(np.zeros((1, len(risks)))) - loss(risks[None]))
    times, events, starts, strata, _ = family.targets[:, tested]
    index = concordance(times, events, risks[tested], weights, starts, strata)
    results = np.array([[weights.sum()], [index], [gain], [seconds]])
    return HeldOutRisks(test, np.full(len(test), number), risks[test], *results)


def tabulate_risks(results: dict[str, Any]) -> pd.DataFrame:
    """Score each model, or give the error that stopped it, and list the best first."""
    lines = [
        {"error": each, "beats_base_rate": False} if isinstance(each, str) else _scores(each)
        for each in results.values()
    ]
    table = pd.DataFrame(lines, pd.Index(list(results), name="model"), _COLUMNS)
    table.loc[BASE_RATE, ["concordance", "concordance_se"]] = 0.5, 0.0
    return table.sort_values("deviance_gain", ascending=False, kind="stable")


def risk_table(results: dict[str, Any], rows: ComparedRows) -> pd.DataFrame:
    """List each model's risk scores in the order of the rows."""
    parts = {
        name: pd.DataFrame(
            {"fold": held.folds, "prediction": held.risks}, rows.index[held.positions]
        ).iloc[held.positions.argsort(kind="stable")]
        for name, held in results.items()
        if isinstance(held, HeldOutRisks)
    }
    return pd.concat(parts, names=["model"])


def _scores(held: HeldOutRisks) -> dict[str, Any]:
    gain, error = _mean(held.gains, held.weights)
    is_clear = bool(gain > stdtrit(len(held.gains) - 1, _LEVEL) * error)
    values = *_mean(held.concordances, held.weights), gain, error, is_clear
    return dict(zip(_COLUMNS, (*values, np.median(held.seconds), ""), strict=True))


def _mean(values: Floats, weights: Floats) -> tuple[float, float]:
    """Return the weighted mean over the folds that have a value, and its standard error."""
    values, weights = values[~np.isnan(values)], weights[~np.isnan(values)]
    if len(values) < 2:
        return (float(values[0]) if len(values) else np.nan), np.nan
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights)
    return float(mean), float(np.sqrt(variance / (len(values) - 1)))
