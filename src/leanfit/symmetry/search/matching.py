"""Starts that map the guide onto itself as nearly as they can."""

import math

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.symmetry.permutation import ring_image
from leanfit.symmetry.search.guide import Guide

# A move this many temperatures downhill is never taken, so it needs no random number.
_HOPELESS = 12
_SETTLING_HEATS = np.full(4, 0.01)


def matching_start(guide: Guide, n_sweeps: int, shortest: int, rng: np.random.Generator) -> Ints:
    """Anneal ½·Σ A[i, j]·A[σi, σj] over permutations σ with no cycle under `shortest`, 2 or 3.

    Fixed points would lead to the identity. Two-cycles count each match twice, so they fit noise
    best and can hide a longer cycle. Both are let in at the end, when only true ones gain.
    """
    size = len(guide.links)
    image = ring_image(rng.permutation(size))
    affinities = guide.links @ guide.links[image] + np.outer(guide.levels, guide.levels / 2)
    heats = np.geomspace(rng.uniform(0.35, 0.6), 0.25, n_sweeps) * math.sqrt(size)
    scratch = np.empty(size, np.float32)
    _anneal(image, guide.links, affinities, scratch, heats, shortest, rng)
    _anneal(image, guide.links, affinities, scratch, _SETTLING_HEATS, 1, rng)
    return image


@kernel
def _anneal(
    image: Ints,
    links: Floats,
    affinities: Floats,
    scratch: Floats,
    heats: Floats,
    shortest: int,
    rng: np.random.Generator,
) -> None:
    """Sweep over swaps of two images; ``affinities[i, a]`` is what mapping i to a would earn."""
    for heat in heats:
        for i in range(len(image)):
            for j in range(i):
                a, b = image[i], image[j]
                gain = affinities[i, b] + affinities[j, a] - affinities[i, a] - affinities[j, b]
                gain += 2 * links[i, j] * links[a, b]
                if gain < -_HOPELESS * heat or _too_short(image, i, j, shortest):
                    continue
                if _accepts(gain / heat, rng.random()):
                    image[i], image[j] = b, a
                    _update(affinities, links, i, j, a, b, scratch)


@step
def _too_short(image: Ints, i: int, j: int, shortest: int) -> bool:
    """Tell whether swapping two images would split off a cycle shorter than `shortest`."""
    a, b = image[i], image[j]
    for _ in range(shortest - 1):
        if a == j or b == i:
            return True
        a, b = image[a], image[b]
    return False


@step
def _accepts(gain: float, draw: float) -> bool:
    """Apply Metropolis's test, sparing the exponential where a polynomial bound decides."""
    if gain >= 0:
        return True
    return draw * (1 - gain * (1 - gain / 2 * (1 - gain / 3))) < 1 and draw < math.exp(gain)


@step
def _update(
    affinities: Floats, links: Floats, i: int, j: int, a: int, b: int, change: Floats
) -> None:
    size = len(links)
    for target in range(size):
        change[target] = links[b, target] - links[a, target]
    for source in range(size):
        weight = links[i, source] - links[j, source]
        for target in range(size):
            affinities[source, target] += weight * change[target]
