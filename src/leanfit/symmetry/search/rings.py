"""Starts for sensors that lie on a ring, in unknown order."""

import math

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel
from leanfit.symmetry.permutation import ring_image
from leanfit.symmetry.search.guide import Guide

_TOUR_HEATS = np.geomspace(1, 0.1, 300)


def tour_start(guide: Guide, rng: np.random.Generator) -> Ints:
    """Return the cycle through all columns whose neighbours are most strongly linked."""
    tour = rng.permutation(len(guide.links))
    _anneal_tour(tour, guide.links, _TOUR_HEATS, rng)
    return ring_image(tour)


def angle_starts(guide: Guide) -> Ints:
    """Return the cycles that order the columns by angle in each plane of adjacent eigenvectors."""
    vectors = np.linalg.eigh(guide.links).eigenvectors.T
    return np.array(
        [ring_image(angles.argsort()) for angles in np.arctan2(vectors[1:], vectors[:-1])]
    )


@kernel
def _anneal_tour(tour: Ints, links: Floats, heats: Floats, rng: np.random.Generator) -> None:
    """Sweep over reversals of a stretch of the tour (2-opt)."""
    size = len(tour)
    for heat in heats:
        for first in range(1, size):
            for last in range(first + 1, size):
                before, after = tour[first - 1], tour[(last + 1) % size]
                gain = links[before, tour[last]] + links[tour[first], after]
                gain -= links[before, tour[first]] + links[tour[last], after]
                if gain > heat * math.log(rng.random()):
                    for t in range((last - first + 1) // 2):
                        tour[first + t], tour[last - t] = tour[last - t], tour[first + t]
