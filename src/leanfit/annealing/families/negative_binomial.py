"""The negative binomial family, whose variance is mean + mean² / theta.

Its loss is the profile over theta: each evaluation first finds the theta that suits the linear
predictor best. The solvers therefore see a loss in the coefficients alone, and compare every set of
features under its own dispersion. The gradient is that at a fixed theta, since theta is optimal.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.table import Table
from leanfit.annealing.families.base import Cone, Loss, Response, register
from leanfit.annealing.families.regression import Poisson

# Beyond this log mean, on either side, the loss goes on as a straight line.
_LARGEST_LOG_MEAN = 100.0
# A theta of this many times the largest count leaves the variance that of the Poisson.
_POISSON_LIKE = 1e7
# Newton's steps in log theta. After one as short as the last, the error is about its square.
_MOST_STEPS, _LONGEST_STEP, _LAST_STEP = 60, 3.0, 1e-6
# From here up, five terms of Stirling's series give 15 digits.
_ASYMPTOTIC = 15.0


@register
@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """The negative log-likelihood, less that of a saturated Poisson model, with a log link.

    Unlike the deviance at a given theta, it can be compared between models of different theta.
    Where theta is infinite, it is the Poisson family's loss.
    """

    searching: bool = False

    name, title = "negative-binomial", "negative binomial"
    required_parameters = ("theta",)
    may_be_overdispersed = False

    @classmethod
    def read(cls, y: Any, table: Table, weights: Floats) -> Response:
        """Read one column of whole numbers."""
        response = super().read(y, table, weights)
        counts = response.family.targets[0]
        if (is_fraction := (counts != counts.round()) & (weights > 0)).any():
            row = int(is_fraction.argmax())
            raise ValueError(
                f"y is {counts[row]} in row {table.row_label(row)}, but family={cls.name!r} needs "
                "whole counts. For rates, pass the counts and the log of the exposure as an "
                "offset, or use family='poisson'."
            )
        return response

    def evaluate(self, linpred: Floats) -> Loss:
        """Return the loss and its derivatives at `linpred`, under the best theta."""
        theta, theta_curvature, loss = self._profile(linpred)
        if self.searching or theta == math.inf:
            return loss
        # Theta follows the linear predictor, which takes a matrix of rank one off the Hessian.
        means = _means(linpred)
        mixed = loss.gradient[0] * means / (theta * (means + theta))

        def hessian_times(change: Floats) -> Floats:
            return loss.curvature * change - mixed * (change[0] @ mixed / theta_curvature)

        return loss._replace(hessian_times=hessian_times)

    def for_search(self) -> Self:
        """Return the loss with the Hessian at a fixed theta, which is quicker to solve with."""
        return replace(self, searching=True)

    def fitted_parameters(self, linpred: Floats) -> dict[str, Any]:
        """Return theta, which is infinite if the counts vary no more than Poisson's."""
        return {"theta": self._profile(linpred)[0]}

    @property
    def n_nuisance_parameters(self) -> int:
        """Theta."""
        return 1

    def with_expected_hessian(self, linpred: Floats) -> Loss:
        """Return the loss with Fisher's information, in which theta is orthogonal to the means."""
        (theta, _, loss), means = self._profile(linpred), _means(linpred)
        return loss._replace(curvature=self.weights * means / (1 + means / theta))

    def held_out(self, train: Ints, test: Ints) -> Callable[[Floats], float]:
        """Return the mean loss of the `test` rows, under the theta of the `train` rows."""
        fitted, tested = self.on(train), self.on(test)

        def loss(linpred: Floats) -> float:
            theta = fitted._profile(linpred.take(train, axis=1))[0]
            return tested._loss(linpred.take(test, axis=1), theta).value

        return loss

    def loss_of(self, rows: Ints, linpred: Floats, theta: float | None) -> float:
        """Return the mean loss of some rows, under `theta` or else under their best."""
        family, own = self.on(rows), linpred.take(rows, axis=1)
        return (family.evaluate(own) if theta is None else family._loss(own, theta)).value

    @cached_property
    def cone(self) -> Cone | None:
        """That of the Poisson family: only the mean of a count of 0 can fall for ever."""
        return Poisson(self.targets, self.weights, self.offset).cone

    def _profile(self, linpred: Floats) -> tuple[float, float, Loss]:
        """Return the best theta, the second derivative in it, and the loss there."""
        rows = self.targets[0], self.weights, _means(linpred)
        theta, curvature = _best_theta(*rows, *self._frequencies)
        # An infinite theta can be a second local minimum.
        limit = super().evaluate(linpred)
        if theta == math.inf or limit.value <= (loss := self._loss(linpred, theta)).value:
            return math.inf, 0.0, limit
        return theta, curvature, loss

    def _loss(self, linpred: Floats, theta: float) -> Loss:
        if theta == math.inf:
            return super().evaluate(linpred)
        means, gradient = _means(linpred), np.empty(linpred.shape)
        value = _half_deviance(self.targets[0], self.weights, linpred[0], theta, means, gradient[0])
        return Loss(value + _saturated_loss(*self._frequencies, theta), gradient, means)

    @cached_property
    def _frequencies(self) -> tuple[Floats, Floats]:
        """The distinct counts in order, and the total weight of each."""
        distinct, codes = np.unique(self.targets[0], return_inverse=True)
        return distinct, np.bincount(codes, self.weights).astype(np.float64)


def mean_deviance(
    counts: Floats, means: Floats, theta: float | None, weights: Floats | None = None
) -> float:
    """Return twice that family's loss under `theta`, or under the best one if it is None."""
    shares = np.ones(len(counts)) if weights is None else weights
    linpred = np.log(np.maximum(means, np.finfo(float).tiny))[None]
    family = NegativeBinomial(counts[None].copy(), shares, np.zeros(linpred.shape))
    return 2 * family.loss_of(shares.nonzero()[0], linpred, theta)


def _means(linpred: Floats) -> Floats:
    return np.exp(linpred[0].clip(-_LARGEST_LOG_MEAN, _LARGEST_LOG_MEAN))


@kernel
def _half_deviance(
    counts: Floats, weights: Floats, linpred: Floats, theta: float, means: Floats, gradient: Floats
) -> float:
    """Return half the mean deviance at `theta`, and its `gradient`. `means` become curvatures."""
    total = 0.0
    for i in range(len(counts)):
        count, mean = counts[i], means[i]
        loss = theta * _log_ratio(mean + theta, count + theta, mean - count)
        if count > 0:
            above, below = count * (mean + theta), mean * (count + theta)
            loss += count * _log_ratio(above, below, theta * (count - mean))
        loss += theta * max(linpred[i] - _LARGEST_LOG_MEAN, 0.0)
        loss += count * max(-linpred[i] - _LARGEST_LOG_MEAN, 0.0)
        share = weights[i] * theta / (mean + theta)
        total += weights[i] * loss
        gradient[i], means[i] = (
            share * (mean - count),
            share * mean * (count + theta) / (mean + theta),
        )
    return total


@kernel
def _saturated_loss(distinct: Floats, shares: Floats, theta: float) -> float:
    """Return the loss if every mean were its count. Written thus, it does not cancel."""
    total, own = 0.0, _stirling_error(theta)[0]
    for i in range(len(distinct)):
        spread = math.log1p(distinct[i] / theta) / 2
        total += shares[i] * (spread + own - _stirling_error(distinct[i] + theta)[0])
    return total


@kernel
def _best_theta(
    counts: Floats, weights: Floats, means: Floats, distinct: Floats, shares: Floats
) -> tuple[float, float]:
    """Find where the deviance rises with theta as fast as the saturated loss falls.

    The log of the ratio of these slopes is nearly linear in log theta, so Newton's method is quick.
    Also return the second derivative of the loss in theta.
    """
    log_theta, low, high = 0.0, -math.inf, math.inf
    for _ in range(_MOST_STEPS):
        theta = math.exp(log_theta)
        rise, rise_slope = _deviance_slopes(counts, weights, means, theta)
        fall, fall_slope = _saturated_slopes(distinct, shares, theta)
        if theta > _POISSON_LIKE * distinct[-1] or not (rise > 0 and fall < 0):
            return math.inf, 0.0
        gap, slope = math.log(-rise / fall), theta * (rise_slope / rise - fall_slope / fall)
        low, high = (log_theta, high) if gap < 0 else (low, log_theta)
        change = -gap / max(slope, abs(gap) / _LONGEST_STEP) if gap else 0.0
        if abs(change) < _LAST_STEP:
            break
        log_theta = log_theta + change if low < log_theta + change < high else (low + high) / 2
    return theta * math.exp(change), rise_slope + fall_slope


@step
def _deviance_slopes(
    counts: Floats, weights: Floats, means: Floats, theta: float
) -> tuple[float, float]:
    """Return the first two derivatives of `_half_deviance` in theta."""
    first = second = 0.0
    for i in range(len(counts)):
        above, below, difference = counts[i] + theta, means[i] + theta, counts[i] - means[i]
        first += weights[i] * (difference / below - _log_ratio(above, below, difference))
        second -= weights[i] * (difference / below) ** 2 / above
    return first, second


@step
def _saturated_slopes(distinct: Floats, shares: Floats, theta: float) -> tuple[float, float]:
    """Return the first two derivatives of `_saturated_loss` in theta."""
    first = second = 0.0
    _, own_first, own_second = _stirling_error(theta)
    for i in range(len(distinct)):
        total = distinct[i] + theta
        _, other_first, other_second = _stirling_error(total)
        spread = distinct[i] / (2 * theta * total)
        first += shares[i] * (own_first - other_first - spread)
        second += shares[i] * (own_second - other_second + spread * (1 / theta + 1 / total))
    return first, second


@step
def _log_ratio(above: float, below: float, difference: float) -> float:
    """Return log(above / below), from their exact `difference` where they are close."""
    return math.log1p(difference / below) if 2 * above > below else math.log(above / below)


@step
def _stirling_error(x: float) -> tuple[float, float, float]:
    """Return log Γ(x) less Stirling's formula, and the first two derivatives of that."""
    z, product, inverses, squares = x, 1.0, 0.0, 0.0
    while z < _ASYMPTOTIC:
        z, product, inverses, squares = z + 1, product * z, inverses + 1 / z, squares + 1 / z**2
    r = 1 / z**2
    value = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / z
    first = -r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132))))
    second = r * (1 / 6 - r * (1 / 30 - r * (1 / 42 - r / 30))) / z
    if z > x:
        # Go back from z to x by Γ(x + 1) = x Γ(x).
        log_z, log_x = math.log(z), math.log(x)
        value += (z - 0.5) * log_z - (x - 0.5) * log_x - (z - x) - math.log(product)
        first += log_z - log_x - 0.5 / z + 0.5 / x - inverses
        second += 1 / z - 1 / x + 0.5 * r - 0.5 / x**2 + squares
    return value, first, second
