"""Exchanging members of a support for other columns of the pool."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.solvers.newton import Effort, minimise
from leanfit.annealing.solvers.objective import Fit, Objective
from leanfit.annealing.solvers.problem import largest, strengths

_FEWEST_SWEEPS, _MOST_SWEEPS = 2, 30
_MEMBERS_SWEPT = 1000
_MOST_REJECTIONS = 4
# Of a larger pool, only this many are tried until they have nothing more to offer.
_SHORTLIST = 800
# The least share of the objective that counts as a gain.
LEAST_GAIN = 1e-5
# A column with less than this share of its curvature left over repeats the support.
_REDUNDANT = 1e-4
_SETTLE = Effort(steps=12, gain=1e-4)
_SOLVE = Effort(steps=1, gain=0)


def settle(objective: Objective, fit: Fit, to_beat: float = np.inf) -> Fit:
    """Fit the members well enough to compare them with others."""
    return minimise(objective, fit, _SOLVE if objective.loss.is_quadratic else _SETTLE, to_beat)


def swap(objective: Objective, fit: Fit, among: Ints | None = None) -> Fit:
    """Improve a settled fit by exchanges with the whole pool, or with the columns `among`."""
    everyone = objective.everyone if among is None else among
    contenders, outside = everyone, np.zeros(len(objective.columns), dtype=bool)
    for _ in range(_most_sweeps(objective, fit)):
        outside[:], outside[contenders], outside[fit.members] = False, True, False
        if not outside.any() or len(fit.members) == objective.n_fixed:
            break
        outsiders, before = outside.nonzero()[0], fit
        forecast = _Forecast.at(objective, fit, outsiders)
        fit = _sweep(objective, fit, outsiders, forecast)
        if fit is before and contenders is everyone:
            break
        if fit is before:
            contenders = everyone
        elif contenders is everyone and len(outsiders) > _SHORTLIST:
            shortlist = largest(-forecast.changes[objective.n_fixed :].min(axis=0), _SHORTLIST)
            contenders = np.concatenate([before.members, outsiders[shortlist]])
    return fit


def _most_sweeps(objective: Objective, fit: Fit) -> int:
    """Cut large models short unless the forecast is exact: later sweeps only fit the noise."""
    sweeps = (
        _MOST_SWEEPS if objective.loss.is_quadratic else _MEMBERS_SWEPT // max(1, len(fit.members))
    )
    return min(max(sweeps, _FEWEST_SWEEPS), _MOST_SWEEPS)


def _sweep(objective: Objective, fit: Fit, outsiders: Ints, forecast: "_Forecast") -> Fit:
    """Try each member's best exchange, the most promising first."""
    rejections = 0
    for leaving, entering in forecast.exchanges(objective.n_fixed, LEAST_GAIN * fit.value):
        if outsiders[entering] in fit.members:
            continue
        members, coefs = fit.members.copy(), fit.coefs.copy()
        members[leaving] = outsiders[entering]
        forecast.exchange(coefs, leaving, entering)
        to_beat = fit.value * (1 - LEAST_GAIN)
        trial = settle(objective, objective.at(members, coefs), to_beat)
        if trial.value < to_beat:
            fit = trial
            objective.record(fit)
        elif (rejections := rejections + 1) == _MOST_REJECTIONS:
            break
    return fit


@dataclass(frozen=True)
class _Forecast:
    """A quadratic model of the objective about a fit.

    Attributes
    ----------
    inverse : ndarray of shape (members, members)
        The inverse Hessian.
    pulls : ndarray of shape (K, members)
        The gradient that each member would have if it left and the others adjusted.
    slopes : ndarray of shape (K, outsiders)
    overlaps : ndarray of shape (members, outsiders)
        The regression of each outsider on the members.
    novelties : ndarray of shape (outsiders,)
        The curvature that this regression leaves over; infinite for a redundant outsider.
    """

    inverse: Floats
    pulls: Floats
    slopes: Floats
    overlaps: Floats
    novelties: Floats

    @classmethod
    def at(cls, objective: Objective, fit: Fit, outsiders: Ints) -> Self:
        pool, curvature = objective.pool, fit.point.curvature
        inverse = np.linalg.inv(objective.hessian(fit))
        cross = pool.cross(fit.members, outsiders, curvature)
        overlaps = inverse @ cross
        own = pool.power_sums(curvature, 2)[outsiders]
        novelties = own - np.einsum("ij,ij->j", cross, overlaps)
        novelties[novelties <= _REDUNDANT * own] = np.inf
        novelties += objective.penalties[outsiders]
        slopes = pool.correlate(outsiders, fit.point.gradient)
        return cls(inverse, -fit.coefs / inverse.diagonal(), slopes, overlaps, novelties)

    @cached_property
    def changes(self) -> Floats:
        """The objective's change for each exchange, of shape (members, outsiders)."""
        variances, pulls = self.inverse.diagonal()[:, None], strengths(self.pulls)[:, None]
        # The squared gradient and the curvature of each outsider, once each member has left.
        squared_slopes = self.overlaps * (2 * self.pulls.T @ self.slopes + self.overlaps * pulls)
        squared_slopes += strengths(self.slopes)
        gains = squared_slopes / (self.novelties + self.overlaps**2 / variances)
        return (pulls * variances - gains) / 2

    def exchanges(self, n_fixed: int, least_gain: float) -> Iterator[tuple[int, int]]:
        """Yield each member with its best outsider, while the forecast gain is above the least."""
        best = self.changes.min(axis=1)
        for leaving in n_fixed + best[n_fixed:].argsort(kind="stable"):
            if not best[leaving] < -least_gain:
                return
            yield leaving, int(self.changes[leaving].argmin())

    def exchange(self, coefs: Floats, leaving: int, entering: int) -> None:
        """Move `coefs` to the forecast optimum, with the newcomer in the leaver's place."""
        response = self.inverse[leaving] / self.inverse[leaving, leaving]
        overlap = self.overlaps[leaving, entering]
        slope = self.slopes[:, entering] + overlap * self.pulls[:, leaving]
        newcomer = -slope / (self.novelties[entering] + overlap**2 / self.inverse[leaving, leaving])
        coefs -= coefs[:, leaving, None] * response
        coefs -= newcomer[:, None] * (self.overlaps[:, entering] - overlap * response)
        coefs[:, leaving] = newcomer
