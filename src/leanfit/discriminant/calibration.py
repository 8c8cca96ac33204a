"""Calibrating class probabilities with one number, the inverse temperature t.

With g the gap from a class's score up to the row's best score,

    P(class) ∝ (1 + t·g/3)⁻³.

Small gaps get a softmax at the temperature 1/t, and the heavy tail keeps a stray row from being
certain. The order of the classes never changes. t minimises the log-loss of leave-one-out scores,
and the plain softmax is kept unless that gains clearly.

Arrays have the axes (rule, class, row).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints

# The exponent of the tail. With none, the log-loss on real wide data is about 0.02 higher.
_TAIL = 3.0
# If the softmax is right, a log-likelihood ratio this large against it is rare.
_CLEAR_GAIN = 3.0
# t above 1 makes the model surer than it is, and pays this times log(t)².
_PENALTY = 2.0
# Where scores are no better than chance, log t stops this far below its start.
_WIDEST_FALL = 8.0
_LONGEST_STEP, _TOLERANCE, _MOST_STEPS = 2.0, 1e-2, 40


class TemperatureFit(NamedTuple):
    """The best log t, the loss's curvature there, and the log-likelihood gained over a softmax.

    These three are a quadratic approximation of the loss, which outlives the rows. `is_used` says
    whether the gain is clear.
    """

    log_t: float
    curvature: float
    gain: float
    is_used: bool


@dataclass(frozen=True)
class Calibration:
    """A fit for each rule, made on `n_scored` rows when the model had `n_fitted`."""

    fits: dict[str, TemperatureFit]
    n_scored: int
    n_fitted: int
    tail: float = _TAIL

    def fit_for(self, rule: str) -> TemperatureFit:
        """Return a rule's fit, or the plug-in rule's if a removal leaves it too few rows."""
        return self.fits.get(rule, self.fits["plug-in"])

    def inverse_temperature(self, rule: str) -> float | None:
        """Return t, or None where the softmax stays."""
        fit = self.fit_for(rule)
        return math.exp(fit.log_t) if fit.is_used else None

    def discounted(self, rules: Sequence[str], n_fitted: int) -> Floats:
        """Return log t, curvature and gain by rule. They count less as the model gains rows."""
        share = self.n_fitted / n_fitted
        return np.array([self.fit_for(rule)[:3] for rule in rules]).T * [[1], [share], [share]]


def calibrated_scores(scores: Floats, inverse_temperature: float | Floats, tail: float) -> Floats:
    """Return log probabilities, up to a constant for each row, from scores of (classes, rows)."""
    gaps = scores.max(axis=-2, keepdims=True) - scores
    return -tail * np.log1p(gaps * (inverse_temperature / tail))


def fit_temperatures(
    scores: Floats, codes: Ints, weights: Floats, counts: Floats, is_ample: bool, earlier: Floats
) -> list[TemperatureFit]:
    """Fit t to each rule's leave-one-out scores.

    Parameters
    ----------
    scores : ndarray of shape (rules, K, rows)
    codes, weights : ndarray of shape (rows,)
    counts : ndarray of shape (K,)
        The rows that each class is worth.
    is_ample : bool
        Whether there are enough rows to trust the softmax when it makes no error.
    earlier : ndarray of shape (3, rules)
        Log t, curvature and gain from rows that are gone; zeros if there are none.
    """
    gaps = scores.max(axis=1, keepdims=True) - scores
    labels = np.arange(len(counts))[:, None] == codes
    # Smoothed labels keep t finite when no left-out row is wrong.
    doubts = 0.5 / (counts[codes] + 2)
    targets = np.where(labels, 1 - doubts, doubts / (len(counts) - 1)) * weights
    log_t, curvatures = _minimise(gaps, targets, weights, earlier)

    judged = labels * weights if is_ample else targets
    calibrated = calibrated_scores(scores, np.exp(log_t)[:, None, None], _TAIL)
    gains = _log_loss(-gaps, judged, weights) - _log_loss(calibrated, judged, weights)
    earlier_log_t, earlier_curvatures, earlier_gains = earlier
    gains += earlier_gains - earlier_curvatures * (log_t - earlier_log_t) ** 2 / 2
    fields = log_t, curvatures, gains, gains > _CLEAR_GAIN
    return list(map(TemperatureFit, *(each.tolist() for each in fields)))


def _minimise(
    gaps: Floats, targets: Floats, weights: Floats, earlier: Floats
) -> tuple[Floats, Floats]:
    """Find log t by Newton's method, bisecting whenever a step would leave the bracket."""
    earlier_log_t, earlier_curvatures, _ = earlier
    log_t = _start(gaps, weights)
    low, high = log_t - _WIDEST_FALL, np.full(len(log_t), _WIDEST_FALL)
    for _ in range(_MOST_STEPS):
        gradients, curvatures = _derivatives(log_t, gaps, targets, weights)
        penalties = 2 * _PENALTY * (log_t > 0)
        gradients += penalties * log_t + earlier_curvatures * (log_t - earlier_log_t)
        curvatures += earlier_curvatures
        low, high = np.where(gradients < 0, log_t, low), np.where(gradients > 0, log_t, high)
        steps = gradients / (curvatures + penalties + np.finfo(np.float64).eps)
        proposed = log_t - np.maximum(np.minimum(steps, _LONGEST_STEP), -_LONGEST_STEP)
        is_inside = (low <= proposed) & (proposed <= high)
        log_t, before = np.where(is_inside, proposed, (low + high) / 2), log_t
        if np.abs(log_t - before).max() < _TOLERANCE:
            break
    return log_t, curvatures


def _start(gaps: Floats, weights: Floats) -> Floats:
    """Return the log t that takes the harmonic mean of the runners-up's gaps to about 2.

    That mean ignores far classes, whose gaps can have a poor local minimum on their own scale.
    """
    runners_up = np.where(gaps > 0, gaps, gaps.max(axis=1, keepdims=True)).min(axis=1)
    return np.minimum(np.log(2 / (1 + runners_up) @ weights / weights.sum()), 0)


def _derivatives(
    log_t: Floats, gaps: Floats, targets: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return the loss's gradient in log t, and a curvature that is never negative.

    With q = 1/(1 + t·g/3), P is proportional to q³, and a log of q³ has the derivative 3(q - 1).
    """
    q = 1 / (1 + gaps * (np.exp(log_t) / _TAIL)[:, None, None])
    squares = q * q
    powers = squares * q
    totals = powers.sum(axis=1)
    means = np.einsum("rkn,rkn->rn", powers, q) / totals
    mean_squares = np.einsum("rkn,rkn->rn", powers, squares) / totals
    surplus = means @ weights - _total(q, targets)
    surplus_of_squares = mean_squares @ weights - _total(squares, targets)
    information = _TAIL**2 * np.maximum(mean_squares - means**2, 0) @ weights
    curvatures = information - _TAIL * (surplus - surplus_of_squares)
    return _TAIL * surplus, np.maximum(curvatures, information / 4)


def _log_loss(scores: Floats, targets: Floats, weights: Floats) -> Floats:
    """Return the summed log-loss of scores whose largest is 0 in every row."""
    return np.log(np.exp(scores).sum(axis=1)) @ weights - _total(scores, targets)


def _total(values: Floats, targets: Floats) -> Floats:
    return values.reshape(len(values), -1) @ targets.ravel()
