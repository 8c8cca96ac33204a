"""Columns whose variance is mostly that of a few outlying cells.

Standardised, such a column looks like an indicator of those rows, and its effect on the others is
hidden from every solver. Yet where the loss flattens, as for a row far on the right side of a
logistic model, the outliers cost the ordinary fit nothing. The solvers then see them clipped.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel
from leanfit.annealing.designs.clipped import ClippedMatrix
from leanfit.annealing.designs.local import local_matrix
from leanfit.annealing.designs.standardised import INTERCEPT, Design, standardise
from leanfit.annealing.solvers.problem import Problem, Support, largest, strengths

# An outlier is this many deviations from the mean, and holds this share of the variance by itself.
_LEAST_DISTANCE, _LEAST_SHARE = 5.0, 0.05
# The solvers cope with outliers that inflate a column's variance by less than this factor.
_LEAST_INFLATION = 4.0
# Only the most extreme columns are copied and examined: no more than the smallest pool holds.
_MOST_EXAMINED = 100
# Each round of trimming can uncover smaller outliers. A column that needs more has a long tail.
_MOST_ROUNDS = 10
# A variance this near the most that its mean and extremes allow is that of only two values.
_TWO_VALUES = 1 - 1e-11


def with_outliers_clipped(problem: Problem, is_standardised: bool) -> Problem:
    """Return the problem that the solvers search, which most often is `problem` itself."""
    # Squared error never flattens, and a ridge on standardised columns counts the outliers.
    if problem.loss.is_quadratic or (problem.ridge and is_standardised):
        return problem
    clipped = dict(_clipped_columns(problem))
    if not clipped:
        return problem
    design, columns = problem.design, np.array(list(clipped))
    copies = _compressed(list(clipped.values()), design.matrix.shape[0])
    own, products = standardise(
        local_matrix(copies, n_jobs=1),
        design.rows,
        problem.loss.weights,
        problem.guide.gradient,
        INTERCEPT in problem.fixed,
    )
    centres, factors = design.centres.copy(), design.factors.copy()
    units, screening = problem.units.copy(), problem.screening.copy()
    centres[columns], factors[columns] = own.centres[:INTERCEPT], own.factors[:INTERCEPT]
    screening[columns] = strengths(products)
    units[columns] = 1 if is_standardised else 1 / factors[columns]
    matrix = ClippedMatrix(design.matrix, columns, copies)
    design = replace(design, matrix=matrix, centres=centres, factors=factors)
    return replace(problem, design=design, units=units, screening=screening)


def relative_spreads(clipped: Design, design: Design, columns: Ints) -> Floats:
    """Return the deviation of each column when clipped, as a share of its own."""
    factors = clipped.factors[columns]
    return np.divide(design.factors[columns], factors, np.ones(len(columns)), where=factors > 0)


def unclipped_coefs(support: Support, clipped: Design, design: Design) -> Floats:
    """Restate coefficients on the `clipped` design as the same slopes on `design`."""
    columns, coefs = support
    shifts = (design.centres[columns] - clipped.centres[columns]) * clipped.factors[columns]
    restated = coefs / relative_spreads(clipped, design, columns)
    return restated + np.outer(coefs @ shifts, columns == INTERCEPT)


def _clipped_columns(problem: Problem) -> Iterator[tuple[int, tuple[Ints, Floats]]]:
    """Yield each column whose outliers dominate it and do no harm, with its clipped entries."""
    design, distance = problem.design, max(_LEAST_DISTANCE, (_LEAST_SHARE * problem.n_rows) ** 0.5)
    suspects = _suspects(problem, distance)
    if not len(suspects):
        return
    weights = np.zeros(design.matrix.shape[0])
    weights[design.rows] = problem.loss.weights
    block = design.matrix.take(suspects)
    block = sparse.csc_array(block) if sparse.issparse(block) else block
    for at, column in enumerate(suspects):
        stored, shares = _weighted_values(block, at, weights, len(design.rows))
        low, high, variance = _trim(stored, shares, distance)
        if not _LEAST_INFLATION * variance * design.factors[column] ** 2 < 1:
            continue
        rest = stored[(low <= stored) & (stored <= high) & (shares > 0)]
        if not len(rest) or (low := rest.min()) == (high := rest.max()):
            continue
        values = (
            block[:, [at]].toarray()[:, 0] if sparse.issparse(block) else block[:, at]
        ).astype(float)
        copy = values.clip(low, high)
        if _are_harmless(problem, values[design.rows], copy[design.rows]):
            rows = copy.nonzero()[0]
            yield column, (rows, copy[rows])


def _compressed(columns: list[tuple[Ints, Floats]], n_rows: int) -> Any:
    """Join the rows and values of each column's entries into a CSC matrix."""
    rows, values = map(np.concatenate, zip(*columns, strict=True))
    starts = np.cumsum([0, *(len(each) for each, _ in columns)])
    return sparse.csc_array((values, rows, starts), (n_rows, len(columns)))


def _suspects(problem: Problem, distance: float) -> Ints:
    """Return the sorted features with more than two values and a cell `distance` from the mean."""
    design = problem.design
    centres, factors = design.centres[:INTERCEPT], design.factors[:INTERCEPT]
    below, above = (centres - design.lowest) * factors, (design.highest - centres) * factors
    farthest = np.maximum(below, above)
    is_suspect = farthest > distance
    if INTERCEPT in problem.fixed:
        is_suspect &= _TWO_VALUES * below * above > 1
    suspects = is_suspect.nonzero()[0]
    if len(suspects):
        suspects = suspects[np.isin(suspects, problem.usable)]
    return suspects[largest(farthest[suspects], _MOST_EXAMINED)]


def _weighted_values(block: Any, at: int, weights: Floats, n_counted: int) -> tuple[Floats, Floats]:
    """Return a column's values with their weights; a sparse column's zeros come as one value."""
    if not sparse.issparse(block):
        return block[:, at].astype(float), weights
    stored = slice(block.indptr[at], block.indptr[at + 1])
    own = weights[block.indices[stored]]
    has_zeros = np.count_nonzero(own) < n_counted
    return np.append(block.data[stored], 0).astype(float), np.append(
        own, has_zeros * (1 - own.sum())
    )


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


def _are_harmless(problem: Problem, values: Floats, clipped: Floats) -> bool:
    """Tell whether a Newton step on the clipped column keeps half its gain on the real one."""
    loss, point, link = problem.loss, problem.start_point, problem.start_link
    centre = clipped @ loss.weights if INTERCEPT in problem.fixed else 0.0
    values, clipped = values - centre, clipped - centre
    gradient = point.gradient @ clipped
    slopes = -gradient[:, None] / (point.curvature @ clipped**2)
    half_gain = -float(gradient @ slopes[:, 0]) / 4
    real = loss.evaluate(link + slopes * values).value
    # A step that overshoots gains less than it predicts on either column.
    return (
        real < point.value - half_gain
        or real < loss.evaluate(link + slopes * clipped).value + half_gain
    )
