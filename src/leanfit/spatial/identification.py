"""Bringing all draws to one orientation, where the posterior cannot choose one."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from leanfit._core.arrays import Floats, Ints
from leanfit.spatial.directions import signed_entries
from leanfit.spatial.sampler.model import Model
from leanfit.spatial.sampler.run import Draws

_PROCRUSTES_PASSES = 10
_VARIMAX_PASSES = 200
# Prior means settle a direction if this share of the draws agree: the 95% interval excludes 0.
_CLEAR_SHARE = 0.975


def is_exploratory(model: Model) -> bool:
    """Tell whether the factors are free to rotate."""
    return len(model.residual_sds) > 1 and not model.free.partials.any()


def identify(draws: Draws, model: Model) -> None:
    """Reflect or rotate the factors of each draw, in place. No link changes."""
    p, G = len(model.covariates), len(model.free.fields)
    discrimination = draws.items[..., 1:]
    entries = np.concatenate([discrimination, draws.weights[..., :p].mT], axis=-2)
    if is_exploratory(model):
        turns = _rotations(discrimination)
        turns = turns[..., _order(turns @ entries.mT @ model.directions), :]
    else:
        turns = _diagonal(_signs(entries, model))
    agreements = np.vecdot(turns @ entries.mT, model.directions.T).mean(axis=(0, 1))
    turns[..., agreements < 0, :] *= -1
    if is_exploratory(model):
        shuffles = _matching_shuffles(turns, G)
    else:
        # A process turns with its first factor, so its loadings on others may become negative.
        first = model.free.loadings.argmax(axis=0)
        shuffles = _diagonal(turns[..., first, first])
    discrimination[:] = discrimination @ turns.mT
    draws.weights[:] = turns @ draws.weights
    draws.weights[..., p : p + G] = draws.weights[..., p : p + G] @ shuffles.mT
    draws.log_ranges[:] = (np.abs(shuffles) @ draws.log_ranges[..., None])[..., 0]
    # One draw at a time, since these may fill most of the memory.
    for at in _positions(turns):
        draws.factors[at] = turns[at] @ draws.factors[at]
        draws.fields[at] = shuffles[at] @ draws.fields[at]


def _signs(entries: Floats, model: Model) -> Floats:
    """Make each factor agree with its main direction, whose discriminations have a positive sum.

    Entries count in prior sds, so that one which a narrow prior holds away from 0 keeps its sign.
    """
    q, signs = len(model.signs), np.ones_like(entries[..., 0, :])
    weights = np.sqrt(signed_entries(model.precisions))
    weights[q:] *= model.means.effects.T != 0
    for k, weight in enumerate(weights.T):
        values = entries[..., k]
        main = main_direction((values * weight).reshape(-1, len(weight)))
        signs[..., k] = np.where(values @ (weight * main) >= 0, 1, -1)
        if (signs[..., k] * values[..., :q].sum(axis=-1)).mean() < 0:
            signs[..., k] *= -1
    return signs


def _order(agreements: Floats) -> Ints:
    """Keep rotated factors in order, unless that gives one of them means that it hardly loads on.

    `agreements` has the shape (chain, draw, rotated factor, column of prior means).
    """
    order = np.arange(agreements.shape[-1])
    given = np.flatnonzero(agreements.any(axis=(0, 1, 2)))
    shares = (agreements[..., given, given] > 0).mean(axis=(0, 1))
    if (np.maximum(shares, 1 - shares) >= _CLEAR_SHARE).all():
        return order
    sizes = np.abs(agreements.mean(axis=(0, 1)))
    # Equal columns of means fit every order equally well, and then the present one stays.
    sizes[order, order] *= 1 + 1e-9
    chosen = linear_sum_assignment(sizes.T[given], maximize=True)[1]
    order[np.setdiff1d(order, given)] = np.setdiff1d(order, chosen)
    order[given] = chosen
    return order


def main_direction(rows: Floats) -> Floats:
    """Return the first principal axis, by power iteration."""
    direction = rows[np.vecdot(rows, rows).argmax()]
    for _ in range(50):
        direction = rows @ direction @ rows
        direction /= np.linalg.norm(direction)
    return direction


def _rotations(discrimination: Floats) -> Floats:
    """Rotate each draw to the mean of all, and that to simple structure, the strongest first."""
    target = discrimination[0, -1]
    for _ in range(_PROCRUSTES_PASSES):
        turns = _nearest_rotation(target.T @ discrimination)
        target = (discrimination @ turns.mT).mean(axis=(0, 1))
    simple = _varimax(target)
    columns = target @ simple
    simple = (simple * np.where(columns.sum(axis=0) < 0, -1, 1))[
        :, np.argsort(-np.vecdot(columns.T, columns.T))
    ]
    return simple.T @ turns


def _varimax(matrix: Floats) -> Floats:
    """Return the rotation that maximises the variance of the squared entries (Kaiser, 1958)."""
    rotation: Floats = np.linalg.eigh(matrix.T @ matrix)[1]
    for _ in range(_VARIMAX_PASSES):
        rotated = matrix @ rotation
        rotation = _nearest_rotation(matrix.T @ (rotated**3 - rotated * (rotated**2).mean(axis=0)))
    return rotation


def _nearest_rotation(matrices: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrices)
    return left @ right


def _matching_shuffles(turns: Floats, n_processes: int) -> Floats:
    """Relabel and reflect the processes, so that each goes with the factor that it drives most."""
    if not n_processes:
        return turns[..., :0, :0]
    shuffles = np.zeros_like(turns)
    for at in _positions(turns):
        pairs = linear_sum_assignment(turns[at] ** 2, maximize=True)
        shuffles[at][pairs] = np.sign(turns[at][pairs])
    return shuffles


def _diagonal(values: Floats) -> Floats:
    return values[..., None] * np.eye(values.shape[-1])


def _positions(draws: Floats) -> Iterator[tuple[int, ...]]:
    return np.ndindex(draws.shape[:2])
