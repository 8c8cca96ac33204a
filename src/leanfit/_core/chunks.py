"""Work on Dask arrays and data frames, a chunk of whole rows at a time.

Dask is imported only once the user has passed one of its collections.
"""

import functools
import math
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.errors import check_length
from leanfit._core.labels import check_same_rows, row_labels
from leanfit._core.lineage import Lineage, shuffled_apart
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
    source : Dask collection
        What they were cut from.
    index : pandas.Index or None
        The labels of a frame's rows, once they are counted.
    """

    parts: list[Any]
    lengths: tuple[Any, ...]
    source: Any = None
    index: Any = None

    @classmethod
    def of(cls, values: Any) -> Self:
        """Cut a Dask collection into rows."""
        # Optimised apart, an X and a y from one file would each read it.
        if is_frame(values):
            parts = values.to_delayed(optimize_graph=False)
            return cls(parts, (math.nan,) * len(parts), values)
        array = as_dask_array(values)
        if math.prod(array.numblocks[1:]) > 1:
            array = array.rechunk({1: -1} if math.isnan(array.size) else {0: "auto", 1: -1})
        return cls(array.to_delayed(optimize_graph=False).ravel().tolist(), array.chunks[0], values)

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
        check_same_shuffles(self.source, **per_row)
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

    def row_labels(self) -> Any:
        """Delay the labels of all rows, or return None for an array."""
        if not is_frame(self.source):
            return None
        return delayed(_appended)(*(part.index for part in self.parts))

    def _lines_up(self, values: Any) -> bool:
        """Tell whether `values` can be shared out without counting any rows."""
        if not is_chunked(values):
            return not _is_per_row(values)
        other = Chunks.of(values)
        if self.are_counted and other.are_counted:
            return other.lengths == self.lengths
        is_cut_alike = Lineage.of(self.source).is_cut_like(Lineage.of(values))
        return is_cut_alike and len(other.parts) == len(self.parts)

    def _counted(self) -> "Chunks":
        if self.are_counted:
            return self
        index, *lengths = compute(self.row_labels(), *(part.shape[0] for part in self.parts))
        return replace(self, lengths=tuple(lengths), index=index)

    def _share_out(self, name: str, values: Any) -> list[Any]:
        if self._lines_up(values):
            return Chunks.of(values).parts if is_chunked(values) else [values] * len(self.parts)
        if Lineage.of(values).shuffles:
            raise shuffled_apart(name)
        [held] = compute(values)
        check_length(name, held, sum(self.lengths))
        check_same_rows(name, held, self.index)
        rows = held.iloc if isinstance(held, pd.Series | pd.DataFrame) else held
        return [delayed(rows[span]) for span in slices_of(self.lengths)]


def check_same_shuffles(X: Any, **per_row: Any) -> None:
    """Refuse arguments whose rows Dask may put in another order than those of X."""
    given = {name: values for name, values in per_row.items() if _is_per_row(values)}
    if not given or not any(map(is_chunked, (X, *given.values()))):
        return
    shuffles = Lineage.of(X).shuffles
    for name, values in given.items():
        if Lineage.of(values).shuffles != shuffles:
            raise shuffled_apart(name)


def compute_beside(X: Any, result: Any = None, **per_row: Any) -> tuple[Any, ...]:
    """Return the row labels of X, a `result` that was delayed on its chunks, and `per_row`.

    All come from one computation, so that their rows correspond.
    """
    check_same_shuffles(X, **per_row)
    index = Chunks.of(X).row_labels() if is_chunked(X) else row_labels(X)
    return compute(index, result, *per_row.values())


def compute_per_row(X: Any, **per_row: Any) -> tuple[Any, ...]:
    """Bring arguments with a value for each row of X into memory, without reading X."""
    check_same_shuffles(X, **per_row)
    return compute(*per_row.values())


def _is_per_row(values: Any) -> bool:
    return not (values is None or np.isscalar(values))


def _appended(first: "pd.Index[Any]", *others: "pd.Index[Any]") -> "pd.Index[Any]":
    return first.append([each for each in others if len(each)])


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
