"""Calibrating class probabilities with the inverse temperature t.

With g the gap from a class's score up to the row's best score,

    P(class) ∝ (1 + t·g/3)⁻³.

Small gaps get a softmax at the temperature 1/t, and the heavy tail keeps a stray row from being
certain. The order of the classes never changes. t minimises the log-loss of leave-one-out scores.

There are three candidates, and each must gain clearly on those before it: the plain softmax, one t,
and one t for each predicted class. The last is for a model that is right when it predicts the
common class, and mostly wrong when it predicts a rare one.

Arrays have the axes (rule, class, row), and fits have (rule, group of rows).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints

# The exponent of the tail. With none, the log-loss on real wide data is about 0.02 higher.
_TAIL = 3.0
# A log-likelihood ratio this large, for each added parameter, is rare by chance.
_CLEAR_GAIN = 3.0
# t above 1 makes the model surer than it is, and pays this times log(t)².
_PENALTY = 2.0
# With fewer rows for each class than this, a t for each would mostly fit noise.
_ROWS_PER_TEMPERATURE = 100
# Where scores are no better than chance, log t stops this far below its start.
_WIDEST_FALL = 8.0
_LONGEST_STEP, _TOLERANCE, _MOST_STEPS = 2.0, 1e-2, 40


class TemperatureFit(NamedTuple):
    """The best log t, the loss's curvature there, and the log-likelihood gained over a softmax.

    Together they are a quadratic approximation of the loss, which outlives the rows.
    """

    log_t: Floats
    curvature: Floats
    gain: Floats


@dataclass(frozen=True, eq=False)
class Calibration:
    """What leave-one-out found on `n_scored` rows, when the model had `n_fitted`.

    Attributes
    ----------
    temperatures : dict of str to ndarray
        For each rule: no value for the softmax, one t, or one for each predicted class.
    common, by_class : TemperatureFit
        The fits, in the order of `temperatures`; the second may be None.
    """

    temperatures: dict[str, Floats]
    common: TemperatureFit
    by_class: TemperatureFit | None
    n_scored: int
    n_fitted: int
    tail: float = _TAIL

    def inverse_temperatures(self, rule: str) -> Floats:
        """Return a rule's t, or the plug-in rule's if it has no calibration of its own."""
        return self.temperatures.get(rule, self.temperatures["plug-in"])

    def scores(self, scores: Floats, rule: str) -> Floats:
        """Turn scores of shape (classes, rows) into log probabilities, up to a constant a row."""
        t = self.inverse_temperatures(rule)
        if not len(t):
            return scores
        by_row = t[scores.argmax(axis=0)] if len(t) > 1 else t
        return -self.tail * np.log1p((scores.max(axis=0) - scores) * (by_row / self.tail))

    def discounted(self, fit: TemperatureFit, rules: Sequence[str], n_rows: int) -> TemperatureFit:
        """Return one of the fits for `rules`. It counts less once the model has `n_rows`."""
        known, share = list(self.temperatures), self.n_fitted / n_rows
        order = [known.index(rule if rule in known else "plug-in") for rule in rules]
        return TemperatureFit(
            fit.log_t[order], share * fit.curvature[order], share * fit.gain[order]
        )


class LeftOutScores(NamedTuple):
    """Each rule's leave-one-out scores, with the rows' classes and their weights in a loss."""

    rules: list[str]
    scores: Floats
    codes: Ints
    weights: Floats

    def loses_to(self, frequencies: Floats) -> bool:
        """Tell whether the softmax is clearly worse than the class frequencies alone."""
        scores = self.scores[self.rules.index("predictive") if "predictive" in self.rules else 0]
        scores = scores - scores.max(axis=0)
        own = scores[self.codes, np.arange(len(self.codes))] - np.log(np.exp(scores).sum(axis=0))
        return bool((np.log(frequencies)[self.codes] - own) @ self.weights > _CLEAR_GAIN)


def calibrate(
    left_out: LeftOutScores,
    counts: Floats,
    n_rows: int,
    is_ample: bool,
    earlier: Calibration | None,
) -> Calibration:
    """Fit and choose each rule's temperatures.

    Parameters
    ----------
    left_out : LeftOutScores
    counts : ndarray of shape (K,)
        The rows that each class is worth, of the model's `n_rows`.
    is_ample : bool
        Whether there are enough rows to trust the softmax when it makes no error.
    earlier : Calibration, optional
        That of rows that are gone.
    """
    rules, loss = left_out.rules, _Loss.of(left_out, counts, is_ample)
    start, zeros = loss.start(), np.zeros((len(rules), 1))
    prior = TemperatureFit(start, zeros, zeros)
    if earlier:
        prior = earlier.discounted(earlier.common, rules, n_rows)
    common = loss.fit(np.ones((1, len(left_out.codes), 1)), start, prior)
    is_clear = common.gain[:, 0] > _CLEAR_GAIN
    temperatures = [
        np.exp(each)[[clear]] for each, clear in zip(common.log_t, is_clear, strict=True)
    ]

    by_class = None
    if is_clear.any() and n_rows >= _ROWS_PER_TEMPERATURE * len(counts):
        # A class that is seldom predicted stays near the common t, under a standard normal prior.
        start = common.log_t.repeat(len(counts), axis=1)
        prior = TemperatureFit(start, np.ones(start.shape), np.zeros(start.shape))
        if earlier and earlier.by_class and earlier.by_class.log_t.shape[1] == len(counts):
            prior = earlier.discounted(earlier.by_class, rules, n_rows)
        by_class = loss.fit(np.eye(len(counts))[left_out.scores.argmax(axis=1)], start, prior)
        gains = by_class.gain.sum(axis=1) - common.gain[:, 0]
        for at in np.flatnonzero(is_clear & (gains > _CLEAR_GAIN * len(counts))):
            temperatures[at] = np.exp(by_class.log_t[at])
    n_scored = int(np.count_nonzero(left_out.weights))
    n_scored += round(earlier.n_scored * earlier.n_fitted / n_rows) if earlier else 0
    return Calibration(
        dict(zip(rules, temperatures, strict=True)), common, by_class, n_scored, n_rows
    )


class _Loss(NamedTuple):
    """The log-loss against smoothed `targets`. A gain is measured against those `judged`.

    A method's `groups`, of shape (rules, rows, groups), has a 1 where a row has that group's t.
    """

    gaps: Floats
    targets: Floats
    judged: Floats
    weights: Floats

    @staticmethod
    def of(left_out: LeftOutScores, counts: Floats, is_ample: bool) -> _Loss:
        _, scores, codes, weights = left_out
        labels = np.arange(len(counts))[:, None] == codes
        # Smoothed labels keep t finite when no left-out row is wrong.
        smoothing = 0.5 / (counts[codes] + 2)
        targets = np.where(labels, 1 - smoothing, smoothing / (len(counts) - 1))
        gaps = scores.max(axis=1, keepdims=True) - scores
        return _Loss(gaps, targets, labels * 1.0 if is_ample else targets, weights)

    def start(self) -> Floats:
        """Return the log t that takes the harmonic mean of the runners-up's gaps to about 2.

        That mean ignores far classes, whose gaps can have a poor local minimum on their own scale.
        """
        gaps, weights = self.gaps, self.weights
        runners_up = np.where(gaps > 0, gaps, gaps.max(axis=1, keepdims=True)).min(axis=1)
        return np.minimum(np.log(2 / (1 + runners_up) @ weights / weights.sum()), 0)[:, None]

    def fit(self, groups: Floats, log_t: Floats, prior: TemperatureFit) -> TemperatureFit:
        """Minimise by Newton's method, bisecting whenever a step would leave the bracket."""
        weighted = groups * self.weights[:, None]
        low, high = log_t - _WIDEST_FALL, np.full(log_t.shape, _WIDEST_FALL)
        for _ in range(_MOST_STEPS):
            sums = self._derivatives(self._scaled_gaps(groups, log_t)) @ weighted
            penalties = 2 * _PENALTY * (log_t > 0)
            gradients = sums[:, 0] + penalties * log_t + prior.curvature * (log_t - prior.log_t)
            # Far from the minimum the curvature can be negative, but Fisher's information cannot.
            curvatures = np.maximum(sums[:, 1], sums[:, 2] / 4) + prior.curvature
            low, high = np.where(gradients < 0, log_t, low), np.where(gradients > 0, log_t, high)
            steps = gradients / (curvatures + penalties + np.finfo(np.float64).eps)
            proposed = log_t - np.maximum(np.minimum(steps, _LONGEST_STEP), -_LONGEST_STEP)
            is_inside = (low <= proposed) & (proposed <= high)
            log_t, before = np.where(is_inside, proposed, (low + high) / 2), log_t
            if np.abs(log_t - before).max() < _TOLERANCE:
                break
        calibrated = _TAIL * np.log1p(self._scaled_gaps(groups, log_t))
        gains = ((self._losses(self.gaps) - self._losses(calibrated))[:, None] @ weighted)[:, 0]
        gains += prior.gain - prior.curvature * (log_t - prior.log_t) ** 2 / 2
        return TemperatureFit(log_t, curvatures, gains)

    def _scaled_gaps(self, groups: Floats, log_t: Floats) -> Floats:
        return self.gaps * ((np.exp(log_t) / _TAIL)[:, None] @ groups.mT)

    def _derivatives(self, scaled_gaps: Floats) -> Floats:
        """Return each row's gradient in log t, its curvature and its Fisher information.

        With q = 1/(1 + t·g/3), P is proportional to q³, whose log has the derivative 3(q - 1).
        """
        q = 1 / (1 + scaled_gaps)
        squares = q * q
        powers = squares * q
        totals = powers.sum(axis=1)
        means = np.einsum("rkn,rkn->rn", powers, q) / totals
        mean_squares = np.einsum("rkn,rkn->rn", powers, squares) / totals
        gradients = _TAIL * (means - np.einsum("rkn,kn->rn", q, self.targets))
        of_squares = _TAIL * (mean_squares - np.einsum("rkn,kn->rn", squares, self.targets))
        information = _TAIL**2 * np.maximum(mean_squares - means**2, 0)
        return np.stack([gradients, information - gradients + of_squares, information], axis=1)

    def _losses(self, gaps: Floats) -> Floats:
        """Return each row's log-loss under the softmax of minus `gaps`."""
        return np.log(np.exp(-gaps).sum(axis=1)) + np.einsum("rkn,kn->rn", gaps, self.judged)
