"""Running a solver, with its guards against outliers and against aliased columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.threads import serial_blas
from leanfit.annealing.designs.base import INTERCEPT
from leanfit.annealing.designs.orthonormal import term_design
from leanfit.annealing.inputs import SelectionOptions
from leanfit.annealing.solvers.chance import separates_by_chance
from leanfit.annealing.solvers.collinearity import (
    are_aliased,
    independent_columns,
    reconsider_collinear,
)
from leanfit.annealing.solvers.gradient import gradient_supports
from leanfit.annealing.solvers.nested import supports_above_plausible, swap_supports
from leanfit.annealing.solvers.objective import (
    Objective,
    Problem,
    Support,
    ordered_union,
    zero_padded,
)
from leanfit.annealing.solvers.outliers import relative_spreads, unclipped, with_outliers_clipped
from leanfit.annealing.solvers.within_blocks import scaled_within_blocks

# After this many searches that chose aliased columns, their places are filled without a search.
_MOST_RESTARTS = 10


class Selection(NamedTuple):
    """Nested supports, largest first, and an objective on the largest in double precision.

    `spreads` holds the standard deviation of each of its columns without the outliers, if any, that
    the solver saw clipped. It lacks the columns of a term that are aliased with other terms.
    """

    objective: Objective
    supports: list[Support]
    spreads: Floats
    eta: float | None

    def start(self, support: Support) -> tuple[Ints, Floats]:
        """Return the indices of a support's columns in the objective, and coefficients for them."""
        objective = self.objective
        if len(objective.columns) == len(self.supports[0].columns):
            return objective.indices_of(support.columns), support.coefs
        active = objective.indices_of(support.columns[np.isin(support.columns, objective.columns)])
        return active, zero_padded(objective.problem.start.coefs, len(active))


def select_unaliased(
    problem: Problem, options: SelectionOptions, sizes: list[int]
) -> tuple[Selection, Ints]:
    """Select until no term is aliased. Also return the columns of those that the user asked for.

    Both solvers favour two copies of a strong feature, which without a ridge wastes a place, so
    they run again without the copy. Sizes beyond the rank of X give one support of that rank.
    """
    narrowed, grouping = problem, problem.grouping
    for restart in range(_MOST_RESTARTS + 1):
        chosen = _select(narrowed, options, sizes)
        if problem.ridge:
            return chosen, problem.fixed[:0]
        columns, independent = _independent(narrowed, chosen)
        remaining = usable = narrowed.usable
        if len(independent) < len(columns):
            # A term stays if part of it is not aliased, or if an interaction needs it.
            aliased = np.setdiff1d(columns, independent)
            remaining = grouping.whole(usable[~np.isin(usable, aliased)], usable)
        if len(remaining) == len(usable):
            left_out = np.setdiff1d(problem.fixed, narrowed.fixed) if restart else columns[:0]
            return _restricted(chosen, independent), left_out
        if grouping.count(remaining) < sizes[0]:
            break
        narrowed = narrowed.restricted_to(remaining)
    return _select_from_basis(problem, options, sizes, columns)


def _independent(problem: Problem, chosen: Selection) -> tuple[Ints, Ints]:
    """Return the chosen columns, and those of them that are not aliased.

    Of aliased columns, keep the fixed, then those of smaller sizes, then the first in X.
    """
    groups = [problem.fixed, *(each.columns for each in reversed(chosen.supports))]
    columns = ordered_union(*map(problem.grouping.in_order, groups))
    return columns, columns[~are_aliased(chosen.objective, columns)]


def _select_from_basis(
    problem: Problem, options: SelectionOptions, sizes: list[int], preferred: Ints
) -> tuple[Selection, Ints]:
    """Fill the places with the `preferred` terms and then the best screened, if not aliased."""
    grouping, candidates = problem.grouping, problem.candidates
    fixed = grouping.in_order(problem.fixed)
    ranked = candidates[grouping.ranking(candidates, problem.screening[candidates])]
    basis = independent_columns(problem, ordered_union(fixed, preferred, ranked), sizes[0])
    if grouping.count(basis) < sizes[0]:
        # Every basis gives the same fit, so take the first in X.
        basis = independent_columns(problem, np.append(fixed, candidates), sizes[0])
    narrowed = problem.restricted_to(grouping.whole(basis, problem.usable))
    most = grouping.count(narrowed.usable)
    chosen = _select(narrowed, options, sorted({min(size, most) for size in sizes}, reverse=True))
    if grouping.terms:
        chosen = _restricted(chosen, _independent(narrowed, chosen)[1])
    wanted = problem.usable if most < sizes[0] else problem.fixed
    return chosen, np.setdiff1d(wanted, narrowed.usable)


def _restricted(chosen: Selection, independent: Ints) -> Selection:
    """Leave the aliased columns of a term out of the objective, so that their coefficient is 0."""
    problem, columns = chosen.objective.problem, chosen.objective.columns
    if len(independent) == len(columns) or not (terms := problem.grouping.terms):
        return chosen
    is_kept, design = np.isin(columns, independent), problem.design.standardised()
    features = independent[independent != INTERCEPT]
    design = term_design(design, terms, features, problem.family.weights, features[:0])[0]
    narrowed = replace(problem.restricted_to(independent), design=design)
    objective = Objective.on(narrowed, columns[is_kept])
    return chosen._replace(objective=objective, spreads=chosen.spreads[is_kept])


@allow_overflow
def most_plausible(problem: Problem, ks: list[int]) -> int:
    """Return the one of the decreasing sizes `ks` that a rough search favours."""
    searched, _ = scaled_within_blocks(with_outliers_clipped(replace(problem, ridge=0)))
    with serial_blas:
        return ks[len(supports_above_plausible(searched, [k + problem.has_intercept for k in ks]))]


def _select(problem: Problem, options: SelectionOptions, sizes: list[int]) -> Selection:
    """Run the solver with outliers clipped, and then reconsider nearly collinear columns."""
    clipped, n_fixed = with_outliers_clipped(problem), problem.n_fixed_terms
    searched, scales = (
        scaled_within_blocks(clipped) if options.gradient is None else (clipped, None)
    )
    sought = [size for size in sizes if size > n_fixed] or sizes
    # A trace shows only the last search.
    if problem.steps:
        problem.steps.clear()
    if options.gradient is not None and len(problem.candidates):
        found, eta = gradient_supports(searched, sought, options.gradient)
    else:
        found, eta = swap_supports(searched, sought), None
    if scales is not None:
        found = [Support(columns, coefs / scales[columns]) for columns, coefs in found]
    found = [unclipped(clipped, problem, each) for each in found]
    objective = Objective.on(problem, found[0].columns).with_gram()
    is_by_chance = len(sought) == 1 and separates_by_chance(problem, sought[0])
    supports = found if is_by_chance else reconsider_collinear(objective, found)
    if supports is not found:
        objective = Objective.on(problem, supports[0].columns)
        if problem.steps is not None:
            problem.steps.extend(supports)
    supports = supports + [problem.start] * (len(sizes) - len(sought))
    spreads = relative_spreads(clipped, problem, objective.columns)
    return Selection(objective, supports, spreads, eta)
