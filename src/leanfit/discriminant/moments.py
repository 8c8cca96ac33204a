"""Class moments, which merge across batches, and their pooling into scatter matrices."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Bools, Floats, Ints, allow_overflow
from leanfit._core.errors import quoted
from leanfit._core.precision import column_precisions
from leanfit._core.threads import ordered_map, row_slices
from leanfit._core.weights import Weighting, WeightTotals
from leanfit.covariance.scaling import Scatter
from leanfit.discriminant.inputs import LabelledRows

# A class's rows are copied a batch at a time: enough to feed BLAS, few enough to stay in cache.
_ROWS_PER_CLASS = 2048
_MOST_VALUES_PER_BATCH = 2**22
# Sums of weights that differ by this share are equal but for rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class ClassMoments:
    """The moments of some labelled rows.

    Attributes
    ----------
    classes : ndarray of shape (K,)
        The sorted labels that have rows of positive weight.
    class_weights, class_squares : ndarray of shape (K,)
        Each class's sum of weights, and of their squares.
    means : ndarray of shape (K, p)
    scatters : tuple of Scatter
        Each class's scatter about its mean or, if `pooled`, only their sum.
    weight_totals : WeightTotals
    precisions : ndarray of shape (p,)
        The machine epsilon of each column.
    """

    classes: Array
    class_weights: Floats
    class_squares: Floats
    means: Floats
    scatters: tuple[Scatter, ...]
    pooled: bool
    weight_totals: WeightTotals
    precisions: Floats

    @allow_overflow
    def merge(self, other: ClassMoments) -> ClassMoments:
        """Return the moments of both sets of rows together (Chan, Golub and LeVeque, 1983)."""
        if isinstance(self.classes[0], str) != isinstance(other.classes[0], str):
            raise ValueError(
                f"y has labels such as {quoted(other.classes[0])}, but earlier rows had "
                f"{quoted(self.classes[0])}. Use one type of label throughout."
            )
        classes = np.union1d(self.classes, other.classes)
        mine, theirs = classes.searchsorted(self.classes), classes.searchsorted(other.classes)
        earlier, means = np.zeros(len(classes)), np.zeros((len(classes), self.means.shape[1]))
        earlier[mine] = self.class_weights
        means[theirs] = other.means
        means[mine] = self.means

        weights, squares = earlier.copy(), np.zeros(len(classes))
        weights[theirs] += other.class_weights
        squares[mine] = self.class_squares
        squares[theirs] += other.class_squares
        shares, gaps = other.class_weights / weights[theirs], other.means - means[theirs]
        means[theirs] += shares[:, None] * gaps
        corrections = np.sqrt(earlier[theirs] * shares)[:, None] * gaps

        if self.pooled:
            parts = [[*self.scatters, *other.scatters, Scatter.of_rows(corrections)]]
        else:
            parts = [[] for _ in classes]
            for k, scatter in zip(mine, self.scatters, strict=True):
                parts[k].append(scatter)
            for k, scatter, correction in zip(theirs, other.scatters, corrections, strict=True):
                parts[k] += [scatter, Scatter.of_rows(correction[None])]
        scatters = tuple(map(Scatter.total, parts))
        totals = self.weight_totals.merge(other.weight_totals)
        precisions = np.maximum(self.precisions, other.precisions)
        return ClassMoments(
            classes, weights, squares, means, scatters, self.pooled, totals, precisions
        )


def class_moments(data: LabelledRows, *, pooled: bool, n_jobs: int | None) -> ClassMoments:
    """Summarise `data` in one pass, without copying it whole."""
    n_rows, n_columns = data.table.values.shape
    batch = min(_ROWS_PER_CLASS * len(data.classes), _MOST_VALUES_PER_BATCH // n_columns)
    batches = row_slices(n_rows, max(batch, n_columns))
    summarise = functools.partial(
        _moments_of_batch, data, pooled, column_precisions(data.table.values)
    )
    return functools.reduce(
        ClassMoments.merge, filter(None, ordered_map(summarise, batches, n_jobs))
    )


@allow_overflow
def _moments_of_batch(
    data: LabelledRows, pooled: bool, precisions: Floats, batch: slice
) -> ClassMoments | None:
    # Gathering rows from column-major memory is slower than transposing the batch first.
    values, codes = np.ascontiguousarray(data.table.values[batch]), data.codes[batch]
    weights = None if data.weights is None else data.weights[batch]
    order = codes.astype(np.min_scalar_type(len(data.classes))).argsort(kind="stable")
    if weights is not None and not weights.all():
        data.table.check_finite(batch)
        order = order[weights[order] > 0]
        if not order.size:
            return None
    sizes = np.bincount(codes[order])
    present = np.flatnonzero(sizes)
    ends = sizes[present].cumsum().tolist()

    means, scatters = np.empty((len(present), values.shape[1])), []
    for k, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        members = order[start:end]
        rows = values.take(members, axis=0).astype(np.float64, copy=False)
        means[k], scatter = Scatter.about_mean(rows, None if weights is None else weights[members])
        scatters.append(scatter)
    if not np.isfinite(means).all():
        data.table.check_finite(batch)
    if weights is None:
        sums = squares = sizes[present] * 1.0
        totals = WeightTotals.of_ones(len(codes))
    else:
        sums, squares = (np.bincount(codes, each)[present] * 1.0 for each in (weights, weights**2))
        totals = WeightTotals.of(weights)
    kept = (Scatter.total(scatters),) if pooled else tuple(scatters)
    return ClassMoments(
        data.classes[present], sums, squares, means, kept, pooled, totals, precisions
    )


class Removal(NamedTuple):
    """What leaving out each of some rows does, with e the row less its class's mean.

    The row's residual becomes `inflations`·e, and the scatter loses `scatter_weights`·eeᵀ.
    """

    codes: Ints
    inflations: Floats
    scatter_weights: Floats

    def take(self, rows: slice | Bools) -> Removal:
        """Return the removal of some of the rows."""
        return Removal(self.codes[rows], self.inflations[rows], self.scatter_weights[rows])


@dataclass(frozen=True, eq=False)
class Pooling:
    """How much each class counts.

    Attributes
    ----------
    weighting : Weighting
    class_weights : ndarray of shape (K,)
        Each class's sum of weights.
    counts : ndarray of shape (K,)
        The rows that each class is worth: its sum of counts, or (Σw)²/Σw² of relative weights.
    multiples : ndarray of shape (K,)
        The multiple of each class's scatter in the covariance that it belongs to.
    dofs : ndarray of shape (covariances,)
    """

    weighting: Weighting
    class_weights: Floats
    counts: Floats
    multiples: Floats
    dofs: Floats

    @property
    def frequencies(self) -> Floats:
        """Each class's share of the weight."""
        return self.class_weights / self.class_weights.sum()

    def weights_left_out(self, weights: Floats) -> Floats:
        """Return what leave-one-out takes of each row's weight: all of it, or one copy."""
        return weights if self.weighting.kind == "relative" else np.minimum(weights, 1)

    def empties_class(self, codes: Ints, left_out: Floats) -> Bools:
        """Tell for each row whether its class has no weight but that `left_out`."""
        return left_out >= self.class_weights[codes] * (1 - _ROUNDING)

    def removal(self, codes: Ints, left_out: Floats) -> Removal:
        """Describe the loss of the weights `left_out`, none of which may empty its class."""
        totals = self.class_weights[codes]
        inflations = totals / (totals - left_out)
        return Removal(codes, inflations, self.multiples[codes] * left_out * inflations)


def pool(
    moments: ClassMoments, weighting: Weighting, *, shared: bool, weighted_avg: bool
) -> tuple[Pooling, list[Scatter]]:
    """Return one scatter for each class or, if `shared`, one for all.

    Divided by its degrees of freedom, each is unbiased under either reading of the weights.
    """
    weights, is_relative = moments.class_weights, weighting.kind == "relative"
    multiples = weights / moments.class_squares if is_relative else np.ones(len(weights))
    counts = _snapped(weights * multiples) if is_relative else weights
    dofs = np.maximum(counts - 1, 0)
    if shared:
        common = weighting.effective_rows / weights.sum() if is_relative else 1.0
        total = np.array([common * (dofs / multiples).sum()])
        if weighted_avg and dofs.any():
            # A class with one row has no covariance, and so no share in the average.
            shares = np.where(dofs > 0, weights, 0)
            multiples = multiples * shares / shares.sum() * total / np.where(dofs > 0, dofs, 1)
        else:
            multiples = np.full(len(weights), common)
        dofs = _snapped(total) if is_relative else total
    scatters = list(map(Scatter.times, moments.scatters, multiples.tolist()))
    pooling = Pooling(weighting, weights, counts, multiples, dofs)
    return pooling, [Scatter.total(scatters)] if shared and not moments.pooled else scatters


def _snapped(counts: Floats) -> Floats:
    """Make counts whole where they are so but for rounding, as a lone row's must be exactly 1."""
    whole = counts.round()
    return np.where(np.abs(counts - whole) <= _ROUNDING * counts, whole, counts)
