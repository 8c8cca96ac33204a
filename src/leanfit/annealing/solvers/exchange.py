"""Exchanging an active term for an inactive one.

A quadratic model predicts the effect of every exchange, and a refit checks the best predictions.
docs/algorithms.md derives the formulas.
"""

import numpy as np

from leanfit._core.arrays import Bools, Ints
from leanfit.annealing.solvers.newton import NewtonOptions, minimise
from leanfit.annealing.solvers.objective import Fit, Objective, squared_norms
from leanfit.annealing.solvers.quadratic import QuadraticModel

# A round tries one exchange for each active term. Unless the loss is quadratic, a large model
# gets fewer rounds, of this many terms in all, since the later ones only fit noise.
_FEWEST_ROUNDS, _MOST_ROUNDS, _TERMS_TRIED = 2, 30, 1000
# Exchanges are tried from the best prediction down, so a round ends after this many fail.
_MOST_REJECTIONS = 4
# Of more inactive terms, a round tries only this many: those of largest gradient.
_SHORTLIST = 800
# The least share of the objective that counts as a gain.
LEAST_GAIN = 1e-5
# A predicted loss of this share of the objective may still be a gain.
_NEAR = 0.3
# These only compare supports, so they stop early. One step is exact for a quadratic loss.
_REFIT, _QUADRATIC_REFIT = NewtonOptions(steps=12, gain=1e-4), NewtonOptions(steps=1, gain=0)


def refit(objective: Objective, fit: Fit, to_beat: float = np.inf) -> Fit:
    """Fit the active columns accurately enough to compare them with others."""
    options = _QUADRATIC_REFIT if objective.family.is_quadratic else _REFIT
    return minimise(objective, fit, options, to_beat)


def exchange(objective: Objective, fit: Fit, among: Ints | None = None) -> Fit:
    """Improve a refitted `fit` by exchanges within the working set, or the indices `among`."""
    is_allowed = np.zeros(len(objective.columns), dtype=bool)
    is_allowed[objective.all_indices if among is None else among] = True
    rounds = max(_TERMS_TRIED // max(1, objective.size(fit.active)), _FEWEST_ROUNDS)
    unit = objective.price_unit(fit)
    for _ in range(_MOST_ROUNDS if objective.family.is_quadratic else min(rounds, _MOST_ROUNDS)):
        is_inactive = is_allowed.copy()
        is_inactive[fit.active] = False
        if not is_inactive.any() or len(fit.active) == objective.n_fixed:
            break
        model = QuadraticModel(objective, fit, _shortlist(objective, fit, is_inactive), unit)
        fit, before = _exchange_round(objective, fit, model), fit
        if fit is before:
            break
    return fit


def _shortlist(objective: Objective, fit: Fit, is_inactive: Bools) -> Ints:
    inactive = is_inactive.nonzero()[0]
    if objective.size(inactive) <= _SHORTLIST:
        return inactive
    scores = squared_norms(objective.working_set.correlate(inactive, fit.loss.gradient))
    return inactive[
        objective.problem.grouping.best(objective.columns[inactive], scores, _SHORTLIST)
    ]


def _exchange_round(objective: Objective, fit: Fit, model: QuadraticModel) -> Fit:
    """Try each active term's best exchange, in order of predicted gain."""
    best, least_gain, rejections = model.changes.min(axis=1), LEAST_GAIN * fit.value, 0
    entered = set()
    for leaving in best.argsort(kind="stable").tolist():
        if not best[leaving] < -least_gain or rejections == _MOST_REJECTIONS:
            break
        if (entering := int(model.changes[leaving].argmin())) in entered:
            continue
        fit, before = _try_exchange(objective, fit, model, leaving, entering), fit
        if fit is before:
            rejections += 1
        elif model.outlasts(leaving, entering):
            entered.add(entering)
        else:
            break
    return fit


def try_doubtful_exchanges(objective: Objective, fit: Fit) -> Fit:
    """Try the few best exchanges even if they are predicted to lose a little.

    A quadratic model misjudges the exchange of a strong column, as of a count for its logarithm.
    """
    unit = objective.price_unit(fit)
    for _ in range(_MOST_ROUNDS):
        inactive = np.setdiff1d(objective.all_indices, fit.active)
        model = QuadraticModel(objective, fit, inactive, unit)
        best = model.changes.argsort(axis=None, kind="stable")[:_MOST_REJECTIONS]
        near = best[model.changes.take(best) < _NEAR * fit.value]
        pairs = zip(*np.unravel_index(near, model.changes.shape), strict=True)
        trials = (_try_exchange(objective, fit, model, *pair) for pair in pairs)
        if (better := next((each for each in trials if each is not fit), None)) is None:
            break
        fit = better
    return fit


def _try_exchange(
    objective: Objective, fit: Fit, model: QuadraticModel, leaving: int, entering: int
) -> Fit:
    """Return the refit after the exchange, or `fit` itself if that is no worse."""
    to_beat = fit.value * (1 - LEAST_GAIN) - model.price(leaving, entering)
    trial = refit(objective, objective.at(*model.exchanged(fit, leaving, entering)), to_beat)
    if not trial.value < to_beat:
        return fit
    objective.record(trial)
    return trial
