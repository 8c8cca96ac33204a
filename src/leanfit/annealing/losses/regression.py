"""Squared error and the Poisson deviance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from leanfit._core.arrays import Floats
from leanfit.annealing.losses.base import Loss, Point
from leanfit.annealing.rounding import SMALLEST_SPREAD

# Above this link the mean follows its quadratic expansion, so a wild trial step stays finite.
LARGEST_LOG_COUNT = 40.0


class Gaussian(Loss):
    """Half the squared error, summed over the responses."""

    is_quadratic = True

    def evaluate(self, link: Floats) -> Point:
        """Return the loss and its derivatives at `link`."""
        residuals = link - self.targets
        gradient = residuals * self.weights
        return Point(float(np.vdot(gradient, residuals)) / 2, gradient, self.weights)

    def standardised(self, centre: bool, separately: bool) -> tuple[Self, Floats, Floats]:
        """Take the offset off the targets, and give them mean 0 and variance 1.

        A response that varies too little to be squared gets the scale 0.
        """
        targets = self.targets - self.offset
        centres = np.zeros(len(targets))
        if centre:
            # About the first row, so that a constant response leaves exact zeros.
            centres = targets[:, 0] + (targets - targets[:, :1]) @ self.weights
            targets -= centres[:, None]
        variances, spreads = targets**2 @ self.weights, np.abs(targets).max(axis=1)
        if not separately:
            variances[:] = variances.mean()
        scales = np.sqrt(np.where(variances > 0, variances, 1))
        unit = replace(self, targets=targets / scales[:, None], offset=np.zeros_like(targets))
        return unit, centres, np.where((spreads > 0) & (spreads < SMALLEST_SPREAD), 0, scales)


@dataclass(frozen=True)
class Poisson(Loss):
    """Half the Poisson deviance, with a log link. The targets are y over `divisor`."""

    divisor: float = 1.0

    @property
    def unit(self) -> float:
        """The loss in the user's units over this one."""
        return self.divisor

    def standardised(self, centre: bool, separately: bool) -> tuple[Self, Floats, Floats]:
        """Scale rates that are all below 1 up to it, which only shifts the link."""
        divisor = min(1.0, float(self.targets.max()))
        shift = np.log([divisor])
        offset = self.offset if centre else self.offset - shift
        unit = replace(self, targets=self.targets / divisor, offset=offset, divisor=divisor)
        return unit, shift * centre, np.ones(1)

    def evaluate(self, link: Floats) -> Point:
        """Return the loss and its derivatives at `link`."""
        capped = np.minimum(link, LARGEST_LOG_COUNT)
        means, excess = np.exp(capped), link - capped
        gaps = link - self._log_counts
        # Written in the gap, the terms do not cancel when counts are large.
        surplus = np.where(self.targets > 0, self.targets * np.expm1(gaps - excess), means)
        losses = surplus - self.targets * gaps + means * excess * (1 + excess / 2)
        gradient = (surplus + means * excess) * self.weights
        return Point(float(losses[0] @ self.weights), gradient, means[0] * self.weights)

    def first_intercept(self) -> Floats:
        """Return the intercept at which the fitted counts add up to the observed."""
        top = self.offset.max()
        exposure = np.exp(self.offset - top) @ self.weights
        return np.log(self.targets @ self.weights / exposure) - top

    def pilot(self) -> Loss:
        """Return squared error on the log scale, where a few huge counts cannot decide alone."""
        typical = np.exp(self.offset + self.first_intercept())
        pseudo = np.minimum(typical, 1) / 2
        return Gaussian(np.log(self.targets + pseudo), self.weights, self.offset)

    @cached_property
    def _log_counts(self) -> Floats:
        return np.log(np.where(self.targets > 0, self.targets, 1))
