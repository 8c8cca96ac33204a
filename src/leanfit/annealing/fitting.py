"""From a problem to solutions: select the columns, and refit them."""

import warnings
from copy import copy
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from leanfit._core.arrays import allow_overflow
from leanfit._core.compile import announced_compilation
from leanfit._core.errors import TooFewRowsError
from leanfit._core.threads import serial_blas
from leanfit.annealing.inference import infer, selects_nothing
from leanfit.annealing.inputs import ALL_TERMS, SelectionOptions
from leanfit.annealing.rescaling import Outcome, solution_of, trace_of
from leanfit.annealing.searching import select_unaliased
from leanfit.annealing.solvers.chance import STRONG_PRIOR_SD, separates_by_chance, shrunk_fit
from leanfit.annealing.solvers.final import final_fit
from leanfit.annealing.solvers.objective import PRIOR_SD, Problem, Support
from leanfit.annealing.solvers.thresholding import ROWS_PER_FEATURE, RidgePaths, is_strong
from leanfit.annealing.state import Sampling, Solution

# Ridges, each with its decreasing numbers of features.
Grid: TypeAlias = dict[float, list[int]]

# The swap solver inverts Hessians of about twice as many columns as it selects.
_MOST_TERMS, _MOST_COLUMNS = 2000, 5000


def feasible_sizes(
    problem: Problem, options: SelectionOptions, sizes: list[int], stacklevel: int = 3
) -> list[int]:
    """Cap decreasing sizes at the usable terms, and warn of sizes that the data cannot fill."""
    usable, n_rows = problem.n_usable, len(problem.design.rows)
    if usable < sizes[0] != ALL_TERMS:
        warnings.warn(
            f"k={sizes[0]} is more than the {usable} {options.unit} of X that are neither constant "
            "nor excluded, so all of those are kept. k='all' asks for that.",
            stacklevel=stacklevel,
        )
    if sizes[0] == ALL_TERMS and len(problem.usable) > n_rows and not problem.ridge:
        raise TooFewRowsError(
            f"k='all' asks for {len(problem.usable):,} coefficients, which {n_rows:,} rows cannot "
            "determine. Choose a smaller k, or set ridge above 0."
        )
    if sizes[0] > usable:
        sizes = [usable, *(size for size in sizes if size < usable)]
    if sizes[0] > (most := n_rows - problem.has_intercept) and not problem.ridge:
        warnings.warn(
            f"{n_rows} rows cannot determine the coefficients of {sizes[0]} features, so at most "
            f"{most} are kept. Lower k, or set ridge above 0.",
            stacklevel=stacklevel,
        )
    return sizes


def solve(
    problem: Problem, options: SelectionOptions, ks: list[int], sampling: Sampling | None = None
) -> list[Solution]:
    """Return nested models of the decreasing sizes `ks`; too large a size gets the largest.

    Given the rows' `sampling`, the largest model has its inference, if it selects nothing.
    """
    return solve_grid(problem, options, {problem.ridge: ks}, sampling)[problem.ridge]


@allow_overflow
def solve_grid(
    problem: Problem, options: SelectionOptions, grid: Grid, sampling: Sampling | None = None
) -> dict[float, list[Solution]]:
    """Do the same for each ridge and its sizes. The strong ridges share a working set."""
    steps: list[Support] | None = [] if options.keep_trace else None
    paths, solutions = RidgePaths(), {}
    with serial_blas, announced_compilation(options.progress):
        for ridge, ks in grid.items():
            scaled = ridge / problem.family.loss_scale
            own = replace(problem, ridge=scaled, progress=options.progress, steps=copy(steps))
            sizes = _capped_sizes(own, options, ks)
            found = _solutions(own, options, sorted(set(sizes), reverse=True), paths, sampling)
            if own.steps is not None:
                trace = trace_of(own, own.steps)
                found = [replace(each, trace=trace) for each in found]
            by_size = {each.size + problem.has_intercept: each for each in found}
            solutions[ridge] = [by_size[min(size, max(by_size))] for size in sizes]
    return solutions


def largest_size(problem: Problem, n_columns: int = _MOST_COLUMNS) -> int:
    """Return the most terms that may be selected, which together cannot exceed `n_columns`."""
    if not problem.grouping.terms:
        return _MOST_TERMS
    widths = np.sort(problem.grouping.terms.widths)[::-1]
    fitting = int(widths.cumsum().searchsorted(n_columns, side="right"))
    return _MOST_TERMS if fitting == len(widths) else min(fitting, _MOST_TERMS)


def _capped_sizes(problem: Problem, options: SelectionOptions, ks: list[int]) -> list[int]:
    """Return the number of terms, the intercept among them, that each k can have."""
    most = problem.n_usable
    if not problem.ridge:
        determined = len(problem.design.rows) - options.fit_intercept
        most = min(most, max(determined, options.n_included))
    if min(ks[0], most) > (limit := largest_size(problem)):
        widths = f", since so many terms can have {_MOST_COLUMNS:,} columns" * (limit < _MOST_TERMS)
        raise ValueError(
            f"k is {ks[0]:,}, and the limit is {limit:,}{widths}. For a model that dense, use "
            "scikit-learn's ridge or lasso."
        )
    return [min(k, most) + options.fit_intercept for k in ks]


def _solutions(
    problem: Problem,
    options: SelectionOptions,
    sizes: list[int],
    paths: RidgePaths,
    sampling: Sampling | None,
) -> list[Solution]:
    """Search for the sizes that repay a search, and reach the larger ones by thresholding."""
    n_larger = _count_thresholded(problem, options, sizes)
    larger, searched, protected, solutions = sizes[:n_larger], sizes[n_larger:], problem.fixed, []
    if searched:
        chosen, aliased = select_unaliased(problem, options, searched)
        objective, protected = chosen.objective, chosen.supports[0].columns
        has_minimum, shrunk_size = True, _shrunk_size(problem, options, searched)
        prior_sd: float | None
        for support in reversed(chosen.supports):
            start = objective, *chosen.start(support), chosen.spreads
            if problem.grouping.count(support.columns) == shrunk_size:
                fit, prior_sd = shrunk_fit(*start), STRONG_PRIOR_SD
            else:
                fit, has_minimum = final_fit(*start, not has_minimum)
                prior_sd = None if has_minimum else PRIOR_SD
            outcome = Outcome(support.columns, aliased, problem.screening, prior_sd, chosen.eta)
            solutions.append(solution_of(objective, fit, outcome))
    if larger:
        objective, fits = paths.descend(problem, larger, protected)
        for fit in reversed(fits):
            outcome = Outcome(objective.columns[fit.active], protected[:0], problem.screening)
            solutions.append(solution_of(objective, fit, outcome))
    if sampling is not None and selects_nothing(problem, sizes[0], outcome.columns):
        inference = infer(objective, fit, solutions[-1], sampling)
        solutions[-1] = replace(solutions[-1], inference=inference)
    return solutions


def _shrunk_size(problem: Problem, options: SelectionOptions, sizes: list[int]) -> int | None:
    """Return the one size sought, if its ordinary fit would give far too sure probabilities."""
    sought = [size for size in sizes if size > problem.n_fixed_terms]
    is_default = options.gradient is None and not problem.ridge and problem.family.is_likelihood
    if is_default and len(sought) == 1 and separates_by_chance(problem, sought[0]):
        return sought[0]
    return None


def _count_thresholded(problem: Problem, options: SelectionOptions, sizes: list[int]) -> int:
    """Count the sizes of a path at which exchanges would not improve a ridge fit."""
    n_fixed = problem.n_fixed_terms
    is_path = sum(size > n_fixed for size in sizes) > 1
    if not (problem.ridge and is_path and options.gradient is None):
        return 0
    if is_strong(problem):
        return len(sizes)
    most = n_fixed + problem.n_rows / (ROWS_PER_FEATURE * problem.mean_width)
    return sum(size > most for size in sizes)
