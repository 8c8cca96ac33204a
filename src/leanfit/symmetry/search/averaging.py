"""The posterior mean of a matrix's projections."""

import functools

import numpy as np

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit._core.threads import ordered_map, row_slices
from leanfit.symmetry.results import SubgroupProbabilities

# Subgroups less probable than this, beside the best, cannot change the sum in double precision.
_NEGLIGIBLE = 1e-22
_ENTRIES_PER_TASK = 2**21


def average_projections(
    matrices: Floats, posterior: SubgroupProbabilities, n_jobs: int | None = 1
) -> Floats:
    """Return Σ P(G)·Π_G(M) for a matrix M, or for a stack of shape (p, p, count)."""
    size = len(matrices)
    stack = np.ascontiguousarray(matrices).reshape(size, size, -1)
    if stack.shape[2] > size * size:
        # The average is linear, so its effect on a basis is cheaper than on so many matrices.
        basis = np.eye(size * size).reshape(size, size, -1)
        return average_projections(basis, posterior, n_jobs) @ stack.reshape(size * size, -1)
    relevant = posterior.weights > _NEGLIGIBLE * posterior.weights.max()
    images, weights = posterior.images[relevant], posterior.weights[relevant]

    def add_up(subgroups: slice) -> Floats:
        total, seen = np.zeros_like(stack), np.empty((size, size), dtype=np.bool_)
        _add_projections(
            stack, images[subgroups], weights[subgroups], seen, np.empty(stack.shape[2]), total
        )
        return total

    tasks = row_slices(len(weights), max(16, _ENTRIES_PER_TASK // stack.size))
    total = functools.reduce(np.add, ordered_map(add_up, tasks, n_jobs))
    return total.reshape(matrices.shape) / float(weights.sum())


@kernel
def _add_projections(
    stack: Floats, images: Ints, weights: Floats, seen: Bools, sums: Floats, total: Floats
) -> None:
    size = len(stack)
    for subgroup in range(len(images)):
        for row in range(size):
            for column in range(size):
                seen[row, column] = False
        for row in range(size):
            for column in range(size):
                if not seen[row, column]:
                    _add_orbit(
                        stack, images[subgroup], weights[subgroup], row, column, seen, sums, total
                    )


@step
def _add_orbit(
    stack: Floats,
    image: Ints,
    weight: float,
    row: int,
    column: int,
    seen: Bools,
    sums: Floats,
    total: Floats,
) -> None:
    """Add `weight` times the mean over the orbit of (row, column) to each entry of the orbit."""
    for k in range(len(sums)):
        sums[k] = 0.0
    length = 0
    while not seen[row, column]:
        seen[row, column] = True
        for k in range(len(sums)):
            sums[k] += stack[row, column, k]
        row, column, length = image[row], image[column], length + 1
    share = weight / length
    for _ in range(length):
        for k in range(len(sums)):
            total[row, column, k] += share * sums[k]
        row, column = image[row], image[column]
