"""Exchanging an active column for an inactive one.

A quadratic model predicts the effect of every exchange, and a refit checks the best predictions.
docs/algorithms.md derives the formulas.
"""

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.solvers.factorisation import invert
from leanfit.annealing.solvers.newton import NewtonOptions, minimise
from leanfit.annealing.solvers.objective import Fit, Objective, largest, squared_norms

# A round tries one exchange for each active column. Unless the loss is quadratic, a large model
# gets fewer rounds, of this many columns in all, since the later ones only fit noise.
_FEWEST_ROUNDS, _MOST_ROUNDS, _COLUMNS_TRIED = 2, 30, 1000
# Exchanges are tried from the best prediction down, so a round ends after this many fail.
_MOST_REJECTIONS = 4
# Of more inactive columns, only the best this many are tried until none of them helps.
_SHORTLIST = 800
# The least share of the objective that counts as a gain.
LEAST_GAIN = 1e-5
# A predicted loss of this share of the objective may still be a gain.
_NEAR = 0.3
# A column whose Schur complement is below this share of its curvature repeats the active ones.
_REDUNDANT = 1e-4
# These only compare supports, so they stop early. One step is exact for a quadratic loss.
_REFIT, _QUADRATIC_REFIT = NewtonOptions(steps=12, gain=1e-4), NewtonOptions(steps=1, gain=0)


def refit(objective: Objective, fit: Fit, to_beat: float = np.inf) -> Fit:
    """Fit the active columns accurately enough to compare them with others."""
    options = _QUADRATIC_REFIT if objective.family.is_quadratic else _REFIT
    return minimise(objective, fit, options, to_beat)


def exchange(objective: Objective, fit: Fit, among: Ints | None = None) -> Fit:
    """Improve a refitted `fit` by exchanges within the working set, or the indices `among`."""
    allowed = objective.all_indices if among is None else among
    tried, is_inactive = allowed, np.zeros(len(objective.columns), dtype=bool)
    rounds = max(_COLUMNS_TRIED // max(1, len(fit.active)), _FEWEST_ROUNDS)
    for _ in range(_MOST_ROUNDS if objective.family.is_quadratic else min(rounds, _MOST_ROUNDS)):
        is_inactive[:], is_inactive[tried], is_inactive[fit.active] = False, True, False
        if not is_inactive.any() or len(fit.active) == objective.n_fixed:
            break
        inactive, before = is_inactive.nonzero()[0], fit
        model = _QuadraticModel(objective, fit, inactive)
        fit = _exchange_round(objective, fit, inactive, model)
        if fit is before and tried is allowed:
            break
        if fit is before:
            tried = allowed
        elif tried is allowed and len(inactive) > _SHORTLIST:
            shortlist = largest(-model.changes[objective.n_fixed :].min(axis=0), _SHORTLIST)
            tried = np.concatenate([before.active, inactive[shortlist]])
    return fit


def _exchange_round(
    objective: Objective, fit: Fit, inactive: Ints, model: "_QuadraticModel"
) -> Fit:
    """Try each active column's best exchange, in order of predicted gain."""
    best, least_gain, rejections = model.changes.min(axis=1), LEAST_GAIN * fit.value, 0
    for leaving in objective.n_fixed + best[objective.n_fixed :].argsort(kind="stable"):
        if not best[leaving] < -least_gain or rejections == _MOST_REJECTIONS:
            break
        entering = int(model.changes[leaving].argmin())
        if inactive[entering] in fit.active:
            continue
        trial = _try_exchange(objective, fit, inactive, model, (leaving, entering))
        fit, rejections = trial, rejections + (trial is fit)
    return fit


def try_near_misses(objective: Objective, fit: Fit) -> Fit:
    """Try the few best exchanges even if they are predicted to lose a little.

    A quadratic model misjudges the exchange of a strong column, as of a count for its logarithm.
    """
    for _ in range(_MOST_ROUNDS):
        inactive, before = np.setdiff1d(objective.all_indices, fit.active), fit
        model = _QuadraticModel(objective, fit, inactive)
        changes = model.changes[objective.n_fixed :].ravel()
        for at in changes.argsort(kind="stable")[:_MOST_REJECTIONS]:
            if fit is before and changes[at] < _NEAR * fit.value:
                leaving, entering = divmod(int(at), len(inactive))
                pair = objective.n_fixed + leaving, entering
                fit = _try_exchange(objective, fit, inactive, model, pair)
        if fit is before:
            break
    return fit


def _try_exchange(
    objective: Objective, fit: Fit, inactive: Ints, model: "_QuadraticModel", pair: tuple[int, int]
) -> Fit:
    """Return the refit after a `pair` has left and entered, or `fit` itself if that is no worse."""
    active, to_beat = fit.active.copy(), fit.value * (1 - LEAST_GAIN)
    active[pair[0]] = inactive[pair[1]]
    trial = refit(objective, objective.at(active, model.exchanged(fit.coefs, *pair)), to_beat)
    if not trial.value < to_beat:
        return fit
    objective.record(trial)
    return trial


class _QuadraticModel:
    """The second-order expansion of the objective about a fit, whose Hessian is H.

    Attributes
    ----------
    inverse : ndarray of shape (active, active)
        The inverse of H.
    regressions : ndarray of shape (active, inactive)
        The coefficients of each inactive column on the active ones.
    schur : ndarray of shape (inactive,)
        Each inactive column's Schur complement; infinite if the column is redundant.
    gradients : ndarray of shape (K, inactive)
    removal_gradients : ndarray of shape (K, active)
        The gradient that each active column would have if it left and the others were refitted.
    changes : ndarray of shape (active, inactive)
        The change of the objective under each exchange.
    """

    def __init__(self, objective: Objective, fit: Fit, inactive: Ints) -> None:
        working_set, curvature = objective.working_set, fit.loss.curvature
        self.inverse = invert(objective.hessian(fit))
        cross = working_set.cross(fit.active, inactive, curvature)
        self.regressions = u = self.inverse @ cross
        own = working_set.power_sums(curvature, 2)[inactive]
        schur = own - np.einsum("ij,ij->j", cross, u)
        schur[schur <= _REDUNDANT * own] = np.inf
        self.schur = schur + objective.penalties[inactive]
        self.gradients = g = working_set.correlate(inactive, fit.loss.gradient)
        self.removal_gradients = r = -fit.coefs / self.inverse.diagonal()
        v, r_squared = self.inverse.diagonal()[:, None], squared_norms(r)[:, None]
        # Once i has left, j has the gradient g + u r and the Schur complement schur + u² / v.
        squared_gradients = u * (2 * r.T @ g + u * r_squared) + squared_norms(g)
        self.changes = (r_squared * v - squared_gradients / (self.schur + u**2 / v)) / 2

    def exchanged(self, coefs: Floats, leaving: int, entering: int) -> Floats:
        """Return the model's minimiser, with the entering column in the leaving one's place."""
        u, v = self.regressions[leaving, entering], self.inverse[leaving, leaving]
        direction = self.inverse[leaving] / v
        gradient = self.gradients[:, entering] + u * self.removal_gradients[:, leaving]
        entered = -gradient / (self.schur[entering] + u**2 / v)
        coefs = coefs - coefs[:, leaving, None] * direction
        coefs -= entered[:, None] * (self.regressions[:, entering] - u * direction)
        coefs[:, leaving] = entered
        return coefs
