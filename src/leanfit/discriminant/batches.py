"""The moments and a sample of the rows that a user passes, in memory or in Dask's chunks."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from leanfit._core.arrays import Array
from leanfit._core.chunks import Chunks, compute, is_chunked, merged
from leanfit._core.table import Table, blank_row, read_table
from leanfit._core.targets import check_given, read_labels
from leanfit._core.weights import read_some_weights
from leanfit.discriminant.data import LabelledRows
from leanfit.discriminant.moments import Moments, class_moments
from leanfit.discriminant.sampling import RowSample

_Part: TypeAlias = tuple[Moments, RowSample]


class Batch(NamedTuple):
    """All that fitting needs of some rows.

    The `table` of a Dask collection has only its columns. `labels` are all those that are known to
    occur, if only in rows of no weight.
    """

    moments: Moments
    sample: RowSample
    table: Table
    labels: Array


def read_batch(
    read: Callable[[Any], Table],
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    pooled: bool,
    n_jobs: int | None,
) -> Batch:
    """Summarise X in one pass, once `read` has checked its columns."""
    if not is_chunked(X):
        rows = LabelledRows.read(read(X), *compute(y, sample_weight))
        moments = class_moments(rows, pooled=pooled, n_jobs=n_jobs)
        return Batch(moments, RowSample.draw(rows, moments), rows.table, rows.classes)
    table = read(blank_row(X))
    check_given(y)
    parts = Chunks.of(X).map(
        partial(_read_chunk, pooled), numbered=True, y=y, sample_weight=sample_weight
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
