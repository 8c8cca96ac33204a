"""Columns whose variance is mostly that of a few outlying cells.

Standardised, such a column looks like an indicator of those rows, and its effect on the others is
hidden from every solver. But where the loss is flat, as for a row far on the right side of a
logistic model, the outliers do not affect the ordinary fit. The solvers then see them clipped.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.annealing.designs.base import INTERCEPT, standardise
from leanfit.annealing.designs.local import ClippedMatrix, column_entries, local_matrix
from leanfit.annealing.solvers.grouping import largest
from leanfit.annealing.solvers.objective import (
    Problem,
    Support,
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


def with_outliers_clipped(problem: Problem) -> Problem:
    """Return the problem that the solvers search, which most often is `problem` itself."""
    # Squared error never flattens, and a ridge on standardised columns counts the outliers.
    if problem.family.is_quadratic or (problem.ridge and problem.is_standardised):
        return problem
    clipped = dict(_clipped_columns(problem))
    if not clipped:
        return problem
    design, columns = problem.design, np.array(list(clipped))
    parts = list(clipped.values())
    copies = sparse.hstack(parts, format="csc") if sparse.issparse(parts[0]) else np.hstack(parts)
    block, weights = local_matrix(copies, n_jobs=1), problem.family.weights
    gradient = screening_gradient(problem.family, problem.start_linpred, problem.start_loss)
    own, products = standardise(block, design.rows, weights, gradient, problem.has_intercept)
    centres, factors = design.centres.copy(), design.factors.copy()
    units, screening = problem.units.copy(), problem.screening.copy()
    centres[columns], factors[columns] = own.centres[:INTERCEPT], own.factors[:INTERCEPT]
    screening[columns] = squared_norms(products)
    units[columns] = 1 if problem.is_standardised else 1 / factors[columns]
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
        values = np.ascontiguousarray(stored, np.float64)
        low, high, variance = _trim(values, weights[rows], len(design.rows), distance)
        if not (low < high and _LEAST_INFLATION * variance * design.factors[column] ** 2 < 1):
            continue
        real = np.zeros(len(weights))
        real[rows] = values
        copy = np.minimum(np.maximum(real, low), high)
        if _is_worth_clipping(problem, real[design.rows], copy[design.rows]):
            copy = copy[:, None]
            yield column, sparse.csc_array(copy) if sparse.issparse(block) else copy


def _extreme_columns(problem: Problem, distance: float) -> Ints:
    """Return the sorted features with more than two values and a cell `distance` from the mean."""
    design = problem.design
    centres, factors = design.centres[:INTERCEPT], design.factors[:INTERCEPT]
    below, above = (centres - design.lowest) * factors, (design.highest - centres) * factors
    farthest = np.maximum(below, above)
    is_extreme = farthest > distance
    if problem.has_intercept:
        is_extreme &= _TWO_VALUES * below * above > 1
    is_usable = np.zeros(len(design.factors), dtype=bool)
    is_usable[problem.usable] = True
    extreme = np.flatnonzero(is_extreme & (is_usable & ~design.is_mixed)[:INTERCEPT])
    # Each has to be copied, so examine no more than the smallest working set holds.
    return extreme[largest(farthest[extreme], SMALLEST_WORKING_SET)]


@kernel
def _trim(
    values: Floats, weights: Floats, n_rows: int, distance: float
) -> tuple[float, float, float]:
    """Drop outliers until none is left, and return the extremes and the variance of the rest."""
    low, high, previous = -np.inf, np.inf, -1
    least = greatest = variance = 0.0
    for _ in range(_MOST_ROUNDS):
        count, least, greatest, mean, variance = _summarise(values, weights, n_rows, low, high)
        if count == previous:
            break
        previous, reach = count, distance * np.sqrt(variance)
        low, high = max(low, mean - reach), min(high, mean + reach)
    return least, greatest, variance


@step
def _summarise(
    values: Floats, weights: Floats, n_rows: int, low: float, high: float
) -> tuple[int, float, float, float, float]:
    """Return the count, extremes, mean and variance of the values from `low` to `high`."""
    count, total, first, least, greatest = 0, 0.0, 0.0, np.inf, -np.inf
    n_zeros, of_zeros = n_rows, 1.0
    for i in range(len(values)):
        n_zeros, of_zeros = n_zeros - (weights[i] > 0), of_zeros - weights[i]
        if weights[i] > 0 and low <= values[i] <= high:
            count, total, first = count + 1, total + weights[i], first + weights[i] * values[i]
            least, greatest = min(least, values[i]), max(greatest, values[i])
    # All the zeros that a sparse column leaves out count as one value.
    if n_zeros and low <= 0 <= high:
        count, least, greatest = count + 1, min(least, 0.0), max(greatest, 0.0)
    else:
        of_zeros = 0.0
    mean = first / (total + of_zeros)
    second = of_zeros * mean * mean
    for i in range(len(values)):
        second += weights[i] * (low <= values[i] <= high) * (values[i] - mean) ** 2
    return count, least, greatest, mean, second / (total + of_zeros)


def _is_worth_clipping(problem: Problem, values: Floats, clipped: Floats) -> bool:
    """Tell whether a Newton step on the clipped column gains, and keeps half on the real one."""
    family, loss = problem.family, problem.start_loss
    centre = clipped @ family.weights if problem.has_intercept else 0.0
    clipped = clipped - centre
    gradient = loss.gradient @ clipped
    change = -gradient[:, None] / (loss.curvature @ clipped**2)
    half_gain = -float(gradient @ change[:, 0]) / 4
    # Of many columns, one with a smaller score statistic would never reach a working set.
    if 4 * half_gain * problem.n_rows < math.log(len(problem.units) / SMALLEST_WORKING_SET):
        return False
    linpred = problem.start_linpred
    real = family.evaluate(linpred + change * (values - centre)).value
    # A step that overshoots gains less than it predicts on either column.
    return (
        real < loss.value - half_gain
        or real < family.evaluate(linpred + change * clipped).value + half_gain
    )
