"""Trading a field's level and covariate trends against the easiness and the effects."""

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Floats, Ints
from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.moves.weighing import innovations
from leanfit.spatial.sampler.state import State


def shift(state: State, model: Model, rng: Generator) -> None:
    """Draw the level and trends of each field, and of each row of noise, exactly."""
    design = np.vstack([np.ones(len(model.sites)), model.covariates])
    if len(state.fields):
        at_sites = np.empty((len(design), state.fields.shape[1]))
        at_sites[:, model.sites] = design
        # A field cannot follow a covariate that varies within a site.
        terms = np.flatnonzero((at_sites[:, model.sites] == design).all(axis=1))
        for w, log_range, weights in zip(
            state.fields, state.log_ranges, state.loadings.T, strict=True
        ):
            white = innovations(model, log_range, w, *at_sites[terms])
            w += _take(state, model, weights, terms, white[1:], white[0], rng) @ at_sites[terms]
    for noise, weights in zip(state.noise, state.root.T, strict=True):
        amounts = _take(state, model, weights, np.arange(len(design)), design, noise, rng)
        state.residuals += weights[:, None] * (amounts @ design)


def _take(
    state: State,
    model: Model,
    weights: Floats,
    terms: Ints,
    design: Floats,
    noise: Floats,
    rng: Generator,
) -> Floats:
    """Take from the easiness (term 0) and the effects what one input is to gain, and return it.

    The input enters the factors by `weights`. `noise` is its value and `design` its terms, both
    whitened by its prior.
    """
    means, precisions = model.means, model.precisions
    by_item = state.discrimination @ weights
    of_items, of_effects = precisions.items[:, 0] * by_item, precisions.effects.T * weights
    stiffness = np.append(of_items @ by_item, of_effects @ weights)
    pulls = np.append(
        of_items @ (state.easiness - means.items[:, 0]),
        np.vecdot(of_effects, (state.effects - means.effects).T),
    )
    precision = design @ design.T + np.diag(stiffness[terms])
    jolt = np.linalg.cholesky(precision) @ rng.standard_normal(len(terms))
    amounts = np.linalg.solve(precision, pulls[terms] - design @ noise + jolt)
    state.easiness -= by_item * amounts[0]
    state.effects[:, terms[1:] - 1] -= weights[:, None] * amounts[1:]
    return amounts
