"""Scatter matrices, and the working scale that they are put on.

There, constant columns are left out and the others are in comparable units.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints, allow_overflow
from leanfit._core.errors import TooFewRowsError, listed
from leanfit._core.precision import LARGEST, SMALLEST, rounding_errors

# A column whose spread within classes is this small beside its whole spread separates them alone.
_SEPARATING = 1e-8
# Such a column has no scale of its own; this one lets it decide without drowning the others.
_SEPARATING_SCALE = 1e-3


@dataclass(frozen=True, eq=False)
class Scatter:
    """A scatter matrix U.

    `values` is U itself when square. While there are fewer rows than columns it is a wide
    factor F with U = FᵀF, so that wide data never needs a p x p matrix.
    """

    values: Floats

    @staticmethod
    def of_rows(rows: Floats) -> Scatter:
        """Return the scatter of `rows` about zero."""
        return Scatter(rows if len(rows) < rows.shape[1] else rows.T @ rows)

    @staticmethod
    def about_mean(rows: Floats, weights: Floats | None = None) -> tuple[Floats, Scatter]:
        """Return the mean of `rows` and their scatter about it. Overwrites `rows`."""
        # Starting from a row removes large offsets, and leaves a constant column exactly zero.
        origin = rows[0].copy()
        rows -= origin
        shares = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
        offset = shares @ rows
        if weights is None and len(rows) >= len(offset):
            # With the large offset gone, correcting the small matrix is safe and saves a pass.
            matrix, root = rows.T @ rows, offset * len(rows) ** 0.5
            matrix -= root[:, None] * root
            return origin + offset, Scatter(matrix)
        rows -= offset
        if weights is not None:
            rows *= np.sqrt(weights)[:, None]
        return origin + offset, Scatter.of_rows(rows)

    @staticmethod
    def total(parts: Sequence[Scatter]) -> Scatter:
        """Add scatters."""
        matrices = [part.values for part in parts if not part.is_factor]
        factors = [part.values for part in parts if part.is_factor]
        if factors:
            stacked = Scatter.of_rows(np.concatenate(factors) if len(factors) > 1 else factors[0])
            if not matrices:
                return stacked
            matrices.append(stacked.matrix())
        return Scatter(sum(matrices[1:], matrices[0]))

    @property
    def size(self) -> int:
        """The number of columns."""
        return int(self.values.shape[1])

    @property
    def is_factor(self) -> bool:
        """Whether `values` is the low-rank factor."""
        return len(self.values) < self.size

    def matrix(self) -> Floats:
        """Return U as a p x p matrix."""
        values = self.values
        if not self.is_factor:
            return values
        # BLAS is slow at the outer product of one row, which every merge of moments takes.
        return values.T * values if len(values) == 1 else values.T @ values

    def diagonal(self) -> Floats:
        """Return each column's sum of squares."""
        values = self.values
        return np.einsum("ij,ij->j", values, values) if self.is_factor else values.diagonal()

    def times(self, multiple: float) -> Scatter:
        """Return a multiple of U."""
        if multiple == 1:
            return self
        return Scatter(self.values * (multiple**0.5 if self.is_factor else multiple))

    def in_units(self, columns: Ints | slice, scales: Floats) -> Scatter:
        """Return the scatter of some columns, each divided by its scale."""
        if self.is_factor:
            return Scatter.of_rows(self.values[:, columns] / scales)
        return Scatter(self.values[columns][:, columns] / (scales[:, None] * scales))


class ScaledScatter(NamedTuple):
    """A scatter on the working scale, its degrees of freedom, and the variance τ to shrink to.

    A variance below `rounding`, in any direction, may be no more than the input's rounding.
    """

    scatter: Scatter
    dof: float
    target: float
    rounding: float = 0.0


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map from the user's columns to the working scale.

    Attributes
    ----------
    n_columns : int
        The number of columns, constant ones included.
    used : ndarray of int
        The positions of the columns that vary.
    centre, scales : ndarray
        What is subtracted from each used column, and what it is then divided by.
    spreads : ndarray
        Each used column's standard deviation within classes.
    ridge_units : ndarray
        The unit in which `regularization` is added to each used column's variance.
    """

    n_columns: int
    used: Ints
    centre: Floats
    scales: Floats
    spreads: Floats
    ridge_units: Floats

    @property
    def selector(self) -> Ints | slice:
        """`used`, as an index that copies nothing when no column is constant."""
        return slice(None) if len(self.used) == self.n_columns else self.used

    @property
    def log_det(self) -> float:
        """What a covariance's log-determinant gains on returning to the user's units."""
        return 2 * float(np.log(self.scales).sum())

    def to_points(self, rows: Array) -> Floats:
        """Return `rows` on the working scale, transposed: one point a column."""
        # Later passes are fastest along the longer axis.
        order: Literal["C", "F"] = "C" if len(rows) >= len(self.used) else "F"
        points: Floats = np.subtract(rows[:, self.selector].T, self.centre[:, None], order=order)
        points /= self.scales[:, None]
        return points

    def restore_directions(self, directions: Floats) -> Floats:
        """Turn linear forms on the working scale, one a column, into forms on the user's rows."""
        restored = np.zeros((self.n_columns, directions.shape[1]))
        restored[self.selector] = directions / self.scales[:, None]
        return restored

    def restore_matrix(self, matrix: Floats, power: int = 1) -> Floats:
        """Return a covariance (or, with `power` -1, a precision) in the user's units."""
        restored = np.zeros((self.n_columns, self.n_columns))
        units = self.scales**power
        restored[np.ix_(self.used, self.used)] = matrix * np.outer(units, units)
        return restored


@allow_overflow
def to_working_scale(
    scatters: Sequence[Scatter],
    dofs: Floats,
    means: Floats,
    counts: Floats,
    precisions: Floats,
    *,
    standardize: bool,
    labels: Array,
) -> tuple[Scaling, list[ScaledScatter]]:
    """Choose the working scale for classes with these moments, and put the scatters on it.

    `precisions` are the columns' machine epsilons, and `labels` name them in errors.
    """
    diagonals = np.array([scatter.diagonal() for scatter in scatters])
    squares = diagonals.sum(axis=0)
    within = np.sqrt(squares / dofs.sum())
    magnitudes = np.maximum(np.abs(means).max(axis=0), within)
    _check_magnitudes(magnitudes, labels)
    centre = means[0] + counts @ (means - means[0]) / counts.sum()
    overall = np.sqrt((squares + counts @ (means - centre) ** 2) / max(counts.sum() - 1, 1))

    rounding = rounding_errors(precisions, magnitudes)
    used = np.flatnonzero(overall > rounding)
    if not used.size:
        raise TooFewRowsError("Every column of X is constant, so there is nothing to estimate.")
    separating = within <= np.maximum(rounding, _SEPARATING * overall)
    spreads = np.where(separating, _SEPARATING_SCALE * overall, within)[used]
    if standardize:
        scales, ridge_units = spreads, (overall[used] / spreads) ** 2
    else:
        scales = ridge_units = np.ones(len(used))
    scaling = Scaling(len(centre), used, centre[used], scales, spreads, ridge_units)

    # A class that does not vary has no variance to shrink to, so it borrows the pooled one.
    pooled = float(((spreads / scales) ** 2).sum()) / len(used)
    traces = (diagonals[:, used] / scales**2).sum(axis=1) / len(used)
    coarsest = float((rounding[used] / scales).max()) ** 2
    samples = []
    for scatter, dof, trace in zip(scatters, dofs.tolist(), traces.tolist(), strict=True):
        varies = dof > 0 and trace > _SEPARATING**2 * pooled * dof
        target = trace / dof if varies else pooled
        samples.append(
            ScaledScatter(scatter.in_units(scaling.selector, scales), dof, target, coarsest)
        )
    return scaling, samples


def _check_magnitudes(magnitudes: Floats, labels: Array) -> None:
    workable = (magnitudes < LARGEST) & ((magnitudes > SMALLEST) | (magnitudes == 0))
    if not workable.all():
        raise ValueError(
            f"The columns {listed(labels[~workable])} are too large or too small to square. "
            f"Change their units so that their values lie between {SMALLEST} and {LARGEST}."
        )
