"""A design, and a working set, whose columns are each a combination of a few of those of X."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Bools, Floats, Ints, ranges
from leanfit._core.compile import kernel
from leanfit._core.memory import check_memory
from leanfit.annealing.designs.base import ALL, StandardisedDesign, WorkingSet
from leanfit.annealing.designs.dense import DenseWorkingSet
from leanfit.annealing.designs.gram_schmidt import subtract
from leanfit.annealing.designs.sparse import SparseWorkingSet

# Combining sparse columns fills them in, which beyond this many cells costs more than it saves.
_MOST_CELLS_FILLED = 2**20


class Basis(NamedTuple):
    """New columns, each the sum of its `multiples` of some `sources`, from one of `starts` on."""

    starts: Ints
    sources: Ints
    multiples: Floats

    def of(self, columns: Ints) -> tuple[Ints, "Basis"]:
        """Return the sorted sources of some columns, and their basis in those alone."""
        starts, stops = self.starts[:-1][columns], self.starts[1:][columns]
        entries = ranges(starts, stops)
        sources, positions = np.unique(self.sources[entries], return_inverse=True)
        ends = np.append(0, (stops - starts).cumsum())
        return sources, Basis(ends, positions, self.multiples[entries])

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


def mixed_design(design: StandardisedDesign, basis: Basis) -> StandardisedDesign:
    """Return the design whose columns are the combinations `basis` of those of `design`."""
    return _MixedDesign(**vars(design), basis=basis)


@dataclass(frozen=True)
class _MixedDesign(StandardisedDesign):
    """Combinations of the standardised columns."""

    basis: Basis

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
        working_set = super().gather(sources, np.float64)
        is_large = len(self.rows) * len(columns) > _MOST_CELLS_FILLED
        if is_large and isinstance(working_set, SparseWorkingSet):
            return _MixedWorkingSet(working_set, basis)
        what, remedy = f"A working set of {len(columns):,} columns", "Lower k, or merge levels."
        check_memory(8.0 * len(self.rows) * len(columns), what, remedy)
        return DenseWorkingSet(basis.times(working_set.block(), dtype))

    def restated(self, columns: Ints, coefs: Floats, wanted: Ints) -> Floats:
        sources, basis = self.basis.of(columns)
        return super().restated(sources, basis.transposed_times(coefs), wanted)

    def divided_by(self, spreads: Floats) -> Self:
        multiples = self.basis.multiples / spreads.repeat(np.diff(self.basis.starts))
        return replace(self, basis=self.basis._replace(multiples=multiples))

    def standardised(self) -> StandardisedDesign:
        return StandardisedDesign(**{k: v for k, v in vars(self).items() if k != "basis"})


@dataclass(frozen=True)
class _MixedWorkingSet:
    """A `WorkingSet` that keeps the columns of its `sources` as they are, and mixes the results."""

    sources: WorkingSet
    basis: Basis

    def correlate(self, indices: Ints, vectors: Floats) -> Floats:
        sources, basis = self.basis.of(indices)
        return np.ascontiguousarray(basis.times(self.sources.correlate(sources, vectors).T).T)

    def combine(self, indices: Ints, coefs: Floats) -> Floats:
        sources, basis = self.basis.of(indices)
        return self.sources.combine(sources, basis.transposed_times(coefs))

    def gram(self, indices: Ints, weights: Floats) -> Floats:
        return self.cross(indices, indices, weights)

    def cross(self, indices: Ints, others: Ints, weights: Floats) -> Floats:
        (left, of_left), (right, of_right) = self.basis.of(indices), self.basis.of(others)
        return of_left.times(of_right.times(self.sources.cross(left, right, weights).T).T)

    def block(self, indices: Ints | slice = ALL, rows: Ints | slice = ALL) -> Floats:
        sources, basis = self.basis.of(self._all_indices[indices])
        return basis.times(self.sources.block(sources, rows))

    def power_sums(self, weights: Floats, power: Literal[2, 4]) -> Floats:
        return np.concatenate(
            [self.block(at) ** power @ weights for at in self._all_indices[:, None]]
        )

    @property
    def _all_indices(self) -> Ints:
        return np.arange(len(self.basis.starts) - 1)
