"""What a fitted selection model holds."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.weights import Weighting
from leanfit.annealing.families.base import Family, Response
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
class Inference:
    """What is known of the uncertainty of a model in which nothing was selected.

    Attributes
    ----------
    method : str
        "model" for the inverse information. For the sandwich, its reason: "groups",
        "relative weights", "overdispersion" or "free scale". With no covariance, the reason for
        that: "no likelihood", "ridge", "separation", "saturated", "singular" or "too many".
    covariance : ndarray of shape (K * (1 + k), K * (1 + k)), optional
        For each output in turn, of the intercept and the selected features, in the units of X and
        y. An absent intercept has 0, and an aliased column NaN.
    degrees_of_freedom : float
        Of Student's t; infinite for the normal law.
    dispersion, log_likelihood, aic : float
        NaN where they do not apply. The dispersion is Pearson's.
    separating : ndarray of int
        Under separation, columns that cause it.
    """

    method: str
    covariance: Floats | None = None
    degrees_of_freedom: float = np.inf
    dispersion: float = np.nan
    log_likelihood: float = np.nan
    aic: float = np.nan
    separating: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))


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
        The standard deviation of any prior on each effect, as when the loss had no minimum.
    aliased : ndarray of int
        The columns that were included, or needed to reach k, but are combinations of others.
        Those of a selected term are among the selected, with the coefficient 0.
    parameters : dict
        The family's `fitted_parameters`, such as Cox's baseline hazard.
    checksum : float
        The sum of the selected columns' screening scores, by which a refit knows the same rows.
    eta : float, optional
        The gradient solver's step.
    trace : Trace, optional
    inference : Inference, optional
        Only if nothing was selected.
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
    checksum: float
    eta: float | None
    trace: Trace | None
    inference: Inference | None = None

    @property
    def size(self) -> int:
        """The number of terms."""
        return len(self.terms)

    def linpred(self, columns: Any) -> Floats:
        """Return the (K, n) linear predictor, without offset, given the selected columns of X."""
        return (columns @ self.coefs.T).T + self.intercepts[:, None]


class Sampling(NamedTuple):
    """How the weights were read, and for each row of positive weight the number of any group."""

    weighting: Weighting
    clusters: Ints | None

    @property
    def n_groups(self) -> int | None:
        """The number of groups, if there are any."""
        return None if self.clusters is None else int(self.clusters.max()) + 1


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """The numbers of training rows, groups, events and in each class; the `included` columns."""

    n_rows: float
    n_groups: int | None
    n_events: float | None
    class_counts: Array | None
    included: Ints

    @classmethod
    def of(cls, response: Response, sampling: Sampling, included: Ints) -> Self:
        """Count a row as often as it occurs, and so once if its weight is relative."""
        family, class_counts = response.family, None
        if sampling.weighting.kind == "relative":
            family = replace(family, weights=1.0 * (family.weights > 0))
        if response.labels is not None and response.strata is not None:
            is_counted = family.weights > 0
            class_counts = np.bincount(response.strata[is_counted], family.weights[is_counted])
        return cls(
            float(family.weights.sum()),
            sampling.n_groups,
            family.event_share,
            class_counts,
            included,
        )


@dataclass(frozen=True, eq=False)
class SelectionState:
    """A fitted estimator. Its `labels` are the classes, or the names of several responses."""

    family: type[Family]
    labels: Array | None
    needs_offset: bool
    weighting: Weighting
    terms: Terms | None
    solution: Solution
    # Files of format 1 do not record it.
    sample: TrainingSample | None = None


def overall(coefs: Floats) -> Floats:
    """Reduce (K, columns) coefficients to one a column: itself, or the norm of several."""
    return coefs[0] if len(coefs) == 1 else np.linalg.norm(coefs, axis=0)
