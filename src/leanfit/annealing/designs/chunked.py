"""Passes over a Dask array, each of whose blocks is an ordinary matrix to its worker."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.chunks import compute, delayed, merged, slices_of
from leanfit._core.memory import check_memory
from leanfit._core.table import read_table
from leanfit._core.threads import single_threaded
from leanfit.annealing.designs.base import ColumnMoments, Matrix, WorkingSet
from leanfit.annealing.designs.local import local_matrix

# The name of a method of `Matrix`, or a function of a matrix and one argument.
_Work = str | Callable[[Matrix, Any], Any]


class ChunkedMatrix:
    """A `Matrix` in blocks of any shape. It keeps the last columns that it read."""

    def __init__(self, values: Any) -> None:
        self.shape: tuple[int, ...] = values.shape
        self.dtype = values.dtype
        self._blocks = values.to_delayed()
        self._rows, self._columns = map(slices_of, values.chunks)
        self._held: tuple[Ints, Any] = np.empty(0, dtype=np.intp), np.empty((self.shape[0], 0))

    def moments(self, weights: Floats, vector: Floats) -> ColumnMoments:
        """Summarise the columns under `weights`, which sum to 1."""
        tallies = self._down_columns(_Tally.of, np.array([weights, vector]), _Tally.merge)
        return ColumnMoments(*np.hstack([tally.moments for tally in tallies]))

    def correlate(self, vectors: Floats) -> Floats:
        """Return ``vectors @ X``."""
        return np.hstack(self._down_columns("correlate", vectors, operator.add))

    def combine(self, coefs: Floats) -> Floats:
        """Return ``coefs @ X.T``."""
        tasks = self._tasks("combine", lambda _, columns: coefs[:, columns])
        return np.hstack(compute(*(merged(row, operator.add) for row in tasks if row)))

    def take(self, columns: Ints) -> Any:
        """Return some columns as they are."""
        held, copy = self._holding(columns)
        return copy[:, held.searchsorted(columns)]

    def gather(
        self, rows: Ints, columns: Ints, centres: Floats, factors: Floats, dtype: DTypeLike
    ) -> WorkingSet:
        """Copy ``(X[rows, columns] - centres) * factors``; column -1, if first, is all ones."""
        held, copy = self._holding(columns % self.shape[1])
        positions = np.where(columns < 0, columns, held.searchsorted(columns))
        return local_matrix(copy, n_jobs=1).gather(rows, positions, centres, factors, dtype)

    def _holding(self, columns: Ints) -> tuple[Ints, Any]:
        """Return a copy of some sorted columns that include these. It takes a pass, or none."""
        if not np.isin(columns, self._held[0]).all():
            check_memory(
                2 * 8 * self.shape[0] * len(columns),
                f"A working set of {len(columns):,} columns",
                "Lower k, or fit a sample of the rows.",
            )
            held = np.unique(columns)
            tasks = self._tasks("take", lambda _, at: _within(held, at))
            pieces = [list(row) for row in compute(*(delayed(tuple)(row) for row in tasks if row))]
            is_sparse = sparse.issparse(pieces[0][0])
            self._held = held, sparse.bmat(pieces, "csc") if is_sparse else np.block(pieces)
        return self._held

    def _down_columns(
        self, work: _Work, vectors: Floats, merge: Callable[[Any, Any], Any]
    ) -> tuple[Any, ...]:
        """Merge the work on the blocks of each batch of columns."""
        tasks = filter(None, self._tasks(work, lambda rows, _: vectors[:, rows]))
        return compute(*(merged(list(column), merge) for column in zip(*tasks, strict=True)))

    def _tasks(self, work: _Work, argument_for: Callable[[slice, slice], Any]) -> list[list[Any]]:
        """Delay `work` on each block whose argument is not empty."""
        task = delayed(_on_block)
        return [
            [
                task(work, block, argument)
                for block, columns in zip(blocks, self._columns, strict=True)
                if rows.stop > rows.start
                and columns.stop > columns.start
                and (argument := argument_for(rows, columns)).size
            ]
            for blocks, rows in zip(self._blocks, self._rows, strict=True)
        ]


class _Tally(NamedTuple):
    """The moments of some rows, with their total weight and the total of their vector."""

    moments: ColumnMoments
    weight: float
    total: float

    @staticmethod
    def of(matrix: Matrix, weights_and_vector: Floats) -> "_Tally":
        weights, vector = weights_and_vector
        weight = weights.sum()
        return _Tally(matrix.moments(weights / (weight or 1), vector), weight, vector.sum())

    @allow_overflow
    def merge(self, other: "_Tally") -> "_Tally":
        """Recentre both on their joint mean (Chan, Golub and LeVeque, 1983)."""
        if other.weight > self.weight:
            return other.merge(self)
        mine, theirs, weight = self.moments, other.moments, self.weight + other.weight
        share, gaps = other.weight / (weight or 1), theirs.means - mine.means
        variances = (1 - share) * (mine.variances + share * gaps**2) + share * theirs.variances
        shifts = gaps * (other.total * (1 - share) - self.total * share)
        counted = theirs if other.weight else mine
        moments = ColumnMoments(
            mine.means + share * gaps,
            variances,
            mine.products + theirs.products + shifts,
            np.minimum(mine.lowest, counted.lowest),
            np.maximum(mine.highest, counted.highest),
        )
        return _Tally(moments, weight, self.total + other.total)


@allow_overflow
def _on_block(work: _Work, block: Any, argument: Any) -> Any:
    with single_threaded():
        matrix = local_matrix(read_table(block, accept_sparse=True).values, n_jobs=1)
        return getattr(matrix, work)(argument) if isinstance(work, str) else work(matrix, argument)


def _within(columns: Ints, batch: slice) -> Ints:
    return columns[(columns >= batch.start) & (columns < batch.stop)] - batch.start
