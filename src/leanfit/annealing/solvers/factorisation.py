"""Solving with a Hessian, and a factorisation that tolerates collinear columns."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.base import WorkingSet

# Of more columns, forming the inverse costs more than it saves over one output's solves.
_FEW_COLUMNS = 40
# Beyond about this variance inflation, a slight ridge hides a column's own contribution.
COLLINEAR = 1e3
# Up to this variance inflation, the Gram matrix in double precision keeps six digits.
_MOST_INFLATION = 1e9
# This share of each column's norm, about its rounding, keeps the factor invertible.
_FLOOR, _LEAST_NORM = 1e-15, 1e-15
# A QR update reads 8 MB of rows, in LAPACK's usual panels of columns.
_VALUES_PER_BATCH, _PANEL = 2**20, 32


def solve(hessian: Floats, gradient: Floats) -> Floats:
    """Return the Newton step of each output. On small systems LAPACK is far quicker than NumPy."""
    if not hessian.size:
        return gradient
    _, step, failed = lapack.dposv(hessian.T, gradient.T, lower=True)
    # Rounding in single precision can leave a Hessian slightly indefinite.
    return np.ascontiguousarray((np.linalg.solve(hessian, gradient.T) if failed else step).T)


def solver(hessian: Floats, n_outputs: int) -> Callable[[Floats], Floats]:
    """Return `solve` for one Hessian and many gradients."""
    if n_outputs == 1 and len(hessian) > _FEW_COLUMNS:
        factor, failed = lapack.dpotrf(hessian.T, lower=True, clean=False)
        if not failed:
            return partial(_substitute, factor)
    inverse = invert(hessian)
    return lambda gradient: gradient @ inverse


def _substitute(factor: Floats, gradient: Floats) -> Floats:
    # LAPACK's own routine copies the factor, which takes longer than solving for one vector.
    halfway = blas.dtrsv(factor, gradient[0], lower=True)
    return blas.dtrsv(factor, halfway, lower=True, trans=1, overwrite_x=True)[None]


def invert(hessian: Floats) -> Floats:
    """Return the inverse of a Hessian."""
    factor, failed = lapack.dpotrf(hessian.T, lower=True)
    if failed or not hessian.size:
        return np.linalg.inv(hessian)
    inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return inverse.T @ inverse


def inverse_factor(
    working_set: WorkingSet,
    active: Ints,
    weights: Floats,
    penalties: Floats | float,
    gram: Floats | None = None,
) -> Floats:
    """Return the upper triangle U for which U Uᵀ inverts the Gram matrix plus `penalties`.

    Forming that matrix squares the condition number. Where this loses too many digits, U comes
    from a QR decomposition of the columns themselves. A given `gram` is overwritten.
    """
    if not len(active):
        return np.empty((0, 0))
    gram = working_set.gram(active, weights) if gram is None else gram
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    diagonal += penalties
    factor, failed = lapack.dpotrf(gram)
    if not failed:
        inverse = lapack.dtrtri(factor)[0]
        if (np.einsum("ij,ij->i", inverse, inverse) * diagonal).max() < _MOST_INFLATION:
            return inverse
    floors = np.sqrt(penalties + _FLOOR**2 * np.abs(diagonal) + _LEAST_NORM**2)
    return lapack.dtrtri(qr_factor(working_set, active, weights, floors))[0]


def qr_factor(working_set: WorkingSet, active: Ints, weights: Floats, floors: Floats) -> Floats:
    """Return R of the weighted columns under a diagonal of `floors`, a batch of rows at a time."""
    rows, factor = weights.nonzero()[0], np.diag(floors)
    length = max(len(active), _VALUES_PER_BATCH // len(active))
    for start in range(0, len(rows), length):
        some = rows[start : start + length]
        block = working_set.block(active, some) * np.sqrt(weights[some])
        factor = lapack.dtpqrt(0, min(len(active), _PANEL), factor, block.T, overwrite_b=True)[0]
    return factor
