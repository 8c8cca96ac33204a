"""A dense X, read along whichever axis is contiguous, and its working sets."""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.threads import ordered_map, row_slices
from leanfit.annealing.designs.base import ALL, ColumnMoments

_VALUES_PER_BATCH = 2**20
_FEWEST_LINES_PER_BATCH = 32
_FEW_VECTORS = 4
# In row order, a tile of rows stays in cache while its columns are picked out.
_ROWS_PER_TILE = 128

# Of a column: its weighted deviations, their squares, their products with a vector, and the bits
# of the least and the greatest deviation.
Sums = tuple[float, float, float, Any, Any]
# The five `Sums` of every column, and views of the last two as integers.
Totals = tuple[Floats, Array, Array]


class DenseMatrix:
    """A dense `Matrix`. Its lines are its columns in column order, and otherwise its rows."""

    def __init__(self, values: Array, n_jobs: int | None) -> None:
        self.shape, self.dtype = values.shape, values.dtype
        self._values, self._n_jobs = values, n_jobs
        self._working_dtype = np.result_type(values, np.float32)
        self._by_column = abs(values.strides[0]) < abs(values.strides[1])
        self._lines = values.T if self._by_column else values
        length = max(_FEWEST_LINES_PER_BATCH, _VALUES_PER_BATCH // self._lines.shape[1])
        self._batches = row_slices(len(self._lines), length)

    def moments(self, weights: Floats, vector: Floats) -> ColumnMoments:
        """Summarise the columns about a row that counts, so that a large mean cannot cancel."""
        origin = self._values[weights.argmax()].astype(np.float64)

        def scan(batch: slice) -> Floats:
            rows, columns = (slice(None), batch) if self._by_column else (batch, slice(None))
            lines, sums = _for_kernel(self._lines[batch]), np.zeros((5, len(origin[columns])))
            totals = sums, sums[3].view(np.uint64), sums[4].view(np.int64)
            scan_lines = _scan_columns if self._by_column else _scan_rows
            scan_lines(lines, origin[columns], weights[rows], vector[rows], totals)
            return sums

        first, second, products, least, greatest = (
            self._joined(scan)
            if self._by_column
            else reduce(_merge_sums, ordered_map(scan, self._batches, self._n_jobs))
        )
        products = products - vector.sum() * first
        lowest, highest = origin + np.minimum(least, 0), origin + greatest
        return ColumnMoments(origin + first, second - first**2, products, lowest, highest)

    def correlate(self, vectors: Floats) -> Floats:
        """Return ``vectors @ X``."""
        return self._dot_lines(vectors) if self._by_column else self._add_lines(vectors)

    def combine(self, coefs: Floats) -> Floats:
        """Return ``coefs @ X.T``."""
        return self._add_lines(coefs) if self._by_column else self._dot_lines(coefs)

    def take(self, columns: Ints) -> Array:
        """Return some columns as they are."""
        return self._values[:, columns]

    def gather(
        self, rows: Ints, columns: Ints, centres: Floats, factors: Floats, dtype: DTypeLike
    ) -> "DenseWorkingSet":
        """Copy ``(X[rows, columns] - centres) * factors``; column -1, if first, is all ones."""
        copy = np.empty((len(columns), len(rows)), dtype)
        tile = len(rows) if self._by_column else _ROWS_PER_TILE
        values, at = self._values, columns
        if not _is_native(values):
            values, at = self.take(columns), np.arange(len(columns))
        _gather(_for_kernel(values), rows, at, centres, factors, tile, copy)
        copy[columns < 0] = 1
        return DenseWorkingSet(copy)

    def _dot_lines(self, vectors: Floats) -> Floats:
        alike = vectors.astype(self._working_dtype, copy=False)
        return self._joined(lambda batch: _product(alike, self._lines[batch].T))

    def _add_lines(self, multiples: Floats) -> Floats:
        alike = multiples.astype(self._working_dtype, copy=False)
        parts = ordered_map(lambda at: alike[:, at] @ self._lines[at], self._batches, self._n_jobs)
        return reduce(iadd, parts, next(parts).astype(np.float64, copy=False))

    def _joined(self, work: Callable[[slice], Floats]) -> Floats:
        parts = list(ordered_map(work, self._batches, self._n_jobs))
        return np.concatenate(parts, axis=1, dtype=np.float64)


def _product(vectors: Floats, block: Array) -> Floats:
    # `@` holds the GIL unless its result is long. `dot` never does, but copies a strided block.
    multiply: Any = np.dot if block.flags.forc else np.matmul
    # For a matrix product BLAS first repacks the block, which a few vectors do not repay.
    if len(vectors) <= _FEW_VECTORS:
        return np.array([multiply(vector, block) for vector in vectors])
    return multiply(vectors, block)


def _is_native(values: Array) -> bool:
    """Tell whether Numba can read this dtype."""
    return values.dtype.isnative and (values.dtype.kind != "f" or values.itemsize in (4, 8))


def _for_kernel(values: Array) -> Array:
    # Numba compiles for read-only and for writable arrays apart, so show it only one kind.
    view = values.view() if _is_native(values) else values.astype(np.float64)
    view.flags.writeable = False
    return view


def _merge_sums(total: Floats, part: Floats) -> Floats:
    total[:3] += part[:3]
    np.minimum(total[3], part[3], out=total[3])
    np.maximum(total[4], part[4], out=total[4])
    return total


@step
def _tally(sums: Sums, deviation: float, weight: float, factor: float) -> Sums:
    weighted = weight * deviation
    first, second = sums[0] + weighted, sums[1] + weighted * deviation
    # The compiler vectorises the maxima of integers, but not of floats. Read as unsigned, the bits
    # of the most negative double are the largest; read as signed, those of the most positive.
    bits = np.float64(deviation if weight > 0 else 0.0).view(np.int64)
    least, greatest = max(sums[3], np.uint64(bits)), max(sums[4], bits)
    return first, second, sums[2] + factor * deviation, least, greatest


@step
def _store(totals: Totals, j: int, tally: Sums) -> None:
    sums, least, greatest = totals
    sums[0, j], sums[1, j], sums[2, j], least[j], greatest[j] = tally


@kernel
def _scan_columns(
    columns: Array, origin: Floats, weights: Floats, vector: Floats, totals: Totals
) -> None:
    quarter = (len(columns) + 3) // 4
    for first in range(quarter):
        a, b, c, d = _four(first, quarter, len(columns))
        of_a = of_b = of_c = of_d = (0.0, 0.0, 0.0, np.uint64(0), np.int64(0))
        for i in range(len(weights)):
            of_a = _tally(of_a, columns[a, i] - origin[a], weights[i], vector[i])
            of_b = _tally(of_b, columns[b, i] - origin[b], weights[i], vector[i])
            of_c = _tally(of_c, columns[c, i] - origin[c], weights[i], vector[i])
            of_d = _tally(of_d, columns[d, i] - origin[d], weights[i], vector[i])
        _store(totals, a, of_a)
        _store(totals, b, of_b)
        _store(totals, c, of_c)
        _store(totals, d, of_d)


@kernel
def _scan_rows(
    rows: Array, origin: Floats, weights: Floats, vector: Floats, totals: Totals
) -> None:
    sums, least, greatest = totals
    firsts, seconds, products = sums[0], sums[1], sums[2]
    for top in range(0, len(rows), 4):
        a, b, c, d = _four(top, 1, len(rows))
        # A repeated row counts once.
        by = weights[a], weights[b] * (b > a), weights[c] * (c > b), weights[d] * (d > c)
        times = vector[a], vector[b] * (b > a), vector[c] * (c > b), vector[d] * (d > c)
        xa, xb, xc, xd = rows[a], rows[b], rows[c], rows[d]
        for j in range(len(origin)):
            running = firsts[j], seconds[j], products[j], least[j], greatest[j]
            running = _tally(running, xa[j] - origin[j], by[0], times[0])
            running = _tally(running, xb[j] - origin[j], by[1], times[1])
            running = _tally(running, xc[j] - origin[j], by[2], times[2])
            running = _tally(running, xd[j] - origin[j], by[3], times[3])
            firsts[j], seconds[j], products[j], least[j], greatest[j] = running


@kernel
def _gather(
    values: Array,
    rows: Ints,
    columns: Ints,
    centres: Floats,
    factors: Floats,
    tile: int,
    copy: Floats,
) -> None:
    for top in range(0, len(rows), tile):
        tile_rows = rows[top : top + tile]
        for j in range(len(columns)):
            source, target = values[:, columns[j]], copy[j, top : top + tile]
            centre, factor = centres[j], factors[j]
            for i in range(len(tile_rows)):
                target[i] = (source[np.uintp(tile_rows[i])] - centre) * factor


class DenseWorkingSet:
    """A `WorkingSet` of contiguous columns, whose sums run in its own precision."""

    def __init__(self, columns: Floats) -> None:
        self._columns = columns
        self._dtype = columns.dtype

    def correlate(self, indices: Ints, vectors: Floats) -> Floats:
        """Return the product of each vector with each chosen column."""
        products = np.empty((len(vectors), len(indices)))
        _correlate(self._columns, indices, vectors.astype(self._dtype, "C", copy=False), products)
        return products

    def combine(self, indices: Ints, coefs: Floats) -> Floats:
        """Return the chosen columns' linear combinations."""
        sums = np.zeros((len(coefs), self._columns.shape[1]), self._dtype)
        _combine(self._columns, indices, coefs.astype(self._dtype, "C", copy=False), sums)
        return sums

    def gram(self, indices: Ints, weights: Floats) -> Floats:
        """Return the chosen columns' weighted products with each other."""
        block = self._weighted(indices, np.sqrt(weights))
        return (block @ block.T).astype(np.float64, copy=False)

    def cross(self, indices: Ints, others: Ints, weights: Floats) -> Floats:
        """Return the weighted products of the chosen columns (rows) with the `others`."""
        block = self._weighted(indices, weights)
        # Copying most of the columns would cost more than multiplying by the rest.
        if 2 * len(others) > len(self._columns):
            return (block @ self._columns.T).take(others, axis=1).astype(np.float64)
        return (block @ self._columns.take(others, axis=0).T).astype(np.float64)

    def block(self, indices: Ints | slice = ALL, rows: Ints | slice = ALL) -> Floats:
        """Return some rows of the chosen columns as a dense array, with one column for each row."""
        if isinstance(indices, slice) or isinstance(rows, slice):
            return self._columns[indices, rows]
        return self._columns[indices[:, None], rows]

    def power_sums(self, weights: Floats, power: Literal[2, 4]) -> Floats:
        """Return each column's weighted sum of squares, or of fourth powers."""
        sums = np.empty(len(self._columns))
        _power_sums(self._columns, weights.astype(self._dtype), power, sums)
        return sums

    def _weighted(self, indices: Ints, weights: Floats) -> Floats:
        block = self._columns.take(indices, axis=0)
        block *= weights.astype(self._dtype, copy=False)
        return block


@step
def _four(first: int, stride: int, count: int) -> tuple[int, int, int, int]:
    """Return four positions below `count`; those that would pass the end repeat the last.

    Reading four columns at once shares the loads of the vector, and hides memory's latency.
    """
    last = count - 1
    second, third, fourth = first + stride, first + 2 * stride, first + 3 * stride
    return first, min(second, last), min(third, last), min(fourth, last)


@kernel
def _correlate(columns: Floats, indices: Ints, vectors: Floats, products: Floats) -> None:
    for first in range(0, len(indices), 4):
        a, b, c, d = _four(first, 1, len(indices))
        for output in range(len(vectors)):
            vector, out = vectors[output], products[output]
            of_a = of_b = of_c = of_d = columns.dtype.type(0)
            for i in range(len(vector)):
                of_a += columns[indices[a], i] * vector[i]
                of_b += columns[indices[b], i] * vector[i]
                of_c += columns[indices[c], i] * vector[i]
                of_d += columns[indices[d], i] * vector[i]
            out[a], out[b], out[c], out[d] = of_a, of_b, of_c, of_d


@kernel
def _combine(columns: Floats, indices: Ints, coefs: Floats, sums: Floats) -> None:
    for first in range(0, len(indices), 4):
        a, b, c, d = _four(first, 1, len(indices))
        xa, xb = columns[indices[a]], columns[indices[b]]
        xc, xd = columns[indices[c]], columns[indices[d]]
        for output in range(len(sums)):
            by, out = coefs[output], sums[output]
            # A repeated position counts once.
            by_a, by_b, by_c, by_d = by[a], by[b] * (b > a), by[c] * (c > b), by[d] * (d > c)
            for i in range(len(out)):
                out[i] += by_a * xa[i] + by_b * xb[i] + by_c * xc[i] + by_d * xd[i]


@kernel
def _power_sums(columns: Floats, weights: Floats, power: int, sums: Floats) -> None:
    for j in range(len(columns)):
        total = columns.dtype.type(0)
        for i in range(len(weights)):
            square = columns[j, i] * columns[j, i]
            total += weights[i] * (square if power == 2 else square * square)
        sums[j] = total
