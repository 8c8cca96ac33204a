"""Work on Dask arrays and data frames, a chunk of whole rows at a time.

Dask is imported only once the user has passed one of its collections.
"""

import functools
import math
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.errors import check_length
from leanfit._core.threads import single_threaded

_MERGED_AT_ONCE = 4
_ROWS_GUESSED = 1_000_000


def is_chunked(values: object) -> bool:
    """Tell whether `values` is a Dask collection."""
    return "dask.base" in sys.modules and sys.modules["dask.base"].is_dask_collection(values)


@dataclass(frozen=True)
class Chunks:
    """Chunks of whole rows that are yet to be read.

    Attributes
    ----------
    parts : list of Delayed
        Each gives an array, a DataFrame or a Series.
    lengths : tuple
        Their numbers of rows, which are NaN until counted.
    """

    parts: list[Any]
    lengths: tuple[Any, ...]

    @classmethod
    def of(cls, values: Any) -> Self:
        """Cut a Dask collection into rows."""
        # Optimised apart, an X and a y from one file would each read it.
        if is_frame(values):
            return cls(values.to_delayed(optimize_graph=False), (math.nan,) * values.npartitions)
        array = as_dask_array(values)
        if math.prod(array.numblocks[1:]) > 1:
            array = array.rechunk({1: -1} if math.isnan(array.size) else {0: "auto", 1: -1})
        return cls(array.to_delayed(optimize_graph=False).ravel().tolist(), array.chunks[0])

    @property
    def are_counted(self) -> bool:
        """Whether the lengths are known."""
        return not math.isnan(sum(self.lengths))

    def map(
        self, function: Callable[..., Any], *, first_row: int | None = None, **per_row: Any
    ) -> list[Any]:
        """Delay `function(rows, **per_row)` for each chunk, with its share of each of `per_row`.

        Given the number of the table's `first_row`, it also gets that of its chunk's or, where the
        lengths are not known, a guess that sets it apart from the other chunks.
        """
        chunks = self if all(map(self._lines_up, per_row.values())) else self._counted()
        shares = {name: chunks._share_out(name, values) for name, values in per_row.items()}
        run, shared = delayed(_on_chunk), delayed(function)
        starts = list(accumulate(chunks.lengths, initial=0))
        if first_row is not None:
            guesses = [at * _ROWS_GUESSED for at in range(len(starts))]
            shares["first_row"] = [
                first_row + at for at in (starts if chunks.are_counted else guesses)
            ]
        return [
            run(shared, part, at, start, **{name: each[at] for name, each in shares.items()})
            for at, (part, start) in enumerate(zip(self.parts, starts, strict=False))
        ]

    def stack(self, parts: Sequence[Any], example: Any) -> Any:
        """Join a result for each chunk in a Dask array, whose rows are like those of `example`."""
        import dask.array as da

        blocks = [
            da.from_delayed(part, (length, *example.shape[1:]), meta=example[:0])
            for part, length in zip(parts, self.lengths, strict=True)
        ]
        return da.concatenate(blocks)

    def _lines_up(self, values: Any) -> bool:
        """Tell whether `values` can be shared out without counting any rows."""
        if not is_chunked(values):
            return values is None or np.isscalar(values)
        other = Chunks.of(values)
        if self.are_counted and other.are_counted:
            return other.lengths == self.lengths
        return len(other.parts) == len(self.parts)

    def _counted(self) -> "Chunks":
        if self.are_counted:
            return self
        return Chunks(self.parts, compute(*(part.shape[0] for part in self.parts)))

    def _share_out(self, name: str, values: Any) -> list[Any]:
        if self._lines_up(values):
            return Chunks.of(values).parts if is_chunked(values) else [values] * len(self.parts)
        [held] = compute(values)
        check_length(name, held, sum(self.lengths))
        rows = held.iloc if isinstance(held, pd.Series | pd.DataFrame) else held
        return [delayed(rows[span]) for span in slices_of(self.lengths)]


def is_frame(values: Any) -> bool:
    """Tell a Dask data frame or series from an array."""
    return hasattr(values, "map_partitions")


def as_dask_array(values: Any) -> Any:
    """Return a Dask array, or the one inside a wrapper such as xarray's."""
    import dask.array as da

    return da.asarray(values)


def slices_of(lengths: Sequence[int]) -> list[slice]:
    """Return the positions that consecutive chunks cover."""
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def merged(parts: list[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """Delay merging `parts` in a tree, so that workers hold few at once. None is passed over."""
    merge_group = delayed(functools.partial(_merge_group, merge))
    while len(parts) > 1:
        starts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [merge_group(*parts[start : start + _MERGED_AT_ONCE]) for start in starts]
    return parts[0]


def delayed(value: Any) -> Any:
    """Put a function or a value in a task graph, without searching it for Dask collections."""
    import dask

    return dask.delayed(value, traverse=False)


def compute(*values: Any) -> tuple[Any, ...]:
    """Compute the Dask collections among `values` together, and leave the rest as they are."""
    if not (count := sum(map(is_chunked, values))):
        return values
    import dask

    values = tuple(map(_joined, values)) if count > 1 else values
    with warnings.catch_warnings():
        # Our graphs carry a value for each row, which the user cannot avoid.
        warnings.filterwarnings("ignore", "Sending large graph")
        return tuple(dask.compute(*values, traverse=False))


def _joined(values: Any) -> Any:
    """Delay a collection on the tasks of its chunks, which it may share with others."""
    from dask.delayed import Delayed

    if not is_chunked(values) or isinstance(values, Delayed):
        return values
    return delayed(pd.concat if is_frame(values) else np.concatenate)(Chunks.of(values).parts)


def _on_chunk(function: Callable[..., Any], rows: Any, at: int, start: Any, **per_row: Any) -> Any:
    try:
        with single_threaded():
            return function(rows, **per_row)
    except ValueError as error:
        is_placed = math.isnan(start) or isinstance(rows, pd.DataFrame)
        origin = "" if is_placed else f", counting from its first row, which is row {start}"
        raise type(error)(f"In chunk {at} of X{origin}: {error}") from None


def _merge_group(merge: Callable[[Any, Any], Any], *parts: Any) -> Any:
    present = [part for part in parts if part is not None]
    with single_threaded():
        return functools.reduce(merge, present) if present else None
