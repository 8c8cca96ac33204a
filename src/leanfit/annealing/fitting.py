"""From training data to solutions: standardise, select the columns, and refit them."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.compile import announced_compilation
from leanfit._core.errors import TooFewRowsError, quoted
from leanfit._core.precision import SMALLEST
from leanfit._core.threads import serial_blas
from leanfit.annealing.designs.base import INTERCEPT, standardise
from leanfit.annealing.inputs import SelectionOptions, TrainingData
from leanfit.annealing.solvers.collinearity import (
    are_aliased,
    independent_columns,
    reconsider_collinear,
)
from leanfit.annealing.solvers.final import PRIOR_SD, final_fit
from leanfit.annealing.solvers.gradient import gradient_supports
from leanfit.annealing.solvers.objective import (
    Objective,
    Problem,
    Support,
    ordered_union,
    screening_gradient,
)
from leanfit.annealing.solvers.outliers import relative_spreads, unclipped, with_outliers_clipped
from leanfit.annealing.solvers.swap import swap_supports
from leanfit.annealing.state import Solution, Trace, overall

# The swap solver inverts Hessians of about twice as many columns as it selects.
_MOST_FEATURES = 2000
# After this many searches that chose aliased columns, their places are filled without a search.
_MOST_RESTARTS = 10


class _Selection(NamedTuple):
    """Nested supports, largest first, and an objective on the largest in double precision.

    `spreads` holds the standard deviation of each of its columns without the outliers, if any, that
    the solver saw clipped.
    """

    objective: Objective
    supports: list[Support]
    spreads: Floats
    eta: float | None
    trace: Trace | None


@allow_overflow
def build_problem(data: TrainingData, rows: Ints) -> Problem:
    """Standardise `rows` of the data, in one pass over X that also checks and screens it."""
    if len(rows) < 2:
        raise TooFewRowsError("There is only 1 sample to fit. Selecting features takes at least 2.")
    options, centre = data.options, data.options.fit_intercept
    family, centres, scales = data.response.family.on(rows).standardised(
        centre, options.standardize
    )
    _check_response_scales(data, scales)
    intercepts = family.initial_intercept()[:, None] * centre
    linpred = family.offset + intercepts
    loss = family.evaluate(linpred)
    gradient = screening_gradient(family, linpred, loss)
    try:
        design, products = standardise(data.matrix, rows, family.weights, gradient, centre)
    except FloatingPointError as error:
        data.table.check_finite()
        raise _unsquarable(data, error.args[0], "large") from None
    # In a fold, a column of which only tiny values are left counts as constant.
    if len(rows) == len(data.rows):
        spreads = design.highest - design.lowest
        is_tiny = (spreads > 0) & (spreads < SMALLEST)
        is_tiny[options.exclude] = False
        if is_tiny.any():
            raise _unsquarable(data, int(is_tiny.argmax()), "small")
    fixed = np.append(INTERCEPT, options.include) if centre else options.include
    varies = design.factors > 0
    units = np.ones(len(varies)) if options.standardize else 1 / np.where(varies, design.factors, 1)
    varies[INTERCEPT] = varies[fixed] = varies[options.exclude] = False
    return Problem(
        design,
        family,
        centres,
        scales,
        n_rows=float(data.weights[rows].sum()),
        fixed=fixed,
        candidates=varies.nonzero()[0],
        ridge=options.ridge,
        units=units,
        start=Support(fixed, intercepts * (fixed == INTERCEPT)),
        start_loss=loss,
        screening=np.einsum("kp,kp->p", products, products),
    )


def feasible_sizes(problem: Problem, sizes: list[int]) -> list[int]:
    """Cap decreasing sizes at the usable features, and warn of sizes that the data cannot fill."""
    usable, n_rows = problem.n_usable, len(problem.design.rows)
    if sizes[0] > usable:
        warnings.warn(
            f"k={sizes[0]} is more than the {usable} columns of X that are neither constant nor "
            "excluded, so all of those are kept.",
            stacklevel=3,
        )
        sizes = [usable, *(size for size in sizes if size < usable)]
    if sizes[0] > (most := n_rows - problem.has_intercept) and not problem.ridge:
        warnings.warn(
            f"{n_rows} rows cannot determine the coefficients of {sizes[0]} features, so at most "
            f"{most} are kept. Lower k, or set ridge above 0.",
            stacklevel=3,
        )
    return sizes


@allow_overflow
def solve(problem: Problem, options: SelectionOptions, ks: list[int]) -> list[Solution]:
    """Return nested models of the decreasing sizes `ks`; too large a size gets the largest."""
    most = problem.n_usable
    if not problem.ridge:
        determined = len(problem.design.rows) - options.fit_intercept
        most = min(most, max(determined, len(options.include)))
    if min(ks[0], most) > _MOST_FEATURES:
        raise ValueError(
            f"k is {ks[0]:,}, and the limit is {_MOST_FEATURES:,}. For a model that dense, use "
            "scikit-learn's ridge or lasso."
        )
    sizes = [min(k, most) + options.fit_intercept for k in ks]
    ridge = problem.ridge / problem.family.loss_scale
    problem = replace(problem, ridge=ridge, progress=options.progress)
    with serial_blas, announced_compilation(options.progress):
        chosen, aliased = _select_unaliased(problem, options, sorted(set(sizes), reverse=True))
        by_size = {len(each.columns): _solution(chosen, each, aliased) for each in chosen.supports}
    return [by_size[min(size, max(by_size))] for size in sizes]


def _select(problem: Problem, options: SelectionOptions, sizes: list[int]) -> _Selection:
    """Run the solver with outliers clipped, and then reconsider nearly collinear columns."""
    searched = with_outliers_clipped(problem, options.standardize)
    searched = replace(searched, steps=[]) if options.keep_trace else searched
    if options.gradient is not None and len(problem.candidates):
        found, eta = gradient_supports(searched, sizes, options.gradient)
    else:
        found, eta = swap_supports(searched, sizes), None
    found = [unclipped(searched, problem, each) for each in found]
    objective = Objective.on(problem, found[0].columns)
    supports, steps = reconsider_collinear(objective, found), searched.steps
    if supports is not found:
        objective = Objective.on(problem, supports[0].columns)
        steps = None if steps is None else steps + supports
    spreads = relative_spreads(searched, problem, objective.columns)
    trace = None if steps is None else _trace(problem, steps)
    return _Selection(objective, supports, spreads, eta, trace)


def _select_unaliased(
    problem: Problem, options: SelectionOptions, sizes: list[int]
) -> tuple[_Selection, Ints]:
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


def _solution(chosen: _Selection, support: Support, aliased: Ints) -> Solution:
    """Refit a support exactly, and take it back to the units of X and y."""
    objective, problem, columns = chosen.objective, chosen.objective.problem, support.columns
    family, design = problem.family, problem.design
    active = objective.indices_of(columns)
    fit, has_minimum = final_fit(objective, active, support.coefs, chosen.spreads)
    scaled, is_intercept = (
        family.identified(fit.coefs * problem.y_scales[:, None]),
        columns == INTERCEPT,
    )
    order = columns.argsort()[is_intercept.sum() :]
    selected, effects = columns[order], scaled.take(order, axis=1)
    coefs = effects * design.factors[selected]
    intercepts = problem.y_centres + scaled @ is_intercept - coefs @ design.centres[selected]
    linpred = fit.linpred
    if not family.has_intercept:
        linpred, intercepts = linpred - intercepts[:, None], np.zeros_like(intercepts)
    return Solution(
        selected,
        coefs,
        effects,
        intercepts,
        deviance=2 * fit.loss.value * problem.deviance_scale,
        prior_sd=None if has_minimum else PRIOR_SD,
        aliased=aliased,
        parameters=family.fitted_parameters(linpred),
        eta=chosen.eta,
        trace=chosen.trace,
    )


def _trace(problem: Problem, steps: list[Support]) -> Trace:
    features, effects = [np.empty(0, dtype=int)], [np.empty(0)]
    for columns, coefs in steps:
        features.append(columns[columns != INTERCEPT])
        effects.append(overall(coefs * problem.y_scales[:, None])[columns != INTERCEPT])
    entries = np.concatenate(effects), np.concatenate(features), np.cumsum(list(map(len, features)))
    return Trace(sparse.csr_array(entries, shape=(len(steps), len(problem.screening))))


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


def _unsquarable(data: TrainingData, column: int, size: str) -> ValueError:
    name, remedy = (
        quoted(data.table.column_labels[column]),
        "Multiply" if size == "small" else "Divide",
    )
    return ValueError(
        f"Column {name} of X has values too {size} to square. {remedy} it by a constant."
    )
