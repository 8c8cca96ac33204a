"""The LKJ prior on the residual correlation, and its unconstrained parameterisation.

L is the Cholesky factor of the residual covariance. Below the diagonal, entry (k, l) of `y` is the
inverse tanh of the partial correlation of factors k and l, given the factors before l.
"""

import math

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.compile import step


def lkj_powers(eta: float, size: int) -> Floats:
    """Return, for each column, the power of 1 - tanh(y)² in the LKJ density with its Jacobian."""
    return eta + (size - 2 - np.arange(size)) / 2


@step
def constrain_cholesky(y: Floats, sds: Floats, L: Floats) -> None:
    """Write the lower triangle of L."""
    for k in range(len(sds)):
        remaining = sds[k]
        for column in range(k):
            L[k, column] = remaining * math.tanh(y[k, column])
            remaining /= math.cosh(y[k, column])
        L[k, k] = remaining


def unconstrain_cholesky(L: Floats) -> Floats:
    """Return y."""
    remaining = np.sqrt(np.cumsum(L[:, ::-1] ** 2, axis=1))[:, ::-1]
    y = np.zeros_like(L)
    for k in range(1, len(L)):
        y[k, :k] = np.arcsinh(L[k, :k] / remaining[k, 1 : k + 1])
    return y


@step
def lkj_log_density(y: Floats, L: Floats, powers: Floats, d_L: Floats, d_y: Floats) -> float:
    """Return the log prior of y. Write to `d_y` its gradient, plus the chain rule from `d_L`."""
    total = 0.0
    for k in range(len(L)):
        later, squares = d_L[k, k] * L[k, k], L[k, k] * L[k, k]
        for column in range(k - 1, -1, -1):
            partial = math.tanh(y[k, column])
            direct = d_L[k, column] * math.sqrt(squares * (1 - partial * partial))
            d_y[k, column] = direct - partial * (later + 2 * powers[column])
            total += powers[column] * math.log1p(-partial * partial)
            later += d_L[k, column] * L[k, column]
            squares += L[k, column] * L[k, column]
    return total
