"""What a fitted selection model holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.weights import Weighting
from leanfit.annealing.families.base import Family
from leanfit.annealing.terms import Terms


@dataclass(frozen=True, eq=False)
class Trace:
    """The coefficients after each step of a solver.

    Attributes
    ----------
    effects : scipy.sparse.csr_array of shape (n_steps, n_features)
        Each coefficient times its column's standard deviation; with several responses or classes,
        the norm over them. A feature has an entry while it is in the model.
    """

    effects: Any

    @property
    def counts(self) -> Ints:
        """The number of features in the model after each step."""
        return np.diff(self.effects.indptr)


@dataclass(frozen=True, eq=False)
class Solution:
    """A sparse linear predictor, in the units of X and y.

    Attributes
    ----------
    selected : ndarray of shape (k,)
        Sorted positions of columns.
    terms : ndarray of int
        The sorted numbers of their terms; without the option `terms`, the same.
    term_effects : ndarray of float
        The effect of a term of one column, and else the norm of its orthonormal columns' effects.
    coefs, effects : ndarray of shape (K, k)
        The coefficients, and the same times each column's standard deviation.
    intercepts : ndarray of shape (K,)
    deviance : float
        Twice the mean loss of the training rows.
    prior_sd : float, optional
        If the loss had no minimum, the standard deviation of the prior on each effect.
    aliased : ndarray of int
        The columns that were included, or needed to reach k, but are combinations of others.
        Those of a selected term are among the selected, with the coefficient 0.
    parameters : dict
        The family's `fitted_parameters`, such as Cox's baseline hazard.
    eta : float, optional
        The gradient solver's step.
    trace : Trace, optional
    """

    selected: Ints
    terms: Ints
    term_effects: Floats
    coefs: Floats
    effects: Floats
    intercepts: Floats
    deviance: float
    prior_sd: float | None
    aliased: Ints
    parameters: dict[str, Any]
    eta: float | None
    trace: Trace | None

    @property
    def size(self) -> int:
        """The number of terms."""
        return len(self.terms)

    def linpred(self, columns: Any) -> Floats:
        """Return the (K, n) linear predictor, without offset, given the selected columns of X."""
        return (columns @ self.coefs.T).T + self.intercepts[:, None]


@dataclass(frozen=True, eq=False)
class SelectionState:
    """A fitted estimator. Its `labels` are the classes, or the names of several responses."""

    family: type[Family]
    labels: Array | None
    needs_offset: bool
    weighting: Weighting
    terms: Terms | None
    solution: Solution


def overall(coefs: Floats) -> Floats:
    """Reduce (K, columns) coefficients to one a column: itself, or the norm of several."""
    return coefs[0] if len(coefs) == 1 else np.linalg.norm(coefs, axis=0)
