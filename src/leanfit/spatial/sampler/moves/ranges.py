"""Changing a process's range, together with its loadings or with its field."""

import math

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Floats
from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.moves.weighing import accepts, log_prior, slice_step
from leanfit.spatial.sampler.state import State
from leanfit.spatial.vecchia.table import factor_at
from leanfit.spatial.vecchia.triangular import add_to_diagonal, multiply, solve, solve_transposed

# About a third of the proposals are accepted, and they share the set-up.
_N_JUMPS = 3
# Under a narrower prior on the log range, trajectories cross its posterior unaided.
_VAGUE_SD = 1.0


def stretch_range(state: State, model: Model, rng: Generator, g: int) -> None:
    """Multiply the range of process g, and its loadings by the root of that; divide its field.

    Close sites pin down only the ratio of the squared loading to the range.
    """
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


def vague_ranges(model: Model) -> list[int]:
    """List the processes whose range may be uncertain by orders of magnitude."""
    return [g for g, precision in enumerate(model.precisions.ranges) if precision < _VAGUE_SD**-2]


def jump_range(state: State, model: Model, rng: Generator, g: int) -> None:
    """Propose a distant range for process g, with a field to match. The residuals make up the rest.

    Given the factors the field is Gaussian. It keeps its standardised deviation from its mean, so
    the range moves almost as if the field were integrated out (Murray and Adams, 2010).
    """
    w, weights, neighbours = state.fields[g], state.loadings[:, g], model.table.neighbours
    precision_weights = np.linalg.solve(state.root @ state.root.T, weights)
    information: Floats = (precision_weights @ weights) * np.bincount(model.sites)
    linear = np.bincount(model.sites, precision_weights @ state.residuals) + information * w

    def conditional(log_range: float) -> tuple[Floats, Floats, Floats]:
        """Return U, the root of the field's precision, and that root times the field's mean."""
        factor = factor_at(model.table, log_range)
        root, centre = add_to_diagonal(neighbours, factor, information), linear.copy()
        solve_transposed(neighbours, root, centre)
        return factor, root, centre

    def log_density(log_range: float, field: Floats, factor: Floats, root: Floats) -> float:
        white = multiply(neighbours, factor, field)
        of_range = model.precisions.ranges[g] * (log_range - model.means.ranges[g]) ** 2
        squares = white @ white + information @ field**2 + of_range
        return float(np.log(factor[:, 0] / root[:, 0]).sum() + linear @ field - squares / 2)

    start = state.log_ranges[g]
    factor, root, centre = conditional(start)
    deviation = multiply(neighbours, root, w) - centre
    present = log_density(start, w, factor, root)
    for _ in range(_N_JUMPS):
        proposal = state.log_ranges[g] + rng.normal(0, model.precisions.ranges[g] ** -0.5)
        factor, root, centre = conditional(proposal)
        field = centre + deviation
        solve(neighbours, root, field)
        proposed = log_density(proposal, field, factor, root)
        if accepts(proposed - present, rng):
            state.residuals += weights[:, None] * (w - field)[model.sites]
            state.log_ranges[g], w[:], present = proposal, field, proposed
