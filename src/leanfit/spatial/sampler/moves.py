"""Likelihood-invariant moves: no linear predictor changes, so only priors and Jacobians count.

The answers constrain each coordinate tightly given the others, so Hamiltonian trajectories travel
slowly in these directions. Each move updates a state in place, and leaves the posterior invariant.
Loadings are the weights T of the processes in the factors; the items' weights are the
discriminations. Densities are with respect to the log of the loadings and of the ranges.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.threads import row_slices
from leanfit.spatial.model.parameters import Parameters
from leanfit.spatial.model.priors import ITEM_DEGREES
from leanfit.spatial.model.specification import FactorModel, linked_factors
from leanfit.spatial.model.vecchia import multiply
from leanfit.spatial.sampler.collapsed import jump_range, range_log_prior, scale_single_item, split
from leanfit.spatial.sampler.state import log_loadings, whitened_residuals
from leanfit.spatial.sampler.updates import draw_normal, metropolis, slice_sample

# A move that reflects factors returns their signs, so that the mass matrix can follow.
Move: TypeAlias = Callable[[Parameters, FactorModel, Generator], Floats | None]

# Under a narrower prior on the log range, trajectories cross its posterior without `jump_range`.
_VAGUE_SD = 1.0
# More locations narrow the posterior, so few jumps are accepted and they cost more than they gain.
_MOST_LOCATIONS_FOR_JUMPS = 1000
# Residuals are shifted jointly, up to this many amounts at a time, since the cost is cubic.
_MOST_AMOUNTS = 64


def plan_moves(model: FactorModel) -> dict[str, list[Move]]:
    """List the moves of one sweep by kind, with those of `collapsed`."""
    (m, n), processes = model.free.residuals.shape, range(len(model.free.processes))
    rotations = combinations(processes, 2) if model.is_exploratory else []
    linked = linked_factors(model.free.loadings)
    return {
        "shift": [shift],
        "transfer": [transfer] if len(model.item_covariates) else [],
        "spread": [partial(spread, r=r) for r in range(len(model.item_covariates))],
        "correlate": [correlate] if model.free.cholesky.any() and n > m else [],
        "shear": [partial(shear, k=k, other=other) for k, other in _shear_pairs(model)],
        "rotate": [partial(rotate, k=k, other=other) for k, other in rotations],
        "range": [partial(scale_range, g=g) for g in processes],
        "jump": [partial(jump_range, g=g) for g in vague_ranges(model)],
        "split": [partial(split, g=g) for g in processes if model.free.location_effects.size],
        "single": [scale_single_item] if model.free.discrimination.size == 1 else [],
        "reflect": [partial(reflect, factors=each) for each in linked[linked @ model.is_anchored]],
    }


def shift(state: Parameters, model: FactorModel, rng: Generator) -> None:
    """Add a constant and covariate trends to each latent variable in turn, by Gibbs.

    The easiness and the effects lose what the latent variable gains.
    """
    design = np.vstack([np.ones(len(model.location)), model.covariates])
    if len(state.processes):
        by_location = np.empty((len(design), state.processes.shape[1]))
        by_location[:, model.location] = design
        # A process cannot follow a covariate that varies within a location.
        terms = np.flatnonzero((by_location[:, model.location] == design).all(axis=1))
        for g, w in enumerate(state.processes):
            whitened = model.vecchia.innovations(state.log_ranges[g], w, *by_location[terms])
            weights = state.loadings[:, [g]]
            [amounts] = _draw_shift(state, model, weights, terms, whitened[1:], whitened[:1], rng)
            w += amounts @ by_location[terms]
        trends = by_location[terms]
        for k, z in enumerate(state.location_effects):
            sd = math.exp(state.log_location_sds[k])
            weights = sd * np.eye(len(state.residuals))[:, [k]]
            [amounts] = _draw_shift(state, model, weights, terms, trends, z[None] / sd, rng)
            z += sd * amounts @ trends
    e, terms = whitened_residuals(state), np.arange(len(design))
    for rows in row_slices(len(e), math.ceil(_MOST_AMOUNTS / len(design))):
        weights = state.cholesky[:, rows]
        amounts = _draw_shift(state, model, weights, terms, design, e[rows], rng)
        state.residuals[:] += weights @ amounts @ design


def _draw_shift(
    state: Parameters,
    model: FactorModel,
    weights: Floats,
    terms: Ints,
    design: Floats,
    latent: Floats,
    rng: Generator,
) -> Floats:
    """Draw (variable, term) amounts, and subtract them from the easiness (term 0) and the effects.

    Each row of `latent` is a variable, which enters the factors with a column of `weights`. It and
    the terms in `design` are whitened by its prior. The caller adds the amounts to it.
    """
    means, precisions, covariates = model.means, model.precisions, terms[1:] - 1
    by_item = state.discrimination @ weights
    of_easiness = by_item.T * precisions.easiness
    of_effects = weights.T * precisions.effects.T[covariates, None]
    gradient = -design @ latent.T
    gradient[0] += of_easiness @ (state.easiness - means.easiness)
    gradient[1:] += np.vecdot(of_effects, (state.effects - means.effects).T[covariates, None])
    # The axes are term, variable, term and variable.
    blocks = (design @ design.T)[:, None, :, None] * np.eye(len(latent))[:, None]
    each = np.arange(len(terms))
    blocks[each, :, each] += np.concatenate([[of_easiness @ by_item], of_effects @ weights])
    precision = blocks.reshape(gradient.size, -1)
    amounts = draw_normal(precision, gradient.ravel(), rng).reshape(gradient.shape).T
    state.easiness[:] -= by_item @ amounts[:, 0]
    state.effects[:, covariates] -= weights @ amounts[:, 1:]
    return amounts


def transfer(state: Parameters, model: FactorModel, rng: Generator) -> None:
    """Add to each item covariate's effects on the factors what its item effects lose, by Gibbs."""
    A = state.discrimination
    # Student's t is a normal whose precision is a gamma variable.
    rates = (ITEM_DEGREES * np.exp(2 * state.log_item_sds) + state.item_effects**2) / 2
    item_precisions = rng.gamma((ITEM_DEGREES + 1) / 2, 1 / rates)
    for r, covariate in enumerate(model.item_covariates):
        effects, direct = state.effects[:, covariate], state.item_effects[:, r]
        means, precisions = (
            model.means.effects[:, covariate],
            model.precisions.effects[:, covariate],
        )
        weighted = A.T * item_precisions[:, r]
        gradient = weighted @ direct + precisions * (means - effects)
        amounts = draw_normal(weighted @ A + np.diag(precisions), gradient, rng)
        effects += amounts
        direct -= A @ amounts


def spread(state: Parameters, model: FactorModel, rng: Generator, r: int) -> None:
    """Update the scale of item covariate r's effects given them, where trajectories move both."""
    start, squares = state.log_item_sds[r], state.item_effects[:, r] ** 2 / ITEM_DEGREES
    mean, precision = model.means.log_item_sds[r], model.precisions.log_item_sds[r]

    def log_density(change: float) -> float:
        log_sd = start + change
        tails = (ITEM_DEGREES + 1) * np.log1p(squares * math.exp(-2 * log_sd)).sum()
        return -len(squares) * log_sd - (tails + precision * (log_sd - mean) ** 2) / 2

    state.log_item_sds[r] += slice_sample(log_density, rng)


def correlate(state: Parameters, model: FactorModel, rng: Generator) -> None:
    """Propose a covariance given the residuals, and rescale to keep the residual sds fixed.

    This is an update in the sufficient parameterisation, where trajectories use the ancillary one.
    The proposal is inverse Wishart, so the density of the residuals cancels from the ratio.
    """
    v, (m, n) = state.residuals, state.residuals.shape
    bartlett = np.tril(rng.standard_normal((m, m)), -1)
    np.fill_diagonal(bartlett, np.sqrt(rng.chisquare(n - np.arange(m))))
    root = np.linalg.solve(bartlett, np.linalg.cholesky(v @ v.T).T)
    scales = (model.residual_sds / np.linalg.norm(root, axis=0))[:, None]
    L = scales * np.linalg.cholesky(root.T @ root)
    proposal = state.discrimination / scales.T, state.effects * scales, state.loadings * scales
    log_ratio = (
        _log_prior(model, *proposal)
        - _log_prior(model, state.discrimination, state.effects, state.loadings)
        + _location_sd_log_ratio(state, model, scales[:, 0])
        + jacobian_powers(model) @ np.log(scales[:, 0])
        + (2 * model.lkj_powers[0] + 1) * np.log(L.diagonal() / state.cholesky.diagonal()).sum()
    )
    if metropolis(log_ratio, rng):
        state.discrimination[:], state.effects[:], state.loadings[:] = proposal
        state.cholesky[:], v[:] = L, v * scales
        _scale_location_effects(state, scales[:, 0])


def shear(state: Parameters, model: FactorModel, rng: Generator, k: int, other: int) -> None:
    """Replace factor k by ``scale * (factor k + amount * other factor)``, keeping its residual sd.

    Slice sampling chooses the change in the inverse tanh of their residual correlation.
    """
    sds, L = model.residual_sds, state.cholesky
    start = math.atanh(L[k] @ L[other] / (sds[k] * sds[other]))
    power = jacobian_powers(model)[k] + 2 * model.lkj_powers[0]

    def coefficients(change: float) -> tuple[float, float]:
        amount = sds[k] / sds[other] * (math.sinh(start + change) - math.sinh(start))
        return math.cosh(start) / math.cosh(start + change), amount / math.cosh(start)

    def sheared(scale: float, amount: float) -> tuple[Floats, Floats]:
        A, B = state.discrimination.copy(), state.effects.copy()
        A[:, other] -= amount * A[:, k]
        A[:, k] /= scale
        B[k] = scale * (B[k] + amount * B[other])
        return A, B

    def log_density(change: float) -> float:
        scale, amount = coefficients(change)
        return _log_prior(model, *sheared(scale, amount), state.loadings) + power * math.log(scale)

    scale, amount = coefficients(slice_sample(log_density, rng))
    state.discrimination[:], state.effects[:] = sheared(scale, amount)
    for rows in state.residuals, L:
        rows[k] = scale * (rows[k] + amount * rows[other])
    L[:] = np.linalg.cholesky(L @ L.T)


def _scale_location_effects(state: Parameters, scales: Floats) -> None:
    """Multiply each factor's location effects and their sd, which leaves their density alone."""
    if len(state.location_effects):
        state.location_effects[:] *= scales[:, None]
        state.log_location_sds[:] += np.log(scales)


def _location_sd_log_ratio(state: Parameters, model: FactorModel, scales: Floats) -> float:
    """Return the change in the log prior that `_scale_location_effects` would make."""
    if not len(state.location_effects):
        return 0.0
    changes, deviations = np.log(scales), state.log_location_sds - model.means.log_location_sds
    return -float(model.precisions.log_location_sds @ (changes * (deviations + changes / 2)))


def _shear_pairs(model: FactorModel) -> list[tuple[int, int]]:
    """List the pairs (k, other) of factors with no spatial part for which `shear` keeps the mask.

    For factors with processes, such a move gave no more effective draws a second.
    """
    items = model.free.discrimination.T
    is_spatial = model.free.loadings.sum(axis=1) + model.free.location_effects.size > 0
    return [
        (k, other)
        for k, other in np.argwhere(model.free.cholesky + model.free.cholesky.T).tolist()
        if (items[k] <= items[other]).all() and not is_spatial[[k, other]].any()
    ]


def rotate(state: Parameters, model: FactorModel, rng: Generator, k: int, other: int) -> None:
    """Rotate two factors of an exploratory model. Only the locations' terms change in density."""
    pair = [k, other]
    loadings = state.loadings[pair, pair][:, None]
    spatial = loadings * state.processes[pair]
    by_process = [
        model.vecchia.innovations(state.log_ranges[g], *spatial) / state.loadings[g, g]
        for g in pair
    ]
    grams = np.array([whitened @ whitened.T for whitened in by_process])
    has_effects = len(z := state.location_effects) > 0
    if has_effects:
        grams += np.exp(-2 * state.log_location_sds[pair, None, None]) * (z[pair] @ z[pair].T)

    def log_density(angle: float) -> float:
        rotation = _rotation(angle)
        return -float(np.einsum("gi,gij,gj", rotation, grams, rotation)) / 2

    rotation = _rotation(slice_sample(log_density, rng))
    state.processes[pair] = rotation @ spatial / loadings
    for rows in state.discrimination.T, state.effects, state.residuals, *[z] * has_effects:
        rows[pair] = rotation @ rows[pair]


def _rotation(angle: float) -> Floats:
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def scale_range(state: Parameters, model: FactorModel, rng: Generator, g: int) -> None:
    """Multiply the range of process g by r and its loadings by √r, and divide the process by √r.

    With an exponential covariance, close locations identify only loading² / range.
    """
    w, start = state.processes[g], state.log_ranges[g]
    is_scaled = np.arange(len(state.processes)) == g

    def log_density(change: float) -> float:
        U = model.vecchia.at(start + change)
        whitened = multiply(model.vecchia.neighbours, U, w)
        loadings = state.loadings * np.exp(is_scaled * change / 2)
        return (
            np.log(U[:, 0]).sum()
            - (len(w) * change + whitened @ whitened / math.exp(change)) / 2
            + range_log_prior(model, g, start + change)
            + _log_prior(model, state.discrimination, state.effects, loadings)
        )

    change = slice_sample(log_density, rng)
    state.log_ranges[g] += change
    state.loadings[:, g] *= math.exp(change / 2)
    w /= math.exp(change / 2)


def vague_ranges(model: FactorModel) -> list[int]:
    """List the processes whose range may be uncertain by orders of magnitude."""
    if model.free.processes.shape[1] > _MOST_LOCATIONS_FOR_JUMPS:
        return []
    return np.flatnonzero(model.precisions.log_ranges < _VAGUE_SD**-2).tolist()


def reflect(state: Parameters, model: FactorModel, rng: Generator, factors: Bools) -> Floats | None:
    """Draw the common sign of some linked factors and their processes, by Gibbs.

    Without this, a chain can stay in a reflected mode that the prior means make improbable.
    """
    A, B, T = state.discrimination, state.effects, state.loadings
    signs = np.where(factors, -1.0, 1.0)
    log_odds = _log_prior(model, A * signs, B * signs[:, None], T) - _log_prior(model, A, B, T)
    # A Gibbs update: the reflection has the probability expit(log_odds).
    if not metropolis(-np.logaddexp(0, -log_odds), rng):
        return None
    state.scale_signed(signs)
    state.processes[:] *= signs[T.argmax(axis=0), None]
    state.residuals[:] *= signs[:, None]
    state.location_effects[:] *= signs[: len(state.location_effects), None]
    state.cholesky[:] *= np.outer(signs, signs)
    return signs


def jacobian_powers(model: FactorModel) -> Floats:
    """Return the power of s in the Jacobian of the effects and discriminations, by factor.

    Multiplying a factor by s multiplies its p effects by s, and divides its discriminations by s.
    """
    return len(model.covariates) - model.free.discrimination.sum(axis=0)


def _log_prior(
    model: FactorModel, discrimination: Floats, effects: Floats, loadings: Floats
) -> float:
    """Return the log prior of the parameters that change when the factors are transformed."""
    means, precisions = model.means, model.precisions
    squares = (
        np.vdot(precisions.discrimination, (discrimination - means.discrimination) ** 2)
        + np.vdot(precisions.effects, (effects - means.effects) ** 2)
        + np.vdot(precisions.loadings, (log_loadings(loadings) - means.loadings) ** 2)
    )
    return -float(squares) / 2
