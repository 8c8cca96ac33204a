"""A triangular factor of a Gram matrix that stays accurate for nearly collinear columns."""

from typing import cast

import numpy as np
from scipy.linalg import lapack

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.interfaces import Pool

# Beyond about this variance inflation, a slight ridge hides a column's own contribution.
COLLINEAR = 1e3
# Up to this variance inflation, the Gram matrix in double precision keeps six digits.
_MOST_INFLATION = 1e9
# This share of each column's norm, about its rounding, keeps the factor invertible.
_FLOOR, _LEAST_NORM = 1e-15, 1e-15
_VALUES_PER_BLOCK = 2**20


def inverse_factor(pool: Pool, members: Ints, weights: Floats, penalties: Floats | float) -> Floats:
    """Return the upper triangle U for which U Uᵀ inverts the Gram matrix plus `penalties`.

    Forming that matrix squares the condition number. Where this loses too many digits, U comes
    from a QR decomposition of the columns themselves.
    """
    if not len(members):
        return np.empty((0, 0))
    gram = pool.gram(members, weights)
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    diagonal += penalties
    factor, failed = lapack.dpotrf(gram)
    if not failed:
        inverse = lapack.dtrtri(factor)[0]
        if (np.einsum("ij,ij->i", inverse, inverse) * diagonal).max() < _MOST_INFLATION:
            return inverse
    floors = np.sqrt(penalties + _FLOOR**2 * np.abs(diagonal) + _LEAST_NORM**2)
    return lapack.dtrtri(qr_factor(pool, members, weights, floors))[0]


def qr_factor(pool: Pool, members: Ints, weights: Floats, floors: Floats) -> Floats:
    """Return R of the weighted columns under a diagonal of `floors`, a block of rows at a time."""
    rows, factor = weights.nonzero()[0], np.diag(floors)
    length = max(len(members), _VALUES_PER_BLOCK // len(members))
    for start in range(0, len(rows), length):
        some = rows[start : start + length]
        block = pool.block(members, some) * np.sqrt(weights[some])
        factor = cast(Floats, np.linalg.qr(np.vstack([factor, block.T]), mode="r"))
    return factor
