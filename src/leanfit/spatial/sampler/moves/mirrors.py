"""Reflections, without which a chain can be trapped in a mirror image of the posterior."""

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Bools
from leanfit.spatial.sampler.model import Model, anchored_factors, linked_factors
from leanfit.spatial.sampler.moves.weighing import accepts, log_prior
from leanfit.spatial.sampler.state import State


def reflectable_sets(model: Model) -> Bools:
    """Return a mask for each set of linked factors whose reflection changes the prior."""
    linked = linked_factors(model.free.loadings)
    return linked[linked @ anchored_factors(model)]


def reflect(state: State, model: Model, rng: Generator, factors: Bools) -> None:
    """Draw the sign of some linked factors, and of their processes."""
    signs = np.where(factors, -1.0, 1.0)
    effects, discrimination = state.effects * signs[:, None], state.discrimination * signs
    log_odds = log_prior(model, discrimination, effects, state.loadings)
    log_odds -= log_prior(model, state.discrimination, state.effects, state.loadings)
    if accepts(-np.logaddexp(0, -log_odds), rng):
        state.discrimination, state.effects = discrimination, effects
        state.fields *= signs[state.loadings.argmax(axis=0), None]
        state.residuals *= signs[:, None]
        state.root *= np.outer(signs, signs)
        state.signs *= signs
