"""Aliased columns, which must be left out, and nearly collinear ones, which may all be needed.

A column is aliased if it is a linear combination of earlier ones, but for rounding. The effect of
nearly collinear columns, such as powers of a year, may lie in a small difference between them. That
needs large coefficients, so the solvers miss it; backward elimination without a ridge does not.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.precision import DOUBLE, SINGLE, rounding_bounds, stored_precision
from leanfit.annealing.designs.base import INTERCEPT, StandardisedDesign
from leanfit.annealing.designs.gram_schmidt import orthonormalise
from leanfit.annealing.designs.local import column_entries
from leanfit.annealing.solvers.elimination import remove_terms
from leanfit.annealing.solvers.factorisation import COLLINEAR, inverse_factor, qr_factor
from leanfit.annealing.solvers.final import final_fit
from leanfit.annealing.solvers.objective import (
    Fit,
    Objective,
    Problem,
    Support,
    information_criterion,
    ordered_union,
    squared_norms,
    zero_padded,
)
from leanfit.annealing.solvers.swap import SMALLEST_WORKING_SET

# Candidates are searched for independent ones at least this many at a time.
_BATCH = 200
# Where more are collinear, as in spectra, a search without a ridge would mostly fit noise.
_MOST_COLLINEAR = 20
# With more, as for dozens of separated classes, an exact fit of every size takes many seconds.
_MOST_SEPARATED_COEFFICIENTS = 150
# A sample of this many rows for each column shows collinearity, to within the factor after it.
_ROWS_PER_COLUMN, _SAMPLING_ERROR = 3, 4


def are_aliased(objective: Objective, columns: Ints) -> Bools:
    """Tell which `columns` of the working set are aliased with those listed before them.

    A column is aliased if its residual is within the rounding of the columns that predict it.
    """
    design, weights = objective.problem.design.standardised(), objective.family.informative_weights
    if design is not objective.problem.design:
        objective = Objective.on(replace(objective.problem, design=design), objective.columns)
    working_set, indices = objective.working_set, objective.indices_of(columns)
    magnitudes = design.magnitudes(columns)
    # Column j of the inverse factor gives the residual of column j, scaled to unit length.
    residuals = objective.inverse_factor(indices, weights)
    if (rounding_bounds(SINGLE, magnitudes) ** 2 @ residuals**2 < 1).all():
        return np.zeros(len(columns), dtype=bool)
    errors = rounding_bounds(_precisions(design, columns), magnitudes)
    factor = qr_factor(working_set, indices, weights, np.zeros(len(indices)))
    return orthonormalise(np.ascontiguousarray(factor.T), errors, np.array([0, len(errors)]))[1]


def independent_columns(problem: Problem, columns: Ints, count: int) -> Ints:
    """Return those of `columns` that are not aliased, as far as the first `count` terms."""
    problem = replace(problem, design=problem.design.standardised())
    kept, length = columns[:0], max(_BATCH, count)
    for start in range(0, len(columns), length):
        trial = np.append(kept, columns[start : start + length])
        kept = trial[~are_aliased(Objective.on(problem, trial), trial)]
        if problem.grouping.count(kept) >= count:
            return kept[: problem.grouping.blocks(kept).starts[count]]
    return kept


def _precisions(design: StandardisedDesign, columns: Ints) -> Floats:
    precisions, is_feature = np.full(len(columns), DOUBLE), columns != INTERCEPT
    entries = column_entries(design.matrix.take(columns[is_feature]))
    precisions[is_feature] = [stored_precision(each, design.matrix.dtype) for _, each in entries]
    return precisions


def reconsider_collinear(current: Objective, supports: list[Support]) -> list[Support]:
    """Return nested `supports`, of which `current` holds the largest, or clearly better ones."""
    problem, chosen, usable = current.problem, current.columns, current.problem.usable
    if problem.ridge or len(supports[-1].columns) == len(usable):
        return supports
    collinear = _collinear_columns(current)
    if not 0 < len(collinear) <= _MOST_COLLINEAR:
        return supports
    (columns, coefs), *smaller = supports
    first, has_minimum = final_fit(current, current.indices_of(columns), coefs)
    if not has_minimum and coefs.size > _MOST_SEPARATED_COEFFICIENTS:
        return supports
    # Tests for separation are costly, so after one has found it, all compare under the weak prior.
    fit_of = partial(final_fit, is_separated=not has_minimum)
    before = [first, *(fit_of(current, current.indices_of(each), c)[0] for each, c in smaller)]
    # If some collinear columns add nothing, their places go to those with the largest gradient.
    others, grouping = problem.candidates_beside(chosen), problem.grouping
    scores = squared_norms(problem.design.correlate(others, before[0].loss.gradient))
    best = others[grouping.best(others, scores, len(collinear))]
    offered = ordered_union(chosen, grouping.whole(collinear, usable), best)
    columns = independent_columns(problem, offered, len(offered))
    # If a chosen column is aliased, the caller selects again without it.
    is_whole = np.array_equal(grouping.whole(columns, offered), columns)
    if not (is_whole and np.array_equal(columns[: len(chosen)], chosen)):
        return supports
    objective = Objective.on(problem, columns)
    sizes = [grouping.count(support.columns) for support in supports]
    eliminated = _eliminate(objective, coefs, sizes[-1], not has_minimum)
    fits = [fit for fit in eliminated if objective.size(fit.active) in sizes]
    old = min(information_criterion(current, fit) for fit in before)
    new = min(information_criterion(objective, fit) for fit in fits)
    # The best of p useless columns gains about log p.
    return [objective.support(fit) for fit in fits] if old - new > np.log(len(usable)) else supports


def _collinear_columns(current: Objective) -> Ints:
    """Return the features that other columns nearly determine, after a quick test for any."""
    problem, usable = current.problem, current.problem.usable
    design, weights = problem.design, problem.family.informative_weights
    # Of more columns than the smallest working set holds, only the chosen ones are examined.
    examines_all = len(usable) <= SMALLEST_WORKING_SET + 1
    columns = usable if examines_all else current.columns
    stride = len(design.rows) // max(1, _ROWS_PER_COLUMN * len(columns))
    if not stride or len(columns) < 2:
        return columns[:0]
    if examines_all:
        rows = design.rows[::stride]
        sample, shares = replace(design, rows=rows), np.full(len(rows), 1 / len(rows))
        inflations = _inflations(sample, columns, shares)
    else:
        inflations = squared_norms(current.inverse_factor(current.all_indices, weights).T)
    if inflations.max() < COLLINEAR / _SAMPLING_ERROR:
        return columns[:0]
    columns = independent_columns(problem, columns, len(columns))
    return columns[(_inflations(design, columns, weights) > COLLINEAR) & (columns != INTERCEPT)]


def _inflations(design: StandardisedDesign, columns: Ints, weights: Floats) -> Floats:
    """Return the variance inflation factors of some columns."""
    working_set = design.gather(columns, np.float64)
    return squared_norms(inverse_factor(working_set, np.arange(len(columns)), weights, 0.0).T)


def _eliminate(objective: Objective, coefs: Floats, size: int, is_separated: bool) -> Iterator[Fit]:
    """Yield exact fits of decreasing size, removing the least Wald statistic each time."""
    active = objective.all_indices
    coefs = zero_padded(coefs, len(active))
    while True:
        yield (fit := final_fit(objective, active, coefs, is_separated=is_separated)[0])
        if (surplus := objective.size(active) - size) <= 0:
            return
        factor = objective.inverse_factor(active, fit.loss.curvature, fit.penalties)
        limits = objective.problem.n_fixed_terms, 1, surplus
        active, coefs = remove_terms(objective, active, fit.coefs, factor @ factor.T, limits)
