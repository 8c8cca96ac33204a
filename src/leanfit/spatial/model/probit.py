"""The item likelihood: P(yes) = Φ(linear predictor).

Answers are coded 1 for yes, -1 for no and 0 for missing. A margin is a code times a linear
predictor, and the probability of the answer is Φ(margin).
"""

import numpy as np
from numpy.random import Generator
from scipy.special import log_ndtr

from leanfit._core.arrays import Array, Bools, Floats
from leanfit._core.compile import step

_LOWEST, _HIGHEST, _KNOTS_PER_UNIT = -40.0, 9.0, 64


def log_probability(answers: Array, predictors: Floats) -> Floats:
    """Return the log probability of each answer. None may be missing."""
    return log_ndtr(answers * predictors)


def simulate(predictors: Floats, rng: Generator) -> Bools:
    """Draw an answer for each linear predictor: True for yes."""
    return predictors > rng.standard_normal(predictors.shape)


def information(predictors: Floats) -> Floats:
    """Return the Fisher information of an answer about its linear predictor."""
    return np.exp(2 * _log_normal_pdf(predictors) - log_ndtr(predictors) - log_ndtr(-predictors))


@step
def log_likelihood_and_gradient(answers: Array, predictors: Floats) -> float:
    """Return one item's log likelihood, and overwrite `predictors` with its gradient.

    log Φ comes from a piecewise quadratic whose error is under 1e-7.
    """
    total = 0.0
    for i in range(len(predictors)):
        code = np.float64(answers[i])
        margin = code * predictors[i]
        # Written so that NaN, from a divergent trajectory, stays inside the table too.
        inside = min(margin, _HIGHEST) if margin > _LOWEST else _LOWEST
        row = np.uintp(np.int32((inside - _LOWEST) * _KNOTS_PER_UNIT))
        linear, quadratic = _QUADRATICS[row, 1], _QUADRATICS[row, 2] * margin
        total += code * code * (_QUADRATICS[row, 0] + margin * (linear + quadratic / 2))
        predictors[i] = code * (linear + quadratic)
    return total


def _log_normal_pdf(x: Floats) -> Floats:
    return -(x**2 + np.log(2 * np.pi)) / 2


def _tabulate_log_cdf() -> Floats:
    """Return a, b and c for each interval between knots, where log Φ(x) ≈ a + b x + c x² / 2."""
    knots = np.arange(_LOWEST, _HIGHEST + 1.5 / _KNOTS_PER_UNIT, 1 / _KNOTS_PER_UNIT)
    values = log_ndtr(knots)
    derivatives = np.exp(_log_normal_pdf(knots) - values)
    c, left = np.diff(derivatives) * _KNOTS_PER_UNIT, knots[:-1]
    b = derivatives[:-1] - c * left
    return np.column_stack([values[:-1] - left * (b + c * left / 2), b, c])


_QUADRATICS = _tabulate_log_cdf()
