"""The distinct locations of a survey: their order, neighbours and spacing."""

import heapq
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from leanfit._core.arrays import Floats, Ints

# Points closer than this share of the survey's extent are one location.
_RESOLUTION = 1e-7
_LOCATIONS_FOR_MEDIAN = 1000
# The second nearest sets the spacing, since the nearest may be the same house measured twice.
_SPACING_NEIGHBOUR = 2
# A low quantile, so that one town among scattered farms still counts.
_DENSE_SHARE = 0.1
# A prior on the range is refused if it misses the survey's distances by this factor.
_FAR_OFF = 30


@dataclass(frozen=True, eq=False)
class Locations:
    """Distinct points in max-min order, and the index among them of each row's point."""

    points: Floats
    of_rows: Ints
    resolution: float

    @classmethod
    def of(
        cls, points: Floats, known: Floats | None = None, resolution: float = _RESOLUTION
    ) -> Self:
        """Find the locations among `points`. They follow any `known` ones, which they may reuse."""
        tolerance = resolution * math.hypot(*np.ptp(points if known is None else known, axis=0))
        distinct, of_rows = _merged(points, tolerance)
        first = np.empty((0, 2)) if known is None else known
        gaps, numbers = KDTree(first).query(distinct)
        new = np.flatnonzero(gaps > tolerance)
        new = new[max_min_order(distinct[new], distinct[:1] if known is None else known)]
        numbers[new] = len(first) + np.arange(len(new))
        return cls(
            np.vstack([first, distinct[new]]), numbers[of_rows].astype(np.uint32), resolution
        )

    @cached_property
    def extent(self) -> float:
        """The diagonal of the bounding box."""
        return math.hypot(*np.ptp(self.points, axis=0))

    @cached_property
    def gaps(self) -> Floats:
        """The distance from each location to the nearest other."""
        return KDTree(self.points).query(self.points, 2)[0][:, 1]

    def median_distance(self) -> float:
        """Return the median distance between locations, from an even sample if they are many."""
        stride = math.ceil(len(self.points) / _LOCATIONS_FOR_MEDIAN)
        return float(np.median(pdist(self.points[::stride])))

    def short_distance(self) -> float:
        """Return the spacing of the locations where they are dense.

        On an even design it is about the median distance to the nearest location.
        """
        rank = min(_SPACING_NEIGHBOUR, len(self.points) - 1)
        distances = KDTree(self.points).query(self.points, [1 + rank])[0]
        return float(np.quantile(distances, _DENSE_SHARE))

    def check_range_prior(self, means: Floats, sds: Floats) -> None:
        """Refuse a prior that is surely in other units than the coordinates."""
        gap = float(np.median(self.gaps))
        is_far = (means + 2 * sds < math.log(gap / _FAR_OFF)) | (
            means - 2 * sds > math.log(self.extent * _FAR_OFF)
        )
        if is_far.any():
            raise ValueError(
                f"The prior on range has the median {math.exp(means[is_far][0]):.3g}, but the "
                f"locations are about {gap:.3g} apart and span {self.extent:.3g}. Give it in the "
                "units of coords. For longitude and latitude, pass a GeoSeries with a CRS, or name "
                "the columns lon and lat; the range is then in metres."
            )


def _merged(points: Floats, tolerance: float) -> tuple[Floats, Ints]:
    """Return sorted points that are more than `tolerance` apart, and which stands for each."""
    distinct, of_rows = np.unique(points, axis=0, return_inverse=True)
    pairs = KDTree(distinct).query_pairs(tolerance, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(distinct),) * 2)
    labels = connected_components(graph, directed=False)[1]
    return distinct[np.unique(labels, return_index=True)[1]], labels[of_rows.ravel()]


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
