"""Deciding whether a loss has a minimum on some columns.

It has none exactly if some coefficients are a direction of recession: they leave no margin of the
loss's cone negative, and some positive. By Stiemke's lemma there are none exactly if positive
weights make the contrasts of the cone orthogonal to all the columns. A fit nearly always supplies
one of these two certificates, and a linear programme decides the rest.
"""

from bisect import bisect_left
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit.annealing.families.base import Cone, Loss
from leanfit.annealing.solvers.grouping import largest
from leanfit.annealing.solvers.newton import (
    EXACT,
    ONE_EXACT_STEP,
    NewtonOptions,
    minimise,
    newton_step,
)
from leanfit.annealing.solvers.objective import Fit, Objective, squared_norms, zero_padded

# Most fits converge within the first of these numbers of Newton steps. Separated ones never do.
_STEPS_BETWEEN_TESTS = (8, 8, EXACT.steps)
# Conjugate gradients can stop before a direction whose curvature an outlier overstates. Only a
# standardised coefficient above this can hide one, and gets this further step.
_HUGE, _POLISH = 1e3, ONE_EXACT_STEP._replace(inner_gain=1e-14)
_SOLVE = NewtonOptions(steps=1, gain=0, inner_steps=300, inner_gain=1e-12, is_accurate=True)
# Every weight of the certificate is raised to this share of their scale: far above rounding, and
# too little to move a fit that has a minimum.
_LEAST_WEIGHT = 1e-6
# The same for a certificate whose weights must also absorb the error of a Newton step.
_RAISED_WEIGHT, _SOLVE_CLOSELY = 1e-4, _SOLVE._replace(inner_gain=1e-16)
# A margin within this share of the coefficients' total size is 0 but for rounding.
_ROUNDING = 1e-12
# One this many times larger is clearly positive.
_CLEAR = 1e3
# Newton's method soon takes the margins of separated rows past this, and leaves most others below.
_SEPARATED_MARGIN = 5.0
# Each projection gains about six digits, or finds more margins that must be 0.
_MOST_PROJECTIONS = 8
# The linear programme meets its constraints to this tolerance.
_FEASIBILITY = 1e-7
# It starts with this many constraints for each unknown, and adds as many while any is violated.
_CONSTRAINTS_PER_UNKNOWN = 10
# Of more columns that separate together, it would take long to find which are needed.
_MOST_PRUNED = 30
# With several classes and more coefficients, testing each column takes seconds, so none is named.
_MOST_TESTED = 300


def minimum_if_any(objective: Objective, active: Ints, coefs: Floats, cone: Cone) -> Fit | None:
    """Run Newton's method until there is a certificate that a minimum exists, or that none does."""
    fit = objective.at(active, coefs)
    for n_steps in _STEPS_BETWEEN_TESTS:
        for _ in range(n_steps):
            if _separates_completely(objective, fit, cone):
                return None
            fit, before = minimise(objective, fit, ONE_EXACT_STEP), fit
            if has_converged := before.value - fit.value <= EXACT.gain * abs(fit.value):
                break
        if has_converged and _certifies_minimum(objective, fit, cone):
            return minimise(objective, fit, _POLISH) if np.abs(fit.coefs).max() > _HUGE else fit
        if _projects_to_recession(objective, fit, cone, fit.coefs, _SEPARATED_MARGIN):
            return None
        if has_converged:
            break
    coefs = _largest_total_margin(objective, fit, cone)
    return None if _projects_to_recession(objective, fit, cone, coefs, 10 * _FEASIBILITY) else fit


def separating_columns(objective: Objective, fit: Fit) -> Ints:
    """Return the active columns that separate alone, and a few that do so together, if any do.

    `fit` is that under the weak prior, whose largest coefficients are the first suspects.
    """
    if len(fit.coefs) > 1 and fit.coefs.size > _MOST_TESTED:
        return fit.active[:0]
    problem, n_kept = objective.problem, int(objective.problem.has_intercept)
    cone = objective.family.cone
    assert cone is not None

    def separate(columns: list[int]) -> bool:
        active = np.array([*fit.active[:n_kept], *columns], dtype=np.intp)
        start = zero_padded(problem.start.coefs[:, :n_kept], len(active))
        return bool(columns) and minimum_if_any(objective, active, start, cone) is None

    ranked = fit.active[n_kept:][np.argsort(-squared_norms(fit.coefs)[n_kept:])].tolist()
    alone = [column for column in ranked if separate([column])]
    others = [column for column in ranked if column not in alone]
    if not separate(others):
        return np.array(alone, dtype=np.intp)
    together = others[: bisect_left(range(len(others)), True, key=lambda n: separate(others[:n]))]
    for column in together[::-1] if len(together) <= _MOST_PRUNED else ():
        if separate(fewer := [each for each in together if each != column]):
            together = fewer
    return np.array(alone + together, dtype=np.intp)


def _separates_completely(objective: Objective, fit: Fit, cone: Cone) -> bool:
    return _margins(objective, fit, cone, fit.coefs).min() > _ROUNDING * np.abs(fit.coefs).sum()


def _certifies_minimum(objective: Objective, fit: Fit, cone: Cone) -> bool:
    """Tell whether the gradient near `fit` gives the positive weights of Stiemke's lemma.

    Its own weights can underflow, so the smallest are raised and orthogonality is restored.
    """
    if (multipliers := cone.multipliers) is None:
        return _newton_step_certifies(objective, fit, cone)
    working_set, active, loss = objective.working_set, fit.active, fit.loss
    scale = np.abs(loss.gradient).sum() + loss.curvature.sum()
    least, (weights, factor) = _LEAST_WEIGHT * scale / len(cone.upper), _whitening(objective, fit)

    def is_positive_after_projection(gradient: Floats) -> bool:
        coefs = working_set.correlate(active, gradient) @ factor @ factor.T
        projected = gradient - weights * working_set.combine(active, coefs)
        if (blocks := objective.family.row_blocks) is not None:
            # Each block acts as an intercept of its own.
            sums, totals = (np.bincount(blocks, each)[blocks] for each in (projected[0], weights))
            projected -= sums * np.divide(weights, totals, np.zeros(len(blocks)), where=totals > 0)
        # Much larger weights would bring rounding errors as large as `least`.
        size = max(np.abs(gradient).sum(), np.abs(projected).sum())
        return bool(size < 2 * scale and multipliers(projected).min() > least / 2)

    shortfalls = np.maximum(least - multipliers(loss.gradient), 0)
    raised = loss.gradient - cone.contrast_sum(shortfalls)
    if is_positive_after_projection(raised):
        return True
    # Least squares changes all weights alike. A Newton step changes each in proportion to itself.
    step = newton_step(objective, fit, working_set.correlate(active, raised), _SOLVE)
    change = working_set.combine(active, step)
    raised -= loss.hessian_times(change) if loss.hessian_times else loss.curvature * change
    return is_positive_after_projection(raised)


def _newton_step_certifies(objective: Objective, fit: Fit, cone: Cone) -> bool:
    """Do the same for logs of sums of exponentials, without finding the weights.

    A Newton step multiplies each by 1 less a difference of its changes, so a small one keeps them
    positive. All are first raised by more than it takes to restore orthogonality afterwards.
    """
    working_set, active, loss = objective.working_set, fit.active, fit.loss
    assert loss.hessian_times is not None
    least = _RAISED_WEIGHT * loss.curvature.sum() / len(cone.upper)
    raised = loss.gradient - cone.contrast_sum(np.full(len(cone.upper), least))
    step = newton_step(objective, fit, working_set.correlate(active, raised), _SOLVE_CLOSELY)
    change, (weights, factor) = working_set.combine(active, step), _whitening(objective, fit)
    left = working_set.correlate(active, raised - loss.hessian_times(change)) @ factor @ factor.T
    correction = np.abs(working_set.combine(active, left)[0]) @ weights
    return bool(np.ptp(change[0, weights > 0]) < 1 / 2 and correction < least)


def _margins(objective: Objective, fit: Fit, cone: Cone, coefs: Floats) -> Floats:
    return cone.margins(objective.working_set.combine(fit.active, coefs))


def _whitening(objective: Objective, fit: Fit) -> tuple[Floats, Floats]:
    """Return equal weights for the rows that matter, and the columns' inverse factor under them."""
    weights = objective.family.informative_weights
    # A projection keeps each block's sum at 0 only under the weights that centred its columns.
    counted = weights > 0 if objective.family.row_blocks is None else weights
    weights = counted / counted.sum()
    return weights, objective.inverse_factor(fit.active, weights)


def _projects_to_recession(
    objective: Objective, fit: Fit, cone: Cone, coefs: Floats, least: float
) -> bool:
    """Bring margins below `least` to 0, and tell whether others remain and none is negative."""
    margins = _margins(objective, fit, cone, coefs)
    is_zero = margins < least
    for _ in range(_MOST_PROJECTIONS):
        if is_zero.all() or not margins.max() > least:
            return False
        rounding = _ROUNDING * np.abs(coefs).sum()
        if margins.min() >= -rounding and margins.max() > _CLEAR * rounding:
            return True
        coefs = coefs - _projection_step(objective, fit, cone, margins, is_zero)
        margins = _margins(objective, fit, cone, coefs)
        is_zero |= margins < 0
    return False


def _projection_step(
    objective: Objective, fit: Fit, cone: Cone, margins: Floats, is_zero: Bools
) -> Floats:
    """Return the smallest change of coefficients that reproduces the margins that should be 0."""
    weights = is_zero / is_zero.sum()
    gradient, degrees = cone.contrast_sum(weights * margins), cone.degrees(weights)

    def hessian_times(change: Floats) -> Floats:
        return cone.contrast_sum(weights * cone.margins(change))

    squares = Loss(0.0, gradient, degrees.mean(axis=0), hessian_times)
    # The system is singular. This ridge exceeds the rounding of its right side, and no more.
    ridge = _ROUNDING * np.sqrt(weights @ margins**2) / margins.max()
    projection = fit._replace(loss=squares, penalties=np.full(len(fit.active), ridge))
    gradient = objective.working_set.correlate(fit.active, gradient)
    return newton_step(objective, projection, gradient, _SOLVE)


def _largest_total_margin(objective: Objective, fit: Fit, cone: Cone) -> Floats:
    """Maximise the sum of the margins with none negative, over bounded, whitened coefficients."""
    factor = _whitening(objective, fit)[1]
    mean_contrast = cone.contrast_sum(np.full(len(cone.upper), 1 / len(cone.upper)))
    gains = objective.working_set.correlate(fit.active, mean_contrast) @ factor
    costs = -gains.ravel() / (np.abs(gains).max() or 1)
    count, rows_of = _CONSTRAINTS_PER_UNKNOWN * gains.size, partial(_rows, objective, fit, factor)
    pairs = largest(-_margins(objective, fit, cone, fit.coefs), count)
    while True:
        shortfalls = rows_of(cone.lower[pairs]) - rows_of(cone.upper[pairs])
        result = linprog(costs, shortfalls, np.zeros(len(pairs)), bounds=(-1, 1))
        if result.x is None:
            return np.zeros_like(gains)
        coefs = result.x.reshape(gains.shape) @ factor.T
        margins = _margins(objective, fit, cone, coefs)
        violated = np.setdiff1d(np.flatnonzero(margins < -_FEASIBILITY), pairs)
        if not len(violated):
            return coefs
        pairs = np.append(pairs, violated[largest(-margins[violated], count)])


def _rows(objective: Objective, fit: Fit, factor: Floats, entries: Ints) -> Any:
    """Return the matrix from whitened coefficients to these entries of the linear predictor."""
    (n_outputs, n_rows), size = fit.linpred.shape, len(fit.active)
    outputs, rows = np.divmod(entries, n_rows)
    values = objective.working_set.block(fit.active, rows).T @ factor
    values[outputs == n_outputs] = 0
    columns = (outputs % n_outputs * size)[:, None] + np.arange(size)
    parts = values.ravel(), columns.ravel(), size * np.arange(len(entries) + 1)
    return sparse.csr_array(parts, (len(entries), n_outputs * size))
