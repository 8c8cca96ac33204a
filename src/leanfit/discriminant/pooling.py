"""From class moments to the scatter and degrees of freedom of each covariance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.weights import Weighting
from leanfit.discriminant.moments import Moments
from leanfit.symmetry.covariance.scatter import Scatter

# Sums of weights that differ by this share are equal but for rounding.
_ROUNDING = 1e-12


class Removal(NamedTuple):
    """What leaving out each of some rows does, with e the row less its class's mean.

    The row's residual becomes `stretches`·e, and the scatter loses `strengths`·eeᵀ.
    """

    codes: Ints
    stretches: Floats
    strengths: Floats

    def take(self, rows: slice | Bools) -> Removal:
        """Return the removal of some of the rows."""
        return Removal(self.codes[rows], self.stretches[rows], self.strengths[rows])


@dataclass(frozen=True, eq=False)
class Pooling:
    """How much each class counts.

    Attributes
    ----------
    weighting : Weighting
    class_weights : ndarray of shape (K,)
        Each class's sum of weights.
    counts : ndarray of shape (K,)
        The rows that each class is worth: its sum of counts, or (Σw)²/Σw² of relative weights.
    multiples : ndarray of shape (K,)
        The multiple of each class's scatter in the covariance that it belongs to.
    dofs : ndarray of shape (covariances,)
    """

    weighting: Weighting
    class_weights: Floats
    counts: Floats
    multiples: Floats
    dofs: Floats

    @property
    def frequencies(self) -> Floats:
        """Each class's share of the weight."""
        return self.class_weights / self.class_weights.sum()

    def weights_left_out(self, weights: Floats) -> Floats:
        """Return what leave-one-out takes of each row's weight: all of it, or one copy."""
        return weights if self.weighting.kind == "relative" else np.minimum(weights, 1)

    def empties_class(self, codes: Ints, left_out: Floats) -> Bools:
        """Tell for each row whether its class has no weight but that `left_out`."""
        return left_out >= self.class_weights[codes] * (1 - _ROUNDING)

    def removal(self, codes: Ints, left_out: Floats) -> Removal:
        """Describe the loss of the weights `left_out`, none of which may empty its class."""
        totals = self.class_weights[codes]
        stretches = totals / (totals - left_out)
        return Removal(codes, stretches, self.multiples[codes] * left_out * stretches)


def pool(
    moments: Moments, weighting: Weighting, *, shared: bool, weighted_avg: bool
) -> tuple[Pooling, list[Scatter]]:
    """Return one scatter for each class or, if `shared`, one for all.

    Divided by its degrees of freedom, each is unbiased under either reading of the weights.
    """
    weights, is_relative = moments.class_weights, weighting.kind == "relative"
    multiples = weights / moments.class_squares if is_relative else np.ones(len(weights))
    counts = _snapped(weights * multiples) if is_relative else weights
    dofs = np.maximum(counts - 1, 0)
    if shared:
        common = weighting.effective_rows / weights.sum() if is_relative else 1.0
        total = np.array([common * (dofs / multiples).sum()])
        if weighted_avg and dofs.any():
            # A class with one row has no covariance, and so no share in the average.
            shares = np.where(dofs > 0, weights, 0)
            multiples = multiples * shares / shares.sum() * total / np.where(dofs > 0, dofs, 1)
        else:
            multiples = np.full(len(weights), common)
        dofs = _snapped(total) if is_relative else total
    scatters = list(map(Scatter.times, moments.scatters, multiples.tolist()))
    pooling = Pooling(weighting, weights, counts, multiples, dofs)
    return pooling, [Scatter.total(scatters)] if shared and not moments.pooled else scatters


def _snapped(counts: Floats) -> Floats:
    """Make counts whole where they are so but for rounding, as a lone row's must be exactly 1."""
    whole = counts.round()
    return np.where(np.abs(counts - whole) <= _ROUNDING * counts, whole, counts)
