"""A design whose terms have orthonormal columns, which are orthogonal to those of their margins.

Any other coding of a term, such as another reference level, only rotates these columns. So the
norm of its coefficients, on which ranks, ridges and priors rest, stays the same: it is the standard
deviation of what the term adds to the linear predictor.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leanfit._core.arrays import Bools, Floats, Ints, ranges
from leanfit._core.precision import DOUBLE, SINGLE, rounding_bounds
from leanfit.annealing.designs.base import INTERCEPT, StandardisedDesign, WorkingSet
from leanfit.annealing.designs.chunked import ChunkedMatrix
from leanfit.annealing.designs.dense import DenseWorkingSet
from leanfit.annealing.designs.gram_schmidt import orthonormalise
from leanfit.annealing.designs.mixed import Basis, mixed_design
from leanfit.annealing.designs.sparse import SparseMatrix
from leanfit.annealing.terms import Terms

# A batch of terms stays in cache, except where each batch is a pass over a sparse X or Dask.
_CELLS_PER_BATCH, _CELLS_PER_PASS = 2**18, 2**26
# LAPACK first reduces the rows of a term with more columns than this.
_FEW_COLUMNS = 64
# A variance of a standardised combination that is below this is a Gram matrix's rounding.
_NEGLIGIBLE = 1e-11
# A ridge of this share of its trace lets a singular Gram matrix be solved.
_RIDGE = 1e-8


class _Groups(NamedTuple):
    """For some terms in turn, the `columns` of their margins and then their own."""

    columns: Ints
    is_own: Bools
    starts: Ints

    def batches(self, length: int) -> Iterator["_Groups"]:
        """Split into batches of about `length` columns. A wide term is a batch of its own."""
        is_wide = np.diff(self.starts) > _FEW_COLUMNS
        is_first = is_wide | np.append(True, is_wide[:-1])
        is_first[1:] |= np.diff(self.starts[:-1] // length) > 0
        firsts = np.append(is_first.nonzero()[0], len(is_first))
        for first, last in pairwise(firsts):
            starts = self.starts[first : last + 1]
            part = slice(starts[0], starts[-1])
            yield _Groups(self.columns[part], self.is_own[part], starts - starts[0])


def term_design(
    design: StandardisedDesign, terms: Terms, columns: Ints, weights: Floats, held_out: Ints
) -> tuple[StandardisedDesign, Ints]:
    """Orthonormalise each term among `columns`. Also return those aliased within their term.

    A level that only the `held_out` rows have gets the mean of its term, whatever the coding.
    """
    size, groups = len(design.factors), _groups(terms, columns)
    if len(held_out):
        factors = design.factors.copy()
        factors[groups.columns[groups.is_own & (factors[groups.columns] == 0)]] = 1
        design = replace(design, factors=factors)
    untouched = np.setdiff1d(np.arange(size), groups.columns[groups.is_own], assume_unique=True)
    entries: list[tuple[Floats, Ints, Ints]] = [(np.ones(len(untouched)), untouched, untouched)]
    aliased = [columns[:0]]
    is_pass = isinstance(design.matrix, ChunkedMatrix | SparseMatrix)
    cells = _CELLS_PER_PASS if is_pass else _CELLS_PER_BATCH
    for batch in groups.batches(max(_FEW_COLUMNS, cells // len(weights))) if len(groups[0]) else ():
        combinations, is_aliased = _combinations(design, batch, weights)
        if len(held_out) and is_aliased.any():
            _centre_unseen(replace(design, rows=held_out), batch, combinations, is_aliased)
        # An aliased column keeps only a 0, so that every column has an entry.
        combinations[is_aliased] = 0
        entries.append(_entries(batch, combinations))
        aliased.append(batch.columns[is_aliased & batch.is_own])
    multiples, sources, own = map(np.concatenate, zip(*entries, strict=True))
    order, starts = own.argsort(kind="stable"), np.append(0, np.bincount(own).cumsum())
    sources[sources == size - 1] = INTERCEPT
    basis = Basis(starts, sources[order], multiples[order])
    return mixed_design(design, basis), np.concatenate(aliased)


def _groups(terms: Terms, columns: Ints) -> _Groups:
    """List the terms that have several of `columns`, or any margin."""
    ordered = terms.in_term_order(columns)
    widths = np.bincount(terms.of_column[ordered], minlength=len(terms.labels) + 1)
    firsts, own = widths.cumsum() - widths, widths[:-1]
    listed = np.flatnonzero((own > 1) | ((own > 0) & widths[terms.margins].any(axis=1)))
    parts = np.column_stack([terms.margins[listed], listed])
    is_own = np.broadcast_to(np.arange(parts.shape[1]) == parts.shape[1] - 1, parts.shape)
    starts, lengths = firsts[parts].ravel(), widths[parts]
    return _Groups(
        ordered[ranges(starts, starts + lengths.ravel())],
        np.repeat(is_own.ravel(), lengths.ravel()),
        np.append(0, lengths.sum(axis=1).cumsum()),
    )


def _combinations(
    design: StandardisedDesign, batch: _Groups, weights: Floats
) -> tuple[Floats, Bools]:
    working_set = design.gather(batch.columns, np.float64)
    precision = SINGLE if design.matrix.dtype == np.float32 else DOUBLE
    errors = rounding_bounds(precision, design.magnitudes(batch.columns))
    if not isinstance(working_set, DenseWorkingSet):
        roots = _gram_roots(working_set, batch.starts, weights)
        return orthonormalise(roots, np.maximum(errors, _NEGLIGIBLE**0.5), batch.starts)
    # Equal weights only scale the results, which saves a pass.
    vectors, scale = working_set.block(), weights[0] ** 0.5
    if (weights != weights[0]).any():
        vectors *= np.sqrt(weights) / scale
    if len(batch.starts) == 2 and _FEW_COLUMNS < len(vectors) < len(weights):
        vectors = np.ascontiguousarray(np.transpose(np.linalg.qr(vectors.T, mode="r")))
    combinations, is_aliased = orthonormalise(vectors, errors / scale, batch.starts)
    combinations[~is_aliased] /= scale
    return combinations, is_aliased


def _gram_roots(working_set: WorkingSet, starts: Ints, weights: Floats) -> Floats:
    """Return short vectors that have the same products within each group as sparse columns do."""
    roots = np.zeros((starts[-1], np.diff(starts).max()))
    for first, last in pairwise(starts):
        values, vectors = np.linalg.eigh(working_set.gram(np.arange(first, last), weights))
        roots[first:last, : last - first] = vectors * np.sqrt(values * (values > _NEGLIGIBLE))
    return roots


def _centre_unseen(
    held_out: StandardisedDesign, batch: _Groups, combinations: Floats, is_aliased: Bools
) -> None:
    """Of the combinations that agree on the training rows, take the least on the others."""
    working_set = held_out.gather(batch.columns, np.float64)
    weights = np.full(len(held_out.rows), 1 / len(held_out.rows))
    for group in np.unique(batch.starts.searchsorted(is_aliased.nonzero()[0], side="right")):
        first, last = batch.starts[group - 1 : group + 1]
        own, is_null = combinations[first:last, : last - first], is_aliased[first:last]
        products = own[is_null] @ working_set.gram(np.arange(first, last), weights) @ own.T
        if (total := np.trace(gram := products[:, is_null])) > _NEGLIGIBLE:
            multiples = np.linalg.solve(gram + _RIDGE * total * np.eye(len(gram)), products)
            own -= multiples.T @ own[is_null]


def _entries(batch: _Groups, combinations: Floats) -> tuple[Floats, Ints, Ints]:
    """Return each entry of the basis: its multiple, its source and its column."""
    widths = np.diff(batch.starts)
    firsts, lengths = np.repeat(batch.starts[:-1], widths), np.repeat(widths, widths)
    is_stored = batch.is_own[:, None] & (np.arange(combinations.shape[1]) < lengths[:, None])
    is_diagonal = np.arange(combinations.shape[1]) == (np.arange(len(firsts)) - firsts)[:, None]
    own, offsets = (is_stored & (is_diagonal | (combinations != 0))).nonzero()
    return combinations[own, offsets], batch.columns[firsts[own] + offsets], batch.columns[own]
