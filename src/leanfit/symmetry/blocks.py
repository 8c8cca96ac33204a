"""The blocks into which a symmetry splits every matrix that it leaves unchanged.

A Fourier transform along each cycle does the splitting. There is one block for each frequency
j/q in [0, 1/2], with a row for each cycle whose length q divides. Blocks at 0 and 1/2 are real; the
others are complex Hermitian (Graczyk, Ishi, Kołodziejek and Massam, 2022, Annals of Statistics
50(3)).
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit.symmetry.permutation import Permutation


@dataclass(frozen=True, eq=False)
class StructureConstants:
    """The shape of a symmetry's blocks, by increasing frequency.

    Attributes
    ----------
    r : ndarray of int
        The size of each block.
    d : ndarray of int
        1 for a real block, 2 for a complex one.
    """

    r: Ints
    d: Ints

    @property
    def k(self) -> Ints:
        """The dimension of each irreducible representation, which is `d` for a cyclic group."""
        return self.d

    @property
    def dim(self) -> Ints:
        """The number of free parameters in each block."""
        return self.r + self.d * self.r * (self.r - 1) // 2

    @property
    def n_parameters(self) -> int:
        """The number of free parameters in the covariance."""
        return int(self.dim.sum())


def structure_constants(permutation: Permutation) -> StructureConstants:
    """Return the sizes and kinds of the blocks of a symmetry.

    Examples
    --------
    >>> constants = structure_constants(Permutation.from_cycles("(1,2,3)", size=4))
    >>> constants.r.tolist(), constants.d.tolist(), constants.n_parameters
    ([2, 1], [1, 2], 4)
    """
    by_frequency = _cycles_by_frequency(permutation)
    return StructureConstants(
        r=np.array([len(cycles) for cycles in by_frequency.values()]),
        d=np.array([1 if frequency.denominator <= 2 else 2 for frequency in by_frequency]),
    )


@dataclass(frozen=True, eq=False)
class Blocks:
    """An orthonormal basis in which a symmetry's matrices are block diagonal.

    Attributes
    ----------
    sizes, fields : ndarray of int
        The structure constants r and d; d is the real dimension of the block's number field.
    spans : tuple of slice
        Each block's r·d real coordinates: for a complex block, real parts then imaginary parts.
    basis : ndarray of shape (p, p), or None
        One basis vector a row. None stands for the identity, which is never formed.
    """

    sizes: Ints
    fields: Ints
    spans: tuple[slice, ...]
    basis: Floats | None

    @staticmethod
    @functools.lru_cache(maxsize=8)
    def whole(size: int) -> Blocks:
        """Return the single block of a matrix with no symmetry."""
        return Blocks(np.array([size]), np.array([1]), (slice(0, size),), None)

    @staticmethod
    def of(permutation: Permutation) -> Blocks:
        """Return the blocks of a symmetry."""
        if permutation.order == 1:
            return Blocks.whole(permutation.size)
        constants = structure_constants(permutation)
        ends = np.cumsum(constants.r * constants.d).tolist()
        by_frequency = _cycles_by_frequency(permutation).items()
        vectors = [_fourier_vectors(*each, permutation.size) for each in by_frequency]
        spans = tuple(map(slice, [0, *ends], ends))
        return Blocks(constants.r, constants.d, spans, np.concatenate(vectors))

    def split(self, matrix: Floats) -> list[Array]:
        """Return the blocks of a symmetric matrix, which are also those of its projection."""
        if self.basis is None:
            return [matrix]
        rotated = self.basis @ matrix
        parts = (rotated[span] @ self.basis[span].T for span in self.spans)
        return [
            part if d == 1 else _hermitian(part) for part, d in zip(parts, self.fields, strict=True)
        ]

    def join(self, maps: Sequence[Array]) -> Floats:
        """Return the real matrix that changes to this basis, then applies each block's map."""
        if self.basis is None:
            return maps[0]
        pairs = zip(maps, self.spans, strict=True)
        return np.concatenate([_real_form(part) @ self.basis[span] for part, span in pairs])

    def spread(self, values: Sequence[Floats]) -> Floats:
        """Lay out each block's r values over its r·d real coordinates."""
        pairs = zip(values, self.fields, strict=True)
        return np.concatenate([part for part, d in pairs for _ in range(d)])


def _cycles_by_frequency(permutation: Permutation) -> dict[Fraction, list[list[int]]]:
    """Map each frequency, in increasing order, to the cycles that have it."""
    by_frequency = defaultdict(list)
    for cycle in permutation.cycles:
        for j in range(len(cycle) // 2 + 1):
            by_frequency[Fraction(j, len(cycle))].append(cycle)
    return dict(sorted(by_frequency.items()))


def _fourier_vectors(frequency: Fraction, cycles: list[list[int]], size: int) -> Floats:
    """Return one block's rows of the basis."""
    j, q = frequency.as_integer_ratio()
    vectors = np.zeros((len(cycles), size), dtype=np.complex128)
    for vector, cycle in zip(vectors, cycles, strict=True):
        phases = j * np.arange(len(cycle)) % q / q
        vector[cycle] = np.exp(2j * np.pi * phases) / np.sqrt(len(cycle))
    return vectors.real if q <= 2 else np.concatenate([vectors.real, vectors.imag]) * 2**0.5


def _hermitian(part: Floats) -> Array:
    r = len(part) // 2
    return (part[:r, :r] + part[r:, r:] + 1j * (part[r:, :r] - part[:r, r:])) / 2


def _real_form(part: Array) -> Floats:
    if not np.iscomplexobj(part):
        return part
    return np.block([[part.real, -part.imag], [part.imag, part.real]])
