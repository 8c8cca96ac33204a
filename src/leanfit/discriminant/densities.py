"""The classes' log densities: squared Mahalanobis distances, and three rules for scoring them.

Arrays have up to four axes, in the order (block, candidate, class, row), and broadcast.
A class's score is its rule's value, minus half its log-determinant, plus its log prior.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln, digamma, gammaln

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.errors import TooFewRowsError, quoted
from leanfit.covariance.metric import Metric
from leanfit.symmetry.blocks import Blocks
from leanfit.symmetry.wishart import gamma_shape

RULES = ("plug-in", "predictive", "debiased")


@dataclass(frozen=True, eq=False)
class SampleSizes:
    """What the rules need to know of how each class was estimated.

    Attributes
    ----------
    counts : ndarray of shape (K, 1)
        The rows n behind each mean.
    dofs : ndarray of shape (K, 1)
        The degrees of freedom m behind each covariance.
    prior_rows : ndarray of shape (candidates, K, 1)
        The rows ν that the prior is worth.
    widths, fields : ndarray of shape (blocks, 1, K, 1)
        Each block's number of real coordinates and its field's dimension. A class with fewer
        blocks than another is padded with empty ones.
    """

    counts: Floats
    dofs: Floats
    prior_rows: Floats
    widths: Ints
    fields: Ints
    n_columns: int

    @staticmethod
    def of(
        counts: Floats, dofs: Sequence[float], prior_rows: Floats, blocks: Sequence[Blocks]
    ) -> SampleSizes:
        """Lay out one value for each covariance, or for each candidate and covariance."""
        shape = (max(len(each.spans) for each in blocks), 1, len(blocks), 1)
        sizes, fields = np.zeros(shape, dtype=np.int64), np.ones(shape, dtype=np.int64)
        for k, each in enumerate(blocks):
            sizes[: len(each.spans), 0, k, 0] = each.sizes
            fields[: len(each.spans), 0, k, 0] = each.fields
        n_columns = blocks[0].spans[-1].stop
        dof_column = np.array(dofs)[:, None]
        return SampleSizes(
            counts[:, None], dof_column, prior_rows[..., None], sizes * fields, fields, n_columns
        )

    @property
    def rows(self) -> Floats:
        """The divisor m + ν of each covariance."""
        return self.dofs + self.prior_rows

    @property
    def share_left(self) -> Floats:
        """The share of each divisor that is left when its covariance has lost a row."""
        return 1 - np.minimum(self.dofs, 1) / self.rows

    def without_a_row(self, *, of_the_mean: bool) -> SampleSizes:
        """Return the sizes after each covariance, and perhaps each mean, has lost a row."""
        counts = np.maximum(self.counts - of_the_mean, np.minimum(self.counts, 1))
        return replace(self, counts=counts, dofs=np.maximum(self.dofs - 1, 0))


class RadialDensity(NamedTuple):
    """A rule for given sample sizes: offset - Σ coefficients·f(d²) over the blocks.

    f(d²) is log(1 + rates·d²), or d² itself when there are no `rates`.
    """

    offsets: Floats
    coefficients: Floats
    rates: Floats | None = None

    def __call__(self, distances: Floats) -> Floats:
        """Evaluate the rule, dropping the block axis."""
        if len(distances) > len(self.coefficients):
            distances = distances.sum(axis=0, keepdims=True)
        if self.rates is None:
            terms = self.coefficients * distances
        else:
            terms = self.rates * distances
            np.log1p(terms, out=terms)
            terms *= self.coefficients
        total = terms[0] if len(terms) == 1 else terms.sum(axis=0)
        return np.subtract(self.offsets, total, out=total)

    def for_classes(self, codes: Ints) -> RadialDensity:
        """Give each row its own class's radial, in place of a class axis."""
        rates = None if self.rates is None else own(self.rates, codes)
        return RadialDensity(own(self.offsets, codes), own(self.coefficients, codes), rates)


def own(values: Array, codes: Ints) -> Array:
    """Pick each row's value from an array whose last two axes are (class or 1, 1)."""
    return values[..., 0] if values.shape[-2] == 1 else values[..., codes, 0]


def radial_density(rule: str, sizes: SampleSizes) -> RadialDensity:
    """Return one of the `RULES` for these sample sizes."""
    if rule == "predictive":
        return _predictive(sizes)
    if rule == "debiased":
        return _debiased(sizes)
    return RadialDensity(np.zeros((1, 1, 1)), np.full((1, 1, 1, 1), 0.5))


def can_follow(rule: str, sizes: SampleSizes) -> bool:
    """Tell whether a rule is defined: the debiased one needs an inverse with a finite mean."""
    return rule != "debiased" or bool(sizes.dofs.min() > sizes.n_columns + 1)


def check_rule(rule: str, sizes: SampleSizes, classes: Array) -> None:
    """Refuse a rule that is not defined for so few rows."""
    if can_follow(rule, sizes):
        return
    p, smallest = sizes.n_columns, int(sizes.dofs.argmin())
    dof = sizes.dofs[smallest, 0]
    if len(sizes.dofs) == 1:
        need = f"more than {p + 1 + len(classes)} rows in all, and there are {dof + len(classes):g}"
    else:
        need = f"more than {p + 2} rows a class, and {quoted(classes[smallest])} has {dof + 1:g}"
    raise TooFewRowsError(f"With {p} columns, rule='debiased' needs {need}. Use rule='predictive'.")


def _debiased(sizes: SampleSizes) -> RadialDensity:
    """Return the unbiased estimate of the log density (Ripley, 1996, section 2.5)."""
    p, m = sizes.n_columns, sizes.dofs
    log_det_bias = digamma((m - np.arange(p)) / 2).sum(axis=1, keepdims=True) - p * np.log(m / 2)
    offsets = (p / sizes.counts + log_det_bias) / 2
    return RadialDensity(offsets[None], ((m - p - 1) / (2 * m))[None, None])


def _predictive(sizes: SampleSizes) -> RadialDensity:
    """Return the posterior predictive log density: a Student t in each block."""
    p = sizes.n_columns
    widths, fields, deltas = sizes.widths, sizes.fields, sizes.prior_rows + 2
    if not sizes.prior_rows.any() and sizes.dofs.min() >= p:
        # The textbook rule is the case of Jeffreys' prior and no symmetry.
        fields = np.ones((1, 1, 1, 1), dtype=np.int64)
        widths, deltas = p * fields, np.array(1.0 - p)
    shapes = gamma_shape(deltas, fields) + fields * sizes.dofs / 2
    spreads = fields * sizes.rows * (1 + 1 / sizes.counts)
    # log Γ(shape + half) - log Γ(shape), in a form that holds for huge shapes and empty blocks.
    halves = np.maximum(widths / 2, np.finfo(np.float64).tiny)
    offsets = gammaln(halves) - betaln(shapes, halves) - halves * np.log(spreads / 2)
    return RadialDensity(offsets.sum(axis=0), shapes + halves, 1 / spreads)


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

    @functools.cached_property
    def centroid_norms(self) -> Floats:
        """The centroids' squared norms in the shared metric: (blocks, candidates, K, 1)."""
        return self.metrics[0].squared_norms(self.centroid_coordinates)[..., None]

    @functools.cached_property
    def centroid_distances(self) -> Floats:
        """The squared distances between centroids: (blocks, candidates, K, K)."""
        return self.centroid_norms + self.centroid_norms.mT - 2 * self.centroid_products

    def distances(self, points: Floats) -> Floats:
        """Return squared distances of shape (blocks, candidates, classes, points)."""
        if self.shares_covariance:
            return self._shared_distances(points)
        shape = (len(self.sizes.widths), len(self.log_dets), len(self.metrics), points.shape[1])
        distances, residuals = np.zeros(shape), np.empty_like(points)
        for k, metric in enumerate(self.metrics):
            np.subtract(points, self.centroids[:, k, None], out=residuals)
            squared_norms = metric.squared_norms(metric.coordinates(residuals))
            distances[: len(squared_norms), :, k] = squared_norms
        return distances

    def _shared_distances(self, points: Floats) -> Floats:
        metric, centroids = self.metrics[0], self.centroid_coordinates
        prepared = metric.coordinates(points)
        distances: Floats = metric.inner(centroids, prepared).real
        distances *= -2
        distances += metric.squared_norms(prepared)[:, :, None]
        distances += self.centroid_norms
        return np.maximum(distances, 0, out=distances)


def softmax(scores: Floats) -> Floats:
    """Turn log scores into probabilities along the class axis, the last but one, in place."""
    scores -= scores.max(axis=-2, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=-2, keepdims=True)
    return scores
