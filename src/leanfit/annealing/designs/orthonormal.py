"""A design whose terms have orthonormal columns, which are orthogonal to those of their margins.

Any other coding of a term, such as another reference level, only rotates these columns. So the
norm of its coefficients, on which ranks, ridges and priors rest, stays the same: it is the standard
deviation of what the term adds to the linear predictor.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Bools, Floats, Ints, ranges
from leanfit._core.compile import kernel
from leanfit._core.memory import check_memory
from leanfit._core.precision import DOUBLE, SINGLE, rounding_bounds
from leanfit.annealing.designs.base import INTERCEPT, StandardisedDesign, WorkingSet
from leanfit.annealing.designs.chunked import ChunkedMatrix
from leanfit.annealing.designs.dense import DenseWorkingSet
from leanfit.annealing.designs.gram_schmidt import orthonormalise, subtract
from leanfit.annealing.terms import Terms

# A batch of terms stays in cache, except where each batch is a pass over a Dask collection.
_CELLS_PER_BATCH, _CELLS_PER_PASS = 2**18, 2**26
# LAPACK first reduces the rows of a term with more columns than this.
_FEW_COLUMNS = 64
# A combination with a smaller sum of squares on the held-out rows is 0 there too.
_NEGLIGIBLE = 1e-12


class _Basis(NamedTuple):
    """New columns, each the sum of its `multiples` of some `sources`, from one of `starts` on."""

    starts: Ints
    sources: Ints
    multiples: Floats

    def of(self, columns: Ints) -> tuple[Ints, "_Basis"]:
        """Return the sorted sources of some columns, and their basis in those alone."""
        starts, stops = self.starts[:-1][columns], self.starts[1:][columns]
        entries = ranges(starts, stops)
        sources, positions = np.unique(self.sources[entries], return_inverse=True)
        ends = np.append(0, (stops - starts).cumsum())
        return sources, _Basis(ends, positions, self.multiples[entries])

    def times(self, rows: Floats, dtype: DTypeLike = np.float64) -> Floats:
        """Return a row for each new column, given one for each source."""
        mixed = np.empty((len(self.starts) - 1, rows.shape[1]), dtype)
        _mix(*self, np.ascontiguousarray(rows), np.empty(rows.shape[1]), mixed)
        return mixed

    def transposed_times(self, coefs: Floats) -> Floats:
        """Return the coefficients of the sources, given those of the new columns."""
        entries = np.repeat(coefs, np.diff(self.starts), axis=1) * self.multiples
        return np.array([np.bincount(self.sources, each) for each in entries], np.float64)


@kernel
def _mix(
    starts: Ints, sources: Ints, multiples: Floats, rows: Floats, total: Floats, mixed: Floats
) -> None:
    for column in range(len(mixed)):
        total[:] = 0.0
        for entry in range(starts[column], starts[column + 1]):
            subtract(total, multiples[entry], rows[sources[entry]])
        for i in range(len(total)):
            mixed[column, i] = -total[i]


@dataclass(frozen=True)
class _TermDesign(StandardisedDesign):
    """Combinations of the standardised columns. Its working sets are dense."""

    basis: _Basis

    @property
    def is_mixed(self) -> Bools:
        n_uses = np.bincount(self.basis.sources % len(self.factors))
        return (np.diff(self.basis.starts) > 1) | (n_uses > 1)

    def mixed(self, products: Floats) -> Floats:
        starts, sources, multiples = self.basis
        return np.add.reduceat(products[:, sources] * multiples, starts[:-1], axis=1)

    def combine(self, indices: Ints, coefs: Floats) -> Floats:
        sources, basis = self.basis.of(indices)
        return super().combine(sources, basis.transposed_times(coefs))

    def gather(self, columns: Ints, dtype: DTypeLike) -> WorkingSet:
        sources, basis = self.basis.of(columns)
        what, remedy = f"A working set of {len(columns):,} columns", "Lower k, or merge levels."
        check_memory(8.0 * len(self.rows) * (len(sources) + len(columns)), what, remedy)
        return DenseWorkingSet(basis.times(super().gather(sources, np.float64).block(), dtype))

    def restated(self, columns: Ints, coefs: Floats, wanted: Ints) -> Floats:
        sources, basis = self.basis.of(columns)
        return super().restated(sources, basis.transposed_times(coefs), wanted)

    def divided_by(self, spreads: Floats) -> Self:
        multiples = self.basis.multiples / spreads.repeat(np.diff(self.basis.starts))
        return replace(self, basis=self.basis._replace(multiples=multiples))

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
    multiples, sources, own = map(np.concatenate, zip(*entries, strict=True))
    order, starts = own.argsort(kind="stable"), np.append(0, np.bincount(own).cumsum())
    sources[sources == size - 1] = INTERCEPT
    basis = _Basis(starts, sources[order], multiples[order])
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
    # Equal weights only scale the results, which saves a pass.
    scale = weights[0] ** 0.5
    if (weights != weights[0]).any():
        vectors *= np.sqrt(weights) / scale
    if len(batch.starts) == 2 and _FEW_COLUMNS < len(vectors) < len(weights):
        vectors = np.ascontiguousarray(np.transpose(np.linalg.qr(vectors.T, mode="r")))
    precision = SINGLE if design.matrix.dtype == np.float32 else DOUBLE
    errors = rounding_bounds(precision, design.magnitudes(batch.columns))
    combinations, is_aliased = orthonormalise(vectors, errors / scale, batch.starts)
    combinations[~is_aliased] /= scale
    return combinations, is_aliased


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
    """Return each entry of the basis: its multiple, its source and its column."""
    widths = np.diff(batch.starts)
    firsts, lengths = np.repeat(batch.starts[:-1], widths), np.repeat(widths, widths)
    is_stored = batch.is_own[:, None] & (np.arange(combinations.shape[1]) < lengths[:, None])
    is_diagonal = np.arange(combinations.shape[1]) == (np.arange(len(firsts)) - firsts)[:, None]
    own, offsets = (is_stored & (is_diagonal | (combinations != 0))).nonzero()
    return combinations[own, offsets], batch.columns[firsts[own] + offsets], batch.columns[own]
