"""The probit likelihood, from a table of log Φ and its slope that is good to 1e-7."""

import numpy as np
from scipy.special import log_ndtr

from leanfit._core.arrays import Array, Floats
from leanfit._core.compile import step

_LOWEST, _HIGHEST, _PER_UNIT = -40.0, 9.0, 64


def _log_density(margins: Floats) -> Floats:
    return -(margins**2 + np.log(2 * np.pi)) / 2


def _tabulate() -> Floats:
    """Return the coefficients of a parabola in the margin for each interval."""
    knots = np.arange(_LOWEST, _HIGHEST + 1.5 / _PER_UNIT, 1 / _PER_UNIT)
    values = log_ndtr(knots)
    slopes = np.exp(_log_density(knots) - values)
    bends, left = np.diff(slopes) * _PER_UNIT, knots[:-1]
    linear = slopes[:-1] - bends * left
    return np.column_stack([values[:-1] - left * (linear + bends * left / 2), linear, bends])


_PARABOLAS = _tabulate()


@step
def score_answers(signs: Array, links: Floats) -> float:
    """Return the log likelihood, and replace `links` by its gradient. A sign of 0 is missing."""
    total = 0.0
    for i in range(len(links)):
        sign = np.float64(signs[i])
        margin = sign * links[i]
        # Written so that NaN, from a diverging trajectory, stays inside the table too.
        inside = min(margin, _HIGHEST) if margin > _LOWEST else _LOWEST
        row = np.uintp(np.int32((inside - _LOWEST) * _PER_UNIT))
        linear, bend = _PARABOLAS[row, 1], _PARABOLAS[row, 2] * margin
        total += sign * sign * (_PARABOLAS[row, 0] + margin * (linear + bend / 2))
        links[i] = sign * (linear + bend)
    return total


def information(links: Floats) -> Floats:
    """Return the Fisher information of an answer about its link."""
    return np.exp(2 * _log_density(links) - log_ndtr(links) - log_ndtr(-links))
