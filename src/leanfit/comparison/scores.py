"""From held-out predictions to the table that `compare` returns."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from leanfit._core.arrays import Floats, Ints
from leanfit._core.metrics import auc, brier_scores, class_indicators, log_losses
from leanfit.comparison.models import BASE_RATE
from leanfit.comparison.rows import ComparedRows
from leanfit.comparison.survival import HeldOutRisks, risk_table, tabulate_risks

_COLUMNS = [
    *("accuracy", "accuracy_se", "log_loss", "log_loss_se", "auc", "brier"),
    *("beats_base_rate", "fit_seconds", "error"),
]
# A model beats the base rate if it gains this many standard errors of the paired differences.
_CLEAR = 2


class HeldOut(NamedTuple):
    """A model's predictions for rows that it was not fitted to.

    Attributes
    ----------
    positions, folds, predicted : ndarray of int
        The row, the fold that tested it, and the number of the predicted class.
    probabilities, scores : ndarray of shape (n_rows, n_classes)
        The scores rank the rows. Either is NaN if the model gives none.
    seconds : ndarray of float
        The time of each fit.
    """

    positions: Ints
    folds: Ints
    predicted: Ints
    probabilities: Floats
    scores: Floats
    seconds: Floats


# For each model, its held-out predictions or the error that stopped it.
Results: TypeAlias = dict[str, HeldOut | HeldOutRisks | str]


def tabulate(results: Results, rows: ComparedRows) -> pd.DataFrame:
    """Score each model, or give the error that stopped it, and list the best first."""
    if rows.survival is not None:
        return tabulate_risks(results)
    base = results[BASE_RATE]
    assert isinstance(base, HeldOut)
    lines = [
        _scores(each, base, rows)
        if isinstance(each, HeldOut)
        else {"error": each, "beats_base_rate": False}
        for each in results.values()
    ]
    table = pd.DataFrame(lines, pd.Index(list(results), name="model"), _COLUMNS)
    # It ranks nothing. Pooled, its folds' slightly different shares would give less than a half.
    table.loc[BASE_RATE, "auc"] = 0.5
    return table.sort_values(["log_loss", "accuracy"], ascending=[True, False], kind="stable")


def prediction_table(results: Results, rows: ComparedRows) -> pd.DataFrame:
    """List each model's predictions in the order of the rows."""
    if rows.survival is not None:
        return risk_table(results, rows)
    parts = {}
    for name, held in results.items():
        if isinstance(held, HeldOut):
            truth, predicted = (
                rows.classes[rows.codes[held.positions]],
                rows.classes[held.predicted],
            )
            columns = {"fold": held.folds, "truth": truth, "prediction": predicted}
            columns |= {
                f"probability_{c}": p
                for c, p in zip(rows.classes, held.probabilities.T, strict=True)
            }
            part = pd.DataFrame(columns, rows.index[held.positions])
            parts[name] = part.iloc[held.positions.argsort(kind="stable")]
    return pd.concat(parts, names=["model"])


def _scores(held: HeldOut, base: HeldOut, rows: ComparedRows) -> dict[str, Any]:
    codes = rows.codes[held.positions]
    truth = class_indicators(codes, np.arange(len(rows.classes)))
    weights = np.ones(len(codes)) if rows.weights is None else rows.weights[held.positions]
    units = held.positions if rows.groups is None else rows.groups[held.positions]
    mean = _Mean(weights / weights.sum(), pd.factorize(units)[0])
    hits, losses = 1.0 * (held.predicted == codes), log_losses(truth, held.probabilities)
    gains = log_losses(truth, base.probabilities) - losses
    gain, error = mean.of(hits - (base.predicted == codes) if np.isnan(gains).any() else gains)
    area = np.nan if np.isnan(held.scores).any() else auc(truth, held.scores, weights)
    brier = mean.of(brier_scores(truth, held.probabilities))[0]
    values = *mean.of(hits), *mean.of(losses), area, brier, gain > _CLEAR * error
    return dict(zip(_COLUMNS, (*values, np.median(held.seconds), ""), strict=True))


class _Mean(NamedTuple):
    """Weighted means over rows whose `units`, such as groups, are independent."""

    shares: Floats
    units: Ints

    def of(self, values: Floats) -> tuple[float, float]:
        """Return the mean and its standard error."""
        mean = np.average(values, weights=self.shares)
        totals = np.bincount(self.units, self.shares * (values - mean))
        return float(mean), float(np.sqrt(totals @ totals * len(totals) / max(1, len(totals) - 1)))
