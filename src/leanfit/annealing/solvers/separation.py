"""Deciding whether a loss has a minimum on some columns.

It has none exactly if some coefficients are a direction of recession: they leave no margin of the
loss's cone negative, and some positive. By Stiemke's lemma there are none exactly if positive
weights make the contrasts of the cone orthogonal to all the columns. A fit nearly always supplies
one of these two certificates, and a linear programme decides the rest.
"""

from functools import partial
from typing import Any, cast

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit.annealing.families.base import Loss
from leanfit.annealing.families.recession import Cone
from leanfit.annealing.solvers.newton import NewtonOptions, inverse_factor, newton_step
from leanfit.annealing.solvers.objective import Fit, Objective, largest

_SOLVE = NewtonOptions(steps=1, gain=0, inner_steps=300, inner_gain=1e-12, is_exact=True)
# Every weight of the certificate is raised to this share of their scale: far above rounding, and
# too little to move a fit that has a minimum.
_LEAST_WEIGHT = 1e-6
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
# It starts with this many constraints for each unknown, and adds as many again while any is broken.
_CONSTRAINTS_PER_UNKNOWN = 10


def separates_completely(objective: Objective, fit: Fit) -> bool:
    """Tell whether the coefficients of `fit` make every margin positive."""
    return bool(_margins(objective, fit, fit.coefs).min() > _zero_margin(fit.coefs))


def certifies_minimum(objective: Objective, fit: Fit) -> bool:
    """Tell whether the gradient near `fit` gives the positive weights of Stiemke's lemma.

    Its own weights can underflow, so the smallest are raised and orthogonality is restored.
    """
    working_set, active, loss, cone = objective.working_set, fit.active, fit.loss, _cone(objective)
    scale = np.abs(loss.gradient).sum() + loss.curvature.sum()
    least, (weights, factor) = _LEAST_WEIGHT * scale / len(cone.upper), _whitening(objective, fit)

    def is_positive_after_projection(gradient: Floats) -> bool:
        coefs = working_set.correlate(active, gradient) @ factor @ factor.T
        projected = gradient - weights * working_set.combine(active, coefs)
        # Much larger weights would bring rounding errors as large as `least`.
        return bool(
            np.abs(projected).sum() < 2 * scale and cone.multipliers(projected).min() > least / 2
        )

    shortfalls = np.maximum(least - cone.multipliers(loss.gradient), 0)
    raised = loss.gradient - cone.contrast_sum(shortfalls)
    if is_positive_after_projection(raised):
        return True
    # Least squares changes all weights alike. A Newton step changes each in proportion to itself.
    change = working_set.combine(
        active, newton_step(objective, fit, working_set.correlate(active, raised), _SOLVE)
    )
    raised -= loss.hessian_times(change) if loss.hessian_times else loss.curvature * change
    return is_positive_after_projection(raised)


def certifies_separation(objective: Objective, fit: Fit) -> bool:
    """Tell whether the part of the coefficients that keeps growing is a direction of recession."""
    return _projects_to_recession(objective, fit, fit.coefs, _SEPARATED_MARGIN)


def is_separated(objective: Objective, fit: Fit) -> bool:
    """Decide by the linear programme, whose answer is then checked to rounding error."""
    coefs = _largest_total_margin(objective, fit)
    return _projects_to_recession(objective, fit, coefs, 10 * _FEASIBILITY)


def _cone(objective: Objective) -> Cone:
    return cast(Cone, objective.problem.family.cone)


def _margins(objective: Objective, fit: Fit, coefs: Floats) -> Floats:
    return _cone(objective).margins(objective.working_set.combine(fit.active, coefs))


def _zero_margin(coefs: Floats) -> float:
    return _ROUNDING * float(np.abs(coefs).sum())


def _whitening(objective: Objective, fit: Fit) -> tuple[Floats, Floats]:
    """Return equal weights for the rows that matter, and the columns' inverse factor under them."""
    counted = objective.family.informative_weights > 0
    weights = counted / counted.sum()
    return weights, inverse_factor(objective.working_set, fit.active, weights, 0.0)


def _projects_to_recession(objective: Objective, fit: Fit, coefs: Floats, least: float) -> bool:
    """Bring margins below `least` to 0, and tell whether others remain and none is negative."""
    margins = _margins(objective, fit, coefs)
    is_zero = margins < least
    for _ in range(_MOST_PROJECTIONS):
        if is_zero.all() or not margins.max() > least:
            return False
        if margins.min() >= -_zero_margin(coefs) and margins.max() > _CLEAR * _zero_margin(coefs):
            return True
        coefs = coefs - _projection_step(objective, fit, margins, is_zero)
        margins = _margins(objective, fit, coefs)
        is_zero |= margins < 0
    return False


def _projection_step(objective: Objective, fit: Fit, margins: Floats, is_zero: Bools) -> Floats:
    """Return the smallest change of coefficients that reproduces the margins that should be 0."""
    cone, weights = _cone(objective), is_zero / is_zero.sum()
    gradient, degrees = cone.contrast_sum(weights * margins), cone.degrees(weights)

    def hessian_times(change: Floats) -> Floats:
        return cone.contrast_sum(weights * cone.margins(change))

    squares = Loss(0.0, gradient, degrees.mean(axis=0), hessian_times)
    # The system is singular. This ridge exceeds the rounding of its right side, and no more.
    ridge = _ROUNDING * np.sqrt(weights @ margins**2) / margins.max()
    projection = fit._replace(loss=squares, penalties=np.full(len(fit.active), ridge))
    gradient = objective.working_set.correlate(fit.active, gradient)
    return newton_step(objective, projection, gradient, _SOLVE)


def _largest_total_margin(objective: Objective, fit: Fit) -> Floats:
    """Maximise the sum of the margins with none negative, over bounded, whitened coefficients."""
    cone, factor = _cone(objective), _whitening(objective, fit)[1]
    mean_contrast = cone.contrast_sum(np.full(len(cone.upper), 1 / len(cone.upper)))
    gains = objective.working_set.correlate(fit.active, mean_contrast) @ factor
    count, rows_of = _CONSTRAINTS_PER_UNKNOWN * gains.size, partial(_rows, objective, fit, factor)
    pairs = largest(-_margins(objective, fit, fit.coefs), count)
    while True:
        shortfalls = rows_of(cone.lower[pairs]) - rows_of(cone.upper[pairs])
        result = linprog(
            -gains.ravel() / (np.abs(gains).max() or 1),
            shortfalls,
            np.zeros(len(pairs)),
            bounds=(-1, 1),
        )
        if result.x is None:
            return np.zeros_like(gains)
        coefs = result.x.reshape(gains.shape) @ factor.T
        margins = _margins(objective, fit, coefs)
        broken = np.setdiff1d(np.flatnonzero(margins < -_FEASIBILITY), pairs)
        if not len(broken):
            return coefs
        pairs = np.append(pairs, broken[largest(-margins[broken], count)])


def _rows(objective: Objective, fit: Fit, factor: Floats, entries: Ints) -> Any:
    """Return the matrix from whitened coefficients to these entries of the linear predictor."""
    (n_outputs, n_rows), size = fit.linpred.shape, len(fit.active)
    outputs, rows = np.divmod(entries, n_rows)
    values = (
        objective.working_set.block(fit.active, rows).T @ factor * (outputs < n_outputs)[:, None]
    )
    columns = (outputs % n_outputs * size)[:, None] + np.arange(size)
    starts = size * np.arange(len(entries) + 1)
    return sparse.csr_array(
        (values.ravel(), columns.ravel(), starts), (len(entries), n_outputs * size)
    )
