"""The log posterior and its gradient: forward through the two layers, and back."""

import math
from typing import NamedTuple, Self

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import step
from leanfit.spatial.sampler.correlation import fill_root, pull_back_root
from leanfit.spatial.sampler.fields import (
    Whitening,
    innovate,
    log_prior,
    pull_back_field,
    pull_back_stretch,
    stretch,
)
from leanfit.spatial.sampler.model import Blocks, Model
from leanfit.spatial.sampler.probit import score_answers
from leanfit.spatial.sampler.products import combine, copy, fill, pull_back_combination
from leanfit.spatial.vecchia.table import interpolate
from leanfit.spatial.vecchia.triangular import solve


class Layers(NamedTuple):
    """The values between the coordinates and the links, or the slopes in them.

    Attributes
    ----------
    fields : ndarray of shape (G, S)
    inputs : ndarray of shape (p + G + m, n)
    weights : ndarray of shape (m, p + G + m)
    factors : ndarray of shape (1 + m, n)
        The first row is all 1.
    precision_root : ndarray of shape (S, slots)
        U of one process, or its derivative.
    """

    fields: Floats
    inputs: Floats
    weights: Floats
    factors: Floats
    precision_root: Floats

    @classmethod
    def of(cls, model: Model) -> Self:
        """Allocate the layers, with their constant rows in place."""
        (m, n), fields = model.free.noise.shape, model.free.fields
        inputs = np.vstack([model.covariates, np.zeros((len(fields) + m, n))])
        weights, root = np.zeros((m, len(inputs))), np.zeros(model.table.neighbours.shape)
        return cls(np.zeros_like(fields), inputs, weights, np.ones((1 + m, n)), root)


class Workspace(NamedTuple):
    """What one chain writes while it evaluates the density.

    Attributes
    ----------
    values, slopes : Layers
    links : ndarray of shape (n,)
        Of one item.
    innovations : ndarray of shape (S,)
        Of one field.
    pattern : ndarray of shape (m, p + G + m)
        0 where a weight is always 0. For a loading, it is also the sign.
    """

    values: Layers
    slopes: Layers
    links: Floats
    innovations: Floats
    pattern: Floats

    @classmethod
    def of(cls, model: Model) -> Self:
        """Allocate a workspace."""
        free = model.free
        pattern = np.hstack([free.effects, free.loadings, free.partials + np.eye(len(free.noise))])
        return cls(
            Layers.of(model),
            Layers.of(model),
            np.zeros(len(model.sites)),
            np.zeros(free.fields.shape[1]),
            pattern,
        )


@step
def evaluate(
    model: Model, whitening: Whitening, at: Blocks, work: Workspace, gradient: Blocks, exact: bool
) -> float:
    """Write the gradient and return the log density, which lacks some terms unless `exact`."""
    _fill_weights(at, work.pattern, model.residual_sds, work.values.weights)
    _fill_inputs(model.table.neighbours, model.sites, whitening, at, work.values)
    total = _score_items(model.signs, model.free.items, at.items, work, gradient.items)
    total += _pull_back_weights(at, work, model.lkj_powers, gradient)
    for g in range(len(at.fields)):
        total += _pull_back_process(model, whitening, g, at, work, gradient, exact)
    return total + _add_normal_priors(
        model.means.flat, model.precisions.flat, at.flat, gradient.flat
    )


@step
def _fill_weights(at: Blocks, pattern: Floats, residual_sds: Floats, weights: Floats) -> None:
    p, G = at.effects.shape[1], len(at.fields)
    for k in range(len(weights)):
        copy(at.effects[k], weights[k])
        for g in range(G):
            weights[k, p + g] = pattern[k, p + g] * math.exp(at.loadings[k, g])
    fill_root(at.partials, residual_sds, weights[:, p + G :])


@step
def _fill_inputs(
    neighbours: Ints, sites: Ints, whitening: Whitening, at: Blocks, values: Layers
) -> None:
    p, G = at.effects.shape[1], len(at.fields)
    for g in range(G):
        w, growth = values.fields[g], math.expm1(at.ranges[g] - whitening.references[g])
        stretch(whitening.shares[g], growth, at.fields[g], w)
        solve(neighbours, whitening.roots[g], w)
        for i in range(len(sites)):
            values.inputs[p + g, i] = w[sites[i]]
    for k in range(len(at.noise)):
        copy(at.noise[k], values.inputs[p + G + k])


@step
def _score_items(
    signs: Array, free: Floats, items: Floats, work: Workspace, item_slopes: Floats
) -> float:
    values, slopes, total = work.values, work.slopes, 0.0
    for k in range(len(values.weights)):
        combine(values.weights[k], values.inputs, values.factors[1 + k])
    fill(slopes.factors.reshape(-1), 0.0)
    for j in range(len(items)):
        combine(items[j], values.factors, work.links)
        total += score_answers(signs[j], work.links)
        pull_back_combination(
            items[j], free[j], values.factors, work.links, item_slopes[j], slopes.factors
        )
    return total


@step
def _pull_back_weights(at: Blocks, work: Workspace, powers: Floats, gradient: Blocks) -> float:
    p, G = at.effects.shape[1], len(at.fields)
    values, slopes = work.values, work.slopes
    fill(slopes.inputs.reshape(-1), 0.0)
    for k in range(len(at.noise)):
        weights, of_weights, of_factor = values.weights[k], slopes.weights[k], slopes.factors[1 + k]
        pull_back_combination(
            weights, work.pattern[k], values.inputs, of_factor, of_weights, slopes.inputs
        )
        copy(of_weights[:p], gradient.effects[k])
        for g in range(G):
            gradient.loadings[k, g] = of_weights[p + g] * weights[p + g]
    for k in range(len(at.noise)):
        copy(slopes.inputs[p + G + k], gradient.noise[k])
    root, of_root = values.weights[:, p + G :], slopes.weights[:, p + G :]
    return pull_back_root(at.partials, root, of_root, powers, gradient.partials)


@step
def _pull_back_process(
    model: Model,
    whitening: Whitening,
    g: int,
    at: Blocks,
    work: Workspace,
    gradient: Blocks,
    exact: bool,
) -> float:
    values, slopes, sites, neighbours = (
        work.values,
        work.slopes,
        model.sites,
        model.table.neighbours,
    )
    of_w, of_input = slopes.fields[g], slopes.inputs[at.effects.shape[1] + g]
    fill(of_w, 0.0)
    for i in range(len(sites)):
        of_w[sites[i]] += of_input[i]
    factor, of_factor = values.precision_root, slopes.precision_root
    interpolate(model.table, at.ranges[g], factor, of_factor)
    of_range = innovate(neighbours, factor, of_factor, values.fields[g], work.innovations)
    pull_back_field(neighbours, whitening.roots[g], factor, work.innovations, of_w)
    shares, growth = whitening.shares[g], math.expm1(at.ranges[g] - whitening.references[g])
    stretch(shares, growth, of_w, gradient.fields[g])
    gradient.ranges[g] = of_range + pull_back_stretch(
        shares, growth, at.fields[g], gradient.fields[g]
    )
    return log_prior(factor, work.innovations, shares, growth) if exact else 0.0


@step
def _add_normal_priors(means: Floats, precisions: Floats, at: Floats, gradient: Floats) -> float:
    total = 0.0
    for i in range(len(at)):
        pull = precisions[i] * (means[i] - at[i])
        gradient[i] += pull
        total += pull * (at[i] - means[i])
    return total / 2
