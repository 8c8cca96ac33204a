"""The reported fit on a chosen support, in double precision and free of the search's ridge."""

from dataclasses import replace

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.dense_pool import DensePool
from leanfit.annealing.losses.recession import Cone
from leanfit.annealing.solvers import separation
from leanfit.annealing.solvers.factor import COLLINEAR, inverse_factor
from leanfit.annealing.solvers.newton import Effort, minimise
from leanfit.annealing.solvers.objective import Fit, Objective

_EXACT = Effort(steps=100, gain=1e-13, inner_steps=200, inner_gain=1e-6, is_exact=True)
_ONE_STEP = _EXACT._replace(steps=1)
# Conjugate gradients can stop before a direction whose curvature an outlier overstates.
# Only a standardised coefficient above `_HUGE` can hide one, and gets this further step.
_HUGE = 1e3
_POLISH = _ONE_STEP._replace(inner_gain=1e-14)
_QUADRATIC = Effort(steps=10, gain=1e-6, is_exact=True)
# Most fits converge within the first of these runs of Newton steps; separated ones only slow down.
_RUNS = (8, 8, _EXACT.steps)
# Where a loss is flat at its minimum, this much ridge picks the smallest coefficients.
_TIE_BREAK = 1e-8
# It did nothing else if it or the loss is below the first of these, and a step without it moves no
# link by the second.
_NEGLIGIBLE, _SETTLED = 1e-6, 1e-4
# With no minimum, the fit is the mode under this prior deviation of a standardised coefficient.
PRIOR_SD = 2.5


def final_fit(
    objective: Objective, members: Ints, coefs: Floats, spreads: Floats
) -> tuple[Fit, bool]:
    """Return the minimum and True or, if there is none, a fit under a weak prior and False.

    Separable classes have none: ever larger coefficients fit better, and predict worse. `spreads`
    holds the deviation of each pooled column without its outliers, on which the prior acts.
    """
    problem = objective.problem
    if problem.loss.is_quadratic:
        return minimise(objective, objective.at(members, coefs), _QUADRATIC), True
    coefs = _safe_start(objective, members, coefs)
    if problem.ridge or not len(members):
        return _minimise_in_turn(objective, members, coefs), True
    if problem.loss.cone is None:
        return _smallest_minimum(objective, members, coefs, spreads), True
    minimum = _minimum_if_any(objective, members, coefs, problem.loss.cone)
    if minimum is not None:
        return minimum, True
    return _posterior_mode(objective, members, coefs, spreads), False


def _posterior_mode(objective: Objective, members: Ints, coefs: Floats, spreads: Floats) -> Fit:
    """Fit under the weak prior, which acts on a nearly collinear column through its residual."""
    problem = objective.problem
    precision = spreads**2 / (problem.n_rows * PRIOR_SD**2 * problem.loss.unit)
    prior = replace(objective, penalties=problem.penalties(objective.columns, precision))
    basis = _residual_basis(objective, members)
    if basis is None:
        return _minimise_in_turn(prior, members, coefs)
    pool, columns = DensePool(objective.pool.combine(members, basis.T)), objective.columns[members]
    rotated = replace(prior, columns=columns, pool=pool, penalties=prior.penalties[members])
    fit = _minimise_in_turn(rotated, rotated.everyone, np.linalg.solve(basis, coefs.T).T)
    return fit._replace(members=members, coefs=fit.coefs @ basis.T, penalties=0 * fit.penalties)


def _residual_basis(objective: Objective, members: Ints) -> Floats | None:
    """Map each column that those before it in X nearly determine to its standardised residual."""
    order = objective.columns[members].argsort()
    factor = inverse_factor(objective.pool, members[order], objective.loss.weights, 0.0)
    is_collinear = factor.diagonal() ** 2 > COLLINEAR
    if not is_collinear.any():
        return None
    ranks = order.argsort()
    return np.where(is_collinear, factor, np.eye(len(members)))[np.ix_(ranks, ranks)]


def _safe_start(objective: Objective, members: Ints, coefs: Floats) -> Floats:
    """Keep the solver's coefficients, unless an outlier that it did not see makes them worse."""
    problem, empty = objective.problem, np.zeros_like(coefs)
    empty[:, : objective.n_fixed] = problem.start.coefs
    return coefs if objective.at(members, coefs).value <= problem.start_point.value else empty


def _minimise_in_turn(objective: Objective, members: Ints, coefs: Floats) -> Fit:
    for loss in objective.problem.loss.for_final_fit():
        stage = replace(objective, loss=loss)
        fit = minimise(stage, stage.at(members, coefs), _EXACT)
        coefs = fit.coefs
    return fit


def _smallest_minimum(objective: Objective, members: Ints, coefs: Floats, spreads: Floats) -> Fit:
    """Minimise a loss such as the hinge, which has many minima if the classes are separable."""
    problem = objective.problem
    ridge = _TIE_BREAK * min(1, 4 * problem.curvature) * spreads**2
    penalised = replace(objective, penalties=problem.penalties(objective.columns, ridge))
    smallest = _minimise_in_turn(penalised, members, coefs)
    free = replace(objective, loss=problem.loss.for_final_fit()[-1])
    fit = minimise(free, free.at(members, smallest.coefs), _ONE_STEP)
    is_slight = min(smallest.point.value, smallest.value - smallest.point.value) < _NEGLIGIBLE
    if is_slight and np.abs(fit.link - smallest.link).max() < _SETTLED:
        return fit
    return _minimise_in_turn(objective, members, fit.coefs)


def _minimum_if_any(objective: Objective, members: Ints, coefs: Floats, cone: Cone) -> Fit | None:
    """Run Newton's method until there is a certificate that a minimum exists, or that none does."""
    objective = replace(objective, loss=objective.problem.loss.for_final_fit()[-1])
    fit = objective.at(members, coefs)
    for n_steps in _RUNS:
        for _ in range(n_steps):
            if separation.separates_completely(objective, fit, cone):
                return None
            fit, before = minimise(objective, fit, _ONE_STEP), fit
            if has_converged := before.value - fit.value <= _EXACT.gain * abs(fit.value):
                break
        if has_converged and separation.certifies_minimum(objective, fit, cone):
            return minimise(objective, fit, _POLISH) if np.abs(fit.coefs).max() > _HUGE else fit
        if separation.certifies_separation(objective, fit, cone):
            return None
        if has_converged:
            break
    return None if separation.is_separated(objective, fit, cone) else fit
