"""What warm-up learns: how to whiten the fields, and the mass of every coordinate."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit.spatial.sampler.fields import Whitening, fit_whitening
from leanfit.spatial.sampler.leapfrog import Metric
from leanfit.spatial.sampler.model import Blocks, Model
from leanfit.spatial.sampler.probit import information
from leanfit.spatial.sampler.state import State

_MOST_COUPLED = 200
# Parameters are few, so they can swing faster than the latent values without costing acceptance.
_PARAMETER_SPEED = 1.3
# The first guess at a mass counts as this many gradients.
_GUESS_WEIGHT = 5
# Gradients along a trajectory are alike, so couplings need this many for each coordinate.
_GRADIENTS_PER_COUPLING = 8


class Tuning(NamedTuple):
    """The coordinates and the metric, for factors that have not been reflected."""

    whitening: Whitening
    metric: Metric


@dataclass
class Window:
    """What a stretch of warm-up has seen.

    The mean square of the gradient is a parameter's precision given the latent values. That, and
    not its posterior variance, is what limits the step size.
    """

    model: Model
    states: list[State] = field(default_factory=list)

    def __post_init__(self) -> None:
        free = self.model.free
        self._coupled = _coupled_parameters(free)
        self._count, self._squares = 0, np.zeros(len(free.flat) - free.n_latent)
        self._products = np.zeros((len(self._coupled),) * 2)

    def add_gradients(self, gradients: Floats) -> None:
        """Count rows of gradients in the parameters."""
        coupled = gradients[:, self._coupled]
        self._count += len(gradients)
        self._squares += np.vecdot(gradients.T, gradients.T)
        self._products += coupled.T @ coupled

    def tuning(self) -> Tuning:
        """Fit the coordinates and the metric to the states and gradients seen."""
        model, first = self.model, self.model.free.n_latent
        masses = model.precisions.copy()
        for state in self.states:
            masses.flat[:] += _information(state, model).flat / len(self.states)
        log_ranges = np.mean([state.log_ranges for state in self.states], axis=0)
        whitening = fit_whitening(model.table, log_ranges, masses.fields)
        masses.fields[:] = 1
        weight = self._count + _GUESS_WEIGHT
        own = (self._squares + _GUESS_WEIGHT * masses.flat[first:]) / weight
        masses.flat[first:] = own / _PARAMETER_SPEED**2
        scales = model.free.flat / np.sqrt(masses.flat)
        block = self._products / (weight + _GRADIENTS_PER_COUPLING * len(self._coupled))
        np.fill_diagonal(block, own[self._coupled])
        inverse = np.linalg.inv(np.linalg.cholesky(block))
        coupled, root = (first + self._coupled).astype(np.uintp), _PARAMETER_SPEED * inverse.T
        scales[coupled] = 0
        return Tuning(whitening, Metric(scales, coupled, root.copy(), root.T.copy()))


def parameter_signs(model: Model, signs: Floats) -> Floats:
    """Return what reflecting the factors by `signs` does to the sign of each parameter."""
    blocks = model.free.copy()
    blocks.flat[:] = 1
    blocks.items[:, 1:], blocks.effects[:] = signs, signs[:, None]
    blocks.partials[:] = np.outer(signs, signs)
    return blocks.flat[blocks.n_latent :]


def _coupled_parameters(free: Blocks) -> Ints:
    """Choose the parameters with a dense mass: all or, if they are many, all but the items'."""
    positions = free.flat[free.n_latent :].nonzero()[0]
    if len(positions) > _MOST_COUPLED:
        positions = positions[positions >= free.items.size]
    return positions[:_MOST_COUPLED]


def _information(state: State, model: Model) -> Blocks:
    """Return what the answers add to each precision: exact for latent values, else a guess."""
    weights = information(state.links(model)) * (model.signs != 0)
    added = model.free.copy()
    by_respondent = ((state.discrimination @ state.loadings) ** 2).T @ weights
    for at_sites, values in zip(added.fields, by_respondent, strict=True):
        at_sites[:] = _evened(np.bincount(model.sites, values))
    added.noise[:] = _evened(((state.discrimination @ state.root) ** 2).T @ weights)
    by_item = weights.sum(axis=1)
    added.items[:] = 1 + by_item[:, None]
    for block in added.effects, added.loadings, added.partials:
        block[:] = 1 + (by_item @ state.discrimination**2)[:, None]
    added.partials[:] += 2 * model.lkj_powers
    added.ranges[:] = added.fields.shape[1] / 2
    return added


def _evened(values: Array) -> Floats:
    """Shrink half-way to the mean, since any one respondent's information swings widely."""
    return (values + values.mean(axis=-1, keepdims=True)) / 2
