"""Passes over a dense X, along whichever axis is contiguous."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.threads import ordered_map, row_slices
from leanfit.annealing.designs.dense_pool import DensePool, four
from leanfit.annealing.designs.interfaces import Moments

_VALUES_PER_RUN = 2**20
_FEWEST_LINES_PER_RUN = 32
_FEW_VECTORS = 4
# In row order, a tile of rows stays in cache while its columns are picked out.
_ROWS_PER_TILE = 128

# Of a column: its weighted deviations, their squares, their products with a vector, and the bits
# of the least and the greatest deviation.
Sums = tuple[float, float, float, Any, Any]


class DenseMatrix:
    """A dense `Matrix`. Its lines are its columns in column order, and otherwise its rows."""

    def __init__(self, values: Array, n_jobs: int | None) -> None:
        self._values, self._n_jobs, self.dtype = values, n_jobs, values.dtype
        self._by_column = abs(values.strides[0]) < abs(values.strides[1])
        length = max(_FEWEST_LINES_PER_RUN, _VALUES_PER_RUN // self._lines.shape[1])
        self._runs = row_slices(len(self._lines), length)

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return self._values.shape

    @property
    def _lines(self) -> Array:
        return self._values.T if self._by_column else self._values

    def moments(self, weights: Floats, vector: Floats) -> Moments:
        """Summarise the columns about a row that counts, so that a large mean cannot cancel."""
        origin = self._values[weights.argmax()].astype(np.float64)

        def scan_columns(run: slice) -> Floats:
            sums, *bits = _blank_sums(len(origin[run]))
            _scan_columns(_for_kernel(self._lines[run]), origin[run], weights, vector, sums, *bits)
            return sums

        def scan_rows(run: slice) -> Floats:
            sums, *bits = _blank_sums(len(origin))
            _scan_rows(
                _for_kernel(self._lines[run]), origin, weights[run], vector[run], sums, *bits
            )
            return sums

        first, second, products, least, greatest = (
            self._joined(scan_columns)
            if self._by_column
            else reduce(_merge_sums, ordered_map(scan_rows, self._runs, self._n_jobs))
        )
        products = products - vector.sum() * first
        lowest, highest = origin + np.minimum(least, 0), origin + greatest
        return Moments(origin + first, second - first**2, products, lowest, highest)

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
    ) -> DensePool:
        """Copy ``(X[rows, columns] - centres) * factors``; column -1, if first, is all ones."""
        pool = np.empty((len(columns), len(rows)), dtype)
        tile = len(rows) if self._by_column else _ROWS_PER_TILE
        values, at = self._values, columns
        if not _is_native(values):
            values, at = self.take(columns), np.arange(len(columns))
        _gather(_for_kernel(values), rows, at, centres, factors, tile, pool)
        pool[columns < 0] = 1
        return DensePool(pool)

    def _dot_lines(self, vectors: Floats) -> Floats:
        alike = self._in_own_precision(vectors)
        return self._joined(lambda run: _product(alike, self._lines[run].T))

    def _add_lines(self, multiples: Floats) -> Floats:
        alike = self._in_own_precision(multiples)
        return self._summed(lambda run: alike[:, run] @ self._lines[run])

    def _in_own_precision(self, vectors: Floats) -> Floats:
        return vectors.astype(np.result_type(self._values, np.float32), copy=False)

    def _joined(self, work: Callable[[slice], Floats]) -> Floats:
        parts = list(ordered_map(work, self._runs, self._n_jobs))
        return np.concatenate(parts, axis=1, dtype=np.float64)

    def _summed(self, work: Callable[[slice], Floats]) -> Floats:
        parts = ordered_map(work, self._runs, self._n_jobs)
        total = next(parts).astype(np.float64, copy=False)
        for part in parts:
            total += part
        return total


def _product(vectors: Floats, block: Array) -> Floats:
    # For a matrix product BLAS first repacks the block, which a few vectors do not repay.
    if 1 < len(vectors) <= _FEW_VECTORS:
        return np.array([vector @ block for vector in vectors])
    return vectors @ block


def _is_native(values: Array) -> bool:
    """Tell whether Numba can read this dtype."""
    return values.dtype.isnative and (values.dtype.kind != "f" or values.itemsize in (4, 8))


def _for_kernel(values: Array) -> Array:
    # Numba compiles for read-only and for writable arrays apart, so show it only one kind.
    view = values.view() if _is_native(values) else values.astype(np.float64)
    view.flags.writeable = False
    return view


def _blank_sums(n_columns: int) -> tuple[Floats, Array, Array]:
    """Return zeros for all five `Sums`, and the last two of them seen as bits."""
    sums = np.zeros((5, n_columns))
    return sums, sums[3].view(np.uint64), sums[4].view(np.int64)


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
def _store(sums: Floats, least: Array, greatest: Array, j: int, tally: Sums) -> None:
    sums[0, j], sums[1, j], sums[2, j], least[j], greatest[j] = tally


@kernel
def _scan_columns(
    columns: Array,
    origin: Floats,
    weights: Floats,
    vector: Floats,
    sums: Floats,
    least: Array,
    greatest: Array,
) -> None:
    quarter = (len(columns) + 3) // 4
    for first in range(quarter):
        a, b, c, d = four(first, quarter, len(columns))
        of_a = of_b = of_c = of_d = (0.0, 0.0, 0.0, np.uint64(0), np.int64(0))
        for i in range(len(weights)):
            of_a = _tally(of_a, columns[a, i] - origin[a], weights[i], vector[i])
            of_b = _tally(of_b, columns[b, i] - origin[b], weights[i], vector[i])
            of_c = _tally(of_c, columns[c, i] - origin[c], weights[i], vector[i])
            of_d = _tally(of_d, columns[d, i] - origin[d], weights[i], vector[i])
        _store(sums, least, greatest, a, of_a)
        _store(sums, least, greatest, b, of_b)
        _store(sums, least, greatest, c, of_c)
        _store(sums, least, greatest, d, of_d)


@kernel
def _scan_rows(
    rows: Array,
    origin: Floats,
    weights: Floats,
    vector: Floats,
    sums: Floats,
    least: Array,
    greatest: Array,
) -> None:
    firsts, seconds, products = sums[0], sums[1], sums[2]
    for top in range(0, len(rows), 4):
        a, b, c, d = four(top, 1, len(rows))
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
    pool: Floats,
) -> None:
    for top in range(0, len(rows), tile):
        tile_rows = rows[top : top + tile]
        for j in range(len(columns)):
            source, target = values[:, columns[j]], pool[j, top : top + tile]
            centre, factor = centres[j], factors[j]
            for i in range(len(tile_rows)):
                target[i] = (source[np.uintp(tile_rows[i])] - centre) * factor
