"""Scores of training rows, each from the model that the other rows give."""

from dataclasses import replace

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit.discriminant.densities import Densities
from leanfit.discriminant.downdates import (
    AllClasses,
    OwnClass,
    downdate_own_class,
    downdate_shared,
    refactorise,
    stretches,
)
from leanfit.discriminant.fisher import fisher
from leanfit.discriminant.model import Model, log_priors
from leanfit.discriminant.rules import curve_for

_VALUES_PER_RUN = 2**20


class LeftOutRule:
    """A rule's curves for the class that has lost a row and for the classes that have not."""

    def __init__(self, rule: str, densities: Densities) -> None:
        sizes = densities.sizes
        others = sizes.without_a_row(of_the_mean=False) if densities.shares_covariance else sizes
        self._log_dets = densities.log_dets
        self._others = curve_for(rule, others)
        self._own = curve_for(rule, sizes.without_a_row(of_the_mean=True))

    def shared(self, distances: Floats, codes: Ints) -> Floats:
        """Score downdated distances under a shared covariance: (candidates, classes, rows)."""
        index = np.arange(len(codes))
        scores = self._others(distances)
        scores[:, codes, index] = self._own.for_classes(codes)(distances[:, :, codes, index])
        return scores

    def separate(self, distances: Floats, own_class: OwnClass, codes: Ints) -> Floats:
        """Score the other classes as fitted, and each row's own as downdated."""
        scores = self._others(distances) - self._log_dets / 2
        own_scores = self._own.for_classes(codes)(own_class.distances) - own_class.log_dets / 2
        scores[:, codes, np.arange(len(codes))] = own_scores
        return scores


def rows_per_run(densities: Densities, extra: int = 0) -> int:
    """Return how many rows to score at once, given `extra` values a row beyond its distances."""
    sizes = densities.sizes
    per_row = len(sizes.widths) * len(sizes.prior_rows) * len(sizes.counts) + sizes.n_columns
    return max(8, _VALUES_PER_RUN // (per_row + extra))


def left_out_scores(
    model: Model, rule: LeftOutRule, rows: Array, codes: Ints
) -> tuple[Floats, Floats]:
    """Return scores of shape (classes, rows), and how much of a determinant each removal leaves.

    Each row's class must have other rows.
    """
    densities, points = model.densities, model.scaling.to_points(rows)
    if densities.shares_covariance:
        distances, slack = _shared_distances(model, points, codes)
        scores = rule.shared(distances, codes)
    else:
        distances = densities.distances(points)
        if model.is_averaged:
            own_class = _own_class_averaged(model, points, codes)
        else:
            own_class = downdate_own_class(
                densities, distances[:, :, codes, np.arange(len(codes))], codes
            )
        scores, slack = rule.separate(distances, own_class, codes), own_class.slack
    return scores[0] + log_priors(model.priors), slack.reshape(-1, len(codes)).min(axis=0)


def scores_without_class(model: Model, rule: str, rows: Array, k: int) -> Floats:
    """Score the only row of class `k`, which leaves with it and takes no freedom from the rest."""
    priors = np.where(np.arange(len(model.priors)) == k, 0, model.priors)
    remaining = replace(model, priors=priors / priors.sum())
    return remaining.scorer(rule, remaining.priors)(rows)


def _shared_distances(model: Model, points: Floats, codes: Ints) -> AllClasses:
    if model.is_averaged:
        products, slack = _shared_averaged(model, points, codes)
    elif model.rank is None:
        return downdate_shared(model.densities, points, codes, model.pooling_weights)
    else:
        products, slack = downdate_shared(
            model.densities, points, codes, model.pooling_weights, pairs=True
        )
    products = np.moveaxis(products, -1, 2)
    if model.rank is not None:
        # Residuals are the means reflected through the row, so they flatten as the means do.
        flattening = fisher(products.sum(axis=0), model.priors, model.rank).flattening
        products = flattening.mT @ products @ flattening
    return AllClasses(np.diagonal(products, axis1=3, axis2=4).mT, slack)


def _shared_averaged(model: Model, points: Floats, codes: Ints) -> AllClasses:
    densities, index = model.densities, np.arange(len(codes))
    stretch = stretches(densities, codes)
    residuals = points - densities.centroids[:, codes]
    targets = points.T[:, :, None] - densities.centroids
    targets[index, :, codes] *= stretch[:, None]
    strengths = model.pooling_weights[codes] * stretch
    products, _, slack = refactorise(model.covariances[0], residuals, strengths, targets)
    return AllClasses(np.moveaxis(products, 0, -1)[None, None], slack)


def _own_class_averaged(model: Model, points: Floats, codes: Ints) -> OwnClass:
    distances, log_dets, slack = np.empty((3, len(codes)))
    for k in np.unique(codes):
        members = codes == k
        stretch = stretches(model.densities, codes[members])
        residuals = points[:, members] - model.densities.centroids[:, k, None]
        targets = (stretch * residuals).T[:, :, None]
        products, log_dets[members], slack[members] = refactorise(
            model.covariances[k], residuals, stretch, targets
        )
        distances[members] = products[:, 0, 0]
    return OwnClass(distances[None, None], log_dets[None], slack)
