"""Reflections, without which a chain can be trapped in a mirror image of the posterior."""

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Bools, Floats
from leanfit.spatial.sampler.model import Model, anchored_factors, linked_factors, own_process
from leanfit.spatial.sampler.moves.weighing import accepts, innovations, log_prior
from leanfit.spatial.sampler.state import State


def reflectable_sets(model: Model) -> list[Bools]:
    """List the sets of factors whose reflection changes the prior."""
    linked, singles = (
        linked_factors(model.free.loadings),
        np.eye(len(model.residual_sds), dtype=bool),
    )
    anchored = linked[linked @ anchored_factors(model)]
    return [*anchored, *singles[linked[linked.sum(axis=1) > 1].any(axis=0)]]


def reflect(state: State, model: Model, rng: Generator, factors: Bools) -> None:
    """Propose the opposite sign for some factors, and for the processes that only they use.

    A single factor may also share a process. That keeps its sign, and the factor's own process or
    residual makes up for it.
    """
    signs, is_shared = np.where(factors, -1.0, 1.0), state.loadings[~factors].any(axis=0)
    effects, discrimination = state.effects * signs[:, None], state.discrimination * signs
    log_ratio = log_prior(model, discrimination, effects, state.loadings)
    log_ratio -= log_prior(model, state.discrimination, state.effects, state.loadings)
    fields, residuals, k = state.fields, state.residuals, int(factors.argmax())
    if (shared := state.loadings[k] * is_shared).any():
        fields, residuals, cost = _absorb(state, model, k, 2 * shared @ state.fields)
        log_ratio -= cost
    # Metropolis's rule would flip a nearly symmetric factor back and forth in lockstep.
    if accepts(-np.logaddexp(0, -log_ratio), rng):
        state.discrimination, state.effects = discrimination, effects
        state.fields = np.where(is_shared, 1, -1)[:, None] * fields
        state.residuals, state.root = (
            residuals * signs[:, None],
            state.root * np.outer(signs, signs),
        )
        state.signs = state.signs * signs


def _absorb(state: State, model: Model, k: int, change: Floats) -> tuple[Floats, Floats, float]:
    """Return the fields and residuals with `change` added to factor k, and the log prior lost."""
    fields, residuals = state.fields.copy(), state.residuals.copy()
    g = own_process(model.free.loadings, k)
    if g is None:
        residuals[k] += change[model.sites]
        before, after = np.linalg.inv(state.root) @ [state.residuals, residuals]
    else:
        fields[g] += change / state.loadings[k, g]
        before, after = innovations(model, state.log_ranges[g], state.fields[g], fields[g])
    return fields, residuals, float(np.vdot(after - before, after + before)) / 2
