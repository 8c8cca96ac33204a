"""Scores of training rows, each from the model that the other rows give."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leanfit._core.arrays import Array, Bools, Floats, Ints
from leanfit._core.threads import ordered_map, row_slices
from leanfit.discriminant.densities import Densities
from leanfit.discriminant.downdates import Downdated, downdate, downdate_shared, refactorise
from leanfit.discriminant.fisher import fisher
from leanfit.discriminant.model import Model
from leanfit.discriminant.pooling import Removal
from leanfit.discriminant.rules import curve_for

_VALUES_PER_RUN = 2**20
# Below this share of a determinant, what a removal leaves is mostly rounding.
_SINGULAR_SLACK = 1e-12


class LeftOutRule:
    """A rule's curves for the class that has lost a row and for the classes that have not."""

    def __init__(self, rule: str, densities: Densities) -> None:
        sizes = densities.sizes
        others = sizes.without_a_row(of_the_mean=False) if densities.shares_covariance else sizes
        self._log_dets = densities.log_dets
        self._others = curve_for(rule, others)
        self._own = curve_for(rule, sizes.without_a_row(of_the_mean=True))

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


def rows_per_run(densities: Densities, extra: int = 0) -> int:
    """Return how many rows to score at once, given `extra` values a row beyond its distances."""
    sizes = densities.sizes
    per_row = len(sizes.widths) * len(sizes.prior_rows) * len(sizes.counts) + sizes.n_columns
    return max(8, _VALUES_PER_RUN // (per_row + extra))


def left_out_densities(
    model: Model, rules: Sequence[str], rows: Array, removal: Removal, n_jobs: int | None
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
        slack = downdated.slack.reshape(-1, len(part.codes))
        is_singular[batch] = slack.min(axis=0) < _SINGULAR_SLACK

    pairs = len(sizes.widths) * len(sizes.counts) ** 2 if model.is_averaged or model.rank else 0
    batch_size = rows_per_run(model.densities, pairs + model.is_averaged * sizes.n_columns**2)
    list(ordered_map(score, row_slices(n_rows, batch_size), n_jobs))
    return scores, is_singular


def densities_without_class(model: Model, rule: str, rows: Array, k: int) -> Floats:
    """Score the only row of class `k`, which leaves with it and takes no freedom from the rest."""
    remains = np.arange(len(model.priors)) != k
    remaining = replace(model, priors=remains * model.priors / (remains @ model.priors))
    return remaining.scorer(rule, remains * 1.0)(rows)


def _downdate(model: Model, points: Floats, removal: Removal) -> Downdated:
    if not model.is_averaged and model.rank is None:
        return downdate(model.densities, points, removal)
    if not model.densities.shares_covariance:
        return _separate_averaged(model, points, removal)
    products, slack, _ = (
        _shared_averaged(model, points, removal)
        if model.is_averaged
        else downdate_shared(model.densities, points, removal, pairs=True)
    )
    products = np.moveaxis(products, -1, 2)
    if model.rank is not None:
        # Residuals are the means reflected through the row, so they flatten as the means do.
        flattening = fisher(products.sum(axis=0), model.priors, model.rank).flattening
        products = flattening.mT @ products @ flattening
    return Downdated(np.diagonal(products, axis1=3, axis2=4).mT, slack)


def _shared_averaged(model: Model, points: Floats, removal: Removal) -> Downdated:
    centroids, (codes, stretches, strengths) = model.densities.centroids, removal
    targets = points.T[:, :, None] - centroids
    targets[np.arange(len(codes)), :, codes] *= stretches[:, None]
    residuals = points - centroids[:, codes]
    products, _, slack = refactorise(model.covariances[0], residuals, strengths, targets)
    return Downdated(np.moveaxis(products, 0, -1)[None, None], slack)


def _separate_averaged(model: Model, points: Floats, removal: Removal) -> Downdated:
    distances = model.densities.distances(points)
    log_dets, slack = np.empty((2, len(removal.codes)))
    for k in np.unique(removal.codes):
        members = removal.codes == k
        _, stretches, strengths = removal.take(members)
        residuals = points[:, members] - model.densities.centroids[:, k, None]
        products, log_dets[members], slack[members] = refactorise(
            model.covariances[k], residuals, strengths, (stretches * residuals).T[:, :, None]
        )
        distances[0, 0, k, members] = products[:, 0, 0]
    return Downdated(distances, slack, log_dets[None])
