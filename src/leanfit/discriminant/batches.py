"""The moments of the rows that a user passes, in memory or in Dask's chunks."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from leanfit._core.arrays import Array
from leanfit._core.chunks import Chunks, compute, is_chunked, merged
from leanfit._core.table import Table, blank_row, read_table
from leanfit._core.targets import check_given, read_labels
from leanfit._core.weights import read_some_weights
from leanfit.discriminant.data import LabelledRows
from leanfit.discriminant.moments import Moments, class_moments


class Batch(NamedTuple):
    """The moments of some rows, their table, and the rows themselves if they are in memory.

    The table of a Dask collection has only its columns.
    """

    moments: Moments
    table: Table
    rows: LabelledRows | None

    @property
    def labels(self) -> Array:
        """Every label that is known to occur, if only in rows of no weight."""
        return self.moments.classes if self.rows is None else self.rows.classes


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
        return Batch(class_moments(rows, pooled=pooled, n_jobs=n_jobs), rows.table, rows)
    table = read(blank_row(X))
    check_given(y)
    parts = Chunks.of(X).map(partial(_chunk_moments, pooled), y=y, sample_weight=sample_weight)
    [moments] = compute(merged(parts, Moments.merge))
    if moments is None:
        raise ValueError("X has no rows, or every sample_weight is zero. There is nothing to fit.")
    return Batch(moments, table, None)


def _chunk_moments(pooled: bool, rows: Any, y: Any, sample_weight: Any) -> Moments | None:
    if not rows.shape[0] and not len(y):
        return None
    table = read_table(rows)
    data = LabelledRows(table, *read_labels(y, table), read_some_weights(sample_weight, table))
    if data.weights is not None and not data.weights.any():
        table.check_finite()
        return None
    return class_moments(data, pooled=pooled, n_jobs=1)
