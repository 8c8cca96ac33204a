"""One pass over the rows that a user passes, in memory or in Dask's chunks.

It gives their moments, and a bounded sample on which leave-one-out tunes and calibrates.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from leanfit._core.arrays import Array, Bools, Floats, Ints, as_index
from leanfit._core.chunks import Chunks, compute, is_chunked, merged
from leanfit._core.table import Table, blank_row, read_table
from leanfit._core.targets import check_given, read_labels
from leanfit._core.weights import read_some_weights
from leanfit.covariance.scaling import Scaling
from leanfit.discriminant.inputs import LabelledRows
from leanfit.discriminant.moments import ClassMoments, Pooling, Removal, class_moments

# One number fitted to n rows adds about 1/(2n) to the log-loss.
MOST_ROWS_SAMPLED = 2000
# Multiples of the golden ratio, modulo 1, are spread evenly over any stretch or stride of rows.
_KEYS, _GOLDEN = 2**32, np.uint32(2654435769)
_Part: TypeAlias = tuple[ClassMoments, "RowSample"]


class RowSample(NamedTuple):
    """Some rows of positive weight, with the probability that each had of being drawn.

    A row is drawn if its key, which follows from its position in the table, is below that
    probability. So the sample is the same however the table is cut into batches.
    """

    values: Array
    labels: Array
    weights: Floats
    probabilities: Floats
    keys: Floats

    @staticmethod
    def draw(data: LabelledRows, moments: ClassMoments, first_row: int) -> RowSample:
        """Sample `data`, which has these moments. A small table is taken whole, with no copy."""
        values, codes = data.table.values, data.codes_among(moments.classes)
        weights, probabilities = data.row_weights, _probabilities(moments, codes, data.weights)
        positions = np.arange(len(codes), dtype=np.uint32) + np.uint32(first_row % _KEYS)
        keys = positions * _GOLDEN / _KEYS
        rows = as_index(keys < probabilities)
        labels = moments.classes[codes[rows]]
        return RowSample(values[rows], labels, weights[rows], probabilities[rows], keys[rows])

    def merge(self, other: RowSample, moments: ClassMoments) -> RowSample:
        """Return the sample of two batches together, given their joint moments."""
        both = RowSample._make(map(np.concatenate, zip(self, other, strict=True)))
        codes = moments.classes.searchsorted(both.labels)
        both = both._replace(probabilities=_probabilities(moments, codes, both.weights))
        return both.take(both.keys < both.probabilities)

    def take(self, rows: Bools | Ints) -> RowSample:
        """Return some of the rows."""
        return RowSample._make(field[rows] for field in self)


class ValidationRows(NamedTuple):
    """Rows to leave out in turn, and their weights in a loss.

    The weights undo the sampling, and add up to the rows that the sample is worth.
    """

    values: Array
    removal: Removal
    weights: Floats

    @staticmethod
    def of(
        sample: RowSample, classes: Array, pooling: Pooling, scaling: Scaling, *, is_all: bool
    ) -> ValidationRows:
        """Prepare a sample. A class's only row is dropped, since every model would miss it.

        If it `is_all` that speaks for the rows, each class is weighted to its true frequency.
        """
        sample, left_out = _without_leaks(sample, classes, pooling, scaling)
        codes, weights = classes.searchsorted(sample.labels), sample.weights / sample.probabilities
        if is_all:
            weights *= pooling.class_weights[codes] / np.bincount(codes, weights)[codes]
        rows = as_index(~pooling.empties_class(codes, left_out))
        weights, copies = weights[rows], (sample.weights / left_out)[rows]
        weights *= weights.sum() / ((weights**2 / copies).sum() or 1)
        removal = pooling.removal(codes[rows], left_out[rows])
        return ValidationRows(sample.values[rows], removal, weights)


def _without_leaks(
    sample: RowSample, classes: Array, pooling: Pooling, scaling: Scaling
) -> tuple[RowSample, Floats]:
    """Return the rows to leave out, and the weight that leaves with each.

    With more columns than distinct rows, a copy that stayed behind would give its row away. All
    copies then leave together.
    """
    left_out = pooling.weights_left_out(sample.weights)
    firsts, groups = _distinct_rows(sample.values, classes.searchsorted(sample.labels), scaling)
    has_copies = len(firsts) < len(groups) or (left_out < sample.weights).any()
    if not has_copies or len(firsts) > len(scaling.used) + len(classes):
        return sample, left_out
    weights = np.bincount(groups, sample.weights) * 1.0
    return sample.take(firsts)._replace(weights=weights), weights


def _probabilities(moments: ClassMoments, codes: Ints, weights: Floats | None) -> Floats:
    """Draw half the sample by weight, and share the other half equally among the classes."""
    if moments.weight_totals.n_rows <= MOST_ROWS_SAMPLED:
        return np.ones(len(codes)) if weights is None else np.sign(weights)
    totals = moments.class_weights
    rates = (MOST_ROWS_SAMPLED / 2 * (1 / totals.sum() + 1 / (len(totals) * totals)))[codes]
    return np.minimum(rates if weights is None else rates * weights, 1)


def _distinct_rows(values: Array, codes: Ints, scaling: Scaling) -> tuple[Ints, Ints]:
    """Return the first of each set of equal rows of one class, and the set that each row is in."""
    direction = scaling.restore_directions(np.cos(np.arange(len(scaling.used)))[:, None] + 2)
    # Unlike BLAS, einsum rounds equal rows alike.
    projections = np.einsum("ij,j->i", values, direction[:, 0])
    return np.unique(projections + 1j * codes, return_index=True, return_inverse=True)[1:]


class Batch(NamedTuple):
    """All that fitting needs of some rows.

    The `table` of a Dask collection has only its columns. `labels` are all those that are known to
    occur, if only in rows of no weight.
    """

    moments: ClassMoments
    sample: RowSample
    table: Table
    labels: Array

    @staticmethod
    def of(rows: LabelledRows, *, pooled: bool, n_jobs: int | None, first_row: int) -> Batch:
        """Summarise rows in memory, which follow `first_row` others."""
        moments = class_moments(rows, pooled=pooled, n_jobs=n_jobs)
        return Batch(moments, RowSample.draw(rows, moments, first_row), rows.table, rows.classes)


def read_batch(
    read: Callable[[Any], Table],
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    pooled: bool,
    n_jobs: int | None,
    first_row: int = 0,
) -> Batch:
    """Summarise X in one pass, once `read` has checked its columns.

    `first_row` is the number of rows that came before it.
    """
    if not is_chunked(X):
        rows = LabelledRows.read(read, X, y, sample_weight)
        return Batch.of(rows, pooled=pooled, n_jobs=n_jobs, first_row=first_row)
    table = read(blank_row(X))
    check_given(y)
    parts = Chunks.of(X).map(
        partial(_read_chunk, pooled), first_row=first_row, y=y, sample_weight=sample_weight
    )
    [whole] = compute(merged(parts, _merge))
    if whole is None:
        raise ValueError("X has no rows, or every sample_weight is zero. There is nothing to fit.")
    moments, sample = whole
    return Batch(moments, sample, table, moments.classes)


def _read_chunk(
    pooled: bool, rows: Any, first_row: int, y: Any, sample_weight: Any
) -> _Part | None:
    if not rows.shape[0] and not len(y):
        return None
    table = read_table(rows)
    data = LabelledRows(table, *read_labels(y, table), read_some_weights(sample_weight, table))
    if data.weights is not None and not data.weights.any():
        table.check_finite()
        return None
    moments = class_moments(data, pooled=pooled, n_jobs=1)
    return moments, RowSample.draw(data, moments, first_row)


def _merge(first: _Part, second: _Part) -> _Part:
    moments = first[0].merge(second[0])
    return moments, first[1].merge(second[1], moments)
