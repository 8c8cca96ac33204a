"""A second look at nearly collinear columns, such as powers of a year or two timestamps.

Their effect may lie in a small difference between them. It needs all of them and large
coefficients, so neither solver finds it. Backward elimination without a ridge does.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.interfaces import Pool
from leanfit.annealing.designs.standardised import INTERCEPT
from leanfit.annealing.solvers.aliasing import independent_columns
from leanfit.annealing.solvers.factor import COLLINEAR, inverse_factor
from leanfit.annealing.solvers.final import final_fit
from leanfit.annealing.solvers.nested import information, joined, widened
from leanfit.annealing.solvers.objective import Fit, Objective
from leanfit.annealing.solvers.problem import Support, largest, strengths

# Of more columns than the smallest pool holds, only the chosen ones are examined.
_MOST_EXAMINED = 100
# Where more are collinear, as in spectra, a search without a ridge would mostly fit noise.
_MOST_COLLINEAR = 20
# A sample of this many rows for each column shows collinearity, to within the factor after it.
_ROWS_PER_COLUMN, _SAMPLING_ERROR = 3, 4


def reconsider_collinear(current: Objective, supports: list[Support]) -> list[Support]:
    """Return nested `supports`, of which `current` pools the largest, or clearly better ones."""
    problem, chosen, usable = current.problem, current.columns, current.problem.usable
    if problem.ridge or len(supports[-1].columns) == len(usable):
        return supports
    collinear = _collinear_columns(current)
    if not 0 < len(collinear) <= _MOST_COLLINEAR:
        return supports
    before = [_fit(current, current.members(each.columns), each.coefs) for each in supports]
    # If some collinear columns add nothing, their places go to the most promising others.
    others = np.setdiff1d(problem.candidates, chosen)
    promise = strengths(problem.design.correlate(others, before[0].point.gradient))
    columns = joined(joined(chosen, collinear), others[largest(promise, len(collinear))])
    columns = independent_columns(problem, columns, len(columns))
    if not np.array_equal(columns[: len(chosen)], chosen):
        return supports
    objective = Objective.on(problem, problem.loss, columns, np.float64)
    sizes = [len(support.columns) for support in supports]
    eliminated = _eliminate(objective, supports[0].coefs, sizes[-1])
    fits = [fit for fit in eliminated if len(fit.members) in sizes]
    old, new = (min(information(problem, fit) for fit in each) for each in (before, fits))
    gain = old - new
    # The best of p useless columns gains about log p.
    return [objective.support(fit) for fit in fits] if gain > np.log(len(usable)) else supports


def _collinear_columns(current: Objective) -> Ints:
    """Return the features that other columns nearly determine, after a quick test for any."""
    problem, usable = current.problem, current.problem.usable
    design, weights = problem.design, problem.loss.informative_weights
    examines_all = len(usable) <= _MOST_EXAMINED + 1
    columns = usable if examines_all else current.columns
    stride = len(design.rows) // max(1, _ROWS_PER_COLUMN * len(columns))
    if not stride or len(columns) < 2:
        return columns[:0]
    pool, shares = current.pool, weights
    if examines_all:
        rows = design.rows[::stride]
        pool = replace(design, rows=rows).pool(columns, np.float64)
        shares = np.full(len(rows), 1 / len(rows))
    if _inflations(pool, len(columns), shares).max() < COLLINEAR / _SAMPLING_ERROR:
        return columns[:0]
    columns = independent_columns(problem, columns, len(columns))
    inflations = _inflations(design.pool(columns, np.float64), len(columns), weights)
    return columns[(inflations > COLLINEAR) & (columns != INTERCEPT)]


def _inflations(pool: Pool, size: int, weights: Floats) -> Floats:
    """Return the variance inflation factors of all `size` columns of a pool."""
    return strengths(inverse_factor(pool, np.arange(size), weights, 0.0).T)


def _eliminate(objective: Objective, coefs: Floats, size: int) -> Iterator[Fit]:
    """Yield exact fits from the whole pool down to `size`, dropping the least Wald statistic."""
    members = objective.everyone
    fit = _fit(objective, members, widened(coefs, len(members)))
    yield fit
    while len(members) > size:
        factor = inverse_factor(objective.pool, members, fit.point.curvature, fit.penalties)
        statistics = strengths(fit.coefs) / strengths(factor.T)
        gone = objective.n_fixed + int(statistics[objective.n_fixed :].argmin())
        covariances = factor @ factor[gone]
        coefs = fit.coefs - np.outer(fit.coefs[:, gone], covariances / covariances[gone])
        members = np.delete(members, gone)
        fit = _fit(objective, members, np.delete(coefs, gone, axis=1))
        yield fit


def _fit(objective: Objective, members: Ints, coefs: Floats) -> Fit:
    return final_fit(objective, members, coefs, np.ones(len(objective.columns)))[0]
