"""Running a solver, with its guards against outliers and against aliased columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.threads import serial_blas
from leanfit.annealing.inputs import SelectionOptions
from leanfit.annealing.solvers.collinearity import (
    are_aliased,
    independent_columns,
    reconsider_collinear,
)
from leanfit.annealing.solvers.gradient import gradient_supports
from leanfit.annealing.solvers.nested import supports_above_anchor, swap_supports
from leanfit.annealing.solvers.objective import (
    Objective,
    Problem,
    Support,
    ordered_union,
)
from leanfit.annealing.solvers.outliers import relative_spreads, unclipped, with_outliers_clipped
from leanfit.annealing.solvers.within_blocks import scaled_within_blocks

# After this many searches that chose aliased columns, their places are filled without a search.
_MOST_RESTARTS = 10


class Selection(NamedTuple):
    """Nested supports, largest first, and an objective on the largest in double precision.

    `spreads` holds the standard deviation of each of its columns without the outliers, if any, that
    the solver saw clipped.
    """

    objective: Objective
    supports: list[Support]
    spreads: Floats
    eta: float | None


def select_unaliased(
    problem: Problem, options: SelectionOptions, sizes: list[int]
) -> tuple[Selection, Ints]:
    """Select until no column is aliased. Also return the aliased ones that the user asked for.

    Both solvers favour two copies of a strong feature, which without a ridge wastes a place, so
    they run again without the copy. Sizes beyond the rank of X give one support of that rank.
    """
    narrowed = problem
    for restart in range(_MOST_RESTARTS + 1):
        chosen = _select(narrowed, options, sizes)
        # Of aliased columns, keep the fixed, then those of smaller sizes, then the first in X.
        groups = [narrowed.fixed, *(each.columns for each in reversed(chosen.supports))]
        columns = ordered_union(*map(np.sort, groups))
        if problem.ridge or not (is_aliased := are_aliased(chosen.objective, columns)).any():
            return chosen, np.setdiff1d(problem.fixed, narrowed.fixed) if restart else columns[:0]
        remaining = np.setdiff1d(narrowed.usable, columns[is_aliased])
        if len(remaining) < sizes[0]:
            break
        narrowed = narrowed.restricted_to(remaining)
    fixed, candidates = np.sort(problem.fixed), problem.candidates
    ranked = candidates[np.argsort(-problem.screening[candidates], kind="stable")]
    basis = independent_columns(problem, ordered_union(fixed, columns, ranked), sizes[0])
    if len(basis) < sizes[0]:
        # Every basis gives the same fit, so take the first in X.
        basis = independent_columns(problem, np.append(fixed, candidates), sizes[0])
    capped = sorted({min(size, len(basis)) for size in sizes}, reverse=True)
    wanted = problem.usable if len(basis) < sizes[0] else problem.fixed
    return _select(problem.restricted_to(basis), options, capped), np.setdiff1d(wanted, basis)


@allow_overflow
def most_plausible(problem: Problem, ks: list[int]) -> int:
    """Return the one of the decreasing sizes `ks` that a rough search favours."""
    searched = scaled_within_blocks(with_outliers_clipped(replace(problem, ridge=0)))
    with serial_blas:
        return ks[len(supports_above_anchor(searched, [k + problem.has_intercept for k in ks]))]


def _select(problem: Problem, options: SelectionOptions, sizes: list[int]) -> Selection:
    """Run the solver with outliers clipped, and then reconsider nearly collinear columns."""
    clipped, n_fixed = with_outliers_clipped(problem), len(problem.fixed)
    searched = scaled_within_blocks(clipped) if options.gradient is None else clipped
    sought = [size for size in sizes if size > n_fixed] or sizes
    # A trace shows only the last search.
    if problem.steps:
        problem.steps.clear()
    if options.gradient is not None and len(problem.candidates):
        found, eta = gradient_supports(searched, sought, options.gradient)
    else:
        found, eta = swap_supports(searched, sought), None
    found = [unclipped(searched, problem, each) for each in found]
    objective = Objective.on(problem, found[0].columns)
    supports = reconsider_collinear(objective, found)
    if supports is not found:
        objective = Objective.on(problem, supports[0].columns)
        if problem.steps is not None:
            problem.steps.extend(supports)
    supports = supports + [problem.start] * (len(sizes) - len(sought))
    spreads = relative_spreads(clipped, problem, objective.columns)
    return Selection(objective, supports, spreads, eta)
