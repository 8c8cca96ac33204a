"""States, which are `Parameters` on the natural scale: initial values, and derived quantities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Floats
from leanfit._core.errors import InputTypeError
from leanfit.spatial.model.correlation import unconstrain_cholesky
from leanfit.spatial.model.parameters import (
    AXES,
    Labels,
    Parameters,
    as_numbers,
    block_named,
    broadcast,
)
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.sampler.hierarchy import whiten_effects
from leanfit.spatial.sampler.whitening import Whitening, whiten

# Chains start at the prior mean plus noise with this sd, or the prior's own if that is smaller.
_INITIAL_SD = 0.3


def read_initial(
    initial: Any, model: FactorModel, labels: Labels, scales: Floats
) -> dict[str, Floats]:
    """Return the user's initial values by block, on the scale of a state."""
    if not isinstance(initial, Mapping | None):
        raise InputTypeError(f"initial must be a dict such as {{'range': 150}}; got {initial!r}.")
    blocks: dict[str, Floats] = {}
    for name, value in (initial or {}).items():
        block = block_named("initial", name)
        if block == "thresholds":
            raise ValueError("initial cannot give thresholds. Give easiness, which moves them all.")
        what = f"The initial {block}"
        if block != "theta" and not model.free.block(block).any():
            raise ValueError(f"initial gives {block}, which this model does not estimate.")
        values = broadcast(what, value, AXES[block], labels)
        match block:
            case "discrimination":
                values *= model.free.discrimination
            case "effects":
                values *= scales
            case "item_effects":
                values *= scales[model.item_covariates]
            case "item_effect_sd":
                values = np.log(as_numbers(what, values, True) * scales[model.item_covariates])
            case "loadings":
                as_numbers(what, values[model.free.loadings > 0], positive=True)
                values *= model.free.loadings
            case "range" | "location_sd":
                values = np.log(as_numbers(what, values, positive=True))
            case "correlation":
                values = model.residual_sds[:, None] * _checked_cholesky(values)
        blocks[block] = values
    return blocks


def initial_state(model: FactorModel, given: Mapping[str, Floats], rng: Generator) -> Parameters:
    """Draw a state near the prior mean, apart from the blocks that are `given`."""
    free, state = model.free, model.means.copy()
    sds = 1 / np.sqrt(np.maximum(model.precisions.flat, _INITIAL_SD**-2))
    state.flat[:] += free.flat * sds * rng.standard_normal(len(sds))
    state.processes[:] = state.location_effects[:] = state.item_effects[:] = 0
    state.loadings[:] = np.exp(state.loadings) * free.loadings
    state.cholesky[:] = np.diag(model.residual_sds)
    for block in given.keys() - {"theta"}:
        state.block(block)[:] = given[block]
    state.residuals[:] = state.cholesky @ rng.standard_normal(state.residuals.shape)
    if "theta" in given:
        # Some noise stays, since equal factors would have a singular correlation.
        state.residuals[:] *= _INITIAL_SD**2
        state.residuals[:] += given["theta"].T - state.effects @ model.covariates
    return state


def unconstrain(
    state: Parameters, model: FactorModel, whitening: Whitening, position: Parameters
) -> None:
    """Write `state` to `position`, on the unconstrained scale."""
    position.flat[:] = state.flat
    for g, (log_range, w) in enumerate(zip(state.log_ranges, state.processes, strict=True)):
        position.processes[g] = whiten(model.vecchia.neighbours, whitening, g, log_range, w)
    position.location_effects[:] = whiten_effects(
        state.log_location_sds, whitening.of_locations, state.location_effects
    )
    position.item_effects.T[:] = whiten_effects(
        state.log_item_sds, whitening.of_items, state.item_effects.T
    )
    position.residuals[:] = whitened_residuals(state)
    position.loadings[:] = log_loadings(state.loadings)
    position.cholesky[:] = unconstrain_cholesky(state.cholesky)


def whitened_residuals(state: Parameters) -> Floats:
    """Return e, the (m, n) residuals whitened by their prior."""
    return np.linalg.inv(state.cholesky) @ state.residuals


def log_loadings(loadings: Floats) -> Floats:
    """Return the log of each loading, and 0 for one that the mask rules out."""
    return np.log(loadings + (loadings == 0))


def linear_predictors(state: Parameters, model: FactorModel) -> Floats:
    """Return the (q, n) linear predictors."""
    surface = state.loadings @ state.processes
    surface[: len(state.location_effects)] += state.location_effects
    factors = state.effects @ model.covariates + surface[:, model.location] + state.residuals
    direct = state.item_effects @ model.covariates[model.item_covariates]
    return state.easiness[:, None] + state.discrimination @ factors + direct


def _checked_cholesky(matrix: Floats) -> Floats:
    is_proper = np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)
    if not is_proper or np.linalg.eigvalsh(matrix)[0] < 1e-8:
        raise ValueError(
            "The initial correlation must be symmetric and positive definite, with a diagonal of 1."
        )
    return np.linalg.cholesky(matrix)
