"""Searching on each feature's spread within blocks of rows, where that is all the loss sees.

A feature that differs mostly between Cox's strata has a small gradient on its overall scale, and
needs a large coefficient. Screening and the search ridge would both pass it over.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.base import StandardisedDesign
from leanfit.annealing.designs.chunked import ChunkedMatrix
from leanfit.annealing.solvers.objective import Problem

# Up to this many blocks, one product with a vector for each is quicker than copying columns.
_FEW_BLOCKS = 32
# A batch of columns is small, except where each batch is a pass over a Dask collection.
_CELLS_PER_BATCH, _CELLS_PER_PASS = 2**22, 2**26
# A column with a smaller share of its variance within blocks is constant there, but for rounding.
_LEAST_SHARE = 1e-6


def scaled_within_blocks(problem: Problem) -> Problem:
    """Return the same problem, with features of unit variance within the family's blocks."""
    if (blocks := problem.family.row_blocks) is None:
        return problem
    design = problem.design
    shares = 1 - _variances_between(design, blocks, problem.family.weights)
    shares[shares < _LEAST_SHARE] = 1
    spreads = np.append(np.sqrt(shares), 1)
    design = replace(design, factors=design.factors / spreads)
    units, screening = problem.units * spreads, problem.screening / shares
    return replace(problem, design=design, units=units, screening=screening)


def _variances_between(design: StandardisedDesign, blocks: Ints, weights: Floats) -> Floats:
    """Return the variance of each standardised feature's means in the blocks."""
    matrix, codes = design.matrix, np.unique(blocks, return_inverse=True)[1]
    (n_rows, n_columns), roots = matrix.shape, np.sqrt(np.bincount(codes, weights))
    entries, columns = weights / roots[codes], np.arange(n_columns)
    if len(roots) <= _FEW_BLOCKS:
        vectors = entries * (codes == np.arange(len(roots))[:, None])
        return np.square(design.correlate(columns, vectors)).sum(axis=0)
    averaging = sparse.csr_array((entries, (codes, design.rows)), (len(roots), n_rows))
    if isinstance(matrix, ChunkedMatrix):
        width = _CELLS_PER_PASS // n_rows
    else:
        width = _CELLS_PER_BATCH // (
            len(roots) if sparse.issparse(matrix.take(columns[:1])) else n_rows
        )
    variances = np.empty(n_columns)
    for batch in np.array_split(columns, -(-n_columns // max(width, 1))):
        means = averaging @ matrix.take(batch) - np.outer(roots, design.centres[batch])
        variances[batch] = np.square(means * design.factors[batch]).sum(axis=0)
    return variances
