"""From training data to solutions: pose the problem, choose supports, and fit them."""

from dataclasses import replace

import numpy as np

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.compile import announced_compilation
from leanfit._core.errors import TooFewRowsError, quoted
from leanfit._core.threads import serial_blas
from leanfit.annealing.data import TrainingData
from leanfit.annealing.designs.standardised import INTERCEPT, Design, standardise
from leanfit.annealing.rounding import SMALLEST_SPREAD
from leanfit.annealing.settings import Settings
from leanfit.annealing.solution import Solution
from leanfit.annealing.solvers.final import final_fit
from leanfit.annealing.solvers.problem import Problem, Support, guide_point
from leanfit.annealing.supports import Choice, choose_supports

MOST_FEATURES = 2000


@allow_overflow
def pose(data: TrainingData, settings: Settings, rows: Ints) -> Problem:
    """Standardise `rows` of the data, in one pass over X that also checks it."""
    if len(rows) < 2:
        raise TooFewRowsError("There is only 1 sample to fit. Selecting features takes at least 2.")
    has_intercept = settings.fit_intercept
    loss, centres, scales = data.loss.on(rows).standardised(has_intercept, settings.standardize)
    _check_response_scales(data, scales)
    fixed = np.append(INTERCEPT, settings.include) if has_intercept else settings.include
    intercepts = loss.first_intercept()[:, None] * has_intercept
    point = loss.evaluate(loss.offset + intercepts)
    guide = guide_point(loss, loss.offset + intercepts, point)
    design, products = _first_pass(data, rows, loss.weights, guide.gradient, has_intercept)
    varies = design.factors > 0
    is_candidate = varies.copy()
    is_candidate[INTERCEPT] = is_candidate[fixed] = is_candidate[settings.exclude] = False
    # In a fold, a column of which only tiny values are left is as good as constant.
    if len(rows) == len(data.rows):
        _check_column_spreads(data, design, settings.exclude)
    units = (
        np.ones(len(varies)) if settings.standardize else 1 / np.where(varies, design.factors, 1)
    )
    return Problem(
        design,
        loss,
        centres,
        scales,
        float(data.loss.weights[rows].sum()),
        fixed,
        is_candidate.nonzero()[0],
        settings.ridge,
        units,
        Support(fixed, intercepts * (fixed == INTERCEPT)),
        point,
        np.einsum("kp,kp->p", products, products),
        settings.progress,
    )


def _check_response_scales(data: TrainingData, scales: Floats) -> None:
    is_usable = np.isfinite(scales) & (scales > 0)
    if is_usable.all():
        return
    at, labels = int(is_usable.argmin()), data.response.labels
    name = "y" if labels is None else f"Column {quoted(labels[at])} of y"
    name += ", less the offset," * data.has_offset
    size, remedy = ("small", "Multiply") if scales[at] == 0 else ("large", "Divide")
    scaled = "both" if data.has_offset else "it"
    raise ValueError(f"{name} has values too {size} to square. {remedy} {scaled} by a constant.")


def _check_column_spreads(data: TrainingData, design: Design, excluded: Ints) -> None:
    spreads = design.highest - design.lowest
    is_tiny = (spreads > 0) & (spreads < SMALLEST_SPREAD)
    is_tiny[excluded] = False
    if is_tiny.any():
        column = quoted(data.table.column_labels[is_tiny.argmax()])
        raise ValueError(
            f"Column {column} of X has values too small to square. Multiply it by a constant."
        )


def _first_pass(
    data: TrainingData, rows: Ints, weights: Floats, vectors: Floats, centre: bool
) -> tuple[Design, Floats]:
    """Standardise, and explain any column that cannot be."""
    try:
        return standardise(data.matrix, rows, weights, vectors, centre)
    except FloatingPointError as error:
        data.table.check_finite()
        column = quoted(data.table.column_labels[error.args[0]])
        raise ValueError(
            f"Column {column} of X has values too large to square. Divide it by a constant."
        ) from None


def count_usable(problem: Problem, settings: Settings) -> int:
    """Count the features that a model could hold."""
    return len(settings.include) + len(problem.candidates)


def most_determined(problem: Problem, settings: Settings) -> int:
    """Count the features whose coefficients the rows could determine without a ridge."""
    return len(problem.design.rows) - settings.fit_intercept


@allow_overflow
def solve(problem: Problem, settings: Settings, ks: list[int]) -> list[Solution]:
    """Return nested models of the decreasing sizes `ks`; too large a size gets the largest."""
    most = count_usable(problem, settings)
    if not problem.ridge:
        most = min(most, max(most_determined(problem, settings), len(settings.include)))
    if min(ks[0], most) > MOST_FEATURES:
        raise ValueError(
            f"k is {ks[0]:,}, and the limit is {MOST_FEATURES:,}. For a model that dense, use "
            "scikit-learn's ridge or lasso."
        )
    sizes = [min(k, most) + settings.fit_intercept for k in ks]
    problem = replace(problem, ridge=problem.ridge / problem.loss.unit)
    with serial_blas, announced_compilation(settings.progress):
        choice, aliased = choose_supports(problem, settings, sorted(set(sizes), reverse=True))
        solutions = {len(each.columns): _fit(choice, each, aliased) for each in choice.supports}
    return [solutions[min(size, max(solutions))] for size in sizes]


def distinct(solutions: list[Solution]) -> list[Solution]:
    """Keep one solution of each size."""
    return list({len(solution.selected): solution for solution in solutions}.values())


def _fit(choice: Choice, support: Support, aliased: Ints) -> Solution:
    objective, members = choice.objective, choice.objective.members(support.columns)
    fit, has_minimum = final_fit(objective, members, support.coefs, choice.spreads)
    return Solution.of(objective, fit, has_minimum, aliased, choice.eta, choice.trace)
