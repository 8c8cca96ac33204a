"""The Gaussian processes, in coordinates that make their posterior nearly standard normal.

A field is ``w = solve(root, stretch * u)``. The root is that of its rough posterior precision at a
reference range, and the stretch follows the range. Both affect only the sampler's speed.
"""

import math
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.spatial.vecchia.table import RangeTable, factor_at
from leanfit.spatial.vecchia.triangular import add_to_diagonal, multiply

_NUDGE = 0.1


class Whitening(NamedTuple):
    """The coordinates of each process.

    Attributes
    ----------
    roots : ndarray of shape (G, S, slots)
    shares : ndarray of shape (G, S)
        How much of each site's precision is proportional to the range.
    references : ndarray of shape (G,)
        The log range at which the stretch is 1.
    """

    roots: Floats
    shares: Floats
    references: Floats


def fit_whitening(table: RangeTable, log_ranges: Floats, information: Floats) -> Whitening:
    """Whiten by the prior at `log_ranges`, plus the `information` of the answers at each site."""
    roots = np.empty((len(log_ranges), *table.neighbours.shape))
    shares = np.empty_like(information)
    for g, log_range in enumerate(log_ranges):
        roots[g], nudged = (
            add_to_diagonal(table.neighbours, factor_at(table, at), information[g])
            for at in (log_range, log_range + _NUDGE)
        )
        shares[g] = 2 * np.log(nudged[:, 0] / roots[g, :, 0]) / _NUDGE
    return Whitening(roots, shares.clip(0, 1), log_ranges.copy())


def whiten(neighbours: Ints, whitening: Whitening, g: int, log_range: float, w: Floats) -> Floats:
    """Return the coordinates u of the field w of process g."""
    growth = math.expm1(log_range - whitening.references[g])
    return multiply(neighbours, whitening.roots[g], w) * np.sqrt(1 + whitening.shares[g] * growth)


@step
def stretch(shares: Floats, growth: float, values: Floats, out: Floats) -> None:
    """Scale `values` for a range that is 1 + `growth` times the reference."""
    for i in range(len(out)):
        out[i] = values[i] / math.sqrt(1 + shares[i] * growth)


@step
def pull_back_stretch(shares: Floats, growth: float, u: Floats, u_slope: Floats) -> float:
    """Return the slope in the log range that comes from the stretch and from its Jacobian."""
    total = 0.0
    for i in range(len(u)):
        total += shares[i] * (1 + u_slope[i] * u[i]) / (1 + shares[i] * growth)
    return -total * (1 + growth) / 2


@kernel
def innovate(
    neighbours: Ints, factor: Floats, factor_slope: Floats, w: Floats, innovations: Floats
) -> float:
    """Write ``U @ w``, and return the slope of the field's log prior in the log range."""
    range_slope = 0.0
    for i in range(len(w)):
        innovation = change = 0.0
        for slot in range(neighbours.shape[1]):
            innovation += factor[i, slot] * w[neighbours[i, slot]]
            change += factor_slope[i, slot] * w[neighbours[i, slot]]
        innovations[i] = innovation
        range_slope += factor_slope[i, 0] / factor[i, 0] - innovation * change
    return range_slope


@kernel
def pull_back_field(
    neighbours: Ints, root: Floats, factor: Floats, innovations: Floats, slope: Floats
) -> None:
    """Add the prior's gradient in w to `slope`, and solve by the transposed root, in one pass."""
    for from_end in range(len(slope)):
        # Numba checks a signed index for wrapping, on every access.
        i = np.uintp(len(slope) - 1 - from_end)
        innovation = innovations[i]
        solved = (slope[i] - factor[i, 0] * innovation) / root[i, 0]
        for slot in range(neighbours.shape[1]):
            slope[neighbours[i, slot]] -= factor[i, slot] * innovation + root[i, slot] * solved
        slope[i] = solved


@step
def log_prior(factor: Floats, innovations: Floats, shares: Floats, growth: float) -> float:
    """Return the log prior of a field, with the Jacobian of the stretch."""
    total = 0.0
    for i in range(len(shares)):
        squared_diagonal = factor[i, 0] * factor[i, 0] / (1 + shares[i] * growth)
        total += math.log(squared_diagonal) - innovations[i] * innovations[i]
    return total / 2
