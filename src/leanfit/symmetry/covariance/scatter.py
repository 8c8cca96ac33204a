"""Sums of squares and products, held in whichever of two forms is smaller."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leanfit._core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Scatter:
    """A scatter matrix U.

    `values` is U itself when square. While there are fewer rows than columns it is a wide
    factor F with U = FᵀF, so that wide data never needs a p x p matrix.
    """

    values: Floats

    @staticmethod
    def of_rows(rows: Floats) -> Scatter:
        """Return the scatter of `rows` about zero."""
        return Scatter(rows if len(rows) < rows.shape[1] else rows.T @ rows)

    @staticmethod
    def about_mean(rows: Floats, weights: Floats | None = None) -> tuple[Floats, Scatter]:
        """Return the mean of `rows` and their scatter about it. Overwrites `rows`."""
        # Starting from a row removes large offsets, and leaves a constant column exactly zero.
        origin = rows[0].copy()
        rows -= origin
        shares = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
        offset = shares @ rows
        if weights is None and len(rows) >= len(offset):
            # With the large offset gone, correcting the small matrix is safe and saves a pass.
            return origin + offset, Scatter(rows.T @ rows - offset[:, None] * offset * len(rows))
        rows -= offset
        if weights is not None:
            rows *= np.sqrt(weights)[:, None]
        return origin + offset, Scatter.of_rows(rows)

    @staticmethod
    def total(parts: Sequence[Scatter]) -> Scatter:
        """Add scatters."""
        matrices = [part.values for part in parts if not part.is_factor]
        factors = [part.values for part in parts if part.is_factor]
        if factors:
            stacked = Scatter.of_rows(np.concatenate(factors) if len(factors) > 1 else factors[0])
            if not matrices:
                return stacked
            matrices.append(stacked.matrix())
        return Scatter(sum(matrices[1:], matrices[0]))

    @property
    def size(self) -> int:
        """The number of columns."""
        return int(self.values.shape[1])

    @property
    def is_factor(self) -> bool:
        """Whether `values` is the low-rank factor."""
        return len(self.values) < self.size

    def matrix(self) -> Floats:
        """Return U as a p x p matrix."""
        return self.values.T @ self.values if self.is_factor else self.values

    def diagonal(self) -> Floats:
        """Return each column's sum of squares."""
        values = self.values
        return np.einsum("ij,ij->j", values, values) if self.is_factor else values.diagonal()

    def times(self, multiple: float) -> Scatter:
        """Return a multiple of U."""
        if multiple == 1:
            return self
        return Scatter(self.values * (multiple**0.5 if self.is_factor else multiple))

    def in_units(self, columns: Ints | slice, scales: Floats) -> Scatter:
        """Return the scatter of some columns, each divided by its scale."""
        if self.is_factor:
            return Scatter.of_rows(self.values[:, columns] / scales)
        return Scatter(self.values[columns][:, columns] / (scales[:, None] * scales))
