"""Scores of training rows, each from the model that the other rows give.

Removing the row x, of weight w, from a class of weight n, with e = x - mean and κ = n/(n - w),
takes wκ·eeᵀ and one degree of freedom from the scatter, and turns the row's own residual into κ·e.
The projection of eeᵀ has rank one in each block, so the Sherman-Morrison formula applies block by
block. An average of projections has no blocks, and is factorised again for each row.

Arrays have the axes (block, candidate, class, row).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from leanfit._core.arrays import Array, Bools, Floats, Ints, as_index
from leanfit._core.progress import Progress, tracked
from leanfit._core.threads import ordered_map, row_slices
from leanfit.covariance.estimate import Covariance
from leanfit.discriminant.densities import Densities, own, radial_density, softmax
from leanfit.discriminant.inputs import LabelledRows
from leanfit.discriminant.model import DiscriminantModel, fisher, log_priors
from leanfit.discriminant.moments import ClassMoments, Pooling, Removal, class_moments

# Rounding must not turn the share of a determinant that survives a removal negative.
_SMALLEST_RATIO = 1e-14
_VALUES_PER_BATCH = 2**20
# The many arrays with a value for each class and row then stay in cache.
_SCORES_PER_BATCH = 2**16
# Below this share of a determinant, what a removal leaves is mostly rounding.
_SINGULAR_RATIO = 1e-12


def check_training_rows(data: LabelledRows, fitted: ClassMoments, n_jobs: int | None) -> None:
    """Refuse rows other than those the model was fitted on, which it could not remove."""
    given = class_moments(data, pooled=True, n_jobs=n_jobs)
    weights = fitted.class_weights
    same = np.array_equal(given.classes, fitted.classes) and np.allclose(
        given.class_weights, weights, atol=0
    )
    if same:
        squares = sum(scatter.diagonal() for scatter in fitted.scatters)
        margins = 1e-6 * np.sqrt(squares / weights.sum()) + 1e-13 * np.abs(fitted.means)
        same = bool((np.abs(given.means - fitted.means) <= margins).all())
    if not same:
        raise ValueError(
            "leave_one_out needs the X, y and sample_weight that the model was fitted on, and "
            "these differ. For new rows use predict_proba."
        )


def closed_form(
    model: DiscriminantModel, rule: str, data: LabelledRows, codes: Ints, n_jobs: int | None
) -> Floats:
    """Remove each row from the fitted means and covariances."""
    values, pooling = data.table.values, model.pooling
    left_out = pooling.weights_left_out(data.row_weights)
    counted = left_out > 0
    alone = counted & pooling.empties_class(codes, left_out)
    rows = as_index(counted & ~alone)
    removal = pooling.removal(codes[rows], left_out[rows])
    [scores], is_singular = left_out_densities(model, [rule], values[rows], removal, n_jobs)
    if is_singular.any():
        row = np.arange(len(codes))[rows][is_singular.argmax()]
        raise ValueError(
            f"Without row {data.table.row_label(row)} the covariance "
            "is singular. Fit with shrinkage='auto'."
        )
    if not isinstance(rows, slice):
        scores, downdated = np.empty((len(scores), len(codes))), scores
        scores[:, rows] = downdated
    if not counted.all():
        scores[:, ~counted] = model.scorer(rule, np.ones(len(scores)))(values[~counted])
    for row in np.flatnonzero(alone):
        scores[:, [row]] = densities_without_class(model, rule, values[[row]], codes[row])
    constants = log_priors(pooling.frequencies)
    for batch in row_slices(len(codes), 1 + _SCORES_PER_BATCH // len(scores)):
        posterior = model.posterior_scores(scores[:, batch] + constants, rule, model.priors)
        scores[:, batch] = softmax(posterior)
    return scores.T


def by_refitting(
    estimator: Any, pooling: Pooling, data: LabelledRows, codes: Ints, progress: Progress
) -> Floats:
    """Fit a copy of `estimator` without each row in turn.

    Only its class priors and its reading of the weights are kept.
    """
    values, classes, weights = data.table.values, estimator.classes_, data.row_weights
    labels, left_out = data.classes[data.codes], pooling.weights_left_out(weights)
    weighting = "relative" if pooling.weighting.kind == "relative" else "counts"
    probabilities = np.zeros((len(codes), len(classes)))
    for row in tracked(range(len(codes)), len(codes), "Leave-one-out", progress):
        remaining = weights.copy()
        remaining[row] -= left_out[row]
        present = np.unique(codes[remaining > 0])
        priors = estimator.priors_[present]
        copy = clone(estimator).set_params(priors=priors / priors.sum(), weighting=weighting)
        try:
            copy.fit(values, labels, remaining)
        except ValueError as error:
            raise ValueError(f"Without row {data.table.row_label(row)}: {error}") from None
        probabilities[row, present] = copy.predict_proba(values[[row]])[0]
    return probabilities


class Downdated(NamedTuple):
    """Each row's squared distances, and the covariances' log-determinants, without the row.

    Attributes
    ----------
    distances : ndarray
        It has one class axis or, for the inner products of a row's residuals, two.
    det_ratios : ndarray
        The least share of a block's determinant that each removal leaves.
    own_log_dets : ndarray of shape (candidates, rows), or None
        Those of each row's own class. None if the covariance is shared, where they cancel.
    """

    distances: Floats
    det_ratios: Floats
    own_log_dets: Floats | None = None


def downdate(densities: Densities, points: Floats, removal: Removal) -> Downdated:
    """Remove each row from its class's mean and from the covariance that it belongs to."""
    if densities.shares_covariance:
        return _SharedRemoval.of(densities, points, removal).distances()
    sizes, codes, index = densities.sizes, removal.codes, np.arange(len(removal.codes))
    rows, fields = own(sizes.rows, codes), own(sizes.fields, codes)
    distances = densities.distances(points)
    leverage = distances[:, :, codes, index]
    det_ratios = np.maximum(
        1 - leverage * (removal.scatter_weights / (rows * fields)), _SMALLEST_RATIO
    )
    shrink = np.maximum(own(sizes.share_left, codes), _SMALLEST_RATIO)
    change = (fields * np.log(det_ratios)).sum(axis=0) - sizes.n_columns * np.log(shrink)
    distances[:, :, codes, index] = leverage * (removal.inflations**2 * shrink) / det_ratios
    return Downdated(distances, det_ratios, own(densities.log_dets, codes) + change)


class _SharedRemoval(NamedTuple):
    """Rows that leave a shared covariance, each with its residual e from its own class's mean.

    Attributes
    ----------
    leverage : ndarray
        The squared norm of e.
    along : ndarray
        The inner product of e with the row's residual from each class's mean.
    gain : ndarray
        The inverse covariance gains this multiple of Σ⁻¹eeᵀΣ⁻¹.
    """

    densities: Densities
    removal: Removal
    leverage: Floats
    along: Array
    gain: Floats
    det_ratios: Floats

    @staticmethod
    def of(densities: Densities, points: Floats, removal: Removal) -> "_SharedRemoval":
        metric, sizes, codes = densities.metrics[0], densities.sizes, removal.codes
        residuals = metric.coordinates(points - densities.centroids[:, codes])
        leverage = metric.squared_norms(residuals)[:, :, None]
        # The residual from class k is e plus the gap from k's mean to the row's own.
        along = metric.inner(densities.centroid_coordinates, residuals)
        with_own = along[:, :, codes, np.arange(len(codes))][:, :, None]
        np.subtract(with_own + leverage, along, out=along)
        along[:, :, codes, np.arange(len(codes))] = removal.inflations * leverage[:, :, 0]
        weights = removal.scatter_weights / (sizes.rows * sizes.fields)
        det_ratios = np.maximum(1 - weights * leverage, _SMALLEST_RATIO)
        return _SharedRemoval(densities, removal, leverage, along, weights / det_ratios, det_ratios)

    def distances(self) -> Downdated:
        """Return the squared norm of each residual."""
        densities, (codes, inflations, _), leverage, along, gain, det_ratios = self
        after = gain * along.conj()
        after += 2
        after *= along
        after = after.real
        after -= leverage
        after += densities.centroid_distances.take(codes, axis=-1)
        of_own = inflations**2 * leverage * (1 + gain * leverage)
        after[:, :, codes, np.arange(len(codes))] = of_own[:, :, 0]
        after *= densities.sizes.share_left
        return Downdated(np.maximum(after, 0, out=after), det_ratios)

    def products(self) -> Downdated:
        """Return the inner products of all pairs of a row's residuals."""
        densities, removal, leverage, along, gain, det_ratios = self
        codes, gram = removal.codes, densities.centroid_products
        inflations = np.ones(along.shape[-2:])
        inflations[codes, np.arange(len(codes))] = removal.inflations
        # Inner products of class means, centred on each row's own mean.
        with_own, own_own = gram[..., codes], gram[:, :, codes, codes][:, :, None, None]
        gaps = gram[..., None] - with_own[:, :, None] - with_own[:, :, :, None] + own_own
        gaps_along = along.real - inflations * leverage
        before = gaps + _outer(along.real, inflations) + _outer(inflations, gaps_along)
        after = before + _outer(gain * along, along.conj()).real
        return Downdated(after * densities.sizes.share_left[..., None], det_ratios)


def refactorise(
    covariance: Covariance, residuals: Floats, scatter_weights: Floats, targets: Floats
) -> tuple[Floats, Floats, Floats]:
    """Remove each row from an averaged covariance.

    `residuals` (p, rows) leave with `scatter_weights`. Returns the inner products of each row's
    `targets` (rows, p, count), the new log-determinants and the ratios of determinants.
    """
    rows = covariance.sample.dof + covariance.prior_rows
    removed = covariance.structure.averaged(residuals[:, None] * residuals * scatter_weights)
    rows_left = max(rows - min(covariance.sample.dof, 1), _SMALLEST_RATIO)
    matrices = (rows * covariance.matrix() - removed.transpose(2, 0, 1)) / rows_left
    values, vectors = np.linalg.eigh(matrices)
    scale = values[:, -1:].clip(_SMALLEST_RATIO)
    values = np.maximum(values, _SMALLEST_RATIO * scale)
    whitened = vectors.mT @ targets / np.sqrt(values)[..., None]
    return whitened.mT @ whitened, np.log(values).sum(axis=1), (values / scale).min(axis=1)


def _outer(left: Floats, right: Floats) -> Floats:
    return left[..., :, None, :] * right[..., None, :, :]


class LeftOutRule:
    """A rule's densities for the class that has lost a row and for the classes that have not."""

    def __init__(self, rule: str, densities: Densities) -> None:
        sizes = densities.sizes
        others = sizes.without_a_row(of_the_mean=False) if densities.shares_covariance else sizes
        self._log_dets = densities.log_dets
        self._others = radial_density(rule, others)
        self._own = radial_density(rule, sizes.without_a_row(of_the_mean=True))

    def scores(self, downdated: Downdated, codes: Ints) -> Floats:
        """Return log densities of shape (candidates, classes, rows)."""
        index, (distances, _, own_log_dets) = np.arange(len(codes)), downdated
        scores = self._others(distances)
        own_scores = self._own.for_classes(codes)(distances[:, :, codes, index])
        if own_log_dets is not None:
            scores -= self._log_dets / 2
            own_scores -= own_log_dets / 2
        scores[:, codes, index] = own_scores
        return scores


def rows_per_batch(densities: Densities, extra: int = 0) -> int:
    """Return how many rows to score at once, given `extra` values a row beyond its distances."""
    sizes = densities.sizes
    n_distances = len(sizes.widths) * len(sizes.prior_rows) * len(sizes.counts)
    most = _VALUES_PER_BATCH // (n_distances + sizes.n_columns + extra)
    # Separate covariances take several calls each, which small batches would multiply.
    in_cache = _SCORES_PER_BATCH // n_distances if densities.shares_covariance else most
    return max(8, min(most, in_cache))


def left_out_densities(
    model: DiscriminantModel,
    rules: Sequence[str],
    rows: Array,
    removal: Removal,
    n_jobs: int | None,
) -> tuple[Floats, Bools]:
    """Return log densities of shape (rules, classes, rows), and which removals are singular."""
    sizes, n_rows = model.densities.sizes, len(rows)
    left_out_rules = [LeftOutRule(rule, model.densities) for rule in rules]
    scores, is_singular = np.empty((len(rules), len(sizes.counts), n_rows)), np.empty(n_rows, bool)

    def score(batch: slice) -> None:
        part = removal.take(batch)
        downdated = _downdate(model, model.scaling.to_points(rows[batch]), part)
        for rule, of_rule in zip(left_out_rules, scores, strict=True):
            of_rule[:, batch] = rule.scores(downdated, part.codes)[0]
        det_ratios = downdated.det_ratios.reshape(-1, len(part.codes))
        is_singular[batch] = det_ratios.min(axis=0) < _SINGULAR_RATIO

    pairs = len(sizes.widths) * len(sizes.counts) ** 2 if model.is_averaged or model.rank else 0
    batch_size = rows_per_batch(model.densities, pairs + model.is_averaged * sizes.n_columns**2)
    list(ordered_map(score, row_slices(n_rows, batch_size), n_jobs))
    return scores, is_singular


def densities_without_class(model: DiscriminantModel, rule: str, rows: Array, k: int) -> Floats:
    """Score the only row of class `k`, which leaves with it and takes no degree of freedom."""
    remains = np.arange(len(model.priors)) != k
    remaining = replace(model, priors=remains * model.priors / (remains @ model.priors))
    return remaining.scorer(rule, remains * 1.0)(rows)


def _downdate(model: DiscriminantModel, points: Floats, removal: Removal) -> Downdated:
    if not model.is_averaged and model.rank is None:
        return downdate(model.densities, points, removal)
    if not model.densities.shares_covariance:
        return _separate_averaged(model, points, removal)
    products, det_ratios, _ = (
        _shared_averaged(model, points, removal)
        if model.is_averaged
        else _SharedRemoval.of(model.densities, points, removal).products()
    )
    products = np.moveaxis(products, -1, 2)
    if model.rank is not None:
        # Residuals are the means reflected through the row, so they flatten as the means do.
        projection = fisher(products.sum(axis=0), model.priors, model.rank).projection
        products = projection.mT @ products @ projection
    return Downdated(np.diagonal(products, axis1=3, axis2=4).mT, det_ratios)


def _shared_averaged(model: DiscriminantModel, points: Floats, removal: Removal) -> Downdated:
    centroids, (codes, inflations, scatter_weights) = model.densities.centroids, removal
    targets = points.T[:, :, None] - centroids
    targets[np.arange(len(codes)), :, codes] *= inflations[:, None]
    residuals = points - centroids[:, codes]
    products, _, det_ratios = refactorise(model.covariances[0], residuals, scatter_weights, targets)
    return Downdated(np.moveaxis(products, 0, -1)[None, None], det_ratios)


def _separate_averaged(model: DiscriminantModel, points: Floats, removal: Removal) -> Downdated:
    distances = model.densities.distances(points)
    log_dets, det_ratios = np.empty((2, len(removal.codes)))
    for k in np.unique(removal.codes):
        members = removal.codes == k
        _, inflations, scatter_weights = removal.take(members)
        residuals = points[:, members] - model.densities.centroids[:, k, None]
        products, log_dets[members], det_ratios[members] = refactorise(
            model.covariances[k], residuals, scatter_weights, (inflations * residuals).T[:, :, None]
        )
        distances[0, 0, k, members] = products[:, 0, 0]
    return Downdated(distances, det_ratios, log_dets[None])
