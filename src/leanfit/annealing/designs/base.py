"""What the solvers ask of X, and the standardised view through which they read it.

Outputs (responses or classes) run along the first axis: vectors over the rows have shape (K, n),
and coefficients have shape (K, columns).
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.precision import SINGLE, SMALLEST, rounding_bounds, stored_precision

# The position of the column of ones. Arrays over the columns end with an entry for it.
INTERCEPT = -1
ALL = slice(None)


class ColumnMoments(NamedTuple):
    """Each column's weighted mean and variance, and its centred product with one vector.

    `lowest` and `highest` are its extremes among the rows of positive weight. Those of a sparse
    column count a 0, unless its mean is far from 0.
    """

    means: Floats
    variances: Floats
    products: Floats
    lowest: Floats
    highest: Floats


class WorkingSet(Protocol):
    """Standardised columns, few enough to copy. Each call chooses some by their `indices`."""

    def correlate(self, indices: Ints, vectors: Floats) -> Floats:
        """Return the product of each vector with each chosen column."""

    def combine(self, indices: Ints, coefs: Floats) -> Floats:
        """Return the chosen columns' linear combinations."""

    def gram(self, indices: Ints, weights: Floats) -> Floats:
        """Return the chosen columns' weighted products with each other."""

    def cross(self, indices: Ints, others: Ints, weights: Floats) -> Floats:
        """Return the weighted products of the chosen columns (rows) with the `others`."""

    def block(self, indices: Ints | slice = ALL, rows: Ints | slice = ALL) -> Floats:
        """Return some rows of the chosen columns as a dense array, with one column for each row.

        It is a copy, unless all are chosen.
        """

    def power_sums(self, weights: Floats, power: Literal[2, 4]) -> Floats:
        """Return each column's weighted sum of squares, or of fourth powers."""


class Matrix(Protocol):
    """The user's X, read in place. Each method is at most one pass over it."""

    shape: tuple[int, ...]
    dtype: Any

    def moments(self, weights: Floats, vector: Floats) -> ColumnMoments:
        """Summarise the columns under `weights`, which sum to 1."""

    def correlate(self, vectors: Floats) -> Floats:
        """Return ``vectors @ X``."""

    def combine(self, coefs: Floats) -> Floats:
        """Return ``coefs @ X.T``."""

    def take(self, columns: Ints) -> Any:
        """Return some columns as they are."""

    def gather(
        self, rows: Ints, columns: Ints, centres: Floats, factors: Floats, dtype: DTypeLike
    ) -> WorkingSet:
        """Copy ``(X[rows, columns] - centres) * factors``; column -1, if first, is all ones."""


@dataclass(frozen=True)
class StandardisedDesign:
    """The columns ``(X[rows] - centres) * factors``; a constant column has the factor 0.

    `lowest` and `highest` are the extremes of each feature in these rows, in the units of X.
    """

    matrix: Matrix
    rows: Ints
    centres: Floats
    factors: Floats
    lowest: Floats
    highest: Floats

    def correlate(self, indices: Ints, vectors: Floats) -> Floats:
        """Return the product of each vector with each chosen column, in one pass."""
        totals = vectors.sum(axis=1, keepdims=True)
        raw = self.matrix.correlate(_padded(vectors, self.rows, self.matrix))
        products = (np.hstack([raw, totals]) - totals * self.centres) * self.factors
        return self.mixed(products).take(indices, axis=1)

    def mixed(self, products: Floats) -> Floats:
        """Turn products with all the standardised columns into those with this design's."""
        return products

    def combine(self, indices: Ints, coefs: Floats) -> Floats:
        """Return the chosen columns' linear combinations, in one pass."""
        scaled = np.zeros((len(coefs), len(self.factors)))
        scaled[:, indices] = coefs * self.factors[indices]
        constants = scaled[:, INTERCEPT] - scaled @ self.centres
        sums = self.matrix.combine(scaled[:, :INTERCEPT]).take(self.rows, axis=1)
        return sums + constants[:, None]

    def gather(self, columns: Ints, dtype: DTypeLike) -> WorkingSet:
        """Copy some columns to a working set."""
        centres, factors = self.centres[columns], self.factors[columns]
        return self.matrix.gather(self.rows, columns, centres, factors, dtype)

    def magnitudes(self, columns: Ints) -> Floats:
        """Return each column's root mean square in X, in standard deviations."""
        return np.hypot(self.centres[columns] * self.factors[columns], 1)

    def restated(self, columns: Ints, coefs: Floats, wanted: Ints) -> Floats:
        """Turn coefficients of `columns` into those of the sorted standardised columns `wanted`."""
        restated, is_feature = np.zeros((len(coefs), len(wanted))), columns != INTERCEPT
        restated[:, wanted.searchsorted(columns[is_feature])] = coefs.compress(is_feature, axis=1)
        return restated

    def divided_by(self, spreads: Floats) -> Self:
        """Return the design with each column divided by its spread."""
        return replace(self, factors=self.factors / spreads)

    def standardised(self) -> "StandardisedDesign":
        """Return the design whose columns are those of X, only centred and scaled."""
        return self

    @property
    def is_mixed(self) -> Bools:
        """Which columns this design combines with others."""
        return np.zeros(len(self.factors), dtype=bool)


def standardise(
    matrix: Matrix, rows: Ints, weights: Floats, vectors: Floats, centre: bool
) -> tuple[StandardisedDesign, Floats]:
    """Return the design of `rows`, and from the same pass its features' products with `vectors`.

    Without centring, columns are scaled by their root mean square. Raises FloatingPointError if a
    column's moments are not finite, with that column's position.
    """
    padded = _padded(np.array([weights, vectors[0]]), rows, matrix)
    means, variances, products, lowest, highest = matrix.moments(*padded)
    if not centre:
        variances, products = variances + means**2, products + vectors[0].sum() * means
        means = np.zeros_like(means)
        lowest, highest = np.minimum(lowest, 0), np.maximum(highest, 0)
    if not np.isfinite(variances).all():
        raise FloatingPointError(int(np.isfinite(variances).argmin()))
    # A column is constant if it varies by no more than the rounding of its stored precision.
    varies = (highest - lowest >= SMALLEST) & (variances > 0)
    for j in np.flatnonzero(varies & (variances <= rounding_bounds(SINGLE, np.abs(means)) ** 2)):
        precision = stored_precision(np.array([lowest[j], highest[j]]), matrix.dtype)
        varies[j] = variances[j] > rounding_bounds(precision, abs(means[j])) ** 2
    factors = 1 / np.sqrt(np.where(varies, variances, np.inf))
    scaling = np.append(means, 0), np.append(factors, 1)
    design = StandardisedDesign(matrix, rows, *scaling, lowest, highest)
    if len(vectors) > 1:
        return design, design.correlate(np.arange(len(means)), vectors)
    return design, (products * factors)[None]


def _padded(vectors: Floats, rows: Ints, matrix: Matrix) -> Floats:
    if len(rows) == matrix.shape[0]:
        return vectors
    padded = np.zeros((len(vectors), matrix.shape[0]))
    padded[:, rows] = vectors
    return padded
