"""The terms into which Efron's approximation divides tied events.

Of d tied events, term j of d has the fraction j/d of their risk in its denominator. Counts can make
d far larger than the number of rows, so a long run of terms is summed by Gaussian quadrature.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg import eigh_tridiagonal

from leanfit._core.arrays import Floats, Ints

# A term is a log whose singularity lies below j = 0. On a run from j to 2j, the error of this many
# points is below the rounding of the sum.
_POINTS = 11
_SUMMED_IN_FULL = 32


def efron_terms(counts: Floats) -> tuple[Ints, Floats, Floats]:
    """Return each term's position in `counts`, its fraction, and its share of those events."""
    rules = [_rule(count) for count in map(int, counts.tolist())]
    lengths = np.array([rule.shape[1] for rule in rules], np.intp)
    fractions, shares = np.concatenate([np.empty((2, 0)), *rules], axis=1)
    return np.arange(len(rules)).repeat(lengths), fractions, shares


@lru_cache(maxsize=4096)
def _rule(count: int) -> Floats:
    """Return a row of points and a row of weights that average over 1/count, 2/count, ..., 1."""
    done = min(count, _SUMMED_IN_FULL)
    runs = [np.array([np.arange(1.0, done + 1), np.ones(done)])]
    while length := min(done, count - done):
        points, weights = _quadrature(length)
        runs.append(np.array([done + 1 + points, weights]))
        done += length
    return np.hstack(runs) / float(count)


def _quadrature(length: int) -> tuple[Floats, Floats]:
    """Return the Gaussian rule for a sum over 0, 1, ..., length - 1 (Golub and Welsch, 1969)."""
    size, squares = float(length), np.arange(1.0, min(length, _POINTS)) ** 2
    # The recurrence of the discrete Chebyshev polynomials, on a run scaled to a length of 1.
    couplings = np.sqrt(squares * (1 - (squares / size) / size) / (16 * squares - 4))
    points, vectors = eigh_tridiagonal(np.zeros(len(squares) + 1), couplings)
    return (size - 1) / 2 + size * points, size * vectors[0] ** 2
