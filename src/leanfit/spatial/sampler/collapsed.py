"""Moves that act as if a latent variable were integrated out, and then give it a value to match.

Given that variable, the parameters which they move are known far more closely than in the
posterior. Densities are with respect to the log of the loadings, the ranges, the gaps and the sds.
"""

import math
from functools import cache

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Floats
from leanfit.spatial.model import probit
from leanfit.spatial.model.parameters import Parameters
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.model.thresholds import thresholds
from leanfit.spatial.model.vecchia import (
    VecchiaTable,
    add_to_diagonal,
    multiply,
    solve,
    solve_transposed,
)
from leanfit.spatial.sampler.state import linear_predictors, log_loadings
from leanfit.spatial.sampler.updates import metropolis, slice_sample

# About a third of these proposals are accepted, and they share their set-up.
_N_JUMPS = 3
# Slice widths in `split`. The log of an sd that may be near 0 has a long tail.
_RATIO_WIDTH, _RANGE_WIDTH = 6.0, 3.0


class _Conditional:
    """A process w whose log density is its prior's plus ``linear @ w - precisions @ w² / 2``.

    That is Gaussian. A process that keeps its whitened deviation from the mean lets the parameters
    move almost as if it were integrated out (Murray and Adams, 2010).
    """

    def __init__(
        self, vecchia: VecchiaTable, log_range: float, linear: Floats, precisions: Floats
    ) -> None:
        self._neighbours, self._linear, self._precisions = vecchia.neighbours, linear, precisions
        self._U = vecchia.at(log_range)
        # A square root of the precision, and its product with the mean.
        self._root = add_to_diagonal(self._neighbours, self._U, precisions)
        self._centre = linear.copy()
        solve_transposed(self._neighbours, self._root, self._centre)

    def deviation(self, process: Floats) -> Floats:
        """Return the whitened deviation of a process from the mean."""
        return multiply(self._neighbours, self._root, process) - self._centre

    def at(self, deviation: Floats) -> tuple[Floats, float]:
        """Return the process that has this deviation, and the log density of the deviation."""
        w = self._centre + deviation
        solve(self._neighbours, self._root, w)
        whitened = multiply(self._neighbours, self._U, w)
        quadratic = self._linear @ w - (whitened @ whitened + self._precisions @ w**2) / 2
        return w, np.log(self._U[:, 0] / self._root[:, 0]).sum() + quadratic


def jump_range(state: Parameters, model: FactorModel, rng: Generator, g: int) -> None:
    """Propose a distant range for process g with a process to match, holding the factors fixed."""
    w, loadings = state.processes[g], state.loadings[:, g]
    # These give the residuals' log density as a function of w.
    weights = np.linalg.solve(state.cholesky @ state.cholesky.T, loadings)
    precisions: Floats = (weights @ loadings) * np.bincount(model.location)
    linear = np.bincount(model.location, weights @ state.residuals) + precisions * w
    start = _Conditional(model.vecchia, state.log_ranges[g], linear, precisions)
    deviation = start.deviation(w)
    current = start.at(deviation)[1] + range_log_prior(model, g, state.log_ranges[g])
    for _ in range(_N_JUMPS):
        log_range = state.log_ranges[g] + rng.normal(0, model.precisions.log_ranges[g] ** -0.5)
        process, proposed = _Conditional(model.vecchia, log_range, linear, precisions).at(deviation)
        proposed += range_log_prior(model, g, log_range)
        if metropolis(proposed - current, rng):
            state.residuals[:] += loadings[:, None] * (w - process)[model.location]
            state.log_ranges[g], w[:], current = log_range, process, proposed


def split(state: Parameters, model: FactorModel, rng: Generator, g: int) -> None:
    """Move variance between process g and the location effects, and then update its range.

    Their sum stays fixed at each location, and so does the sum of their variances.
    """
    w, driven = state.processes[g], np.flatnonzero(model.free.loadings[:, g])
    loadings, log_sds = state.loadings[driven, g], state.log_location_sds[driven]
    sums = state.location_effects[driven] + np.outer(loadings, w)
    share = 1 / (1 + loadings @ loadings / np.exp(2 * log_sds).sum())

    def divided(change: float) -> tuple[Floats, Floats]:
        """Return the loadings and log sds, once the log of their ratio has changed."""
        common = -math.log1p(share * math.expm1(2 * change)) / 2
        return loadings * math.exp(common), log_sds + common + change

    @cache
    def conditional(change: float, log_range: float) -> _Conditional:
        T, logs = divided(change)
        weights = T * np.exp(-2 * logs)
        return _Conditional(model.vecchia, log_range, weights @ sums, np.full(len(w), weights @ T))

    @cache
    def log_density(change: float, log_range: float) -> float:
        (T, logs), means, precisions = divided(change), model.means, model.precisions
        squares = (
            np.exp(-2 * logs) @ np.vecdot(sums, sums)
            + precisions.loadings[driven, g] @ (np.log(T) - means.loadings[driven, g]) ** 2
            + precisions.log_location_sds[driven] @ (logs - means.log_location_sds[driven]) ** 2
        )
        of_process = conditional(change, log_range).at(deviation)[1]
        return of_process + range_log_prior(model, g, log_range) - len(w) * logs.sum() - squares / 2

    start = state.log_ranges[g]
    deviation = conditional(0.0, start).deviation(w)
    change = slice_sample(lambda x: log_density(x, start), rng, _RATIO_WIDTH)
    state.log_ranges[g] += slice_sample(lambda x: log_density(change, start + x), rng, _RANGE_WIDTH)
    state.loadings[driven, g], state.log_location_sds[driven] = divided(change)
    w[:] = conditional(change, state.log_ranges[g]).at(deviation)[0]
    state.location_effects[driven] = sums - np.outer(state.loadings[driven, g], w)


def scale_single_item(state: Parameters, model: FactorModel, rng: Generator) -> None:
    """Rescale the discrimination of a survey's only item, and draw the residuals again.

    One item cannot tell the residual from its own error. With the residuals integrated out, the
    other parameters can change so that no answer's probability does.
    """
    [sd], p = model.residual_sds, len(model.covariates)
    spread = sd * state.discrimination.item()

    def rescaled(change: float) -> tuple[Parameters, float]:
        """Return the new state, and the log Jacobian that c, A and B contribute."""
        by_item = math.hypot(1, spread * math.exp(change)) / math.hypot(1, spread)
        by_factor, new = by_item / math.exp(change), state.copy()
        new.discrimination[:] *= math.exp(change)
        for block in new.easiness, new.item_effects:
            block *= by_item
        for block in new.log_gaps, new.log_item_sds:
            block += math.log(by_item)
        for block in new.effects, new.loadings, new.location_effects:
            block *= by_factor
        new.log_location_sds[:] += math.log(by_factor)
        return new, change + math.log(by_item) + p * math.log(by_factor)

    def log_density(change: float) -> float:
        new, log_jacobian = rescaled(change)
        new.loadings[:] = log_loadings(new.loadings)
        return log_jacobian - float(model.precisions.flat @ (new.flat - model.means.flat) ** 2) / 2

    state.residuals[:] = 0
    state.flat[:] = rescaled(slice_sample(log_density, rng))[0].flat
    spread = sd * state.discrimination.item()
    total_sd = math.hypot(1, spread)
    offsets = thresholds(np.zeros(1), state.log_gaps, model.n_levels)
    predictors = linear_predictors(state, model)
    errors = probit.draw_errors(model.answers, predictors / total_sd, offsets / total_sd, rng)
    state.residuals[:] = sd * (spread * errors + rng.standard_normal(errors.shape)) / total_sd


def range_log_prior(model: FactorModel, g: int, log_range: float) -> float:
    """Return the log prior of process g's log range, up to a constant."""
    return -model.precisions.log_ranges[g] * (log_range - model.means.log_ranges[g]) ** 2 / 2
