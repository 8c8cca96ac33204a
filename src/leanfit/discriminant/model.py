"""A fitted discriminant model: its class scores, and Fisher's directions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Floats, allow_overflow
from leanfit._core.table import Table
from leanfit._core.threads import ordered_map, row_slices
from leanfit.covariance.estimate import Covariance, Estimates
from leanfit.covariance.metric import DenseMetric
from leanfit.covariance.scaling import Scaling
from leanfit.discriminant.calibration import Calibration
from leanfit.discriminant.densities import Densities, RadialDensity, SampleSizes, radial_density
from leanfit.discriminant.moments import Pooling

# A mean of this many deviations costs two digits.
_SAFE_OFFSET = 100
# A mean at this Mahalanobis distance from zero costs a squared distance three digits.
_SAFE_DISTANCE = 30
# Between-class variance this small beside the largest is rounding.
_NEGLIGIBLE = 1e-14
_VALUES_PER_BATCH = 2**17
_FEWEST_ROWS_PER_BATCH = 128


@dataclass(frozen=True, eq=False)
class DiscriminantModel:
    """Everything that prediction needs.

    Attributes
    ----------
    estimates : Estimates
    centroids : ndarray of shape (p, K)
        The class means on the working scale.
    priors : ndarray of shape (K,)
    pooling : Pooling
    rank : int or None
        The number of discriminants that prediction is confined to, if fewer than all.
    regularization : float
    calibration : Calibration or None
    """

    estimates: Estimates
    centroids: Floats
    priors: Floats
    pooling: Pooling
    rank: int | None
    regularization: float
    calibration: Calibration | None = None
    _radial_densities: dict[str, RadialDensity] = field(default_factory=dict, init=False)

    @property
    def scaling(self) -> Scaling:
        """The working scale."""
        return self.estimates.scaling

    @property
    def covariances(self) -> tuple[Covariance, ...]:
        """One for each class, or one for all."""
        return self.estimates.covariances

    @functools.cached_property
    def densities(self) -> Densities:
        """The classes' densities."""
        covariances = self.covariances
        sizes = SampleSizes.of(
            self.pooling.counts,
            self.pooling.dofs.tolist(),
            np.array([[each.prior_rows for each in covariances]]),
            [each.structure.blocks for each in covariances],
        )
        log_dets = np.array([each.log_det for each in covariances])[None, :, None]
        metrics = tuple(each.metric for each in covariances)
        return Densities(self.centroids, metrics, log_dets, sizes)

    @property
    def n_discriminants(self) -> int:
        """The number of discriminants in use."""
        return self.rank or min(len(self.priors) - 1, len(self.scaling.used))

    @property
    def is_averaged(self) -> bool:
        """Whether the covariances average over symmetries, and so have no blocks to downdate."""
        return self.covariances[0].averaged is not None

    @functools.cached_property
    def fisher(self) -> Fisher:
        """Fisher's discriminants, for a shared covariance."""
        products = self.densities.centroid_products.sum(axis=0)[0]
        return fisher(products, self.priors, self.n_discriminants)

    @functools.cached_property
    def scalings(self) -> Floats:
        """The discriminant directions in the user's units, one a column."""
        directions = self.covariances[0].metric.solve(
            self.densities.centroids @ self.fisher.combinations
        )
        return self.scaling.restore_directions(directions)

    @functools.cached_property
    def linear_form(self) -> tuple[Floats, Floats]:
        """Return W and b with which x·W + b is -d²/2 plus a term that all classes share.

        Here x is a row in the user's units less `origin`, and the covariance is shared.
        """
        centroids = self.predicting.centroids
        weights = self.covariances[0].metric.solve(centroids)
        return self.scaling.restore_directions(weights), -(weights * centroids).sum(axis=0) / 2

    @functools.cached_property
    def origin(self) -> Floats:
        """The overall mean in the user's units, and 0 in constant columns."""
        origin = np.zeros(self.scaling.n_columns)
        origin[self.scaling.selector] = self.scaling.centre
        return origin

    @functools.cached_property
    def predicting(self) -> Densities:
        """The densities, with their centroids confined to the discriminants in use."""
        if self.rank is None:
            return self.densities
        return replace(self.densities, centroids=self.densities.centroids @ self.fisher.projection)

    def scorer(self, rule: str, priors: Floats) -> Callable[[Array], Floats]:
        """Return a function from rows in the user's units to scores of shape (classes, rows)."""
        constants, form = self.score_form(rule, priors)
        if not isinstance(form, RadialDensity):
            return self.linear_map(form, constants)
        radial = form._replace(offsets=form.offsets + constants)
        return lambda rows: radial(self._distances(rows))[0]

    def _distances(self, rows: Array) -> Floats:
        if self._in_user_units is None:
            return self.predicting.distances(self.scaling.to_points(rows))
        densities, origin = self._in_user_units
        used = rows[:, self.scaling.selector]
        centred = used.astype(np.float64, copy=False) if origin is None else used - origin
        return densities.distances(centred.T)

    @functools.cached_property
    def _in_user_units(self) -> tuple[Densities, Floats | None] | None:
        """The densities of a shared, dense covariance, and what to subtract from rows, if anything.

        With only one product a row, scaling and transposing the rows would take as long again.
        """
        densities, scales, centre = self.predicting, self.scaling.scales, self.scaling.centre
        metric = densities.metrics[0]
        if not densities.shares_covariance or not isinstance(metric, DenseMetric):
            return None
        metric = replace(metric, transform=metric.transform / scales)
        is_far = metric.squared_norms(metric.coordinates(centre[:, None])).sum() > _SAFE_DISTANCE**2
        centroids = densities.centroids * scales[:, None] + (0 if is_far else centre[:, None])
        densities = replace(densities, centroids=centroids, metrics=(metric,))
        return densities, centre if is_far else None

    def inverse_temperatures(self, rule: str) -> Floats:
        """Return the calibration's values of t; none if probabilities are the scores' softmax."""
        return self.calibration.inverse_temperatures(rule) if self.calibration else np.empty(0)

    def posterior_scorer(self, rule: str, priors: Floats) -> Callable[[Array], Floats]:
        """Return a `scorer` whose softmax is the calibrated class probabilities."""
        if not self.inverse_temperatures(rule).size:
            return self.scorer(rule, priors)
        score = self.scorer(rule, self.pooling.frequencies)
        return lambda rows: self.posterior_scores(score(rows), rule, priors)

    def deciding_scorer(self, rule: str, priors: Floats) -> Callable[[Array], Floats]:
        """Return `scorer`, unless calibration can change the order of the classes."""
        if not self.inverse_temperatures(rule).size or self.are_frequencies(priors):
            return self.scorer(rule, priors)
        return self.posterior_scorer(rule, priors)

    def posterior_scores(self, scores: Floats, rule: str, priors: Floats) -> Floats:
        """Calibrate scores at the training frequencies, and apply Bayes' rule for `priors`."""
        scores = self.calibration.scores(scores, rule) if self.calibration else scores
        if self.are_frequencies(priors):
            return scores
        return scores + log_priors(priors / self.pooling.frequencies)

    def are_frequencies(self, priors: Floats) -> bool:
        """Tell whether `priors` are the classes' shares of the training rows."""
        return bool(np.abs(priors / self.pooling.frequencies - 1).max() < 1e-12)

    def linear_map(self, weights: Floats, constants: Floats) -> Callable[[Array], Floats]:
        """Return a function from rows to ``weights @ (rows - origin).T + constants``."""
        if self._is_far_from_zero:
            return lambda rows: weights @ (rows - self.origin).T + constants
        shifted = constants - (weights @ self.origin)[:, None]
        return lambda rows: weights @ rows.T + shifted

    @functools.cached_property
    def _is_far_from_zero(self) -> bool:
        """Whether rows must be centred before they are multiplied, which takes a copy."""
        return bool((np.abs(self.scaling.centre) > _SAFE_OFFSET * self.scaling.spreads).any())

    def score_form(self, rule: str, priors: Floats) -> tuple[Floats, RadialDensity | Floats]:
        """Return the scores' (K, 1) constants, and the rest of them.

        That is a radial of the distances or, if scores are linear, (K, p) weights of a row less
        `origin`.
        """
        if rule not in self._radial_densities:
            self._radial_densities[rule] = radial_density(rule, self.densities.sizes)
        radial, constants = self._radial_densities[rule], log_priors(priors)
        if not self.densities.shares_covariance or radial.rates is not None:
            return constants - (self.densities.log_dets[0] + self.scaling.log_det) / 2, radial
        weights, intercepts = self.linear_form
        factor = 2 * radial.coefficients.item()
        constants += factor * intercepts[:, None] + radial.offsets[0]
        return constants, np.ascontiguousarray(factor * weights.T)


def log_priors(priors: Floats) -> Floats:
    """Return the log priors as a column; a prior of 0 rules its class out."""
    return np.log(priors, out=np.full(len(priors), -np.inf), where=priors > 0)[:, None]


class Fisher(NamedTuple):
    """The leading discriminants of class means M (one a column) under a covariance Σ.

    Attributes
    ----------
    combinations : ndarray of shape (K, q)
        The directions are Σ⁻¹ M @ combinations, and have unit variance within classes.
    projection : ndarray of shape (K, K)
        M @ projection are the means projected onto the directions' span.
    variances : ndarray of shape (K,)
        The between-class variance along every direction, the largest first.
    """

    combinations: Floats
    projection: Floats
    variances: Floats


def fisher(products: Floats, priors: Floats, rank: int) -> Fisher:
    """Solve Fisher's problem from `products` = MᵀΣ⁻¹M, or from a stack of such matrices."""
    centring = np.eye(len(priors)) - priors[:, None]
    weighted = centring * np.sqrt(priors)
    variances, vectors = np.linalg.eigh(weighted.T @ products @ weighted)
    variances, vectors = variances[..., ::-1], vectors[..., ::-1]
    variances = np.where(variances > _NEGLIGIBLE * np.abs(variances[..., :1]), variances, 0)
    spreads = np.sqrt(np.where(variances > 0, variances, np.inf))
    combinations = weighted @ vectors[..., :rank] / spreads[..., None, :rank]
    coordinates = combinations.mT @ products @ centring
    signs = _signs(coordinates)
    projection = priors[:, None] + combinations @ coordinates
    return Fisher(combinations * signs[..., None, :], projection, variances)


def _signs(coordinates: Floats) -> Floats:
    """Point each axis away from the first class that is clearly off its centre."""
    magnitudes = np.abs(coordinates)
    first = (magnitudes > 1e-3 * magnitudes.max(axis=-1, keepdims=True)).argmax(axis=-1)
    return np.where(np.take_along_axis(coordinates, first[..., None], -1)[..., 0] > 0, -1.0, 1.0)


def map_rows(
    model: DiscriminantModel,
    table: Table,
    function: Callable[[Array], Floats],
    finish: Callable[[Floats], Array],
    n_jobs: int | None,
) -> Array:
    """Apply `function` and then `finish`, which give a column for each row, and stack the rows."""
    n_rows, n_columns = table.values.shape
    # A cell that is not finite shows in its row's result, unless its column goes unused.
    reads_every_cell = len(model.scaling.used) == n_columns

    @allow_overflow
    def checked(batch: slice) -> Array:
        results = function(table.values[batch])
        usable = np.isfinite(results.max(axis=0))
        if not (reads_every_cell and usable.all()):
            table.check_finite(batch)
            table.check_scored(usable, batch.start)
        return finish(results).T

    batches = row_slices(n_rows, max(_FEWEST_ROWS_PER_BATCH, _VALUES_PER_BATCH // n_columns))
    stacked = np.empty(0)
    for batch, part in zip(batches, ordered_map(checked, batches, n_jobs), strict=True):
        if not batch.start:
            stacked = np.empty((n_rows, *part.shape[1:]), part.dtype)
        stacked[batch] = part
    return stacked
