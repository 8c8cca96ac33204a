"""Running a solver until its supports hold no aliased column."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.settings import Settings
from leanfit.annealing.solution import Trace
from leanfit.annealing.solvers.aliasing import are_aliased, independent_columns
from leanfit.annealing.solvers.collinear import reconsider_collinear
from leanfit.annealing.solvers.gradient import descend_and_cut
from leanfit.annealing.solvers.nested import nested_supports
from leanfit.annealing.solvers.objective import Objective
from leanfit.annealing.solvers.outliers import (
    relative_spreads,
    unclipped_coefs,
    with_outliers_clipped,
)
from leanfit.annealing.solvers.problem import Problem, Support

# After this many searches that chose aliased columns, the places are filled without a search.
_MOST_RESTARTS = 10


class Choice(NamedTuple):
    """Nested supports, largest first, and what their final fits and reports need.

    Attributes
    ----------
    objective : Objective
        It pools the largest support in double precision.
    supports : list of Support
    spreads : ndarray of float, one for each pooled column
        Its standard deviation without any outliers that the solver saw clipped.
    eta : float, optional
    trace : Trace, optional
    """

    objective: Objective
    supports: list[Support]
    spreads: Floats
    eta: float | None
    trace: Trace | None


def choose_supports(problem: Problem, settings: Settings, sizes: list[int]) -> tuple[Choice, Ints]:
    """Return supports of the decreasing `sizes`, and the aliased columns that the user asked for.

    Both solvers like two copies of a strong feature, which without a ridge wastes a place, so they
    run again without the copy. Sizes beyond the rank of the columns give one support of that rank.
    """
    choice, narrowed = _run_solver(problem, settings, sizes), problem
    if problem.ridge or not len(aliased := _aliased_in(choice)):
        return choice, np.empty(0, dtype=int)
    for _ in range(_MOST_RESTARTS):
        remaining = np.setdiff1d(narrowed.usable, aliased)
        if len(remaining) < sizes[0]:
            break
        narrowed = narrowed.restricted_to(remaining)
        choice = _run_solver(narrowed, settings, sizes)
        if not len(aliased := _aliased_in(choice)):
            return choice, np.setdiff1d(problem.fixed, narrowed.fixed)
    basis = _basis(problem, choice, sizes[0])
    capped = sorted({min(size, len(basis)) for size in sizes}, reverse=True)
    wanted = problem.usable if len(basis) < sizes[0] else problem.fixed
    return _run_solver(problem.restricted_to(basis), settings, capped), np.setdiff1d(wanted, basis)


def _run_solver(problem: Problem, settings: Settings, sizes: list[int]) -> Choice:
    searched = with_outliers_clipped(problem, settings.standardize)
    searched = replace(searched, steps=[]) if settings.keep_trace else searched
    if settings.gradient is not None and len(problem.candidates):
        found, eta = descend_and_cut(searched, sizes, settings.gradient)
    else:
        found, eta = nested_supports(searched, sizes), None
    designs = searched.design, problem.design
    found = [Support(each.columns, unclipped_coefs(each, *designs)) for each in found]
    objective = Objective.on(problem, problem.loss, found[0].columns, np.float64)
    supports, steps = reconsider_collinear(objective, found), searched.steps
    if supports is not found:
        objective = Objective.on(problem, problem.loss, supports[0].columns, np.float64)
        steps = None if steps is None else steps + supports
    trace = None if steps is None else Trace.of(searched, steps)
    return Choice(objective, supports, relative_spreads(*designs, objective.columns), eta, trace)


def _by_priority(choice: Choice) -> Ints:
    """Order the chosen columns: the fixed, then by the size at which they enter, then as in X."""
    groups = (each.columns for each in reversed(choice.supports))
    return _firsts(*map(np.sort, [choice.objective.problem.fixed, *groups]))


def _firsts(*groups: Ints) -> Ints:
    """Join groups of columns, keeping the first mention of each."""
    joined = np.concatenate(groups)
    return joined[np.sort(np.unique(joined, return_index=True)[1])]


def _aliased_in(choice: Choice) -> Ints:
    objective, columns = choice.objective, _by_priority(choice)
    return columns[
        are_aliased(objective.problem, objective.pool, objective.members(columns), columns)
    ]


def _basis(problem: Problem, choice: Choice, size: int) -> Ints:
    """Return `size` independent columns, the chosen first or, if the rank is less, as in X."""
    fixed = np.sort(problem.fixed)
    promising = problem.candidates[
        np.argsort(-problem.screening[problem.candidates], kind="stable")
    ]
    basis = independent_columns(problem, _firsts(fixed, _by_priority(choice), promising), size)
    if len(basis) == size:
        return basis
    return independent_columns(problem, np.append(fixed, problem.candidates), size)
