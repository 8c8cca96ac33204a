"""Estimating the mass matrix and the whitening from one window of warm-up.

A global parameter's mass is its mean squared gradient, which is its precision given all other
unknowns. That, and not its posterior variance, is what limits the step size. The latent variables
use their prior precision plus the Fisher information of the answers.
"""

from collections.abc import Iterable

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit.spatial.model import probit
from leanfit.spatial.model.parameters import Parameters
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.model.thresholds import thresholds
from leanfit.spatial.sampler.hamiltonian import InverseMassRoot, Preconditioner
from leanfit.spatial.sampler.state import linear_predictors
from leanfit.spatial.sampler.whitening import fit_whitening

# The dense block of the mass matrix has at most this many rows, since its cost is quadratic.
_MOST_DENSE = 200
# Global parameters are few, so they can move this much faster without costing acceptance.
_GLOBAL_SPEED = 1.3
# The estimate from the Fisher information counts as this many gradients.
_INFORMATION_WEIGHT = 5
# Gradients on a trajectory are correlated, so off-diagonal masses need this many for each row.
_GRADIENTS_PER_ROW = 8
# The information of an answer is computed at these linear predictors, and the nearest is used.
_GRID = np.linspace(-6, 6, 49)


class AdaptationWindow:
    """The states and the gradient moments that a window of warm-up has collected."""

    def __init__(self, model: FactorModel, states: Iterable[Parameters] = ()) -> None:
        self.states = list(states)
        self._model, self._dense = model, _dense_parameters(model.free)
        self._count, self._squares = 0, np.zeros(len(model.free.flat) - model.free.n_latent)
        self._products = np.zeros((len(self._dense),) * 2)

    def add_gradients(self, gradients: Floats) -> None:
        """Accumulate rows of gradients in the global parameters."""
        dense = gradients[:, self._dense]
        self._count += len(gradients)
        self._squares += np.vecdot(gradients.T, gradients.T)
        self._products += dense.T @ dense

    def preconditioner(self) -> Preconditioner:
        """Estimate the whitening and the mass matrix."""
        masses = self._model.precisions.copy()
        for state in self.states:
            masses.flat[:] += _information(state, self._model).flat / len(self.states)
        log_ranges = np.mean([state.log_ranges for state in self.states], axis=0)
        whitening = fit_whitening(self._model.vecchia, log_ranges, masses)
        for block in masses.processes, masses.location_effects, masses.item_effects:
            block[:] = 1  # The whitening has absorbed their precision.
        return Preconditioner(whitening, self._inverse_mass(masses.flat))

    def _inverse_mass(self, masses: Floats) -> InverseMassRoot:
        """Blend the gradient moments into the global parameters' entries of `masses`."""
        free, weight = self._model.free, self._count + _INFORMATION_WEIGHT
        diagonal = (self._squares + _INFORMATION_WEIGHT * masses[free.n_latent :]) / weight
        masses[free.n_latent :] = diagonal / _GLOBAL_SPEED**2
        block = self._products / (weight + _GRADIENTS_PER_ROW * len(self._dense))
        np.fill_diagonal(block, diagonal[self._dense])
        root = _GLOBAL_SPEED * np.linalg.inv(np.linalg.cholesky(block)).T
        scales, dense = free.flat / np.sqrt(masses), (free.n_latent + self._dense).astype(np.uintp)
        scales[dense] = 0
        return InverseMassRoot.of(scales, dense, root)


def _dense_parameters(free: Parameters) -> Ints:
    """Choose the global parameters with a dense mass: all or, if too many, all but the items'."""
    indices = free.flat[free.n_latent :].nonzero()[0]
    if len(indices) > _MOST_DENSE:
        indices = indices[indices >= free.items.size + free.log_gaps.size]
    return indices[:_MOST_DENSE]


def _information(state: Parameters, model: FactorModel) -> Parameters:
    """Return the Fisher information about each latent variable, and a rough one for the rest."""
    by_answer = _answer_information(state, model)
    information = state.full(1)
    by_respondent = ((state.discrimination @ state.loadings) ** 2).T @ by_answer
    for g, values in enumerate(by_respondent):
        information.processes[g] = _shrunk(np.bincount(model.location, values))
    for k, effects in enumerate(information.location_effects):
        effects[:] = np.bincount(
            model.location, _shrunk(state.discrimination[:, k] ** 2 @ by_answer)
        )
    information.residuals[:] = _shrunk(((state.discrimination @ state.cholesky) ** 2).T @ by_answer)
    by_item = by_answer.sum(axis=1)
    information.items[:] += by_item[:, None]
    information.log_gaps[:] += (by_item / model.n_levels)[:, None]
    for block in information.effects, information.loadings, information.cholesky:
        block += (by_item @ state.discrimination**2)[:, None]
    information.cholesky[:] += 2 * model.lkj_powers
    information.log_ranges[:] = state.processes.shape[1] / 2
    information.log_location_sds[:] = state.processes.shape[1]
    information.log_item_sds[:] = len(by_item)
    return information


def _answer_information(state: Parameters, model: FactorModel) -> Floats:
    """Return the (q, n) Fisher information of each answer about its linear predictor."""
    offsets = thresholds(np.zeros(len(model.answers)), state.log_gaps, model.n_levels)
    places = (linear_predictors(state, model) - _GRID[0]) / (_GRID[1] - _GRID[0])
    nearest = np.rint(places.clip(0, len(_GRID) - 1)).astype(np.intp)
    table = probit.information(_GRID, offsets)
    return np.asarray(np.take_along_axis(table, nearest, axis=1) * (model.answers >= 0))


def _shrunk(values: Array) -> Floats:
    """Shrink half-way to the mean, since one respondent's information varies widely by draw."""
    return (values + values.mean(axis=-1, keepdims=True)) / 2
