"""Distances after removing a training row, without refitting.

Removing the row x from a class of n rows, with e = x - mean and κ = n/(n - 1), takes κ·eeᵀ from
the scatter and stretches the row's own residual to κ·e. The projection of eeᵀ has rank one in
each block, so Sherman and Morrison's formula applies block by block. An average of projections
has no blocks, and is factorised again for each row.

Arrays have the axes (block, candidate, class, row).
"""

from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.discriminant.densities import Densities
from leanfit.discriminant.rules import own
from leanfit.symmetry.covariance.estimate import Covariance

# Rounding must not turn the share of a determinant that survives a removal negative.
SMALLEST_SLACK = 1e-14


class OwnClass(NamedTuple):
    """Each row's distance to its own class, and that class's log-determinant, without the row.

    `slack` is the least share of a block's determinant that each removal leaves.
    """

    distances: Floats
    log_dets: Floats
    slack: Floats


class AllClasses(NamedTuple):
    """Inner products of each row's residuals from the class means, without the row.

    `products` has one class axis (the squared distances) or, on request, two.
    """

    products: Floats
    slack: Floats


def stretches(densities: Densities, codes: Ints) -> Floats:
    """Return κ for each row."""
    counts: Floats = densities.sizes.counts[codes, 0]
    return counts / (counts - 1)


def downdate_own_class(densities: Densities, distances: Floats, codes: Ints) -> OwnClass:
    """Remove each row from its class's covariance, given its `distances` to that class."""
    sizes = densities.sizes
    stretch, rows, fields = (
        stretches(densities, codes),
        own(sizes.rows, codes),
        own(sizes.fields, codes),
    )
    slack = np.maximum(1 - distances * (stretch / (rows * fields)), SMALLEST_SLACK)
    shrink = np.maximum(1 - 1 / rows, SMALLEST_SLACK)
    change = (fields * np.log(slack)).sum(axis=0) - sizes.n_columns * np.log(shrink)
    return OwnClass(
        distances * (stretch**2 * shrink) / slack, own(densities.log_dets, codes) + change, slack
    )


def downdate_shared(
    densities: Densities,
    points: Floats,
    codes: Ints,
    pooling_weights: Floats,
    *,
    pairs: bool = False,
) -> AllClasses:
    """Remove each row from the shared covariance; with `pairs`, return all inner products."""
    metric, sizes, index = densities.metrics[0], densities.sizes, np.arange(len(codes))
    stretch = stretches(densities, codes)
    residuals = metric.coordinates(points - densities.centroids[:, codes])
    leverage = metric.lengths(residuals)[:, :, None]
    # The residual from class k is multiples[k]·e plus the gap from k's mean to the row's own.
    multiples = np.ones((len(sizes.counts), len(codes)))
    multiples[codes, index] = stretch
    alignments = metric.inner(densities.centroid_coordinates, residuals)
    gaps_along = alignments[:, :, codes, index][:, :, None] - alignments
    along = multiples * leverage + gaps_along

    strength = pooling_weights[codes] * stretch / (sizes.rows * sizes.fields)
    slack = np.maximum(1 - strength * leverage, SMALLEST_SLACK)
    gain, shrink = strength / slack, 1 - 1 / sizes.rows

    # Inner products of class means, centred on each row's own mean.
    gram = densities.centroid_products
    with_own, own_own = gram[..., codes], gram[:, :, codes, codes][:, :, None]
    if pairs:
        gaps = (
            gram[..., None] - with_own[:, :, None] - with_own[:, :, :, None] + own_own[:, :, None]
        )
        before = gaps + _outer(along.real, multiples) + _outer(multiples, gaps_along.real)
        after = before + _outer(gain * along, along.conj()).real
        return AllClasses(after * shrink[..., None], slack)
    gaps = np.diagonal(gram, axis1=2, axis2=3)[..., None] - 2 * with_own + own_own
    after = gaps + multiples * (along + gaps_along).real + gain * (along * along.conj()).real
    return AllClasses(np.maximum(after, 0) * shrink, slack)


def refactorise(
    covariance: Covariance, residuals: Floats, strengths: Floats, targets: Floats
) -> tuple[Floats, Floats, Floats]:
    """Remove each row from an averaged covariance.

    `residuals` (p, rows) leave with the weights `strengths`. Returns the inner products of each
    row's `targets` (rows, p, count), the new log-determinants and the slack.
    """
    rows = covariance.sample.dof + covariance.prior_rows
    removed = covariance.structure.averaged(residuals[:, None] * residuals * strengths)
    matrices = (rows * covariance.matrix() - removed.transpose(2, 0, 1)) / max(
        rows - 1, SMALLEST_SLACK
    )
    values, vectors = np.linalg.eigh(matrices)
    scale = values[:, -1:].clip(SMALLEST_SLACK)
    values = np.maximum(values, SMALLEST_SLACK * scale)
    whitened = vectors.mT @ targets / np.sqrt(values)[..., None]
    return whitened.mT @ whitened, np.log(values).sum(axis=1), (values / scale).min(axis=1)


def _outer(left: Floats, right: Floats) -> Floats:
    return left[..., :, None, :] * right[..., None, :, :]
