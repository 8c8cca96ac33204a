"""The graded probit likelihood: P(answer is above level l) = Φ(predictor - thresholds[l]).

Answers are coded from 0 for the lowest level, and are -1 if missing. An answer says that a standard
normal error lies between two bounds: the thresholds around its level, less the predictor.

The NumPy functions take (item, respondent) answers and predictors, and (item, threshold) thresholds
padded with NaN. The compiled ones take one item, and work in single precision.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import log_ndtr, ndtri_exp

from leanfit._core.arrays import Array, Floats
from leanfit._core.compile import kernel, step
from leanfit.spatial.model import special
from leanfit.spatial.model.special import HALF, ONE, ZERO

# Stands for an infinite bound. Its square is finite in single precision.
_FAR = np.float32(1e9)
_PDF_AT_0 = np.float32((2 * np.pi) ** -0.5)
# Rounding can leave no probability between two bounds that nearly coincide.
_LEAST_PROBABILITY = np.float32(1e-30)


def bounds(answers: Array, thresholds: Floats) -> tuple[Floats, Floats]:
    """Return the thresholds below and above each answer. Both are infinite if it is missing."""
    edges = _edges(thresholds)
    below = np.take_along_axis(edges, np.maximum(answers, 0), axis=-1)
    return below, np.take_along_axis(edges, np.where(answers < 0, -1, answers + 1), axis=-1)


def log_probability(answers: Array, predictors: Floats, thresholds: Floats) -> Floats:
    """Return the log probability of each answer, which is 0 if it is missing."""
    below, above = bounds(answers, thresholds)
    return _log_interval(below - predictors, above - predictors)


def simulate(predictors: Floats, thresholds: Floats, rng: Generator) -> Array:
    """Draw an answer for each predictor."""
    latent = predictors - rng.standard_normal(predictors.shape)
    return np.asarray((latent[:, None] > thresholds[..., None]).sum(axis=1, dtype=np.int8))


def draw_errors(answers: Array, predictors: Floats, thresholds: Floats, rng: Generator) -> Floats:
    """Draw each answer's standard normal error, given that it lies between its bounds."""
    lower, upper = (each - predictors for each in bounds(answers, thresholds))
    # Reflected into the lower tail, where the inverse is accurate.
    larger, smaller = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
    errors = ndtri_exp(larger + np.log1p(rng.random(larger.shape) * np.expm1(smaller - larger)))
    return np.where(upper <= -lower, errors, -errors)


def information(predictors: Floats, thresholds: Floats) -> Floats:
    """Return the Fisher information of an answer about its predictor."""
    edges = _edges(thresholds)[..., None] - predictors[..., None, :]
    slopes = np.diff(np.exp(-(edges**2) / 2), axis=-2) / np.sqrt(2 * np.pi)
    with np.errstate(invalid="ignore", divide="ignore"):
        logs = 2 * np.log(np.abs(slopes)) - _log_interval(edges[..., :-1, :], edges[..., 1:, :])
    # The levels that only pad an item give NaN.
    return np.asarray(np.nansum(np.exp(logs), axis=-2))


def _edges(thresholds: Floats) -> Floats:
    end = np.full((*thresholds.shape[:-1], 1), np.inf)
    return np.concatenate([-end, np.where(np.isnan(thresholds), end, thresholds), end], axis=-1)


def _log_interval(lower: Floats, upper: Floats) -> Floats:
    """Return log(Φ(upper) - Φ(lower)), computed in the lower tail, where it is accurate."""
    larger, smaller = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
    return np.asarray(larger + np.log1p(-np.exp(smaller - larger)))


@kernel
def log_likelihood(answers: Array, thresholds: Floats, predictors: Array, work: Array) -> float:
    """Return one item's log likelihood. `work` has two rows, and the first gets the terms."""
    below, above, total = work[0], work[1], 0.0
    if len(thresholds) == 1:
        _one_sided_logs(answers, np.float32(thresholds[0]), predictors, below)
    else:
        _write_bounds(answers, thresholds, below, above)
        _two_sided_logs(predictors, below, above)
    # In those loops, a sum in double precision would halve the width of the vectors.
    for i in range(len(predictors)):
        total += below[i]
    return total


@kernel
def gradient(
    answers: Array, thresholds: Floats, predictors: Array, work: Array, d_thresholds: Floats
) -> None:
    """Overwrite `predictors` with the gradient of `log_likelihood`, and write `d_thresholds`."""
    if len(thresholds) == 1:
        d_thresholds[0] = -_one_sided_gradient(answers, np.float32(thresholds[0]), predictors)
        return
    below, above = work[0], work[1]
    _write_bounds(answers, thresholds, below, above)
    _two_sided_gradient(predictors, below, above)
    for level in range(len(thresholds)):
        total, under, over = ZERO, np.int8(level), np.int8(level + 1)
        for i in range(len(answers)):
            d_below, d_above = below[i], above[i]
            total += d_above if answers[i] == under else d_below if answers[i] == over else ZERO
        d_thresholds[level] = total


@step
def _write_bounds(answers: Array, thresholds: Floats, below: Array, above: Array) -> None:
    """Write `bounds`. A pass for each threshold vectorises, and indexing by answer does not."""
    for i in range(len(answers)):
        below[i], above[i] = -_FAR, _FAR
    for level in range(len(thresholds)):
        threshold, under, over = np.float32(thresholds[level]), np.int8(level), np.int8(level + 1)
        for i in range(len(answers)):
            below[i] = _larger(below[i], threshold if answers[i] == over else -_FAR)
            above[i] = -_larger(-above[i], -threshold if answers[i] == under else -_FAR)


@step
def _two_sided_logs(predictors: Array, below: Array, above: Array) -> None:
    """Overwrite `below` with each answer's log probability."""
    for i in range(len(predictors)):
        lower, upper = below[i] - predictors[i], above[i] - predictors[i]
        near, far = _larger(lower, -upper), _larger(upper, -lower)
        below[i] = _unscaled_log(_scaled_interval(near, far)[0], near)


@step
def _one_sided_logs(answers: Array, threshold: np.float32, predictors: Array, logs: Array) -> None:
    """Write the same with half the work, where every far bound is infinite."""
    for i in range(len(predictors)):
        lower = threshold - predictors[i]
        near = lower if answers[i] > 0 else -lower if answers[i] == 0 else -_FAR
        logs[i] = _unscaled_log(_scaled_tail(near)[0], near)


@step
def _two_sided_gradient(predictors: Array, below: Array, above: Array) -> None:
    """Overwrite each argument with the gradient in it."""
    for i in range(len(predictors)):
        lower, upper = below[i] - predictors[i], above[i] - predictors[i]
        near, far = _larger(lower, -upper), _larger(upper, -lower)
        probability, at_near, at_far = _scaled_interval(near, far)
        scale = _PDF_AT_0 / probability
        d_below = -scale * (at_near if lower > -upper else at_far)
        d_above = scale * (at_far if lower > -upper else at_near)
        below[i], above[i], predictors[i] = d_below, d_above, -(d_below + d_above)


@step
def _one_sided_gradient(answers: Array, threshold: np.float32, predictors: Array) -> np.float32:
    """Do the same with half the work, where every far bound is infinite. Return the sum."""
    total = ZERO
    for i in range(len(predictors)):
        sign = ONE if answers[i] > 0 else -ONE if answers[i] == 0 else ZERO
        probability, density = _scaled_tail(sign * (threshold - predictors[i]))
        predictors[i] = sign * _PDF_AT_0 * density / probability
        total += predictors[i]
    return total


@step
def _scaled_interval(near: np.float32, far: np.float32) -> tuple[np.float32, ...]:
    """Return Φ(far) - Φ(near) and exp(-x² / 2) at both, scaled as `_scaled_tail(near)` is.

    The interval must have been reflected so that ``far >= abs(near)``.
    """
    probability, at_near = _scaled_tail(near)
    start = _larger(near, ZERO)
    at_far = special.exp(HALF * (start - far) * (start + far))
    return probability - at_far * special.scaled_tail(far), at_near, at_far


@step
def _scaled_tail(x: np.float32) -> tuple[np.float32, np.float32]:
    """Return Φ(-x) and exp(-x² / 2). For x > 0 both are divided by the latter, lest they vanish."""
    tail, density = special.scaled_tail(abs(x)), special.exp(-HALF * x * x)
    return (tail if x > ZERO else ONE - density * tail), (ONE if x > ZERO else density)


@step
def _unscaled_log(probability: np.float32, near: np.float32) -> np.float32:
    """Return the log of a probability that is scaled as `_scaled_tail(near)` is."""
    return special.log(_larger(probability, _LEAST_PROBABILITY)) - HALF * _larger(near, ZERO) * near


@step
def _larger(first: np.float32, second: np.float32) -> np.float32:
    """Return the larger in one instruction. `max` needs more, for its rules about NaN."""
    return first if first > second else second
