"""The order of the sites, and the earlier sites that each is conditioned on."""

import heapq

import numpy as np
from scipy.spatial import KDTree

from leanfit._core.arrays import Floats, Ints


def max_min_order(points: Floats, earlier: Floats) -> Ints:
    """Order points so that each is the farthest from all before it, which begin with `earlier`."""
    tree, gaps = KDTree(points), KDTree(earlier).query(points)[0]
    queue = list(zip((-gaps).tolist(), range(len(points)), strict=True))
    heapq.heapify(queue)
    order = []
    while queue:
        key, point = heapq.heappop(queue)
        if gaps[point] < -key:
            heapq.heappush(queue, (-float(gaps[point]), point))
            continue
        order.append(point)
        near = np.array(tree.query_ball_point(points[point], -key))
        gaps[near] = np.minimum(gaps[near], np.hypot(*(points[near] - points[point]).T))
    return np.array(order, dtype=np.intp)


def nearest_earlier(points: Floats, count: int, first: int = 0) -> Ints:
    """Return, for each point from `first` on, itself and then its `count` nearest earlier points.

    A point with too few earlier ones fills its row with itself.
    """
    count = min(count, len(points) - 1)
    table = np.repeat(np.arange(len(points), dtype=np.uint32)[:, None], 1 + count, axis=1)
    start = max(first, 1)
    while start < len(points):
        # At least half of this tree comes before any point that we look up in it.
        tree = KDTree(points[: 2 * start])
        pending, wanted = np.arange(start, tree.n), min(count, start * 2)
        while len(pending):
            wanted = min(2 * wanted, tree.n)
            found = tree.query(points[pending], wanted)[1]
            is_earlier = found < pending[:, None]
            slots = is_earlier.cumsum(axis=1)
            rows, columns = np.nonzero(is_earlier & (slots <= count))
            table[pending[rows], slots[rows, columns]] = found[rows, columns]
            pending = pending[slots[:, -1] < np.minimum(count, pending)]
        start *= 2
    return table[first:]
