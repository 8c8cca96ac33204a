"""A solver's result in the user's units."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.standardised import INTERCEPT
from leanfit.annealing.losses.cox import Cox
from leanfit.annealing.losses.multinomial import Multinomial
from leanfit.annealing.solvers.objective import Fit, Objective
from leanfit.annealing.solvers.problem import Problem, Support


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

    @classmethod
    def of(cls, problem: Problem, steps: list[Support]) -> Self:
        """Gather the steps that a solver recorded."""
        features, values = [np.empty(0, dtype=int)], [np.empty(0)]
        for columns, coefs in steps:
            is_feature = columns != INTERCEPT
            features.append(columns[is_feature])
            values.append(overall(coefs * problem.link_scales[:, None])[is_feature])
        starts = np.cumsum([len(step) for step in features])
        entries = np.concatenate(values), np.concatenate(features), starts
        return cls(sparse.csr_array(entries, shape=(len(steps), len(problem.screening))))


@dataclass(frozen=True, eq=False)
class Solution:
    """A fitted sparse model.

    Attributes
    ----------
    selected : ndarray of shape (k,)
        Sorted positions.
    coefs, effects : ndarray of shape (K, k)
        The coefficients, and the same times each column's standard deviation.
    intercepts : ndarray of shape (K,)
    deviance : float
        Twice the mean loss of the training rows.
    has_minimum : bool
        False if the loss would go on falling as the coefficients grew, so a prior holds them.
    aliased : ndarray of int
        The columns that were included, or needed to reach k, but are combinations of others.
    baseline : pair of ndarray, optional
        For Cox's model, the times of events and the log cumulative hazard there.
    eta : float, optional
        The gradient solver's step.
    trace : Trace, optional
    """

    selected: Ints
    coefs: Floats
    effects: Floats
    intercepts: Floats
    deviance: float
    has_minimum: bool
    aliased: Ints
    baseline: tuple[Floats, Floats] | None
    eta: float | None
    trace: Trace | None

    @classmethod
    def of(
        cls,
        objective: Objective,
        fit: Fit,
        has_minimum: bool,
        aliased: Ints,
        eta: float | None,
        trace: Trace | None,
    ) -> Self:
        """Take a final fit back to the units of X and y."""
        problem, columns = objective.problem, objective.columns[fit.members]
        scaled = fit.coefs * problem.link_scales[:, None]
        if isinstance(problem.loss, Multinomial):
            # The loss is blind to what all classes share, so rounding can collect there.
            scaled -= scaled.mean(axis=0)
        is_intercept = columns == INTERCEPT
        order = columns.argsort()[is_intercept.sum() :]
        selected, effects = columns[order], scaled.take(order, axis=1)
        coefs = effects * problem.design.factors[selected]
        intercepts = (
            problem.link_centres + scaled @ is_intercept - coefs @ problem.design.centres[selected]
        )
        baseline = None
        if isinstance(problem.loss, Cox):
            baseline, intercepts = problem.loss.baseline(fit.link - intercepts), np.zeros(1)
        deviance = 2 * fit.point.value * deviance_unit(problem)
        return cls(
            selected,
            coefs,
            effects,
            intercepts,
            deviance,
            has_minimum,
            aliased,
            baseline,
            eta,
            trace,
        )

    def link(self, columns: Any) -> Floats:
        """Return the (K, n) link, without any offset, given the selected columns of X."""
        return (columns @ self.coefs.T).T + self.intercepts[:, None]


def overall(coefs: Floats) -> Floats:
    """Reduce (K, columns) coefficients to one a column: itself, or the norm of several."""
    return coefs[0] if len(coefs) == 1 else np.linalg.norm(coefs, axis=0)


def deviance_unit(problem: Problem) -> float:
    """Return the factor that restores a deviance; responses scaled apart share no unit."""
    scales = problem.link_scales
    return problem.loss.unit * float(scales[0] ** 2) if (scales == scales[0]).all() else 1.0
