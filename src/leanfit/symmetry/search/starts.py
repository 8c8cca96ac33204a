"""Starting permutations for the annealer, from the logarithm A of the covariance.

A partly right symmetry scores no better than a wrong one, so the score gives a search no direction.
The agreement between A and its permuted copy rises with each column that is mapped correctly.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.threads import interruptible, row_slices
from leanfit.symmetry.permutation import ring_image
from leanfit.symmetry.samples import PriorAndData

# Keeps the noisy small eigenvalues from dominating the logarithm.
_RIDGE = 0.15
_SIMILAR_COLUMNS = 6
# A swap whose log acceptance ratio is lower is rejected without drawing a random number.
_LEAST_LOG_RATIO = -12
_QUENCH_TEMPERATURES = np.full(4, 0.01)
_TOUR_TEMPERATURES = np.geomspace(1, 0.1, 300)
# A kernel cannot be interrupted, so it returns after trying about this many swaps.
_SWAPS_PER_CALL = 1_000_000


class LogCovariance(NamedTuple):
    """The standardised matrix logarithm A of the posterior scale, in single precision for speed.

    Attributes
    ----------
    off_diagonal : ndarray of shape (p, p)
        The entries off the diagonal, with mean 0 and variance 1, around a diagonal of zeros.
    diagonal : ndarray of shape (p,)
        The centred diagonal, on the same scale.
    """

    off_diagonal: Floats
    diagonal: Floats


def log_covariance(samples: Sequence[PriorAndData]) -> LogCovariance:
    """Take the logarithm of the samples' average, weighted by their degrees of freedom."""
    size, dof = len(samples[0].scatter), max(sum(sample.dof for sample in samples), 1)
    average = sum(
        sample.dof / dof * size / np.trace(sample.posterior_scale) * sample.posterior_scale
        for sample in samples
    )
    values, vectors = np.linalg.eigh(average)
    logarithm = (vectors * np.log(values + min(1, _RIDGE * size / dof))) @ vectors.T
    diagonal = logarithm.diagonal() - logarithm.diagonal().mean()
    is_off = ~np.eye(size, dtype=np.bool_)
    off_diagonal = np.where(is_off, logarithm - logarithm[is_off].mean(), 0)
    scale = max(off_diagonal[is_off].std(), 1e-6 * diagonal.std(), 1e-12)
    return LogCovariance(*((part / scale).astype(np.float32) for part in (off_diagonal, diagonal)))


def similar_columns(A: LogCovariance) -> Ints:
    """List for each column those with the nearest sorted rows, which a symmetry makes equal."""
    profiles = np.column_stack([np.sort(A.off_diagonal), A.diagonal])
    squares = (profiles**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * profiles @ profiles.T
    np.fill_diagonal(distances, np.inf)
    return distances.argsort(kind="stable")[:, : min(_SIMILAR_COLUMNS, len(squares) - 1)]


def matching_start(
    A: LogCovariance, n_sweeps: int, shortest: int, rng: np.random.Generator
) -> Ints:
    """Maximise ½·Σ A[i, j]·A[σi, σj] by annealing, over σ with no cycle under `shortest`, 2 or 3.

    Fixed points would lead to the identity. Two-cycles count each match twice, so they fit noise
    best and can hide a longer cycle. A final quench allows both, when only true ones gain.
    """
    off_diagonal, diagonal = A
    size = len(diagonal)
    image = ring_image(rng.permutation(size))
    gradient = off_diagonal @ off_diagonal[image] + np.outer(diagonal, diagonal / 2)
    # An entry of the gradient is a sum of p products, so its noise grows as √p.
    temperatures = np.geomspace(rng.uniform(0.35, 0.6), 0.25, n_sweeps) * math.sqrt(size)
    scratch = np.empty(size, np.float32)
    for part in interruptible(row_slices(n_sweeps, 1 + _SWAPS_PER_CALL // size**2)):
        _anneal_matching(image, off_diagonal, gradient, scratch, temperatures[part], shortest, rng)
    _anneal_matching(image, off_diagonal, gradient, scratch, _QUENCH_TEMPERATURES, 1, rng)
    return image


@kernel
def _anneal_matching(
    image: Ints,
    A: Floats,
    gradient: Floats,
    scratch: Floats,
    temperatures: Floats,
    shortest: int,
    rng: np.random.Generator,
) -> None:
    """Sweep over swaps of two images. ``gradient[i, a]`` is what mapping i to a contributes."""
    for temperature in temperatures:
        for i in range(len(image)):
            for j in range(i):
                a, b = image[i], image[j]
                gain = gradient[i, b] + gradient[j, a] - gradient[i, a] - gradient[j, b]
                gain += 2 * A[i, j] * A[a, b]
                if gain < _LEAST_LOG_RATIO * temperature or _too_short(image, i, j, shortest):
                    continue
                if _accepts(gain / temperature, rng.random()):
                    image[i], image[j] = b, a
                    _update_gradient(gradient, A, i, j, a, b, scratch)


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
def _accepts(log_ratio: float, uniform: float) -> bool:
    """Apply the Metropolis test. A Taylor bound rejects most proposals without an exponential."""
    if log_ratio >= 0:
        return True
    below_inverse_ratio = 1 - log_ratio * (1 - log_ratio / 2 * (1 - log_ratio / 3))
    return uniform * below_inverse_ratio < 1 and uniform < math.exp(log_ratio)


@step
def _update_gradient(
    gradient: Floats, A: Floats, i: int, j: int, a: int, b: int, change: Floats
) -> None:
    """Add the outer product of A[i] - A[j] and A[b] - A[a]."""
    size = len(A)
    for target in range(size):
        change[target] = A[b, target] - A[a, target]
    for source in range(size):
        weight = A[i, source] - A[j, source]
        for target in range(size):
            gradient[source, target] += weight * change[target]


def ring_starts(A: LogCovariance, rng: np.random.Generator) -> Ints:
    """Return cycles through all columns, for sensors that lie on a ring in unknown order.

    The first is a travelling salesman's tour with large entries between neighbours. The others
    sort the columns by their angle in each plane of two adjacent eigenvectors.
    """
    tour = rng.permutation(len(A.diagonal))
    _anneal_tour(tour, A.off_diagonal, _TOUR_TEMPERATURES, rng)
    vectors = np.linalg.eigh(A.off_diagonal).eigenvectors.T
    by_angle = np.arctan2(vectors[1:], vectors[:-1]).argsort()
    return np.array([ring_image(order) for order in (tour, *by_angle)])


@kernel
def _anneal_tour(tour: Ints, A: Floats, temperatures: Floats, rng: np.random.Generator) -> None:
    """Sweep over reversals of a segment of the tour (2-opt)."""
    size = len(tour)
    for temperature in temperatures:
        for first in range(1, size):
            for last in range(first + 1, size):
                before, after = tour[first - 1], tour[(last + 1) % size]
                gain = A[before, tour[last]] + A[tour[first], after]
                gain -= A[before, tour[first]] + A[tour[last], after]
                if gain > temperature * math.log(rng.random()):
                    for t in range((last - first + 1) // 2):
                        tour[first + t], tour[last - t] = tour[last - t], tour[first + t]
