"""The second-order expansion of the objective, which predicts the effect of every exchange."""

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.annealing.designs.gram_schmidt import subtract
from leanfit.annealing.solvers.blocks import block_grams, block_products, quadratic_form, whitened
from leanfit.annealing.solvers.factorisation import invert, solve
from leanfit.annealing.solvers.objective import Fit, Objective, squared_norms

# A column whose Schur complement is below this share of its curvature repeats the active ones.
_REDUNDANT = 1e-4


class QuadraticModel:
    """The expansion about a fit whose Hessian is H.

    Attributes
    ----------
    inactive : ndarray of int
    leaving, entering : TermBlocks
        The active terms and the inactive ones.
    changes : ndarray of shape (active terms, inactive terms)
        The change of the objective and the price under each exchange; infinite if it is barred.
    """

    def __init__(self, objective: Objective, fit: Fit, inactive: Ints, price_unit: float) -> None:
        working_set, columns = objective.working_set, objective.columns
        self.inactive = inactive
        self.leaving, self.entering = objective.blocks(fit.active), objective.blocks(inactive)
        self._inverse = invert(objective.hessian(fit))
        cross = working_set.cross(fit.active, inactive, fit.loss.curvature)
        # The coefficients of each inactive column on the active ones.
        self._regressions = self._inverse @ cross
        self._schur = self._schur_complements(objective, fit, cross)
        self._gradients = working_set.correlate(inactive, fit.loss.gradient)
        # Once a term has left, with its rows b and u of these, the objective has risen by b'b / 2,
        # the gradients have fallen by b'u, and the Schur complements have gained u'u.
        self._b = whitened(self._inverse, self.leaving, np.ascontiguousarray(fit.coefs.T))
        self._u = whitened(self._inverse, self.leaving, self._regressions)
        costs = self.leaving.sums(squared_norms(self._b.T))
        costs[: objective.problem.n_fixed_terms] = np.inf
        self.changes = (costs[:, None] - self._gains()) / 2
        prices = objective.problem.grouping.exchange_prices(columns[fit.active], columns[inactive])
        self._prices = None if prices is None else prices * price_unit
        if self._prices is not None:
            self.changes += self._prices

    def price(self, leaving: int, entering: int) -> float:
        """Return what an exchange must gain to make up for a wider term."""
        return 0.0 if self._prices is None else self._prices[leaving, entering]

    def exchanged(self, fit: Fit, leaving: int, entering: int) -> tuple[Ints, Floats]:
        """Return the active columns and their minimiser, with one term in the other's place."""
        old, new = self.leaving.columns(leaving), self.entering.columns(entering)
        u, regressions = self._u[old, new], self._regressions[:, new]
        directions = solve(self._inverse[old, old], self._inverse[:, old])
        gradient = self._gradients[:, new] - self._b[old].T @ u
        step = solve(self._schur[new, : u.shape[1]] + u.T @ u, gradient)
        coefs = fit.coefs - fit.coefs[:, old] @ directions.T
        coefs += step @ (regressions - directions @ regressions[old]).T
        return (
            np.concatenate([fit.active[: old.start], self.inactive[new], fit.active[old.stop :]]),
            np.concatenate([coefs[:, : old.start], -step, coefs[:, old.stop :]], axis=1),
        )

    def outlasts(self, leaving: int, entering: int) -> bool:
        """Tell whether the other exchanges can still be made after this one."""
        old, new = self.leaving.columns(leaving), self.entering.columns(entering)
        return old.stop - old.start == new.stop - new.start and not self.leaving.margins.size

    def _schur_complements(self, objective: Objective, fit: Fit, cross: Floats) -> Floats:
        """Return each inactive term's block of H, less the part that the active ones explain."""
        blocks, curvature = self.entering, fit.loss.curvature
        own = block_grams(objective.working_set, self.inactive, curvature, blocks)
        schur = own - block_products(cross.T, self._regressions.T, blocks)
        penalties = objective.penalties[self.inactive]
        if blocks.width == 1:
            return np.where(schur > _REDUNDANT * own, schur + penalties[:, None], np.inf)
        # A term may repeat the active ones in part, so its curvature is raised instead.
        schur += _REDUNDANT * own
        rows = np.arange(len(schur))
        schur[rows, rows - np.repeat(blocks.starts[:-1], np.diff(blocks.starts))] += penalties
        return schur

    def _gains(self) -> Floats:
        """Return twice what each inactive term gains by entering after each active one has left."""
        width, gradients = self.entering.width, self._gradients
        gains = np.empty((len(self.leaving.thresholds), len(self.entering.thresholds)))
        scratch = np.empty((width, width)), np.empty((len(gradients), width)), gradients.copy()
        starts = self.leaving.starts, self.entering.starts
        _entry_gains(self._b, self._u, gradients, self._schur, *starts, scratch, gains)
        return gains


@kernel
def _entry_gains(
    b: Floats,
    u: Floats,
    gradients: Floats,
    schur: Floats,
    leaving: Ints,
    entering: Ints,
    scratch: tuple[Floats, Floats, Floats],
    gains: Floats,
) -> None:
    matrix, vectors, shifted = scratch
    for i in range(len(gains)):
        rows = slice(leaving[i], leaving[i + 1])
        _shift_gradients(gradients, b[rows], u[rows], shifted)
        for j in range(gains.shape[1]):
            first, width = entering[j], entering[j + 1] - entering[j]
            if width == 1:
                gains[i, j] = _column_gain(shifted, schur[first, 0], u[rows], first)
                continue
            _copy_term(shifted, schur, u[rows], first, width, matrix, vectors)
            gains[i, j] = quadratic_form(matrix, vectors, width)


@step
def _shift_gradients(gradients: Floats, b: Floats, u: Floats, shifted: Floats) -> None:
    for output in range(len(gradients)):
        for j in range(gradients.shape[1]):
            shifted[output, j] = gradients[output, j]
        for row in range(len(u)):
            subtract(shifted[output], b[row, output], u[row])


@step
def _column_gain(gradients: Floats, schur: float, u: Floats, column: int) -> float:
    squared_gradient = 0.0
    for output in range(len(gradients)):
        squared_gradient += gradients[output, column] ** 2
    for row in range(len(u)):
        schur += u[row, column] ** 2
    return squared_gradient / schur


@step
def _copy_term(
    gradients: Floats,
    schur: Floats,
    u: Floats,
    first: int,
    width: int,
    matrix: Floats,
    vectors: Floats,
) -> None:
    """Copy a term's gradients to `vectors`, and its Schur complement with u'u to `matrix`."""
    for a in range(width):
        for output in range(len(gradients)):
            vectors[output, a] = gradients[output, first + a]
        for c in range(a, width):
            matrix[a, c] = schur[first + a, c]
        for row in u:
            subtract(matrix[a, a:width], -row[first + a], row[first + a : first + width])
