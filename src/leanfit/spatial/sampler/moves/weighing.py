"""The pieces of the prior that moves weigh, and the two ways in which they decide."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Floats
from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.state import log_loadings
from leanfit.spatial.vecchia.table import factor_at
from leanfit.spatial.vecchia.triangular import multiply

_SLICE_WIDTH = 2.0


def log_prior(model: Model, discrimination: Floats, effects: Floats, loadings: Floats) -> float:
    """Return the log prior of the parameters that depend on how the factors are laid out."""
    means, precisions = model.means, model.precisions
    squares = (
        np.vdot(precisions.items[:, 1:], (discrimination - means.items[:, 1:]) ** 2)
        + np.vdot(precisions.effects, (effects - means.effects) ** 2)
        + np.vdot(precisions.loadings, (log_loadings(loadings) - means.loadings) ** 2)
    )
    return -float(squares) / 2


def log_scaling_jacobians(model: Model) -> Floats:
    """Return the log Jacobian of each factor's effects and discrimination, as it grows e-fold."""
    return len(model.covariates) - model.free.items[:, 1:].sum(axis=0)


def innovations(model: Model, log_range: float, *fields: Floats) -> Floats:
    """Return ``U @ w`` for each field w, which the prior takes to be standard normal."""
    factor = factor_at(model.table, log_range)
    return np.array([multiply(model.table.neighbours, factor, w) for w in fields])


def accepts(log_ratio: float, rng: Generator) -> bool:
    """Make Metropolis's decision."""
    return log_ratio > -rng.standard_exponential()


def slice_step(log_density: Callable[[float], float], rng: Generator) -> float:
    """Return a step from 0 that keeps a density, whatever its width (Neal, 2003)."""
    level = log_density(0.0) - rng.standard_exponential()
    low = -_SLICE_WIDTH * rng.random()
    high = low + _SLICE_WIDTH
    while log_density(step := rng.uniform(low, high)) < level:
        low, high = (step, high) if step < 0 else (low, step)
    return step
