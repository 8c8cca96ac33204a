"""Trading a process's range against its loadings: close sites pin down only their ratio."""

import math

import numpy as np
from numpy.random import Generator

from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.moves.weighing import log_prior, slice_step
from leanfit.spatial.sampler.state import State
from leanfit.spatial.vecchia.table import factor_at
from leanfit.spatial.vecchia.triangular import multiply


def stretch_range(state: State, model: Model, rng: Generator, g: int) -> None:
    """Multiply the range of process g, and its loadings by the root of that; divide its field."""
    w, start = state.fields[g], state.log_ranges[g]
    is_own = np.arange(len(state.fields)) == g

    def log_density(step: float) -> float:
        factor = factor_at(model.table, start + step)
        white = multiply(model.table.neighbours, factor, w)
        of_field = np.log(factor[:, 0]).sum() - (len(w) * step + white @ white / math.exp(step)) / 2
        of_range = -model.precisions.ranges[g] * (start + step - model.means.ranges[g]) ** 2 / 2
        loadings = state.loadings * np.exp(is_own * step / 2)
        return of_field + of_range + log_prior(model, state.discrimination, state.effects, loadings)

    step = slice_step(log_density, rng)
    state.log_ranges[g] += step
    state.loadings[:, g] *= math.exp(step / 2)
    w /= math.exp(step / 2)
