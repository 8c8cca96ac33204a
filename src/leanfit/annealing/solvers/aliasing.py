"""Aliased columns: those that are linear combinations of earlier ones, but for rounding."""

import numpy as np
from scipy import sparse

from leanfit._core.arrays import Bools, Floats, Ints
from leanfit._core.precision import DOUBLE, SINGLE
from leanfit.annealing.designs.interfaces import Pool
from leanfit.annealing.designs.standardised import INTERCEPT, Design
from leanfit.annealing.rounding import column_errors, stored_precision
from leanfit.annealing.solvers.factor import inverse_factor, qr_factor
from leanfit.annealing.solvers.problem import Problem

# Candidates are searched for independent ones at least this many at a time.
_BATCH = 200


def are_aliased(problem: Problem, pool: Pool, members: Ints, columns: Ints) -> Bools:
    """Tell which `columns`, held by `pool` at `members`, are aliased with those before them.

    A column is aliased if its residual is within the rounding of the columns that predict it.
    """
    design, weights = problem.design, problem.loss.informative_weights
    magnitudes = np.hypot(design.centres[columns] * design.factors[columns], 1)
    # Column j of the inverse factor gives the residual of column j, scaled to unit length.
    residuals = inverse_factor(pool, members, weights, 0.0)
    if (column_errors(SINGLE, magnitudes) ** 2 @ residuals**2 < 1).all():
        return np.zeros(len(columns), dtype=bool)
    errors = column_errors(_precisions(design, columns), magnitudes)
    return _sweep(qr_factor(pool, members, weights, np.zeros(len(members))), errors)


def independent_columns(problem: Problem, columns: Ints, count: int) -> Ints:
    """Return the first `count` of `columns` that are not aliased, or all if there are fewer."""
    kept, length = columns[:0], max(_BATCH, count)
    for start in range(0, len(columns), length):
        trial = np.append(kept, columns[start : start + length])
        pool = problem.design.pool(trial, np.float64)
        kept = trial[~are_aliased(problem, pool, np.arange(len(trial)), trial)]
        if len(kept) >= count:
            break
    return kept[:count]


def _precisions(design: Design, columns: Ints) -> Floats:
    precisions, features = np.full(len(columns), DOUBLE), np.flatnonzero(columns != INTERCEPT)
    block = design.matrix.take(columns[features])
    if sparse.issparse(block):
        block = sparse.csc_array(block)
    lines = np.split(block.data, block.indptr[1:-1]) if sparse.issparse(block) else block.T
    precisions[features] = [stored_precision(line, design.matrix.dtype) for line in lines]
    return precisions


def _sweep(factor: Floats, errors: Floats) -> Bools:
    """Orthogonalise the columns of a QR factor in order, passing over the aliased ones."""
    size, rank = len(errors), 0
    # Each row of `basis` is the combination of columns in the same row of `combinations`.
    basis, combinations = np.zeros((size, size)), np.zeros((size, size))
    is_aliased = np.ones(size, dtype=bool)
    for column, combination in enumerate(np.eye(size)):
        residual = factor[:, column]
        # Gram-Schmidt needs a second pass to be orthogonal to rounding error.
        for _ in range(2):
            overlaps = basis[:rank] @ residual
            residual = residual - overlaps @ basis[:rank]
            combination = combination - overlaps @ combinations[:rank]
        length = np.linalg.norm(residual)
        if length > np.linalg.norm(combination * errors):
            basis[rank], combinations[rank] = residual / length, combination / length
            is_aliased[column], rank = False, rank + 1
    return is_aliased
