"""Giving all draws the same signs and rotation, which the likelihood does not identify."""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import linear_sum_assignment

from leanfit._core.arrays import Floats, Ints
from leanfit._core.threads import row_slices
from leanfit.spatial.model.parameters import Parameters
from leanfit.spatial.model.specification import FactorModel
from leanfit.spatial.results.orientation import CLEAR_SHARE, Orientation
from leanfit.spatial.results.pattern import factor_covariances, response_sds
from leanfit.spatial.results.rotation import ROTATIONS, nearest_orthogonal, unit_rows
from leanfit.spatial.sampler.chains import Draws

_PROCRUSTES_PASSES = 10
_VALUES_PER_BATCH = 2**18


def identify(draws: Draws, model: FactorModel, orientation: Orientation, factors: Floats) -> Floats:
    """Reflect or rotate the factors of each draw, in place. No linear predictor changes.

    `factors` are the sampler's draws of θ, which a copy of the global parameters lacks. Returns
    each draw's matrix for its factors. The location sds stay those of the sampler's factors.
    """
    parameters, rotation = draws.parameters, orientation.rotation
    # Each draw gets a matrix Q for its factors, and a signed permutation P for its processes. The
    # rows of Q have length 1, so the residuals keep their sds.
    if rotation is None:
        Q = _diagonal(_signs(parameters.signed, model))
    else:
        Q = _rotations(rotation, parameters.discrimination, factors.mT, model.residual_sds)
        Q = Q[..., _order(_transformed(parameters, Q).mT @ model.directions), :]
    signed = _transformed(parameters, Q)
    agreements = np.vecdot(signed.mT, model.directions.T).mean(axis=(0, 1))
    Q[..., agreements < 0, :] *= -1
    Q *= orientation.reflections(signed)[:, None]
    if model.is_exploratory:
        P = _nearest_permutations(Q) if model.free.processes.size else Q[..., :0, :0]
    else:
        # A process takes the sign of its first factor, so its other loadings may become negative.
        first = model.free.loadings.argmax(axis=0)
        P = _diagonal(Q[..., first, first])
    parameters.discrimination[:] = parameters.discrimination @ np.linalg.inv(Q)
    for block in parameters.effects, parameters.loadings, parameters.cholesky:
        block[:] = Q @ block
    parameters.loadings[:] = parameters.loadings @ P.mT
    parameters.log_ranges[:] = (np.abs(P) @ parameters.log_ranges[..., None])[..., 0]
    # A few draws at a time, since these may fill most of the memory.
    for batch in row_slices(Q.shape[1], 1 + _VALUES_PER_BATCH // factors[:, 0].size):
        draws.factors[:, batch] = Q[:, batch] @ draws.factors[:, batch]
        draws.processes[:, batch] = P[:, batch] @ draws.processes[:, batch]
        if draws.location_effects.size:
            draws.location_effects[:, batch] = Q[:, batch] @ draws.location_effects[:, batch]
    return Q


def _transformed(parameters: Parameters, Q: Floats) -> Floats:
    """Return what `parameters.signed` is for the factors ``Q @ θ``."""
    blocks = parameters.discrimination @ np.linalg.inv(Q), (Q @ parameters.effects).mT
    return np.concatenate(blocks, axis=-2)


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
    if (np.maximum(shares, 1 - shares) >= CLEAR_SHARE).all():
        return order
    sizes = np.abs(agreements.mean(axis=(0, 1)))
    # Equal columns of means fit every order equally well, and then the present one stays.
    sizes[order, order] *= 1 + 1e-9
    chosen = linear_sum_assignment(sizes.T[given], maximize=True)[1]
    order[np.setdiff1d(order, given)] = np.setdiff1d(order, chosen)
    order[given] = chosen
    return order


def _rotations(
    rotation: str, discrimination: Floats, theta: Floats, residual_sds: Floats
) -> Floats:
    """Align the draws by Procrustes, and rotate their mean, strongest factor first."""
    mean = discrimination[0, -1]
    for _ in range(_PROCRUSTES_PASSES):
        aligning = nearest_orthogonal(mean.T @ discrimination)
        mean = (discrimination @ aligning.mT).mean(axis=(0, 1))
    if rotation == "varimax":
        # It keeps the residuals uncorrelated, whatever the covariance of the factors themselves.
        return _sorted(ROTATIONS[rotation](mean), mean) @ aligning
    # The second term makes up for centring, and keeps the matrix invertible with few respondents.
    covariances = factor_covariances(theta) + np.diag(residual_sds**2) / theta.shape[2]
    # In these coordinates the factors are on average uncorrelated, with variance 1.
    root = np.linalg.cholesky((aligning @ covariances @ aligning.mT).mean(axis=(0, 1)))
    loadings = discrimination / response_sds(discrimination, covariances) @ aligning.mT @ root
    mean = loadings.mean(axis=(0, 1))
    rotated = _sorted(ROTATIONS[rotation](mean), mean) @ _toward_mean(loadings)
    return unit_rows(rotated @ np.linalg.solve(root, aligning))


def _sorted(R: Floats, loadings: Floats) -> Floats:
    """Order the rotated factors by strength, and make the loadings on each sum above 0."""
    columns = (loadings @ np.linalg.inv(R)).T
    signs = np.where(columns.sum(axis=1, keepdims=True) < 0, -1, 1)
    return np.asarray((signs * R)[np.argsort(-np.vecdot(columns, columns))])


def _toward_mean(loadings: Floats) -> Floats:
    """Return for each draw the matrix M for which its loadings are nearest to ``mean @ M``.

    One oblique matrix for all draws would give the factors' correlations no uncertainty. M is
    shrunk to the identity by the noise in the loadings, which keeps a weak factor's M invertible.
    """
    mean, m = loadings.mean(axis=(0, 1)), loadings.shape[-1]
    ridge = (loadings.var(axis=(0, 1)).sum() / m + 1e-9) * np.eye(m)
    return np.asarray(np.linalg.solve(mean.T @ mean + ridge, mean.T @ loadings + ridge))


def _nearest_permutations(rotations: Floats) -> Floats:
    """Return signed permutations that pair each process with the factor that it drives most."""
    permutations = np.zeros_like(rotations)
    for at in np.ndindex(rotations.shape[:2]):
        pairs = linear_sum_assignment(rotations[at] ** 2, maximize=True)
        permutations[at][pairs] = np.sign(rotations[at][pairs])
    return permutations


def _diagonal(values: Floats) -> Floats:
    return values[..., None] * np.eye(values.shape[-1])
