"""Vecchia's factor U of a process's precision, tabulated over the log of its range.

Row i of U takes a field w to ``(w[i] - kriged from its neighbours) / kriging sd``, so ``U @ w`` is
standard normal. Sampling interpolates the table, and so never factorises a matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.threads import ordered_map, row_slices

SPACING = 0.5
_VALUES_PER_RUN = 2**16


class RangeTable(NamedTuple):
    """U at evenly spaced log ranges.

    Attributes
    ----------
    neighbours : ndarray of shape (sites, slots)
        The columns of each row's entries; slot 0 is the diagonal.
    nodes : ndarray of shape (nodes, sites * slots)
    start : float
        The log range of the first node.
    """

    neighbours: Ints
    nodes: Floats
    start: float


def tabulate(
    points: Floats, neighbours: Ints, lowest: float, highest: float, n_jobs: int | None
) -> RangeTable:
    """Tabulate the rows `neighbours` of U, for log ranges from `lowest` to `highest`."""
    log_ranges = lowest + SPACING * np.arange(-1, (highest - lowest) // SPACING + 3)
    nodes = np.empty((len(log_ranges), *neighbours.shape), np.float32)

    def fill(run: slice) -> None:
        x, y = points.T[:, neighbours[run]]
        distances = np.hypot(x[:, None] - x[..., None], y[:, None] - y[..., None])
        is_real = neighbours[run] != neighbours[run, :1]
        is_real[:, 0] = True
        distances[~(is_real[:, None] & is_real[..., None] | np.eye(x.shape[1], dtype=bool))] = (
            np.inf
        )
        for node, log_range in zip(nodes, log_ranges, strict=True):
            node[run] = _rows_of_factor(np.exp(distances * -math.exp(-log_range)))

    runs = row_slices(len(neighbours), 1 + _VALUES_PER_RUN // neighbours.shape[1] ** 2)
    list(ordered_map(fill, runs, n_jobs))
    return RangeTable(neighbours, nodes.reshape(len(nodes), neighbours.size), float(log_ranges[0]))


def factor_at(table: RangeTable, log_range: float) -> Floats:
    """Return the entries of U, in the shape of the neighbours."""
    factor, slope = np.empty((2, *table.neighbours.shape))
    interpolate(table, log_range, factor, slope)
    return factor


def _rows_of_factor(correlations: Floats) -> Floats:
    """Each row is the first row of the inverse correlation, over the root of its first entry."""
    first = np.linalg.solve(correlations, np.eye(correlations.shape[-1])[0])
    return first / np.sqrt(first[:, :1])


@kernel
def interpolate(table: RangeTable, log_range: float, factor: Floats, slope: Floats) -> None:
    """Fill in U and its derivative by a Catmull-Rom spline. Beyond the table, U is constant."""
    node, x, speed = _locate(table, log_range)
    before, left = table.nodes[node - 1], table.nodes[node]
    right, after = table.nodes[node + 1], table.nodes[node + 2]
    values, slopes = factor.reshape(-1), slope.reshape(-1)
    for i in range(len(values)):
        a, b, c, d = np.float64(before[i]), np.float64(left[i]), right[i], after[i]
        linear, cubic = (c - a) / 2, (d - a) / 2 + 1.5 * (b - c)
        quadratic = c - b - linear - cubic
        values[i] = b + x * (linear + x * (quadratic + x * cubic))
        slopes[i] = speed * (linear + x * (2 * quadratic + 3 * x * cubic))


@step
def _locate(table: RangeTable, log_range: float) -> tuple[int, float, float]:
    """Return the node on the left, the way from it to the next, and how fast that grows."""
    position, last = (log_range - table.start) / SPACING, len(table.nodes) - 3
    if 1 <= position < last + 1:
        return int(position), position - int(position), 1 / SPACING
    return (last, 1.0, 0.0) if position > 1 else (1, 0.0, 0.0)
