"""Distances after removing a training row, without refitting.

Removing the row x, of weight w, from a class of weight n, with e = x - mean and κ = n/(n - w),
takes wκ·eeᵀ and one degree of freedom from the scatter, and stretches the row's own residual to
κ·e. The projection of eeᵀ has rank one in each block, so Sherman and Morrison's formula applies
block by block. An average of projections has no blocks, and is factorised again for each row.

Arrays have the axes (block, candidate, class, row).
"""

from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats
from leanfit.discriminant.densities import Densities
from leanfit.discriminant.pooling import Removal
from leanfit.discriminant.rules import own
from leanfit.symmetry.covariance.estimate import Covariance

# Rounding must not turn the share of a determinant that survives a removal negative.
SMALLEST_SLACK = 1e-14


class Downdated(NamedTuple):
    """Each row's squared distances, and the covariances' log-determinants, without the row.

    Attributes
    ----------
    distances : ndarray
        It has one class axis or, for the inner products of a row's residuals, two.
    slack : ndarray
        The least share of a block's determinant that each removal leaves.
    own_log_dets : ndarray of shape (candidates, rows), or None
        Those of each row's own class. None if the covariance is shared, where they cancel.
    """

    distances: Floats
    slack: Floats
    own_log_dets: Floats | None = None


def downdate(densities: Densities, points: Floats, removal: Removal) -> Downdated:
    """Remove each row from its class's mean and from the covariance that it belongs to."""
    if densities.shares_covariance:
        return downdate_shared(densities, points, removal)
    sizes, codes, index = densities.sizes, removal.codes, np.arange(len(removal.codes))
    rows, fields = own(sizes.rows, codes), own(sizes.fields, codes)
    distances = densities.distances(points)
    leverage = distances[:, :, codes, index]
    slack = np.maximum(1 - leverage * (removal.strengths / (rows * fields)), SMALLEST_SLACK)
    shrink = np.maximum(own(sizes.share_left, codes), SMALLEST_SLACK)
    change = (fields * np.log(slack)).sum(axis=0) - sizes.n_columns * np.log(shrink)
    distances[:, :, codes, index] = leverage * (removal.stretches**2 * shrink) / slack
    return Downdated(distances, slack, own(densities.log_dets, codes) + change)


def downdate_shared(
    densities: Densities, points: Floats, removal: Removal, *, pairs: bool = False
) -> Downdated:
    """Remove each row from the shared covariance; with `pairs`, return all inner products."""
    codes = removal.codes
    metric, sizes, index = densities.metrics[0], densities.sizes, np.arange(len(codes))
    residuals = metric.coordinates(points - densities.centroids[:, codes])
    leverage = metric.lengths(residuals)[:, :, None]
    # The residual from class k is multiples[k]·e plus the gap from k's mean to the row's own.
    multiples = np.ones((len(sizes.counts), len(codes)))
    multiples[codes, index] = removal.stretches
    alignments = metric.inner(densities.centroid_coordinates, residuals)
    gaps_along = alignments[:, :, codes, index][:, :, None] - alignments
    along = multiples * leverage + gaps_along

    strength = removal.strengths / (sizes.rows * sizes.fields)
    slack = np.maximum(1 - strength * leverage, SMALLEST_SLACK)
    gain, shrink = strength / slack, sizes.share_left

    # Inner products of class means, centred on each row's own mean.
    gram = densities.centroid_products
    with_own, own_own = gram[..., codes], gram[:, :, codes, codes][:, :, None]
    if pairs:
        gaps = (
            gram[..., None] - with_own[:, :, None] - with_own[:, :, :, None] + own_own[:, :, None]
        )
        before = gaps + _outer(along.real, multiples) + _outer(multiples, gaps_along.real)
        after = before + _outer(gain * along, along.conj()).real
        return Downdated(after * shrink[..., None], slack)
    gaps = np.diagonal(gram, axis1=2, axis2=3)[..., None] - 2 * with_own + own_own
    after = gaps + multiples * (along + gaps_along).real + gain * (along * along.conj()).real
    return Downdated(np.maximum(after, 0) * shrink, slack)


def refactorise(
    covariance: Covariance, residuals: Floats, strengths: Floats, targets: Floats
) -> tuple[Floats, Floats, Floats]:
    """Remove each row from an averaged covariance.

    `residuals` (p, rows) leave with the weights `strengths`. Returns the inner products of each
    row's `targets` (rows, p, count), the new log-determinants and the slack.
    """
    rows = covariance.sample.dof + covariance.prior_rows
    removed = covariance.structure.averaged(residuals[:, None] * residuals * strengths)
    rows_left = max(rows - min(covariance.sample.dof, 1), SMALLEST_SLACK)
    matrices = (rows * covariance.matrix() - removed.transpose(2, 0, 1)) / rows_left
    values, vectors = np.linalg.eigh(matrices)
    scale = values[:, -1:].clip(SMALLEST_SLACK)
    values = np.maximum(values, SMALLEST_SLACK * scale)
    whitened = vectors.mT @ targets / np.sqrt(values)[..., None]
    return whitened.mT @ whitened, np.log(values).sum(axis=1), (values / scale).min(axis=1)


def _outer(left: Floats, right: Floats) -> Floats:
    return left[..., :, None, :] * right[..., None, :, :]
