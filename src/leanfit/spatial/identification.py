"""Bringing all draws to one orientation, where the posterior cannot choose one."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from leanfit._core.arrays import Floats
from leanfit.spatial.sampler.model import Model, anchored_factors, linked_factors
from leanfit.spatial.sampler.run import Draws

_PROCRUSTES_PASSES = 10
_VARIMAX_PASSES = 200


def is_exploratory(model: Model) -> bool:
    """Tell whether the factors are free to rotate."""
    return len(model.residual_sds) > 1 and not model.free.partials.any()


def identify(draws: Draws, model: Model) -> None:
    """Reflect or rotate the factors of each draw, in place. No link changes."""
    discrimination = draws.items[..., 1:]
    if is_exploratory(model):
        turns = _rotations(discrimination)
        shuffles = _matching_shuffles(turns, len(model.free.fields))
    else:
        signs = _signs(discrimination, model)
        turns = _diagonal(signs)
        shuffles = _diagonal(signs[..., model.free.loadings.argmax(axis=0)])
    p, G = len(model.covariates), len(model.free.fields)
    discrimination[:] = discrimination @ turns.mT
    draws.weights[:] = turns @ draws.weights
    draws.weights[..., p : p + G] = draws.weights[..., p : p + G] @ shuffles.mT
    draws.log_ranges[:] = (np.abs(shuffles) @ draws.log_ranges[..., None])[..., 0]
    # One draw at a time, since these may fill most of the memory.
    for at in _positions(turns):
        draws.factors[at] = turns[at] @ draws.factors[at]
        draws.fields[at] = shuffles[at] @ draws.fields[at]


def _signs(discrimination: Floats, model: Model) -> Floats:
    """Make each unanchored set of factors agree with its main direction, whose sum is positive."""
    signs = np.ones_like(discrimination[..., 0, :])
    linked = linked_factors(model.free.loadings)
    for factors in linked[~(linked @ anchored_factors(model))]:
        columns = discrimination[..., factors].reshape(signs[..., 0].size, -1)
        main = _main_direction(columns)
        agrees = (columns @ main >= 0) == (main.sum() >= 0)
        signs[..., factors] = np.where(agrees, 1, -1).reshape(*signs.shape[:2], 1)
    return signs


def _main_direction(rows: Floats) -> Floats:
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
