"""Columns whose variance is mostly that of a few outlying cells.

Standardised, such a column looks like an indicator of those rows, and its effect on the others is
hidden from every solver. But where the loss is flat, as for a row far on the right side of a
logistic model, the outliers do not affect the ordinary fit. The solvers then see them clipped.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel
from leanfit.annealing.designs.base import INTERCEPT, standardise
from leanfit.annealing.designs.local import ClippedMatrix, column_entries, local_matrix
from leanfit.annealing.solvers.objective import (
    Problem,
    Support,
    largest,
    screening_gradient,
    squared_norms,
)
from leanfit.annealing.solvers.swap import SMALLEST_WORKING_SET

# An outlier is this many standard deviations out, and is this share of the variance by itself.
_LEAST_DISTANCE, _LEAST_SHARE = 5.0, 0.05
# The solvers cope with outliers that inflate a column's variance by less than this factor.
_LEAST_INFLATION = 4.0
# Each round of trimming can uncover smaller outliers. A column that needs more has a long tail.
_MOST_ROUNDS = 10
# A variance this near the most that its mean and extremes allow is that of only two values.
_TWO_VALUES = 1 - 1e-11


def with_outliers_clipped(problem: Problem, is_standardised: bool) -> Problem:
    """Return the problem that the solvers search, which most often is `problem` itself."""
    # Squared error never flattens, and a ridge on standardised columns counts the outliers.
    if problem.family.is_quadratic or (problem.ridge and is_standardised):
        return problem
    clipped = dict(_clipped_columns(problem))
    if not clipped:
        return problem
    design, columns = problem.design, np.array(list(clipped))
    copies = sparse.hstack(list(clipped.values()), format="csc")
    block, weights = local_matrix(copies, n_jobs=1), problem.family.weights
    gradient = screening_gradient(problem.family, problem.start_linpred, problem.start_loss)
    own, products = standardise(block, design.rows, weights, gradient, problem.has_intercept)
    centres, factors = design.centres.copy(), design.factors.copy()
    units, screening = problem.units.copy(), problem.screening.copy()
    centres[columns], factors[columns] = own.centres[:INTERCEPT], own.factors[:INTERCEPT]
    screening[columns] = squared_norms(products)
    units[columns] = 1 if is_standardised else 1 / factors[columns]
    matrix = ClippedMatrix(design.matrix, columns, copies)
    design = replace(design, matrix=matrix, centres=centres, factors=factors)
    return replace(problem, design=design, units=units, screening=screening)


def relative_spreads(searched: Problem, problem: Problem, columns: Ints) -> Floats:
    """Return the standard deviation of each column in `searched`, as a share of its real one."""
    real, clipped = problem.design.factors[columns], searched.design.factors[columns]
    return np.divide(real, clipped, np.ones(len(columns)), where=clipped > 0)


def unclipped(searched: Problem, problem: Problem, support: Support) -> Support:
    """Restate a support of `searched` in `problem`, with the same coefficients in units of X."""
    if searched.design is problem.design:
        return support
    (columns, coefs), design, clipped = support, problem.design, searched.design
    shifts = (design.centres[columns] - clipped.centres[columns]) * clipped.factors[columns]
    restated = coefs / relative_spreads(searched, problem, columns)
    return Support(columns, restated + np.outer(coefs @ shifts, columns == INTERCEPT))


def _clipped_columns(problem: Problem) -> Iterator[tuple[int, Any]]:
    """Yield each column whose variance is that of well-fitted outliers, with a clipped copy."""
    design, distance = problem.design, max(_LEAST_DISTANCE, (_LEAST_SHARE * problem.n_rows) ** 0.5)
    extreme = _extreme_columns(problem, distance)
    if not len(extreme):
        return
    weights = np.zeros(design.matrix.shape[0])
    weights[design.rows] = problem.family.weights
    block = design.matrix.take(extreme)
    for column, (rows, stored) in zip(extreme, column_entries(block), strict=True):
        # All the zeros that a sparse column leaves out count as one value.
        values, shares = np.append(stored, 0).astype(float), weights[rows]
        has_zeros = np.count_nonzero(shares) < len(design.rows)
        shares = np.append(shares, has_zeros * (1 - shares.sum()))
        low, high, variance = _trim(values, shares, distance)
        if not _LEAST_INFLATION * variance * design.factors[column] ** 2 < 1:
            continue
        rest = values[(low <= values) & (values <= high) & (shares > 0)]
        if not len(rest) or (low := rest.min()) == (high := rest.max()):
            continue
        real = np.zeros(len(weights))
        real[rows] = stored
        copy = real.clip(low, high)
        if _outliers_fit_well(problem, real[design.rows], copy[design.rows]):
            [rows] = copy.nonzero()
            yield column, sparse.csc_array((copy[rows], rows, [0, len(rows)]), (len(copy), 1))


def _extreme_columns(problem: Problem, distance: float) -> Ints:
    """Return the sorted features with more than two values and a cell `distance` from the mean."""
    design = problem.design
    centres, factors = design.centres[:INTERCEPT], design.factors[:INTERCEPT]
    below, above = (centres - design.lowest) * factors, (design.highest - centres) * factors
    farthest = np.maximum(below, above)
    is_extreme = farthest > distance
    if problem.has_intercept:
        is_extreme &= _TWO_VALUES * below * above > 1
    extreme = is_extreme.nonzero()[0]
    if len(extreme):
        extreme = extreme[np.isin(extreme, problem.usable)]
    # Each has to be copied, so examine no more than the smallest working set holds.
    return extreme[largest(farthest[extreme], SMALLEST_WORKING_SET)]


@kernel
def _trim(values: Floats, weights: Floats, distance: float) -> tuple[float, float, float]:
    """Drop outliers until none is left, and return the rest's bounds and variance."""
    low, high, variance, previous = -np.inf, np.inf, 0.0, -1
    for _ in range(_MOST_ROUNDS):
        count, total, first, second = 0, 0.0, 0.0, 0.0
        for i in range(len(values)):
            weight = weights[i] * ((low <= values[i]) & (values[i] <= high))
            count, total, first = count + (weight > 0), total + weight, first + weight * values[i]
        if count == previous:
            break
        previous, mean = count, first / total
        for i in range(len(values)):
            weight = weights[i] * ((low <= values[i]) & (values[i] <= high))
            second += weight * (values[i] - mean) ** 2
        variance = second / total
        reach = distance * np.sqrt(variance)
        low, high = max(low, mean - reach), min(high, mean + reach)
    return low, high, variance


def _outliers_fit_well(problem: Problem, values: Floats, clipped: Floats) -> bool:
    """Tell whether a Newton step on the clipped column keeps half its gain on the real one."""
    family, loss, linpred = problem.family, problem.start_loss, problem.start_linpred
    centre = clipped @ family.weights if problem.has_intercept else 0.0
    values, clipped = values - centre, clipped - centre
    gradient = loss.gradient @ clipped
    step = -gradient[:, None] / (loss.curvature @ clipped**2)
    half_gain = -float(gradient @ step[:, 0]) / 4
    real = family.evaluate(linpred + step * values).value
    # A step that overshoots gains less than it predicts on either column.
    return (
        real < loss.value - half_gain
        or real < family.evaluate(linpred + step * clipped).value + half_gain
    )
