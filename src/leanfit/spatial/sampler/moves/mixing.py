"""Moves that change the correlation, by rescaling factors or mixing one into another."""

import math

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Floats
from leanfit.spatial.sampler.model import Model, own_process
from leanfit.spatial.sampler.moves.weighing import (
    accepts,
    innovations,
    log_prior,
    log_scaling_jacobians,
    slice_step,
)
from leanfit.spatial.sampler.state import State


def correlate(state: State, model: Model, rng: Generator) -> None:
    """Propose a covariance from the residuals alone, and rescale the factors to their fixed sds.

    The proposal is inverse Wishart, so the residuals drop out of the ratio.
    """
    m, n = state.residuals.shape
    bartlett = np.tril(rng.standard_normal((m, m)), -1)
    np.fill_diagonal(bartlett, np.sqrt(rng.chisquare(n - np.arange(m))))
    spread = np.linalg.solve(bartlett, np.linalg.cholesky(state.residuals @ state.residuals.T).T)
    scales = (model.residual_sds / np.linalg.norm(spread, axis=0))[:, None]
    root = scales * np.linalg.cholesky(spread.T @ spread)
    old = state.discrimination, state.effects, state.loadings
    new = state.discrimination / scales.T, state.effects * scales, state.loadings * scales
    log_ratio = (
        log_prior(model, *new)
        - log_prior(model, *old)
        + log_scaling_jacobians(model) @ np.log(scales[:, 0])
        + (2 * model.lkj_powers[0] + 1) * np.log(root.diagonal() / state.root.diagonal()).sum()
    )
    if accepts(log_ratio, rng):
        state.discrimination, state.effects, state.loadings = new
        state.root, state.residuals = root, state.residuals * scales


def tiltable_pairs(model: Model) -> list[tuple[int, int]]:
    """List each factor with each other that it can take in, without breaking a mask."""
    items, loadings = model.free.items[:, 1:].T, model.free.loadings
    return [
        (k, other)
        for k, other in np.argwhere(model.free.partials + model.free.partials.T).tolist()
        if (items[k] <= items[other]).all()
        and (own_process(loadings, k) is not None or not loadings[other].any())
    ]


def tilt(state: State, model: Model, rng: Generator, k: int, other: int) -> None:
    """Turn factor k towards another, which gives up as much discrimination.

    The step is in the inverse tanh of their correlation. The whitened residuals only rotate.
    """
    sds, g = model.residual_sds, own_process(model.free.loadings, k)
    start = math.atanh(state.root[k] @ state.root[other] / (sds[k] * sds[other]))
    power = log_scaling_jacobians(model)[k] + 2 * model.lkj_powers[0]
    overlap = squares = 0.0
    if g is not None:
        taken = state.loadings[other] @ state.fields / state.loadings[k, g]
        white = innovations(model, state.log_ranges[g], state.fields[g], taken)
        overlap, squares = white @ white[1]

    def mixture(step: float) -> tuple[float, float]:
        share = sds[k] / sds[other] * (math.sinh(start + step) - math.sinh(start))
        return math.cosh(start) / math.cosh(start + step), share / math.cosh(start)

    def log_density(step: float) -> float:
        scale, share = mixture(step)
        of_field = -share * (overlap + share * squares / 2)
        tilted = _tilted(state, k, other, scale, share)
        return log_prior(model, *tilted) + power * math.log(scale) + of_field

    scale, share = mixture(slice_step(log_density, rng))
    state.discrimination, state.effects, state.loadings = _tilted(state, k, other, scale, share)
    for rows in state.residuals, state.root:
        rows[k] = scale * (rows[k] + share * rows[other])
    state.root = np.linalg.cholesky(state.root @ state.root.T)
    if g is not None:
        state.fields[g] += share * taken


def _tilted(
    state: State, k: int, other: int, scale: float, share: float
) -> tuple[Floats, Floats, Floats]:
    """Return the parameters once factor k has become ``scale * (itself + share * other)``."""
    discrimination, effects = state.discrimination.copy(), state.effects.copy()
    loadings = state.loadings.copy()
    discrimination[:, other] -= share * discrimination[:, k]
    discrimination[:, k] /= scale
    effects[k] = scale * (effects[k] + share * effects[other])
    loadings[k] *= scale
    return discrimination, effects, loadings


def rotate(state: State, model: Model, rng: Generator, k: int, other: int) -> None:
    """Rotate two factors of an exploratory model, to which only their processes can object."""
    pair = [k, other]
    sizes = state.loadings[pair, pair][:, None]
    spatial = sizes * state.fields[pair]
    whites = [
        innovations(model, state.log_ranges[g], *spatial) / state.loadings[g, g] for g in pair
    ]
    grams = np.array([white @ white.T for white in whites])

    def log_density(angle: float) -> float:
        rotation = _rotation(angle)
        return -float(np.einsum("gi,gij,gj", rotation, grams, rotation)) / 2

    rotation = _rotation(slice_step(log_density, rng))
    state.fields[pair] = rotation @ spatial / sizes
    for rows in state.discrimination.T, state.effects, state.residuals:
        rows[pair] = rotation @ rows[pair]


def _rotation(angle: float) -> Floats:
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
