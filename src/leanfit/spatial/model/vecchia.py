"""Vecchia's approximation: a sparse triangular factor U of a Gaussian process's precision.

Each location is conditioned on a few earlier ones. Row i of U takes a process w to
``(w[i] - kriging mean) / kriging sd``. These innovations ``U @ w`` are standard normal. U is
tabulated over the log range, so sampling interpolates it and factorises no covariance matrix.

A sparse matrix is stored by rows: row i has `entries[i]` in the columns `neighbours[i]`. Slot 0 is
the diagonal. Unused slots repeat its column, with an entry of 0.
"""

import math
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.threads import ordered_map, row_slices
from leanfit.spatial.data.locations import Locations, nearest_earlier
from leanfit.spatial.model.covariance import COVARIANCE_FUNCTIONS

_VALUES_PER_BATCH = 2**16


class VecchiaOptions(NamedTuple):
    """All that determines the table of U, besides the locations and the interval of ranges.

    Attributes
    ----------
    n_neighbors : int
    covariance : str
        A key of `COVARIANCE_FUNCTIONS`.
    spacing : float
        Of the nodes, in log range.
    shortest, longest : float
        The table ends at these multiples of the least and the greatest distance. Beyond them a
        process is practically white noise, or constant.
    """

    n_neighbors: int
    covariance: str = "exponential"
    spacing: float = 0.5
    shortest: float = 1 / 20
    longest: float = 1000


class VecchiaTable(NamedTuple):
    """U at the log ranges ``start + spacing * arange(len(nodes))``.

    `neighbours` has shape (rows, slots), and `nodes` has shape (nodes, rows * slots).
    """

    neighbours: Ints
    nodes: Floats
    start: float
    spacing: float

    def at(self, log_range: float) -> Floats:
        """Return the entries of U, in the shape of `neighbours`."""
        U, derivative = np.empty((2, *self.neighbours.shape))
        interpolate(self, log_range, U, derivative)
        return U

    def innovations(self, log_range: float, *processes: Floats) -> Floats:
        """Return ``U @ w`` for each process w."""
        U = self.at(log_range)
        return np.array([multiply(self.neighbours, U, w) for w in processes])


def tabulate(
    locations: Locations,
    covered: Floats,
    options: VecchiaOptions,
    n_jobs: int | None,
    neighbours: Ints | None = None,
) -> VecchiaTable:
    """Tabulate U, or rows with these `neighbours`, over the span of the log ranges `covered`."""
    if neighbours is None:
        neighbours = nearest_earlier(locations.points, options.n_neighbors)
    limits = np.log([options.shortest * locations.gaps.min(), options.longest * locations.extent])
    low, high = np.clip([covered.min(), covered.max()], *limits)
    log_ranges = low + options.spacing * np.arange(-1, (high - low) // options.spacing + 3)
    covariance = COVARIANCE_FUNCTIONS[options.covariance]
    nodes = np.empty((len(log_ranges), *neighbours.shape), np.float32)

    def fill(batch: slice) -> None:
        distances = _neighbour_distances(locations.points, neighbours[batch])
        for node, log_range in zip(nodes, log_ranges, strict=True):
            node[batch] = _kriging_rows(covariance(distances, log_range))

    batches = row_slices(len(neighbours), 1 + _VALUES_PER_BATCH // neighbours.shape[1] ** 2)
    list(ordered_map(fill, batches, n_jobs))
    nodes = nodes.reshape(len(nodes), neighbours.size)
    return VecchiaTable(neighbours, nodes, float(log_ranges[0]), options.spacing)


def _neighbour_distances(points: Floats, neighbours: Ints) -> Floats:
    """Return (rows, slots, slots) distances. An unused slot is infinitely far from the others."""
    x, y = points.T[:, neighbours]
    distances = np.hypot(x[:, None] - x[..., None], y[:, None] - y[..., None])
    is_used = neighbours != neighbours[:, :1]
    is_used[:, 0] = True
    is_finite = is_used[:, None] & is_used[..., None] | np.eye(x.shape[1], dtype=bool)
    return np.where(is_finite, distances, np.inf)


def _kriging_rows(covariances: Floats) -> Floats:
    """Return the first row of each inverse, divided by the square root of its first entry."""
    first = np.linalg.solve(covariances, np.eye(covariances.shape[-1])[0])
    return first / np.sqrt(first[:, :1])


@kernel
def interpolate(table: VecchiaTable, log_range: float, U: Array, derivative: Array) -> None:
    """Fill in U and its derivative by a Catmull-Rom spline. Beyond the table, U is constant."""
    node, fraction, slope = _locate(table, log_range)
    before, left = table.nodes[node - 1], table.nodes[node]
    right, after = table.nodes[node + 1], table.nodes[node + 2]
    values, derivatives = U.reshape(-1), derivative.reshape(-1)
    # The arithmetic has the precision of U.
    real = U.dtype.type
    x, d_x, half, two, three = real(fraction), real(slope), real(0.5), real(2), real(3)
    for i in range(len(values)):
        a, b, c, d = real(before[i]), real(left[i]), right[i], after[i]
        linear, cubic = half * (c - a), half * (d - a + three * (b - c))
        quadratic = c - b - linear - cubic
        values[i] = b + x * (linear + x * (quadratic + x * cubic))
        derivatives[i] = d_x * (linear + x * (two * quadratic + three * x * cubic))


@step
def _locate(table: VecchiaTable, log_range: float) -> tuple[int, float, float]:
    """Return the node on the left, the fraction x of the way to the next, and x's derivative."""
    index, last = (log_range - table.start) / table.spacing, len(table.nodes) - 3
    if 1 <= index < last + 1:
        return int(index), index - int(index), 1 / table.spacing
    return (last, 1.0, 0.0) if index > 1 else (1, 0.0, 0.0)


def multiply(neighbours: Ints, entries: Floats, vector: Floats) -> Floats:
    """Return the product of a sparse matrix and a vector."""
    product = np.empty(len(neighbours))
    _multiply(neighbours, entries, vector, product)
    return product


def add_to_diagonal(neighbours: Ints, entries: Floats, diagonal: Floats) -> Floats:
    """For a matrix U, return S on the same pattern with ``S'S`` close to ``U'U + diagonal``.

    This is an incomplete Cholesky factorisation, from the last row to the first.
    """
    result = np.zeros_like(entries)
    result[:, 0] = diagonal
    _factorise(neighbours, entries, np.zeros(len(neighbours), np.intp), result)
    return result


@step
def _row_product(neighbours: Ints, entries: Floats, row: int, vector: Floats) -> float:
    """Return one entry of the product with a vector."""
    total = 0.0
    for slot in range(neighbours.shape[1]):
        total += entries[row, slot] * vector[neighbours[row, slot]]
    return total


@kernel
def solve(neighbours: Ints, entries: Floats, vector: Floats) -> None:
    """Solve in place for the entries of `vector` that have a row; any others are known."""
    for row in range(len(neighbours)):
        own = neighbours[row, 0]
        target, vector[own] = vector[own], 0.0
        vector[own] = (target - _row_product(neighbours, entries, row, vector)) / entries[row, 0]


@kernel
def solve_transposed(neighbours: Ints, entries: Floats, vector: Floats) -> None:
    """Solve in place by the transpose of a square matrix."""
    for row in range(len(neighbours) - 1, -1, -1):
        solved = vector[row] / entries[row, 0]
        for slot in range(1, neighbours.shape[1]):
            vector[neighbours[row, slot]] -= entries[row, slot] * solved
        vector[row] = solved


@kernel
def _multiply(neighbours: Ints, entries: Floats, vector: Floats, product: Floats) -> None:
    for row in range(len(neighbours)):
        product[row] = _row_product(neighbours, entries, row, vector)


@kernel
def _factorise(neighbours: Ints, entries: Floats, slots: Ints, result: Floats) -> None:
    """Eliminate rows from the last. Until then, a row of `result` accumulates their updates."""
    for row in range(len(neighbours) - 1, -1, -1):
        old, new = entries[row], result[row]
        new[0] = math.sqrt(max(new[0], 0.0) + old[0] * old[0])
        count = min(row + 1, len(new))
        for slot in range(1, count):
            new[slot] = (new[slot] + old[slot] * old[0]) / new[0]
            slots[neighbours[row, slot]] = slot
        for slot in range(1, count):
            other = neighbours[row, slot]
            _update_row(old, new, slot, neighbours[other, : other + 1], slots, result[other])
        for slot in range(1, count):
            slots[neighbours[row, slot]] = 0


@step
def _update_row(
    old: Floats, new: Floats, slot: int, columns: Ints, slots: Ints, remainder: Floats
) -> None:
    """Add one row of ``old old' - new new'`` to `remainder`, dropping fill-in."""
    for place in range(len(columns)):
        partner = slots[columns[place]]
        if partner:
            remainder[place] += old[slot] * old[partner] - new[slot] * new[partner]
