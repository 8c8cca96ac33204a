"""Some rows of X seen as standardised columns, without a copy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.precision import SINGLE
from leanfit.annealing.designs.interfaces import Matrix, Moments, Pool
from leanfit.annealing.rounding import SMALLEST_SPREAD, column_errors, stored_precision

# The position of the column of ones. Arrays over the columns end with an entry for it.
INTERCEPT = -1


@dataclass(frozen=True)
class Design:
    """The columns ``(X[rows] - centres) * factors``; a constant column has the factor 0.

    `lowest` and `highest` are the extremes of each feature in these rows, in the units of X.
    """

    matrix: Matrix
    rows: Ints
    centres: Floats
    factors: Floats
    lowest: Floats
    highest: Floats

    def correlate(self, members: Ints, vectors: Floats) -> Floats:
        """Return the product of each vector with each member, in one pass."""
        totals = vectors.sum(axis=1, keepdims=True)
        raw = self.matrix.correlate(_padded(vectors, self.rows, self.matrix))
        products = (np.hstack([raw, totals]) - totals * self.centres) * self.factors
        return products.take(members, axis=1)

    def combine(self, members: Ints, coefs: Floats) -> Floats:
        """Return the members' linear combinations, in one pass."""
        slopes = np.zeros((len(coefs), len(self.factors)))
        slopes[:, members] = coefs * self.factors[members]
        constants = slopes[:, INTERCEPT] - slopes @ self.centres
        sums = self.matrix.combine(slopes[:, :INTERCEPT]).take(self.rows, axis=1)
        return sums + constants[:, None]

    def pool(self, columns: Ints, dtype: DTypeLike) -> Pool:
        """Copy some columns."""
        centres, factors = self.centres[columns], self.factors[columns]
        return self.matrix.gather(self.rows, columns, centres, factors, dtype)


def standardise(
    matrix: Matrix, rows: Ints, weights: Floats, vectors: Floats, centre: bool
) -> tuple[Design, Floats]:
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
    varies = _varies(Moments(means, variances, products, lowest, highest), matrix.dtype)
    factors = 1 / np.sqrt(np.where(varies, variances, np.inf))
    design = Design(matrix, rows, np.append(means, 0), np.append(factors, 1), lowest, highest)
    if len(vectors) > 1:
        return design, design.correlate(np.arange(len(means)), vectors)
    return design, (products * factors)[None]


def _varies(moments: Moments, dtype: DTypeLike) -> Bools:
    """Tell which columns vary by more than the rounding of the precision they were stored in."""
    means, variances, _, lowest, highest = moments
    varies = (highest - lowest >= SMALLEST_SPREAD) & (variances > 0)
    doubtful = varies & (variances <= column_errors(SINGLE, np.abs(means)) ** 2)
    for column in doubtful.nonzero()[0]:
        precision = stored_precision(np.array([lowest[column], highest[column]]), dtype)
        varies[column] = variances[column] > column_errors(precision, abs(means[column])) ** 2
    return varies


def _padded(vectors: Floats, rows: Ints, matrix: Matrix) -> Floats:
    if len(rows) == matrix.shape[0]:
        return vectors
    padded = np.zeros((len(vectors), matrix.shape[0]))
    padded[:, rows] = vectors
    return padded
