"""The residual covariance's Cholesky root L, in unconstrained coordinates.

Entry (k, l) below the diagonal of `partials` is the inverse tanh of a partial correlation.
"""

import math

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.compile import step


@step
def fill_root(partials: Floats, sds: Floats, root: Floats) -> None:
    """Write the lower triangle of L."""
    for k in range(len(sds)):
        remaining = sds[k]
        for column in range(k):
            root[k, column] = remaining * math.tanh(partials[k, column])
            remaining /= math.cosh(partials[k, column])
        root[k, k] = remaining


@step
def pull_back_root(
    partials: Floats, root: Floats, root_slope: Floats, powers: Floats, slope: Floats
) -> float:
    """Write the gradient in `partials`, given that in L; add and return the log of the prior."""
    log_prior = 0.0
    for k in range(len(root)):
        later, squares = root_slope[k, k] * root[k, k], root[k, k] * root[k, k]
        for column in range(k - 1, -1, -1):
            partial = math.tanh(partials[k, column])
            direct = root_slope[k, column] * math.sqrt(squares * (1 - partial * partial))
            slope[k, column] = direct - partial * (later + 2 * powers[column])
            log_prior += powers[column] * math.log1p(-partial * partial)
            later += root_slope[k, column] * root[k, column]
            squares += root[k, column] * root[k, column]
    return log_prior


def lkj_powers(eta: float, size: int) -> Floats:
    """Return, for each column, the power of 1 - partial² in the LKJ prior with its Jacobian."""
    return eta + (size - 2 - np.arange(size)) / 2


def partials_of(root: Floats) -> Floats:
    """Invert `fill_root`."""
    remaining = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1))[:, ::-1]
    partials = np.zeros_like(root)
    below = np.tril_indices(len(root), -1)
    partials[below] = np.arcsinh(root[below] / remaining[below[0], below[1] + 1])
    return partials
