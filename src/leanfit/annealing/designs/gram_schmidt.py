"""Making columns orthonormal in order, passing over those that are aliased with earlier ones."""

import numpy as np

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.compile import kernel, step


def orthonormalise(vectors: Floats, errors: Floats, starts: Ints) -> tuple[Floats, Bools]:
    """Orthonormalise, in place, each group of rows from one of `starts` to the next.

    A row is aliased if its residual is within the rounding `errors` of the rows that predict it.

    Returns
    -------
    combinations : ndarray of shape (n_vectors, largest group)
        The multiples of its group's rows that give each new row, or an aliased one's residual.
    is_aliased : ndarray of bool
    """
    combinations = np.zeros((len(vectors), np.diff(starts).max(initial=0)))
    is_aliased = np.empty(len(vectors), dtype=bool)
    _orthonormalise(vectors, errors, starts, combinations, is_aliased)
    return combinations, is_aliased


@kernel
def _orthonormalise(
    vectors: Floats, errors: Floats, starts: Ints, combinations: Floats, is_aliased: Bools
) -> None:
    for group in range(len(starts) - 1):
        first = starts[group]
        for j in range(first, starts[group + 1]):
            residual, combination = vectors[j], combinations[j, : j - first + 1]
            combination[j - first] = 1.0
            for i in range(first, j):
                if not is_aliased[i]:
                    projection = _dot(vectors[i], residual)
                    subtract(residual, projection, vectors[i])
                    subtract(combination, projection, combinations[i])
            length = np.sqrt(_dot(residual, residual))
            is_aliased[j] = not length > _rounding(combination, errors[first:])
            if not is_aliased[j]:
                _divide(residual, length)
                _divide(combination, length)


@step
def subtract(row: Floats, multiple: float, other: Floats) -> None:
    """Subtract a multiple of `other` from `row`."""
    for j in range(len(row)):
        row[j] -= multiple * other[j]


@step
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@step
def _divide(row: Floats, divisor: float) -> None:
    factor = 1 / divisor
    for i in range(len(row)):
        row[i] *= factor


@step
def _rounding(combination: Floats, errors: Floats) -> float:
    total = 0.0
    for i in range(len(combination)):
        total += (combination[i] * errors[i]) ** 2
    return np.sqrt(total)
