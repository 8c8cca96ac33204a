"""The distinct locations that carry the processes, and the ranges that they can tell apart."""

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
from leanfit.spatial.vecchia.ordering import max_min_order

# Points closer than this share of the survey's extent are one site.
_SAME_PLACE = 1e-7
_SITES_FOR_MEDIAN = 1000
# The second nearest site sets the spacing, since the nearest may be one house measured twice.
_SPACING_NEIGHBOUR = 2
# A low quantile, so that one town among scattered farms still counts.
_DENSE_SHARE = 0.1
# Outside these multiples of the least and the greatest distance, a field is white noise or a level.
_SHORTEST_RANGE, _LONGEST_RANGE = 1 / 20, 1000
_FAR_OFF = 30


@dataclass(frozen=True, eq=False)
class Sites:
    """Distinct points in the order of conditioning, and the site of each given point."""

    points: Floats
    of_rows: Ints

    @classmethod
    def of(cls, points: Floats, known: Floats | None = None) -> Self:
        """Find the sites among `points`. They follow any `known` sites, which they may reuse."""
        span = np.ptp(points if known is None else known, axis=0)
        tolerance = _SAME_PLACE * math.hypot(*span)
        distinct, of_rows = _merged(points, tolerance)
        first = np.empty((0, 2)) if known is None else known
        gaps, numbers = KDTree(first).query(distinct)
        new = np.flatnonzero(gaps > tolerance)
        new = new[max_min_order(distinct[new], distinct[:1] if known is None else known)]
        numbers[new] = len(first) + np.arange(len(new))
        return cls(np.vstack([first, distinct[new]]), numbers[of_rows].astype(np.uint32))

    @cached_property
    def extent(self) -> float:
        """The diagonal of the bounding box."""
        return math.hypot(*np.ptp(self.points, axis=0))

    @cached_property
    def gaps(self) -> Floats:
        """The distance from each site to the nearest other."""
        return KDTree(self.points).query(self.points, 2)[0][:, 1]

    def median_distance(self) -> float:
        """Return the median distance between sites, from an even sample if they are many."""
        stride = math.ceil(len(self.points) / _SITES_FOR_MEDIAN)
        return float(np.median(pdist(self.points[::stride])))

    def short_distance(self) -> float:
        """Return the spacing of the sites where they are dense.

        On an even design it is about the median distance to the nearest site.
        """
        rank = min(_SPACING_NEIGHBOUR, len(self.points) - 1)
        distances = KDTree(self.points).query(self.points, [1 + rank])[0]
        return float(np.quantile(distances, _DENSE_SHARE))

    def clip_log_ranges(self, lowest: float, highest: float) -> tuple[float, float]:
        """Bring log ranges within those that make a difference at these sites."""
        limits = np.log([_SHORTEST_RANGE * float(self.gaps.min()), _LONGEST_RANGE * self.extent])
        return tuple(np.clip([lowest, highest], *limits).tolist())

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
    links = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(distinct),) * 2)
    labels = connected_components(links, directed=False)[1]
    return distinct[np.unique(labels, return_index=True)[1]], labels[of_rows.ravel()]
