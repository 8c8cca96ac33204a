"""The reported fit on a chosen support, in double precision and free of the search's ridge."""

from dataclasses import replace

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.solvers.newton import Effort, minimise
from leanfit.annealing.solvers.objective import Fit, Objective

_EXACT = Effort(steps=100, gain=1e-13, inner_steps=200, inner_gain=1e-6, separates_links=True)
_QUADRATIC = Effort(steps=10, gain=1e-6)
# This much ridge keeps coefficients finite while we learn whether the loss has a minimum.
_TETHER = 1e-8
# Freed from it, such a fit moves some link by about 1 with each Newton step.
_RUNAWAY, _SETTLED = 0.5, 1e-4
# The fit is then the mode under this prior deviation of a standardised coefficient.
PRIOR_SD = 2.5
# A column that keeps less than this share of its variance repeats the columns before it.
_REDUNDANT = 1e-9


def final_fit(objective: Objective, members: Ints, coefs: Floats) -> tuple[Fit, bool]:
    """Return the minimum and True or, if there is none, a fit under a weak prior and False.

    Separable classes have none: ever larger coefficients fit better, and predict worse.
    """
    problem = objective.problem
    if problem.loss.is_quadratic:
        return minimise(objective, objective.at(members, coefs), _QUADRATIC), True
    tether = problem.penalties(objective.columns, _TETHER * min(1, 4 * problem.curvature))
    start = coefs
    for loss in problem.loss.for_final_fit():
        tethered = replace(objective, loss=loss, penalties=tether)
        held = minimise(tethered, tethered.at(members, coefs), _EXACT)
        coefs = held.coefs
    free = replace(tethered, penalties=objective.penalties)
    freed = minimise(free, free.at(members, coefs), _EXACT._replace(steps=1))
    moved = np.abs(freed.link - held.link).max()
    if moved > _RUNAWAY:
        prior = problem.penalties(objective.columns, 1 / (problem.n_rows * PRIOR_SD**2))
        steadied = replace(free, penalties=prior)
        return minimise(steadied, steadied.at(members, start), _EXACT), False
    return (freed if moved < _SETTLED else minimise(free, freed, _EXACT)), True


def redundant_columns(objective: Objective, members: Ints) -> Ints:
    """Return the removable members that are linear combinations of earlier ones."""
    gram = objective.pool.gram(members, objective.loss.weights)
    gram.flat[:: len(gram) + 1] += _REDUNDANT / 100
    is_redundant = np.linalg.cholesky(gram).diagonal() ** 2 < _REDUNDANT
    is_redundant[: objective.n_fixed] = False
    return objective.columns[members[is_redundant]]
