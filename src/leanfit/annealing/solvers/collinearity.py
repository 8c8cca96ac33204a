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
from leanfit.annealing.designs.base import INTERCEPT, StandardisedDesign, WorkingSet
from leanfit.annealing.designs.local import column_entries
from leanfit.annealing.solvers.factorisation import COLLINEAR, inverse_factor, qr_factor
from leanfit.annealing.solvers.final import final_fit
from leanfit.annealing.solvers.objective import (
    Fit,
    Objective,
    Problem,
    Support,
    information_criterion,
    largest,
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
    design, weights = objective.problem.design, objective.family.informative_weights
    working_set, indices = objective.working_set, objective.indices_of(columns)
    magnitudes = np.hypot(design.centres[columns] * design.factors[columns], 1)
    # Column j of the inverse factor gives the residual of column j, scaled to unit length.
    residuals = inverse_factor(working_set, indices, weights, 0.0)
    if (rounding_bounds(SINGLE, magnitudes) ** 2 @ residuals**2 < 1).all():
        return np.zeros(len(columns), dtype=bool)
    errors = rounding_bounds(_precisions(design, columns), magnitudes)
    return _gram_schmidt(qr_factor(working_set, indices, weights, np.zeros(len(indices))), errors)


def independent_columns(problem: Problem, columns: Ints, count: int) -> Ints:
    """Return the first `count` of `columns` that are not aliased, or all if there are fewer."""
    kept, length = columns[:0], max(_BATCH, count)
    for start in range(0, len(columns), length):
        trial = np.append(kept, columns[start : start + length])
        kept = trial[~are_aliased(Objective.on(problem, trial), trial)]
        if len(kept) >= count:
            break
    return kept[:count]


def _precisions(design: StandardisedDesign, columns: Ints) -> Floats:
    precisions, is_feature = np.full(len(columns), DOUBLE), columns != INTERCEPT
    entries = column_entries(design.matrix.take(columns[is_feature]))
    precisions[is_feature] = [stored_precision(each, design.matrix.dtype) for _, each in entries]
    return precisions


def _gram_schmidt(factor: Floats, errors: Floats) -> Bools:
    """Orthogonalise the columns of a QR factor in order, passing over the aliased ones."""
    size, rank = len(errors), 0
    # Each row of `basis` is the combination of columns in the same row of `combinations`.
    basis, combinations = np.zeros((size, size)), np.zeros((size, size))
    is_aliased = np.ones(size, dtype=bool)
    for column, combination in enumerate(np.eye(size)):
        residual = factor[:, column]
        # Gram-Schmidt needs a second pass to be orthogonal to rounding error.
        for _ in range(2):
            projections = basis[:rank] @ residual
            residual = residual - projections @ basis[:rank]
            combination = combination - projections @ combinations[:rank]
        length = np.linalg.norm(residual)
        if length > np.linalg.norm(combination * errors):
            basis[rank], combinations[rank] = residual / length, combination / length
            is_aliased[column], rank = False, rank + 1
    return is_aliased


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
    others = np.setdiff1d(problem.candidates, chosen)
    scores = squared_norms(problem.design.correlate(others, before[0].loss.gradient))
    columns = ordered_union(chosen, collinear, others[largest(scores, len(collinear))])
    columns = independent_columns(problem, columns, len(columns))
    # If a chosen column is aliased, the caller selects again without it.
    if not np.array_equal(columns[: len(chosen)], chosen):
        return supports
    objective = Objective.on(problem, columns)
    sizes = [len(support.columns) for support in supports]
    eliminated = _eliminate(objective, coefs, sizes[-1], not has_minimum)
    fits = [fit for fit in eliminated if len(fit.active) in sizes]
    old, new = (min(information_criterion(problem, fit) for fit in each) for each in (before, fits))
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
    working_set, shares = current.working_set, weights
    if examines_all:
        rows = design.rows[::stride]
        working_set = replace(design, rows=rows).gather(columns, np.float64)
        shares = np.full(len(rows), 1 / len(rows))
    if _inflations(working_set, len(columns), shares).max() < COLLINEAR / _SAMPLING_ERROR:
        return columns[:0]
    columns = independent_columns(problem, columns, len(columns))
    inflations = _inflations(design.gather(columns, np.float64), len(columns), weights)
    return columns[(inflations > COLLINEAR) & (columns != INTERCEPT)]


def _inflations(working_set: WorkingSet, size: int, weights: Floats) -> Floats:
    """Return the variance inflation factors of all `size` columns of a working set."""
    return squared_norms(inverse_factor(working_set, np.arange(size), weights, 0.0).T)


def _eliminate(objective: Objective, coefs: Floats, size: int, is_separated: bool) -> Iterator[Fit]:
    """Yield exact fits of decreasing size, removing the least Wald statistic each time."""
    active = objective.all_indices
    coefs = zero_padded(coefs, len(active))
    while True:
        yield (fit := final_fit(objective, active, coefs, is_separated=is_separated)[0])
        if len(active) <= size:
            return
        factor = inverse_factor(objective.working_set, active, fit.loss.curvature, fit.penalties)
        statistics = squared_norms(fit.coefs) / squared_norms(factor.T)
        removed = objective.n_fixed + int(statistics[objective.n_fixed :].argmin())
        covariances = factor @ factor[removed]
        coefs = fit.coefs - np.outer(fit.coefs[:, removed], covariances / covariances[removed])
        active, coefs = np.delete(active, removed), np.delete(coefs, removed, axis=1)
