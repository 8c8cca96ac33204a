"""Giving all draws the same signs and rotation, which the likelihood does not identify."""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import linear_sum_assignment

from leanfit._core.arrays import Floats, Ints
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.sampler.chains import Draws

_PROCRUSTES_PASSES = 10
_VARIMAX_PASSES = 200
# Prior means determine a direction if this share of the draws agree: the 95% interval excludes 0.
_CLEAR_SHARE = 0.975


def identify(draws: Draws, model: FactorModel) -> None:
    """Reflect or rotate the factors of each draw, in place. No linear predictor changes."""
    parameters, signed = draws.parameters, draws.parameters.signed
    # Each draw gets an orthogonal matrix Q for its factors, and a signed permutation P for its
    # processes.
    if model.is_exploratory:
        Q = _rotations(parameters.discrimination)
        Q = Q[..., _order(Q @ signed.mT @ model.directions), :]
    else:
        Q = _diagonal(_signs(signed, model))
    agreements = np.vecdot(Q @ signed.mT, model.directions.T).mean(axis=(0, 1))
    Q[..., agreements < 0, :] *= -1
    if model.is_exploratory:
        P = _nearest_permutations(Q) if model.free.processes.size else Q[..., :0, :0]
    else:
        # A process takes the sign of its first factor, so its other loadings may become negative.
        first = model.free.loadings.argmax(axis=0)
        P = _diagonal(Q[..., first, first])
    parameters.discrimination[:] = parameters.discrimination @ Q.mT
    for block in parameters.effects, parameters.loadings, parameters.cholesky:
        block[:] = Q @ block
    parameters.loadings[:] = parameters.loadings @ P.mT
    parameters.log_ranges[:] = (np.abs(P) @ parameters.log_ranges[..., None])[..., 0]
    # One draw at a time, since these may fill most of the memory.
    for at in np.ndindex(Q.shape[:2]):
        draws.factors[at] = Q[at] @ draws.factors[at]
        draws.processes[at] = P[at] @ draws.processes[at]


def principal_axis(rows: Floats) -> Floats:
    """Return a multiple of the leading eigenvector of ``rows.T @ rows``."""
    is_wide = len(rows) < rows.shape[1]
    gram = rows @ rows.T if is_wide else rows.T @ rows
    leading = eigh(gram, subset_by_index=[len(gram) - 1] * 2)[1][:, 0]
    return leading @ rows if is_wide else leading


def _signs(entries: Floats, model: FactorModel) -> Floats:
    """Align each factor's draws with their principal axis, so its discriminations sum above 0.

    Entries count in prior sds, so that one which a narrow prior holds away from 0 keeps its sign.
    """
    q, signs = len(model.answers), np.ones_like(entries[..., 0, :])
    weights = np.sqrt(model.precisions.signed)
    weights[q:] *= model.means.effects.T != 0
    for k, weight in enumerate(weights.T):
        values = entries[..., k]
        axis = principal_axis((values * weight).reshape(-1, len(weight)))
        signs[..., k] = np.where(values @ (weight * axis) >= 0, 1, -1)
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


def _rotations(discrimination: Floats) -> Floats:
    """Align the draws by Procrustes, and rotate their mean to varimax, strongest factor first."""
    target = discrimination[0, -1]
    for _ in range(_PROCRUSTES_PASSES):
        rotations = _nearest_rotation(target.T @ discrimination)
        target = (discrimination @ rotations.mT).mean(axis=(0, 1))
    varimax = _varimax(target)
    columns = target @ varimax
    signs, strengths = np.where(columns.sum(axis=0) < 0, -1, 1), np.vecdot(columns.T, columns.T)
    return (varimax * signs)[:, np.argsort(-strengths)].T @ rotations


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


def _nearest_permutations(rotations: Floats) -> Floats:
    """Return signed permutations that pair each process with the factor that it drives most."""
    permutations = np.zeros_like(rotations)
    for at in np.ndindex(rotations.shape[:2]):
        pairs = linear_sum_assignment(rotations[at] ** 2, maximize=True)
        permutations[at][pairs] = np.sign(rotations[at][pairs])
    return permutations


def _diagonal(values: Floats) -> Floats:
    return values[..., None] * np.eye(values.shape[-1])
