"""From training data to solutions: pose the problem, choose supports, and fit them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.compile import announced_compilation
from leanfit._core.errors import TooFewRowsError, quoted
from leanfit._core.threads import serial_blas
from leanfit.annealing.data import TrainingData
from leanfit.annealing.designs.standardised import INTERCEPT, Design, standardise
from leanfit.annealing.settings import Settings
from leanfit.annealing.solution import Solution, Trace
from leanfit.annealing.solvers.final import final_fit, redundant_columns
from leanfit.annealing.solvers.gradient import descend_and_cut
from leanfit.annealing.solvers.nested import nested_supports
from leanfit.annealing.solvers.objective import Objective
from leanfit.annealing.solvers.problem import Problem, Support

MOST_FEATURES = 2000
_MOST_RESTARTS = 10


@allow_overflow
def pose(data: TrainingData, settings: Settings, rows: Ints) -> Problem:
    """Standardise `rows` of the data, in one pass over X that also checks it."""
    if len(rows) < 2:
        raise TooFewRowsError("There is only 1 sample to fit. Selecting features takes at least 2.")
    has_intercept = settings.fit_intercept
    loss, centres, scales = data.loss.on(rows).standardised(has_intercept, settings.standardize)
    if not np.isfinite(scales).all():
        raise ValueError("y has values too large to square. Divide it by a constant.")
    fixed = np.append(INTERCEPT, settings.include) if has_intercept else settings.include
    intercepts = loss.first_intercept()[:, None] * has_intercept
    point = loss.evaluate(loss.offset + intercepts)
    pilot = loss.pilot()
    guide = point if pilot is None else pilot.evaluate(loss.offset + intercepts)
    design, products = _first_pass(data, rows, loss.weights, guide.gradient, has_intercept)
    varies = design.factors > 0
    is_candidate = varies.copy()
    is_candidate[INTERCEPT] = is_candidate[fixed] = is_candidate[settings.exclude] = False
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


@allow_overflow
def solve(problem: Problem, settings: Settings, ks: list[int]) -> list[Solution]:
    """Return nested models of the decreasing sizes `ks`; too large a size gets every feature."""
    capped = [min(k, count_usable(problem, settings)) for k in ks]
    if capped[0] > MOST_FEATURES:
        raise ValueError(
            f"k is {ks[0]:,}, and the limit is {MOST_FEATURES:,}. For a model that dense, use "
            "scikit-learn's ridge or lasso."
        )
    sizes = sorted({k + settings.fit_intercept for k in capped}, reverse=True)
    with serial_blas, announced_compilation(settings.progress):
        solutions = dict(zip(sizes, _solutions(problem, settings, sizes), strict=True))
    return [solutions[k + settings.fit_intercept] for k in capped]


def _solutions(problem: Problem, settings: Settings, sizes: list[int]) -> Iterator[Solution]:
    objective, supports, eta = _independent_supports(problem, settings, sizes)
    steps = objective.problem.steps
    trace = None if steps is None else Trace.of(problem, steps)
    for support in supports:
        fit, has_minimum = final_fit(objective, _members(objective, support), support.coefs)
        yield Solution.of(objective, fit, has_minimum, eta, trace)


def _independent_supports(
    problem: Problem, settings: Settings, sizes: list[int]
) -> tuple[Objective, list[Support], float | None]:
    """Choose supports, and again without any column that only repeats others in them.

    Both solvers like two copies of a strong feature, which without a ridge wastes a place.
    """
    for _ in range(_MOST_RESTARTS):
        problem = replace(problem, steps=[]) if settings.keep_trace else problem
        supports, eta = _supports(problem, settings, sizes)
        objective = Objective.on(problem, problem.loss, supports[0].columns, np.float64)
        determined = [each for each in supports if len(each.columns) <= len(problem.design.rows)]
        if problem.ridge > 0 or not determined:
            break
        redundant = redundant_columns(objective, _members(objective, determined[0]))
        if not 0 < len(redundant) <= len(problem.fixed) + len(problem.candidates) - sizes[0]:
            break
        problem = replace(problem, candidates=np.setdiff1d(problem.candidates, redundant))
    return objective, supports, eta


def _supports(
    problem: Problem, settings: Settings, sizes: list[int]
) -> tuple[list[Support], float | None]:
    if settings.gradient is not None and len(problem.candidates):
        return descend_and_cut(problem, sizes, settings.gradient)
    return nested_supports(problem, sizes), None


def _members(objective: Objective, support: Support) -> Ints:
    order = objective.columns.argsort()
    return order[objective.columns.searchsorted(support.columns, sorter=order)]
