"""A fitted discriminant model, free of labels and data frames."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from leanfit._core.arrays import Array, Floats
from leanfit.discriminant.calibration import Calibration, calibrated_scores
from leanfit.discriminant.densities import Densities
from leanfit.discriminant.fisher import Fisher, fisher
from leanfit.discriminant.pooling import Pooling
from leanfit.discriminant.rules import Curve, curve_for
from leanfit.symmetry.covariance.estimate import Covariance
from leanfit.symmetry.covariance.scaling import Scaling

# A mean of this many deviations costs two digits.
_SAFE_OFFSET = 100


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that prediction needs.

    Attributes
    ----------
    scaling : Scaling
    covariances : tuple of Covariance
        One for each class, or one for all.
    densities : Densities
    priors : ndarray of shape (K,)
    pooling : Pooling
    rank : int or None
        The number of discriminants that prediction is confined to, if fewer than all.
    calibration : Calibration or None
    """

    scaling: Scaling
    covariances: tuple[Covariance, ...]
    densities: Densities
    priors: Floats
    pooling: Pooling
    rank: int | None
    calibration: Calibration | None = None
    _curves: dict[str, Curve] = field(default_factory=dict, init=False)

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
        return replace(self.densities, centroids=self.densities.centroids @ self.fisher.flattening)

    def scorer(self, rule: str, priors: Floats) -> Callable[[Array], Floats]:
        """Return a function from rows in the user's units to scores of shape (classes, rows)."""
        constants, form = self.score_form(rule, priors)
        if not isinstance(form, Curve):
            return self.linear_map(form, constants)
        distances = self.predicting.distances
        return lambda rows: form(distances(self.scaling.to_points(rows)))[0] + constants

    def inverse_temperature(self, rule: str) -> float | None:
        """Return the calibration's t, or None if probabilities are the softmax of the scores."""
        return self.calibration.inverse_temperature(rule) if self.calibration else None

    def posterior_scorer(self, rule: str, priors: Floats) -> Callable[[Array], Floats]:
        """Return a `scorer` whose softmax is the calibrated class probabilities."""
        if self.inverse_temperature(rule) is None:
            return self.scorer(rule, priors)
        score = self.scorer(rule, self.pooling.frequencies)
        return lambda rows: self.posterior_scores(score(rows), rule, priors)

    def deciding_scorer(self, rule: str, priors: Floats) -> Callable[[Array], Floats]:
        """Return `scorer`, unless calibration can change the order of the classes."""
        if self.inverse_temperature(rule) is None or self.are_frequencies(priors):
            return self.scorer(rule, priors)
        return self.posterior_scorer(rule, priors)

    def posterior_scores(self, scores: Floats, rule: str, priors: Floats) -> Floats:
        """Calibrate scores at the training frequencies, and apply Bayes' rule for `priors`."""
        if (t := self.inverse_temperature(rule)) is not None:
            scores = calibrated_scores(scores, t)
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

    def score_form(self, rule: str, priors: Floats) -> tuple[Floats, Curve | Floats]:
        """Return the scores' (K, 1) constants, and the rest of them.

        That is a curve of the distances or, if scores are linear, (K, p) weights of a row less
        `origin`.
        """
        if rule not in self._curves:
            self._curves[rule] = curve_for(rule, self.densities.sizes)
        curve, constants = self._curves[rule], log_priors(priors)
        if not self.densities.shares_covariance or curve.rates is not None:
            return constants - (self.densities.log_dets[0] + self.scaling.log_det) / 2, curve
        weights, intercepts = self.linear_form
        slope = 2 * curve.slopes.item()
        constants += slope * intercepts[:, None] + curve.offsets[0]
        return constants, np.ascontiguousarray(slope * weights.T)


def log_priors(priors: Floats) -> Floats:
    """Return the log priors as a column; a prior of 0 rules its class out."""
    return np.log(priors, out=np.full(len(priors), -np.inf), where=priors > 0)[:, None]
