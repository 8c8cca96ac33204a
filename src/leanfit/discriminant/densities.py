"""The classes' fitted densities on the working scale, and distances to them."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from leanfit._core.arrays import Floats
from leanfit.discriminant.rules import SampleSizes
from leanfit.symmetry.covariance.metric import Metric


@dataclass(frozen=True, eq=False)
class Densities:
    """Class means with one covariance each, or one for all.

    Attributes
    ----------
    centroids : ndarray of shape (p, K)
    metrics : tuple of Metric
    log_dets : ndarray of shape (candidates, covariances, 1)
    sizes : SampleSizes
    """

    centroids: Floats
    metrics: tuple[Metric, ...]
    log_dets: Floats
    sizes: SampleSizes

    @property
    def shares_covariance(self) -> bool:
        """Whether one covariance serves every class."""
        return len(self.metrics) == 1

    @functools.cached_property
    def centroid_coordinates(self) -> Any:
        """The centroids, prepared for the shared metric."""
        return self.metrics[0].coordinates(self.centroids)

    @functools.cached_property
    def centroid_products(self) -> Floats:
        """The centroids' inner products in the shared metric: (blocks, candidates, K, K)."""
        return self.metrics[0].inner(self.centroid_coordinates, self.centroid_coordinates).real

    def distances(self, points: Floats) -> Floats:
        """Return squared distances of shape (blocks, candidates, classes, points)."""
        if self.shares_covariance:
            return self._shared_distances(points)
        shape = (len(self.sizes.widths), len(self.log_dets), len(self.metrics), points.shape[1])
        distances, residuals = np.zeros(shape), np.empty_like(points)
        for k, metric in enumerate(self.metrics):
            np.subtract(points, self.centroids[:, k, None], out=residuals)
            lengths = metric.lengths(metric.coordinates(residuals))
            distances[: len(lengths), :, k] = lengths
        return distances

    def _shared_distances(self, points: Floats) -> Floats:
        metric, centroids = self.metrics[0], self.centroid_coordinates
        prepared = metric.coordinates(points)
        distances = metric.lengths(prepared)[:, :, None] + metric.lengths(centroids)[..., None]
        distances -= 2 * metric.inner(centroids, prepared).real
        return np.maximum(distances, 0, out=distances)


def softmax(scores: Floats) -> Floats:
    """Turn log scores into probabilities along the class axis, the last but one, in place."""
    scores -= scores.max(axis=-2, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=-2, keepdims=True)
    return scores
