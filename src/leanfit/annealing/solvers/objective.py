"""A selection problem, and its penalised loss on a working set of columns.

The working set is a copy of the few columns of X that a solver is considering. Those in the current
model are active, and the others inactive. `columns` always holds positions in X, and `active`
indices into a working set. `linpred` is the linear predictor, of shape (K, n) for K outputs.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.compile import kernel
from leanfit._core.progress import Progress
from leanfit.annealing.designs.base import INTERCEPT, StandardisedDesign, WorkingSet
from leanfit.annealing.designs.centred import CentredWorkingSet
from leanfit.annealing.families.base import Family, Loss
from leanfit.annealing.solvers.factorisation import inverse_factor
from leanfit.annealing.solvers.grouping import Grouping, TermBlocks, count_past_ties

# A line search multiplies its step by this until the objective does not rise.
_SHRINK = 0.4
# Where no row is on the parabola of a sharp hinge, a Newton step can be 1e15 times too long.
_MOST_SHRINKS = 45
# A relative rise this small is rounding, which must not block the last steps of Newton's method.
_ROUNDING = 1e-13
# Hessian diagonals grow by these shares, which exceed the rounding of single and double precision.
_DIAGONAL_JITTER = {4: 2e-6, 8: 1e-13}
# Keeps the Hessian invertible for a column with no curvature and no penalty.
_TINY = 1e-30
# The standard deviation of the weak prior on a standardised coefficient.
PRIOR_SD = 2.5


class Support(NamedTuple):
    """Columns of the design, the fixed ones first, and their (K, columns) coefficients."""

    columns: Ints
    coefs: Floats


@dataclass(frozen=True)
class Problem:
    """Minimise the loss plus ``ridge * sum((coefs / units)**2)`` over supports of a given size.

    A size counts terms: the fixed ones too, and so the intercept.

    Attributes
    ----------
    design, family
    y_centres, y_scales : ndarray of shape (K,)
        They take the linear predictor back to the units of y.
    n_rows : float
        The effective number of rows.
    fixed : ndarray of int
        The intercept, if there is one, and the included features.
    candidates : ndarray of int
        The other features that may enter, in order of their terms.
    grouping : Grouping
    ridge : float
    units : ndarray of float, one for each column
        A standardised coefficient over its unit is on the scale that the user penalises.
    typical_unit : float, optional
        Their median, unless they are all 1.
    start : Support
        The fixed columns before any fitting.
    start_loss : Loss
    screening : ndarray of float, one for each feature
        Its squared gradient at the start, under the family's surrogate if it has one.
    spares_included : bool
        Whether the included features have the weak prior in place of a stronger ridge.
    steps : list of Support, optional
        If given, the solver appends each step.
    """

    design: StandardisedDesign
    family: Family
    y_centres: Floats
    y_scales: Floats
    n_rows: float
    fixed: Ints
    candidates: Ints
    grouping: Grouping
    ridge: float
    units: Floats
    typical_unit: float | None
    start: Support
    start_loss: Loss
    screening: Floats
    spares_included: bool
    progress: Progress = False
    steps: list[Support] | None = None

    @property
    def curvature(self) -> float:
        """The mean curvature of the loss at the start: the scale of every ridge we add."""
        return float(self.start_loss.curvature.sum())

    @property
    def is_standardised(self) -> bool:
        """Whether the ridge acts on standardised coefficients."""
        return self.typical_unit is None

    @property
    def relative_ridge(self) -> float:
        """The curvature that the ridge adds to a typical column, as a share of the loss's."""
        return 2 * self.ridge / (self.curvature * (self.typical_unit or 1.0) ** 2)

    @property
    def prior_precision(self) -> float:
        """The curvature that the weak prior adds to a standardised column."""
        return 1 / (self.n_rows * PRIOR_SD**2 * self.family.loss_scale)

    @property
    def usable(self) -> Ints:
        """The fixed columns, and then the candidates."""
        return np.append(self.fixed, self.candidates)

    @property
    def has_intercept(self) -> bool:
        """Whether the first fixed column is the intercept."""
        return INTERCEPT in self.fixed[:1].tolist()

    @property
    def start_linpred(self) -> Floats:
        """The linear predictor before any fitting."""
        return self.family.offset + self.start.coefs.sum(axis=1, keepdims=True)

    @property
    def deviance_scale(self) -> float:
        """The factor that restores the deviance's units; 1 for responses on different scales."""
        scale = self.y_scales[0]
        return self.family.loss_scale * float(scale**2) if (self.y_scales == scale).all() else 1.0

    @property
    def n_fixed_terms(self) -> int:
        """The size of the smallest model."""
        return self.grouping.count(self.fixed)

    @property
    def n_candidates(self) -> int:
        """The number of other terms that may enter."""
        return self.grouping.count(self.candidates)

    @property
    def n_usable(self) -> int:
        """The number of terms that a model could hold, without the intercept."""
        return self.n_fixed_terms + self.n_candidates - self.has_intercept

    @property
    def mean_width(self) -> float:
        """The mean number of columns of the terms that may enter."""
        return max(1, len(self.candidates) / max(1, self.n_candidates))

    def are_outside(self, some: Ints, columns: Ints) -> Bools:
        """Tell which of `some` columns are not among `columns`."""
        is_outside = np.ones(len(self.units), dtype=bool)
        is_outside[columns] = False
        return is_outside[some]

    def candidates_beside(self, columns: Ints) -> Ints:
        """Return the candidates that are not among `columns`."""
        return self.candidates[self.are_outside(self.candidates, columns)]

    def screened(self, count: int, kept: Ints) -> Ints:
        """Return the columns `kept`, and those of the `count` other terms of largest gradient."""
        others = self.candidates_beside(kept) if len(kept) > len(self.fixed) else self.candidates
        scores = self.screening[others]
        count = count_past_ties(self.grouping.worth(others, scores), count)
        return np.append(kept, others[self.grouping.best(others, scores, count)])

    def restricted_to(self, columns: Ints) -> Self:
        """Return the problem with no fixed column or candidate but these."""
        is_kept = np.isin(self.fixed, columns)
        start = Support(self.fixed[is_kept], self.start.coefs.compress(is_kept, axis=1))
        candidates = self.candidates[np.isin(self.candidates, columns)]
        return replace(self, fixed=start.columns, candidates=candidates, start=start)

    def gather(self, columns: Ints, dtype: DTypeLike) -> WorkingSet:
        """Copy some columns to a working set, centred within the family's blocks if it has any."""
        if (blocks := self.family.row_blocks) is None:
            return self.design.gather(columns, dtype)
        return CentredWorkingSet(self.design, columns, dtype, blocks, self.family.weights)

    def penalties(self, columns: Ints, extra: Floats | float = 0.0) -> Floats:
        """Return the second derivative of each column's penalty, with `extra` added."""
        penalties = 2 * self.ridge / self.units[columns] ** 2
        if self.spares_included:
            is_included = np.isin(columns, self.fixed)
            penalties[is_included] = np.minimum(penalties[is_included], self.prior_precision)
        return (penalties + extra) * (columns != INTERCEPT)


def screening_gradient(family: Family, linpred: Floats, loss: Loss) -> Floats:
    """Return the gradient of the family's surrogate at `linpred`, or else that of its `loss`."""
    surrogate = family.surrogate()
    return (loss if surrogate is None else surrogate.evaluate(linpred)).gradient


def squared_norms(coefs: Floats) -> Floats:
    """Return each column's sum of squares over the outputs."""
    squares = coefs * coefs
    return squares[0] if len(coefs) == 1 else squares.sum(axis=0)


class Fit(NamedTuple):
    """Coefficients of the active columns, fixed ones first, and the objective's value there."""

    active: Ints
    coefs: Floats
    linpred: Floats
    penalties: Floats
    loss: Loss
    value: float


@dataclass(frozen=True)
class Objective:
    """The loss plus half of `penalties` times the squared coefficients, on a working set.

    The working set holds `columns`, of which the first `n_fixed` are always active. If it is
    given, `gram` is the Gram matrix of them all under the family's weights.
    """

    problem: Problem
    family: Family
    columns: Ints
    working_set: WorkingSet
    penalties: Floats
    n_fixed: int
    jitter: float
    gram: Floats | None = None

    @classmethod
    def on(cls, problem: Problem, columns: Ints, dtype: DTypeLike = np.float64) -> Self:
        """Copy `columns` of the design to a working set, under the user's ridge."""
        working_set, penalties = problem.gather(columns, dtype), problem.penalties(columns)
        n_fixed, jitter = len(problem.fixed), _DIAGONAL_JITTER[np.dtype(dtype).itemsize]
        return cls(problem, problem.family, columns, working_set, penalties, n_fixed, jitter)

    def with_penalty(self, extra: Floats | float) -> Self:
        """Add `extra` to each of the user's λ in ½Σλβ², except the intercept's."""
        return replace(self, penalties=self.problem.penalties(self.columns, extra))

    def with_gram(self) -> Self:
        """Form the Gram matrix of the whole working set, for several fits or tests to share."""
        return replace(self, gram=self.working_set.gram(self.all_indices, self.family.weights))

    @cached_property
    def all_indices(self) -> Ints:
        """The indices of the whole working set."""
        return np.arange(len(self.columns))

    def indices_of(self, columns: Ints) -> Ints:
        """Return the indices in the working set of some columns of the design."""
        order = self.columns.argsort()
        return order[self.columns.searchsorted(columns, sorter=order)]

    def size(self, indices: Ints) -> int:
        """Count the terms in some of the working set."""
        return self.problem.grouping.count(self.columns[indices])

    def blocks(self, indices: Ints) -> TermBlocks:
        """Describe the terms in some of the working set."""
        return self.problem.grouping.blocks(self.columns[indices])

    def price_unit(self, fit: Fit) -> float:
        """Return the fall of the objective that is as likely by chance as 1 in log likelihood."""
        problem, loss, dispersion = self.problem, fit.loss, 1.0
        if problem.grouping.terms and self.family.task == "regression":
            observed = np.vdot(loss.gradient / self.family.weights, loss.gradient)
            expected = len(loss.gradient) * loss.curvature.sum()
            left = max(1 - len(fit.active) / problem.n_rows, 1 / problem.n_rows)
            dispersion = max(float(observed / (expected * left)), _TINY)
        return dispersion / (problem.n_rows * (1 + problem.relative_ridge))

    def at(self, active: Ints, coefs: Floats) -> Fit:
        """Evaluate the objective."""
        linpred = self.family.offset + self.working_set.combine(active, coefs)
        return self.at_linpred(active, coefs, linpred, self.penalties[active])

    def at_linpred(self, active: Ints, coefs: Floats, linpred: Floats, penalties: Floats) -> Fit:
        """Evaluate the objective where the linear predictor is known."""
        loss = self.family.evaluate(linpred)
        value = loss.value + _penalty(coefs, penalties)
        return Fit(active, coefs, linpred, penalties, loss, value)

    def stepped(self, fit: Fit, step: Floats, image: Floats) -> Fit:
        """Subtract `step`, whose effect on the linear predictor is `image`."""
        return self.at_linpred(fit.active, fit.coefs - step, fit.linpred - image, fit.penalties)

    def gradient(self, fit: Fit) -> Floats:
        """Return the gradient in the coefficients."""
        gradient = self.working_set.correlate(fit.active, fit.loss.gradient)
        gradient += fit.penalties * fit.coefs
        return gradient

    def hessian(self, fit: Fit, *, rough: bool = False) -> Floats:
        """Return the working Hessian, which all outputs share.

        A `rough` one may give each row the mean curvature, as a quadratic loss does anyway.
        """
        if self.gram is not None and (rough or self.family.is_quadratic):
            hessian = self.gram.take(fit.active, 0).take(fit.active, 1) * fit.loss.curvature.sum()
        else:
            hessian = self.working_set.gram(fit.active, fit.loss.curvature)
        _add_to_diagonal(hessian, fit.penalties, self.jitter)
        return hessian

    def inverse_factor(
        self, active: Ints, weights: Floats, penalties: Floats | float = 0.0
    ) -> Floats:
        """Return the upper triangle U for which U Uᵀ inverts a penalised Gram matrix."""
        gram = None
        if self.gram is not None and weights is self.family.weights:
            gram = self.gram.take(active, 0).take(active, 1)
        return inverse_factor(self.working_set, active, weights, penalties, gram)

    def line_search(self, fit: Fit, step: Floats, image: Floats | None = None) -> Fit:
        """Subtract `step`, shortened until the objective does not rise."""
        image = self.working_set.combine(fit.active, step) if image is None else image
        ceiling = fit.value + _ROUNDING * abs(fit.value)
        for _ in range(_MOST_SHRINKS):
            if (moved := self.stepped(fit, step, image)).value <= ceiling:
                return moved
            step, image = _SHRINK * step, _SHRINK * image
        return fit

    def support(self, fit: Fit) -> Support:
        """Express a fit in the columns of the design."""
        return Support(self.columns[fit.active], fit.coefs)

    def record(self, fit: Fit) -> None:
        """Add a step to the trace, if one is kept."""
        if self.problem.steps is not None:
            self.problem.steps.append(Support(self.columns[fit.active], fit.coefs.copy()))


@kernel
def _penalty(coefs: Floats, penalties: Floats) -> float:
    total = 0.0
    for output in range(len(coefs)):
        for j in range(len(penalties)):
            total += penalties[j] * coefs[output, j] * coefs[output, j]
    return total / 2


@kernel
def _add_to_diagonal(hessian: Floats, penalties: Floats, jitter: float) -> None:
    for j in range(len(penalties)):
        hessian[j, j] += jitter * hessian[j, j] + penalties[j] + _TINY


def information_criterion(objective: Objective, fit: Fit) -> float:
    """Return half the risk inflation criterion: n·loss, plus about log p for each term."""
    problem, n_outputs, loss = objective.problem, len(fit.coefs), fit.loss.value
    if problem.family.is_quadratic:
        loss = n_outputs * np.log(max(loss, 1e-12)) / 2
    penalty = np.log(len(problem.screening) / problem.mean_width) + n_outputs - 1
    price = problem.grouping.price(objective.columns[fit.active])
    return float(problem.n_rows * loss + penalty * objective.size(fit.active) + price)


def zero_padded(coefs: Floats, size: int) -> Floats:
    """Pad coefficients with zeros to `size` columns."""
    return np.hstack([coefs, np.zeros((len(coefs), size - coefs.shape[1]))])


def ordered_union(*groups: Ints) -> Ints:
    """Join groups of columns, keeping the first mention of each."""
    return np.fromiter(dict.fromkeys(np.concatenate(groups).tolist()), dtype=np.intp)
