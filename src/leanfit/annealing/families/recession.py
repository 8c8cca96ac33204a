"""The recession cone of a loss: the directions in which it never rises."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Bools, Floats, Ints


class Cone(NamedTuple):
    """The changes of the linear predictor in which no entry `upper` falls below its entry `lower`.

    The margin of such a pair is the first entry less the second, and its contrast is the gradient
    of that margin. Along a change that makes no margin negative and some positive, the loss keeps
    decreasing.

    Attributes
    ----------
    shape : (K, n)
    upper, lower : ndarray of int, one for each pair
        Positions in the flattened linear predictor. The position after its last stands for 0.
    multipliers : callable
        Writes a gradient as minus a weighted sum of the contrasts, and returns the weights. Those
        of two opposite pairs, which together are an equality, are infinite.
    """

    shape: tuple[int, ...]
    upper: Ints
    lower: Ints
    multipliers: Callable[[Floats], Floats]

    def margins(self, change: Floats) -> Floats:
        """Return each pair's margin under a change of the linear predictor."""
        entries = np.append(change, 0.0)
        return entries.take(self.upper) - entries.take(self.lower)

    def contrast_sum(self, weights: Floats) -> Floats:
        """Return the weighted sum of the pairs' contrasts: the transpose of `margins`."""
        return self._totals(self.upper, weights) - self._totals(self.lower, weights)

    def degrees(self, weights: Floats) -> Floats:
        """Return, for each entry, the total weight of the pairs that it is in."""
        return self._totals(self.upper, weights) + self._totals(self.lower, weights)

    def _totals(self, positions: Ints, weights: Floats) -> Floats:
        size = self.shape[0] * self.shape[1]
        totals: Array = np.bincount(positions, weights, size + 1)
        return totals[:size].reshape(self.shape)


def entrywise_cone(may_rise: Bools, may_fall: Bools) -> Cone:
    """Return the cone of a sum of terms, each in one entry of the linear predictor."""
    rising, falling = np.flatnonzero(~may_fall), np.flatnonzero(~may_rise)
    zero = np.full(len(rising) + len(falling), may_rise.size)
    upper, lower = np.append(rising, zero[len(rising) :]), np.append(zero[: len(rising)], falling)
    is_fixed = ~(may_rise | may_fall).ravel()[np.append(rising, falling)]
    return Cone(may_rise.shape, upper, lower, partial(_signed_entries, rising, falling, is_fixed))


def _signed_entries(rising: Ints, falling: Ints, is_fixed: Bools, gradient: Floats) -> Floats:
    return np.where(is_fixed, np.inf, np.append(-gradient.take(rising), gradient.take(falling)))
