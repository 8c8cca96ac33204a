"""A design whose terms have orthonormal columns, which are orthogonal to those of their margins.

Any other coding of a term, such as another reference level, only rotates these columns. So the
norm of its coefficients, on which ranks, ridges and priors rest, stays the same: it is the standard
deviation of what the term adds to the linear predictor.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from leanfit._core.arrays import Bools, Floats, Ints, ranges
from leanfit._core.memory import check_memory
from leanfit._core.precision import DOUBLE, SINGLE, rounding_bounds
from leanfit.annealing.designs.base import INTERCEPT, StandardisedDesign, WorkingSet
from leanfit.annealing.designs.chunked import ChunkedMatrix
from leanfit.annealing.designs.dense import DenseWorkingSet
from leanfit.annealing.designs.gram_schmidt import orthonormalise
from leanfit.annealing.terms import Terms

# A batch of terms stays in cache, except where each batch is a pass over a Dask collection.
_CELLS_PER_BATCH, _CELLS_PER_PASS = 2**17, 2**26
# LAPACK first reduces the rows of a term with more columns than this.
_FEW_COLUMNS = 64
# A combination with a smaller sum of squares on the held-out rows is 0 there too.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class _TermDesign(StandardisedDesign):
    """The standardised columns times `basis`, a sparse matrix. Its working sets are dense."""

    basis: Any

    @property
    def is_mixed(self) -> Bools:
        n_entries = np.diff(self.basis.indptr), np.bincount(self.basis.indices)
        return (n_entries[0] != 1) | (n_entries[1] != 1)

    def mixed(self, products: Floats) -> Floats:
        return (self.basis.T @ products.T).T

    def combine(self, indices: Ints, coefs: Floats) -> Floats:
        sources, mixing = self._mixing(indices)
        return super().combine(sources, (mixing.T @ coefs.T).T)

    def gather(self, columns: Ints, dtype: DTypeLike) -> WorkingSet:
        sources, mixing = self._mixing(columns)
        what, remedy = f"A working set of {len(columns):,} columns", "Lower k, or merge levels."
        check_memory(8.0 * len(self.rows) * (len(sources) + 2 * len(columns)), what, remedy)
        block = super().gather(sources, np.float64).block()
        return DenseWorkingSet((mixing @ block).astype(dtype, copy=False))

    def _mixing(self, columns: Ints) -> tuple[Ints, Any]:
        """Return the standardised columns that make up these, and a row of multiples for each."""
        starts, stops = self.basis.indptr[:-1][columns], self.basis.indptr[1:][columns]
        entries = ranges(starts, stops)
        rows = self.basis.indices[entries].astype(np.intp)
        rows[rows == len(self.factors) - 1] = INTERCEPT
        sources, positions = np.unique(rows, return_inverse=True)
        arrays = self.basis.data[entries], positions, np.append(0, (stops - starts).cumsum())
        return sources, sparse.csr_array(arrays, shape=(len(columns), len(sources)))

    def restated(self, columns: Ints, coefs: Floats, wanted: Ints) -> Floats:
        sources, mixing = self._mixing(columns)
        return super().restated(sources, (mixing.T @ coefs.T).T, wanted)

    def standardised(self) -> StandardisedDesign:
        return StandardisedDesign(**{k: v for k, v in vars(self).items() if k != "basis"})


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
    cells = _CELLS_PER_PASS if isinstance(design.matrix, ChunkedMatrix) else _CELLS_PER_BATCH
    for batch in groups.batches(max(_FEW_COLUMNS, cells // len(weights))) if len(groups[0]) else ():
        combinations, is_aliased = _combinations(design, batch, weights)
        if len(held_out) and is_aliased.any():
            _centre_unseen(replace(design, rows=held_out), batch, combinations, is_aliased)
        # An aliased column keeps only a 0, so that every column has an entry.
        combinations[is_aliased] = 0
        entries.append(_entries(batch, combinations))
        aliased.append(batch.columns[is_aliased & batch.is_own])
    values, rows, own = map(np.concatenate, zip(*entries, strict=True))
    basis = sparse.csc_array((values, (rows, own)), shape=(size, size))
    return _TermDesign(**vars(design), basis=basis), np.concatenate(aliased)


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
    vectors = np.ascontiguousarray(design.gather(batch.columns, np.float64).block())
    vectors *= np.sqrt(weights)
    if len(batch.starts) == 2 and _FEW_COLUMNS < len(vectors) < len(weights):
        vectors = np.ascontiguousarray(np.transpose(np.linalg.qr(vectors.T, mode="r")))
    precision = SINGLE if design.matrix.dtype == np.float32 else DOUBLE
    errors = rounding_bounds(precision, design.magnitudes(batch.columns))
    return orthonormalise(vectors, errors, batch.starts)


def _centre_unseen(
    held_out: StandardisedDesign, batch: _Groups, combinations: Floats, is_aliased: Bools
) -> None:
    """Of the combinations that agree on the training rows, take the least on the others."""
    block = held_out.gather(batch.columns, np.float64).block()
    for group in np.unique(batch.starts.searchsorted(is_aliased.nonzero()[0], side="right")):
        part = slice(batch.starts[group - 1], batch.starts[group])
        own, is_null = combinations[part, : part.stop - part.start], is_aliased[part]
        values = own @ block[part]
        nulls = values[is_null]
        if np.vdot(nulls, nulls) > _NEGLIGIBLE:
            gram = nulls @ nulls.T + _NEGLIGIBLE * np.vdot(nulls, nulls) * np.eye(len(nulls))
            own -= np.linalg.solve(gram, nulls @ values.T).T @ own[is_null]


def _entries(batch: _Groups, combinations: Floats) -> tuple[Floats, Ints, Ints]:
    """Return the values, rows and columns of the basis."""
    widths = np.diff(batch.starts)
    firsts, lengths = np.repeat(batch.starts[:-1], widths), np.repeat(widths, widths)
    is_stored = batch.is_own[:, None] & (np.arange(combinations.shape[1]) < lengths[:, None])
    is_diagonal = np.arange(combinations.shape[1]) == (np.arange(len(firsts)) - firsts)[:, None]
    own, offsets = (is_stored & (is_diagonal | (combinations != 0))).nonzero()
    return combinations[own, offsets], batch.columns[firsts[own] + offsets], batch.columns[own]
