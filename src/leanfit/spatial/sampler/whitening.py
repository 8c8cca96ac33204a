"""A parameterisation of the Gaussian processes in which their posterior is nearly standard normal.

It lies between the ancillary (non-centred) parameterisation, which suits weak data, and the
sufficient (centred) one, which suits strong data::

    w = solve(R, u / sqrt(1 + elasticity * growth)),  growth = range / reference range - 1

R'R approximates the posterior precision of w at the reference range, and the divisor follows its
change with the range. Any R and any elasticities give the same posterior; only efficiency differs.
"""

import math
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.spatial.model.parameters import Parameters
from leanfit.spatial.model.vecchia import VecchiaTable, add_to_diagonal, multiply

# The step in log range of the finite difference that estimates the elasticities.
_DIFFERENCE = 0.1


class Whitening(NamedTuple):
    """The map from u to w, for each process, and the information that `hierarchy` needs.

    Attributes
    ----------
    roots : ndarray of shape (G, S, slots)
        R, with the sparsity of Vecchia's U, in single precision.
    elasticities : ndarray of shape (G, S)
        The derivative of log R[i, i]² in the log range, clipped to [0, 1].
    log_ranges : ndarray of shape (G,)
        The log of each reference range.
    of_locations, of_items : ndarray of shapes (m, S) and (r, q)
        The information of the answers about each location effect and each item effect.
    """

    roots: Array
    elasticities: Floats
    log_ranges: Floats
    of_locations: Floats
    of_items: Floats


def fit_whitening(table: VecchiaTable, log_ranges: Floats, information: Parameters) -> Whitening:
    """Whiten by the prior precision at `log_ranges`, plus the information of the answers."""
    roots = np.empty((len(log_ranges), *table.neighbours.shape), np.float32)
    elasticities = np.empty_like(information.processes)
    for g, log_range in enumerate(log_ranges):
        roots[g], shifted = (
            add_to_diagonal(table.neighbours, table.at(each), information.processes[g])
            for each in (log_range, log_range + _DIFFERENCE)
        )
        elasticities[g] = 2 * np.log(shifted[:, 0] / roots[g, :, 0]) / _DIFFERENCE
    of_effects = information.location_effects.copy(), information.item_effects.T.copy()
    return Whitening(roots, elasticities.clip(0, 1), log_ranges.copy(), *of_effects)


def whiten(neighbours: Ints, whitening: Whitening, g: int, log_range: float, w: Floats) -> Floats:
    """Return u for process g."""
    growth = math.expm1(log_range - whitening.log_ranges[g])
    scales = np.sqrt(1 + whitening.elasticities[g] * growth)
    return multiply(neighbours, whitening.roots[g].astype(np.float64), w) * scales


@step
def rescale(elasticities: Floats, growth: float, values: Floats, out: Floats) -> None:
    """Write ``values / sqrt(1 + elasticities * growth)``."""
    for i in range(len(out)):
        out[i] = values[i] / math.sqrt(1 + elasticities[i] * growth)


@step
def rescaling_derivative(elasticities: Floats, growth: float, u: Floats, d_u: Floats) -> float:
    """Return the log density's derivative in the log range through `rescale` and its Jacobian."""
    total = 0.0
    for i in range(len(u)):
        total += elasticities[i] * (1 + d_u[i] * u[i]) / (1 + elasticities[i] * growth)
    return -total * (1 + growth) / 2


@kernel
def solve_process(
    neighbours: Ints, R: Array, U: Array, U_derivative: Array, w: Floats, innovations: Floats
) -> float:
    """Solve by R in place and write the innovations ``U @ w``, in one pass.

    Returns the derivative of w's log prior in the log range.
    """
    total = 0.0
    for i in range(len(w)):
        target, w[i] = w[i], 0.0
        known = innovation = derivative = 0.0
        for slot in range(neighbours.shape[1]):
            value = w[neighbours[i, slot]]
            known += R[i, slot] * value
            innovation += U[i, slot] * value
            derivative += U_derivative[i, slot] * value
        w[i] = solved = (target - known) / R[i, 0]
        innovations[i] = innovation = innovation + U[i, 0] * solved
        derivative += U_derivative[i, 0] * solved
        total += U_derivative[i, 0] / U[i, 0] - innovation * derivative
    return total


@kernel
def whiten_gradient(neighbours: Ints, R: Array, U: Array, innovations: Floats, d_w: Floats) -> None:
    """Add the prior's gradient ``-U' @ innovations`` to `d_w` and solve by R', in one pass."""
    for from_end in range(len(d_w)):
        # Numba checks a signed index for wrapping, on every access.
        i = np.uintp(len(d_w) - 1 - from_end)
        innovation = innovations[i]
        d_w[i] = solved = (d_w[i] - U[i, 0] * innovation) / R[i, 0]
        for slot in range(1, neighbours.shape[1]):
            d_w[neighbours[i, slot]] -= U[i, slot] * innovation + R[i, slot] * solved


@step
def whitened_log_prior(U: Array, innovations: Floats, elasticities: Floats, growth: float) -> float:
    """Return the log prior of u: that of w, plus the log Jacobian of `rescale`."""
    total = 0.0
    for i in range(len(elasticities)):
        squared_diagonal = U[i, 0] * U[i, 0] / (1 + elasticities[i] * growth)
        total += math.log(squared_diagonal) - innovations[i] * innovations[i]
    return total / 2
