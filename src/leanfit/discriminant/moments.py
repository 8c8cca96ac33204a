"""Class counts, means and scatter: all that the models need of the rows, and mergeable."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from leanfit._core.arrays import Array, Floats, allow_overflow
from leanfit._core.errors import quoted
from leanfit._core.precision import column_precisions
from leanfit._core.threads import ordered_map, row_slices
from leanfit._core.weights import WeightTotals
from leanfit.discriminant.data import LabelledRows
from leanfit.symmetry.covariance.scatter import Scatter

# A class's rows are copied a run at a time: enough to feed BLAS, few enough to stay in cache.
_ROWS_PER_CLASS = 1024
_MOST_VALUES_PER_RUN = 2**22


@dataclass(frozen=True, eq=False)
class Moments:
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
    def merge(self, other: Moments) -> Moments:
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
        return Moments(classes, weights, squares, means, scatters, self.pooled, totals, precisions)


def class_moments(data: LabelledRows, *, pooled: bool, n_jobs: int | None) -> Moments:
    """Summarise `data` in one pass, without copying it whole."""
    n_rows, n_columns = data.table.values.shape
    run = min(_ROWS_PER_CLASS * len(data.classes), _MOST_VALUES_PER_RUN // n_columns)
    runs = row_slices(n_rows, max(run, n_columns))
    summarise = functools.partial(
        _moments_of_run, data, pooled, column_precisions(data.table.values)
    )
    return functools.reduce(Moments.merge, filter(None, ordered_map(summarise, runs, n_jobs)))


@allow_overflow
def _moments_of_run(
    data: LabelledRows, pooled: bool, precisions: Floats, run: slice
) -> Moments | None:
    # Gathering rows from column-major memory is slower than transposing the run first.
    values, codes = np.ascontiguousarray(data.table.values[run]), data.codes[run]
    weights = None if data.weights is None else data.weights[run]
    order = codes.astype(np.min_scalar_type(len(data.classes))).argsort(kind="stable")
    if weights is not None and not weights.all():
        data.table.check_finite(run)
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
        data.table.check_finite(run)
    if weights is None:
        sums = squares = sizes[present] * 1.0
        totals = WeightTotals.of_ones(len(codes))
    else:
        sums, squares = (np.bincount(codes, each)[present] * 1.0 for each in (weights, weights**2))
        totals = WeightTotals.of(weights)
    kept = (Scatter.total(scatters),) if pooled else tuple(scatters)
    return Moments(data.classes[present], sums, squares, means, kept, pooled, totals, precisions)
