"""A Dask collection as a table that can be read many times."""

import zlib
from functools import partial
from typing import Any

import numpy as np

from leanfit._core.arrays import Array
from leanfit._core.chunks import (
    Chunks,
    as_dask_array,
    compute_beside,
    compute_per_row,
    delayed,
    is_frame,
)
from leanfit._core.lineage import Lineage
from leanfit._core.table import Table, blank_row, read_table

_COLUMNS_IN_A_DIGEST = 8


def read_chunked(X: Any, **per_row: Any) -> tuple[Table, list[Any]]:
    """Return a table whose values are a Dask array of known shape, and `per_row` in memory.

    Where the shape or the order of the rows is not known, one pass counts them and reads `per_row`.
    """
    blank = read_table(blank_row(X), accept_sparse=True)
    array = None if is_frame(X) or Lineage.of(X).shuffles else as_dask_array(X)
    if array is not None and not np.isnan(array.size):
        if not array.size:
            raise ValueError(f"X is empty: its shape is {array.shape}.")
        return Table(array), list(compute_per_row(X, **per_row))
    chunks = Chunks.of(X)
    index, measures, *held = compute_beside(X, delayed(list)(chunks.map(_measure)), **per_row)
    if not (filled := [at for at, measure in enumerate(measures) if measure]):
        raise ValueError("X has no rows.")
    counted = Chunks([chunks.parts[at] for at in filled], tuple(measures[at][0] for at in filled))
    parts = [delayed(partial(_unchanged, measures[at]))(chunks.parts[at]) for at in filled]
    values = counted.stack(parts, blank.values.astype(np.float64))
    return Table(values, blank.columns, index), held


def _measure(rows: Any) -> tuple[int, int] | None:
    """Return the number of rows and a digest of their order, or None if there are none."""
    if not rows.shape[0]:
        return None
    values = read_table(rows).values
    sample = values[:, :: 1 + values.shape[1] // _COLUMNS_IN_A_DIGEST]
    return len(values), zlib.crc32(sample.astype(np.float64).tobytes())


def _unchanged(measure: tuple[int, int], rows: Any) -> Array:
    values = read_table(rows).values.astype(np.float64, copy=False)
    if _measure(values) != measure:
        raise ValueError(
            "The rows of X changed between two passes, as they may after a shuffle or a merge, "
            "so they no longer match y. Persist X and y, or write them to Parquet first."
        )
    return values
