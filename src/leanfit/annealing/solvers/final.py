"""The reported fit on a chosen support, in double precision and without the search ridge."""

from dataclasses import replace

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.dense import DenseWorkingSet
from leanfit.annealing.solvers import separation
from leanfit.annealing.solvers.newton import COLLINEAR, NewtonOptions, inverse_factor, minimise
from leanfit.annealing.solvers.objective import Fit, Objective, zero_padded

_EXACT = NewtonOptions(steps=100, gain=1e-13, inner_steps=200, inner_gain=1e-6, is_exact=True)
_ONE_STEP = _EXACT._replace(steps=1)
# Conjugate gradients can stop before a direction whose curvature an outlier overstates.
# Only a standardised coefficient above `_HUGE` can hide one, and gets this further step.
_HUGE = 1e3
_POLISH = _ONE_STEP._replace(inner_gain=1e-14)
_QUADRATIC = NewtonOptions(steps=10, gain=1e-6, is_exact=True)
# Most fits converge within the first of these numbers of Newton steps. Separated ones never do.
_STEPS_BETWEEN_TESTS = (8, 8, _EXACT.steps)
# Where a loss is flat at its minimum, this much ridge picks the smallest coefficients.
_TIE_BREAK = 1e-8
# That ridge only broke a tie if its penalty or the loss is below the first of these, and a step
# without it changes no linear predictor by the second.
_NEGLIGIBLE, _UNMOVED = 1e-6, 1e-4
# With no minimum, the fit is the mode under this prior deviation of a standardised coefficient.
PRIOR_SD = 2.5


def final_fit(
    objective: Objective, active: Ints, coefs: Floats, spreads: Floats | float = 1.0
) -> tuple[Fit, bool]:
    """Return the minimum and True or, if there is none, a fit under a weak prior and False.

    Separable classes have none: ever larger coefficients fit better, and predict worse. `spreads`
    holds each column's standard deviation without its outliers, which is the prior's scale.
    """
    problem = objective.problem
    if problem.family.is_quadratic:
        return minimise(objective, objective.at(active, coefs), _QUADRATIC), True
    # An outlier that the solver saw clipped can make its coefficients worse than none.
    if not objective.at(active, coefs).value <= problem.start_loss.value:
        coefs = zero_padded(problem.start.coefs, len(active))
    if problem.ridge or not len(active):
        return _minimise_stages(objective, active, coefs), True
    if problem.family.cone is None:
        return _smallest_minimum(objective, active, coefs, spreads), True
    minimum = _minimum_if_any(objective, active, coefs)
    if minimum is not None:
        return minimum, True
    return _posterior_mode(objective, active, coefs, spreads), False


def _posterior_mode(
    objective: Objective, active: Ints, coefs: Floats, spreads: Floats | float
) -> Fit:
    """Fit under the weak prior, which acts on a nearly collinear column through its residual."""
    problem = objective.problem
    precision = spreads**2 / (problem.n_rows * PRIOR_SD**2 * problem.family.loss_scale)
    prior = replace(objective, penalties=problem.penalties(objective.columns, precision))
    basis = _residual_basis(objective, active)
    if basis is None:
        return _minimise_stages(prior, active, coefs)
    working_set, columns = (
        DenseWorkingSet(objective.working_set.combine(active, basis.T)),
        objective.columns[active],
    )
    rotated = replace(
        prior, columns=columns, working_set=working_set, penalties=prior.penalties[active]
    )
    fit = _minimise_stages(rotated, rotated.all_indices, np.linalg.solve(basis, coefs.T).T)
    return fit._replace(active=active, coefs=fit.coefs @ basis.T, penalties=0 * fit.penalties)


def _residual_basis(objective: Objective, active: Ints) -> Floats | None:
    """Map each column that those before it in X nearly determine to its standardised residual."""
    order = objective.columns[active].argsort()
    factor = inverse_factor(objective.working_set, active[order], objective.family.weights, 0.0)
    is_collinear = factor.diagonal() ** 2 > COLLINEAR
    if not is_collinear.any():
        return None
    ranks = order.argsort()
    return np.where(is_collinear, factor, np.eye(len(active)))[np.ix_(ranks, ranks)]


def _minimise_stages(objective: Objective, active: Ints, coefs: Floats) -> Fit:
    """Minimise each of the family's final losses, starting from the minimum of the one before."""
    for family in objective.problem.family.for_final_fit():
        stage = replace(objective, family=family)
        fit = minimise(stage, stage.at(active, coefs), _EXACT)
        coefs = fit.coefs
    return fit


def _smallest_minimum(
    objective: Objective, active: Ints, coefs: Floats, spreads: Floats | float
) -> Fit:
    """Minimise a loss such as the hinge, which has many minima if the classes are separable."""
    problem = objective.problem
    ridge = _TIE_BREAK * min(1, 4 * problem.curvature) * spreads**2
    penalised = replace(objective, penalties=problem.penalties(objective.columns, ridge))
    smallest = _minimise_stages(penalised, active, coefs)
    free = replace(objective, family=problem.family.for_final_fit()[-1])
    fit = minimise(free, free.at(active, smallest.coefs), _ONE_STEP)
    is_slight = min(smallest.loss.value, smallest.value - smallest.loss.value) < _NEGLIGIBLE
    if is_slight and np.abs(fit.linpred - smallest.linpred).max() < _UNMOVED:
        return fit
    return _minimise_stages(objective, active, fit.coefs)


def _minimum_if_any(objective: Objective, active: Ints, coefs: Floats) -> Fit | None:
    """Run Newton's method until there is a certificate that a minimum exists, or that none does."""
    objective = replace(objective, family=objective.problem.family.for_final_fit()[-1])
    fit = objective.at(active, coefs)
    for n_steps in _STEPS_BETWEEN_TESTS:
        for _ in range(n_steps):
            if separation.separates_completely(objective, fit):
                return None
            fit, before = minimise(objective, fit, _ONE_STEP), fit
            if has_converged := before.value - fit.value <= _EXACT.gain * abs(fit.value):
                break
        if has_converged and separation.certifies_minimum(objective, fit):
            return minimise(objective, fit, _POLISH) if np.abs(fit.coefs).max() > _HUGE else fit
        if separation.certifies_separation(objective, fit):
            return None
        if has_converged:
            break
    return None if separation.is_separated(objective, fit) else fit
