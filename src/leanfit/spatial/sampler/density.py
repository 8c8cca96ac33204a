"""The log posterior density of a position, and its gradient by reverse-mode differentiation.

`d_x` is the gradient of the log density with respect to x.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.spatial.model import probit
from leanfit.spatial.model.correlation import constrain_cholesky, lkj_log_density
from leanfit.spatial.model.parameters import Parameters
from leanfit.spatial.model.priors import ITEM_DEGREES
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.model.thresholds import backpropagate_offsets, constrain_offsets
from leanfit.spatial.model.vecchia import VecchiaTable, interpolate
from leanfit.spatial.sampler.hierarchy import effects_log_prior, unwhiten_effects
from leanfit.spatial.sampler.whitening import (
    Whitening,
    rescale,
    rescaling_derivative,
    solve_process,
    whiten_gradient,
    whitened_log_prior,
)

# A loop over this many values has no remainder, which would take one value at a time.
_VECTOR_LENGTH = 16


class DensityPoint(NamedTuple):
    """A position, its gradient, and the values in between. Kernels fill these arrays in place.

    Attributes
    ----------
    position, gradient : Parameters
    state : Parameters
        The position on the natural scale, except that the residuals stay whitened.
    factors, d_factors : ndarray of shape (1 + m + r, n)
        What the items' coefficients multiply: 1, the factors and the item covariates. They are in
        single precision, like the likelihood.
    answers : ndarray of shape (q, N)
        Padded with missing answers to a multiple of `_VECTOR_LENGTH`.
    predictors, bounds : ndarray of shapes (N,) and (2, N)
        The linear predictors of one item and then their gradient, and work space for `probit`.
    offsets, d_offsets : ndarray of shape (most levels - 1,)
        Of one item.
    local, d_local : ndarray of shape (G, n)
        Each process at each respondent's location.
    d_covariates : ndarray of shape (p, n)
        Written but not used.
    d_cholesky, cholesky_mask : ndarray of shape (m, m)
        The mask is 0 where L is always 0.
    innovations, U : ndarray of shapes (G, S) and (G, S, slots)
    d_process, U_derivative : ndarray of shapes (S,) and (S, slots)
        These two serve one process at a time. U and its derivative are in single precision.
    """

    position: Parameters
    gradient: Parameters
    state: Parameters
    factors: Array
    d_factors: Array
    answers: Array
    predictors: Array
    bounds: Array
    offsets: Floats
    d_offsets: Floats
    local: Floats
    d_local: Floats
    d_covariates: Floats
    d_cholesky: Floats
    cholesky_mask: Floats
    d_process: Floats
    innovations: Floats
    U: Array
    U_derivative: Array

    @classmethod
    def of(cls, model: FactorModel) -> Self:
        """Allocate the arrays."""
        (m, n), (G, S) = model.free.residuals.shape, model.free.processes.shape
        padding = -n % _VECTOR_LENGTH
        factors = np.vstack([np.ones((1 + m, n)), model.covariates[model.item_covariates]])
        return cls(
            position=model.free.full(0),
            gradient=model.free.full(0),
            state=model.free.full(0),
            factors=factors.astype(np.float32, "C"),
            d_factors=np.zeros(factors.shape, np.float32),
            answers=np.pad(model.answers, [(0, 0), (0, padding)], constant_values=-1),
            predictors=np.zeros(n + padding, np.float32),
            bounds=np.zeros((2, n + padding), np.float32),
            offsets=np.zeros(model.n_levels.max() - 1),
            d_offsets=np.zeros(model.n_levels.max() - 1),
            local=np.zeros((G, n)),
            d_local=np.zeros((G, n)),
            d_covariates=np.zeros(model.covariates.shape),
            d_cholesky=np.zeros((m, m)),
            cholesky_mask=model.free.cholesky + np.eye(m),
            d_process=np.zeros(S),
            innovations=np.zeros((G, S)),
            U=np.zeros((G, *model.vecchia.neighbours.shape), np.float32),
            U_derivative=np.zeros(model.vecchia.neighbours.shape, np.float32),
        )


@step
def log_density_and_gradient(
    model: FactorModel, whitening: Whitening, point: DensityPoint, needs_value: bool
) -> float:
    """Write the gradient. Return the log density up to a constant, valid only if `needs_value`."""
    position, gradient = point.position, point.gradient
    _constrain(model, whitening, position, point.state)
    for g in range(len(position.processes)):
        _unwhiten_process(model.vecchia, whitening, g, point)
    _compute_factors(model.covariates, model.location, point)
    total = _log_likelihood(model, point, needs_value)
    _backpropagate_factors(model.covariates, model.free, point)
    L, d_L = point.state.cholesky, point.d_cholesky
    total += lkj_log_density(position.cholesky, L, model.lkj_powers, d_L, gradient.cholesky)
    for g in range(len(position.processes)):
        total += _process_log_prior(model.location, model.vecchia, whitening, g, point, needs_value)
    total += _hierarchical_log_prior(model.location, whitening, point)
    means, precisions = model.means.flat, model.precisions.flat
    return total + _normal_log_prior(means, precisions, position.flat, gradient.flat)


@step
def _constrain(
    model: FactorModel, whitening: Whitening, position: Parameters, state: Parameters
) -> None:
    """Write `position` to `state` on the natural scale, but for the processes and residuals."""
    copy(position.flat, state.flat)
    constrain_cholesky(position.cholesky, model.residual_sds, state.cholesky)
    for g in range(len(position.processes)):
        for k in range(len(state.loadings)):
            state.loadings[k, g] = model.free.loadings[k, g] * math.exp(position.loadings[k, g])
    for k, log_sd in enumerate(position.log_location_sds):
        unwhiten_effects(log_sd, whitening.of_locations[k], state.location_effects[k])
    for r, log_sd in enumerate(position.log_item_sds):
        unwhiten_effects(log_sd, whitening.of_items[r], state.items[:, 1 + len(state.cholesky) + r])


@step
def _unwhiten_process(
    vecchia: VecchiaTable, whitening: Whitening, g: int, point: DensityPoint
) -> None:
    """Write w for process g, its innovations, and its prior's gradient in the log range."""
    log_range, w = point.state.log_ranges[g], point.state.processes[g]
    growth = math.expm1(log_range - whitening.log_ranges[g])
    rescale(whitening.elasticities[g], growth, point.position.processes[g], w)
    interpolate(vecchia, log_range, point.U[g], point.U_derivative)
    matrices = whitening.roots[g], point.U[g], point.U_derivative
    derivative = solve_process(vecchia.neighbours, *matrices, w, point.innovations[g])
    point.gradient.log_ranges[g] = derivative


@step
def _compute_factors(covariates: Floats, location: Ints, point: DensityPoint) -> None:
    state, local = point.state, point.local
    for g in range(len(local)):
        for i in range(len(location)):
            local[g, i] = state.processes[g, location[i]]
    for k in range(len(state.cholesky)):
        factor = point.factors[1 + k]
        _zero(factor)
        _add_product(state.effects[k], covariates, factor)
        _add_product(state.loadings[k], local, factor)
        _add_product(state.cholesky[k], point.position.residuals, factor)
    for k in range(len(state.location_effects)):
        for i in range(len(location)):
            point.factors[1 + k, i] += state.location_effects[k, location[i]]


@step
def _log_likelihood(model: FactorModel, point: DensityPoint, needs_value: bool) -> float:
    """Return the log likelihood, and write its gradient in the items and in the factors."""
    items, d_items, mask = point.state.items, point.gradient.items, model.free.items
    factors, padded, total = point.factors, point.predictors, 0.0
    predictors = padded[: factors.shape[1]]
    _zero(point.d_factors.reshape(-1))
    for j in range(len(items)):
        answers, count = point.answers[j], model.n_levels[j] - 1
        offsets, d_offsets = point.offsets[:count], point.d_offsets[:count]
        constrain_offsets(point.state.log_gaps[j], offsets)
        _zero(padded)
        _add_product(items[j], factors, predictors)
        if needs_value:
            total += probit.log_likelihood(answers, offsets, padded, point.bounds)
        probit.gradient(answers, offsets, padded, point.bounds, d_offsets)
        backpropagate_offsets(offsets, d_offsets, point.gradient.log_gaps[j])
        _backpropagate_product(items[j], mask[j], factors, predictors, d_items[j], point.d_factors)
    return total


@step
def _backpropagate_factors(covariates: Floats, free: Parameters, point: DensityPoint) -> None:
    """Take `d_factors` back through the three products of `_compute_factors`."""
    B, T, L = point.state.effects, point.state.loadings, point.state.cholesky
    d_B, d_T, d_L = point.gradient.effects, point.gradient.loadings, point.d_cholesky
    x, w, e = covariates, point.local, point.position.residuals
    d_x, d_w, d_e = point.d_covariates, point.d_local, point.gradient.residuals
    for d_rows in d_x, d_w, d_e:
        _zero(d_rows.reshape(-1))
    for k in range(len(L)):
        d_factor = point.d_factors[1 + k]
        _backpropagate_product(B[k], free.effects[k], x, d_factor, d_B[k], d_x)
        _backpropagate_product(T[k], free.loadings[k], w, d_factor, d_T[k], d_w)
        _backpropagate_product(L[k], point.cholesky_mask[k], e, d_factor, d_L[k], d_e)
        for g in range(len(w)):
            d_T[k, g] *= T[k, g]  # The position holds log T.


@step
def _process_log_prior(
    location: Ints,
    vecchia: VecchiaTable,
    whitening: Whitening,
    g: int,
    point: DensityPoint,
    needs_value: bool,
) -> float:
    """Return the log prior of process g, write the gradient in u, and complete the log range's."""
    u, d_u = point.position.processes[g], point.gradient.processes[g]
    d_w, d_local = point.d_process, point.d_local[g]
    log_range, U, innovations = point.state.log_ranges[g], point.U[g], point.innovations[g]
    _sum_by_location(location, d_local, d_w)
    whiten_gradient(vecchia.neighbours, whitening.roots[g], U, innovations, d_w)
    elasticities = whitening.elasticities[g]
    growth = math.expm1(log_range - whitening.log_ranges[g])
    rescale(elasticities, growth, d_w, d_u)
    point.gradient.log_ranges[g] += rescaling_derivative(elasticities, growth, u, d_u)
    return whitened_log_prior(U, innovations, elasticities, growth) if needs_value else 0.0


@step
def _hierarchical_log_prior(location: Ints, whitening: Whitening, point: DensityPoint) -> float:
    """Return the log prior of the location and item effects, and write their sds' gradient."""
    position, gradient, total = point.position, point.gradient, 0.0
    for k, log_sd in enumerate(position.log_location_sds):
        u, d_u = position.location_effects[k], gradient.location_effects[k]
        _sum_by_location(location, point.d_factors[1 + k], d_u)
        value, derivative = effects_log_prior(log_sd, math.inf, whitening.of_locations[k], u, d_u)
        total, gradient.log_location_sds[k] = total + value, derivative
    for r, log_sd in enumerate(position.log_item_sds):
        column = 1 + len(position.cholesky) + r
        u, d_u = position.items[:, column], gradient.items[:, column]
        value, derivative = effects_log_prior(log_sd, ITEM_DEGREES, whitening.of_items[r], u, d_u)
        total, gradient.log_item_sds[r] = total + value, derivative
    return total


@step
def _sum_by_location(location: Ints, values: Floats, totals: Floats) -> None:
    _zero(totals)
    for i in range(len(location)):
        totals[location[i]] += values[i]


@step
def _normal_log_prior(means: Floats, precisions: Floats, x: Floats, d_x: Floats) -> float:
    """Return the log density of independent normals, and add its gradient to `d_x`."""
    total = 0.0
    for i in range(len(x)):
        derivative = precisions[i] * (means[i] - x[i])
        d_x[i] += derivative
        total += derivative * (x[i] - means[i])
    return total / 2


@kernel
def _add_product(weights: Floats, rows: Floats, out: Floats) -> None:
    """Add ``weights @ rows`` to `out`, skipping weights of 0."""
    for r in range(len(rows)):
        weight = rows.dtype.type(weights[r])
        if weight:
            for i in range(len(out)):
                out[i] += weight * rows[r, i]


@kernel
def _backpropagate_product(
    weights: Floats, mask: Floats, rows: Floats, d_out: Floats, d_weights: Floats, d_rows: Floats
) -> None:
    """For ``out = weights @ rows``, write `d_weights` and add to `d_rows`, where `mask` is 1."""
    for r in range(len(rows)):
        weight, total = rows.dtype.type(weights[r]), rows.dtype.type(0)
        if mask[r]:
            for i in range(len(d_out)):
                total += d_out[i] * rows[r, i]
                d_rows[r, i] += weight * d_out[i]
        d_weights[r] = total


@step
def _zero(vector: Floats) -> None:
    for i in range(len(vector)):
        vector[i] = 0.0


@step
def copy(source: Floats, target: Floats) -> None:
    """Copy a vector without allocating, which slice assignment may do."""
    for i in range(len(source)):
        target[i] = source[i]
