"""The dual form of a ridge fit, which has one unknown for each row instead of each column.

Under a ridge the coefficients are a combination of the rows of Z. So with Z Zᵀ = L Lᵀ, the columns
of L give the same linear predictors at the same penalty as the many columns of Z.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas, lapack

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.dense import DenseWorkingSet
from leanfit.annealing.solvers.objective import Objective

# Forming L repays itself from this many columns for each row.
_COLUMNS_PER_ROW = 1.5
# Under a smaller relative ridge, the rounding of Z Zᵀ would show in the coefficients.
_LEAST_RIDGE = 1e-6


def prefers_dual(objective: Objective, active: Ints) -> bool:
    """Tell whether a fit of these columns has a dual form, and is quicker in it."""
    problem = objective.problem
    is_wide = len(active) - objective.n_fixed > _COLUMNS_PER_ROW * len(objective.family.weights)
    return is_wide and problem.is_standardised and problem.relative_ridge > _LEAST_RIDGE


class Dual:
    """The columns of L for some active columns. The fixed ones, whose penalties differ, stay.

    Attributes
    ----------
    active : ndarray of int
        The indices of all the columns of the dual objective.
    """

    def __init__(self, objective: Objective, active: Ints) -> None:
        self._n_fixed = n_fixed = objective.n_fixed
        self._block = block = objective.working_set.block(active[n_fixed:])
        # This fills only the lower triangle, so the factor is 0 above it.
        gram = blas.dsyrk(1.0, block.T, lower=True)
        # Centring and repeated rows make Z Zᵀ singular, so pivot, and stop at its rank.
        factor, pivots, rank, _ = lapack.dpstrf(gram, lower=True, overwrite_a=True)
        lower, self._rows = factor[:, :rank], pivots[:rank] - 1
        self._triangle = np.asfortranarray(lower[:rank])
        columns = np.empty((n_fixed + rank, len(pivots)))
        columns[:n_fixed] = objective.working_set.block(active[:n_fixed])
        columns[n_fixed:, pivots - 1] = lower.T
        self._working_set, self.active = DenseWorkingSet(columns), np.arange(len(columns))

    def objective(self, primal: Objective) -> Objective:
        """Return the same objective, on the columns of L."""
        penalties = np.full(len(self.active), primal.penalties[-1])
        penalties[: self._n_fixed] = primal.penalties[: self._n_fixed]
        return replace(primal, working_set=self._working_set, penalties=penalties, gram=None)

    def from_primal(self, coefs: Floats) -> Floats:
        """Return the coefficients of L that give the same linear predictor as `coefs`."""
        linpred = (coefs[:, self._n_fixed :] @ self._block).take(self._rows, axis=1)
        solved = lapack.dtrtrs(self._triangle, linpred.T, lower=True)[0]
        return self._with_fixed(coefs, solved.T)

    def to_primal(self, coefs: Floats) -> Floats:
        """Return the smallest coefficients of Z that give the same linear predictor as `coefs`."""
        solved = lapack.dtrtrs(self._triangle, coefs[:, self._n_fixed :].T, lower=True, trans=1)[0]
        multiples = np.zeros((len(coefs), self._block.shape[1]))
        multiples[:, self._rows] = solved.T
        return self._with_fixed(coefs, multiples @ self._block.T)

    def _with_fixed(self, old: Floats, penalised: Floats) -> Floats:
        return np.ascontiguousarray(np.concatenate([old[:, : self._n_fixed], penalised], axis=1))
