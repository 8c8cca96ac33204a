"""The reported fit on a chosen support, in double precision and without the search ridge."""

from dataclasses import replace
from typing import Any

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.dense import DenseWorkingSet
from leanfit.annealing.solvers.dual import Dual, prefers_dual
from leanfit.annealing.solvers.factorisation import COLLINEAR
from leanfit.annealing.solvers.newton import (
    EXACT,
    ONE_EXACT_STEP,
    NewtonOptions,
    minimise,
)
from leanfit.annealing.solvers.objective import Fit, Objective, zero_padded
from leanfit.annealing.solvers.separation import minimum_if_any

# One step solves a quadratic; the others repair its rounding.
_QUADRATIC = NewtonOptions(steps=10, gain=1e-6, is_accurate=True)
# Where a loss is flat at its minimum, this much ridge picks the smallest coefficients.
_TIE_BREAK = 1e-8
# That ridge only broke a tie if its penalty or the loss is below the first of these, and a step
# without it changes no linear predictor by the second.
_NEGLIGIBLE, _UNMOVED = 1e-6, 1e-4


def final_fit(
    objective: Objective,
    active: Ints,
    coefs: Floats,
    spreads: Floats | float = 1.0,
    is_separated: bool = False,
) -> tuple[Fit, bool]:
    """Return the minimum and True or, if separation is proved, a fit under a weak prior and False.

    Separable classes have none: ever larger coefficients fit better, and predict worse. `spreads`
    holds each column's standard deviation without its outliers, which is the prior's scale.
    `is_separated` says that separation has been proved for some of these columns.
    """
    problem = objective.problem
    if problem.family.is_quadratic:
        return ridge_fit(objective, active, coefs, _QUADRATIC), True
    # An intercept that the loss ignores has only rounding errors to follow.
    if len(active) == 1 and not problem.family.has_intercept:
        return objective.at(active, np.zeros_like(coefs)), True
    # An outlier that the solver saw clipped can make its coefficients worse than none.
    if not objective.at(active, coefs).value <= problem.start_loss.value:
        coefs = zero_padded(problem.start.coefs, len(active))
    if problem.ridge or not len(active):
        return ridge_fit(objective, active, coefs, EXACT), True
    exact = replace(objective, family=problem.family.for_final_fit()[-1])
    if problem.family.cone is None:
        ridge = _TIE_BREAK * min(1, 4 * problem.curvature) * spreads**2
        return _smallest_minimum(exact, active, coefs, ridge), True
    if not is_separated and (minimum := minimum_if_any(exact, active, coefs, problem.family.cone)):
        return minimum, True
    precision = spreads**2 * problem.prior_precision
    return _posterior_mode(objective.with_penalty(precision), active, coefs), False


def ridge_fit(
    objective: Objective,
    active: Ints,
    coefs: Floats,
    options: NewtonOptions,
    dual: Dual | None = None,
) -> Fit:
    """Fit columns that are sure to have a minimum; in the dual, if that is given or quicker."""
    if dual is None and not prefers_dual(objective, active):
        return _minimise_stages(objective, active, coefs, options)
    dual = dual or Dual(objective, active)
    fit = _minimise_stages(dual.objective(objective), dual.active, dual.from_primal(coefs), options)
    coefs, penalties = dual.to_primal(fit.coefs), objective.penalties[active]
    return fit._replace(active=active, coefs=coefs, penalties=penalties)


def _smallest_minimum(objective: Objective, active: Ints, coefs: Floats, ridge: Any) -> Fit:
    """Minimise a loss such as the hinge, which has many minima if the classes are separable."""
    smallest = _minimise_stages(objective.with_penalty(ridge), active, coefs)
    fit = minimise(objective, objective.at(active, smallest.coefs), ONE_EXACT_STEP)
    is_slight = min(smallest.loss.value, smallest.value - smallest.loss.value) < _NEGLIGIBLE
    if is_slight and np.abs(fit.linpred - smallest.linpred).max() < _UNMOVED:
        return fit
    return _minimise_stages(objective, active, fit.coefs)


def _posterior_mode(prior: Objective, active: Ints, coefs: Floats) -> Fit:
    """Fit under `prior`, which acts on a nearly collinear column through its residual."""
    order = prior.columns[active].argsort()
    factor = prior.inverse_factor(active[order], prior.family.weights)
    is_collinear, ranks = factor.diagonal() ** 2 > COLLINEAR, order.argsort()
    if not is_collinear.any():
        return _minimise_stages(prior, active, coefs)
    # Column j of the factor gives the standardised residual of column j on those before it in X.
    basis = np.where(is_collinear, factor, np.eye(len(active)))[np.ix_(ranks, ranks)]
    rotated = DenseWorkingSet(prior.working_set.combine(active, basis.T))
    prior = replace(prior, working_set=rotated, penalties=prior.penalties[active], gram=None)
    fit = _minimise_stages(prior, np.arange(len(active)), np.linalg.solve(basis, coefs.T).T)
    return fit._replace(active=active, coefs=fit.coefs @ basis.T, penalties=0 * fit.penalties)


def _minimise_stages(
    objective: Objective, active: Ints, coefs: Floats, options: NewtonOptions = EXACT
) -> Fit:
    """Minimise each of the family's final losses, starting from the minimum of the one before."""
    for family in objective.problem.family.for_final_fit():
        stage = objective if family is objective.family else replace(objective, family=family)
        fit = minimise(stage, stage.at(active, coefs), options)
        coefs = fit.coefs
    return fit
