"""Mahalanobis norms and inner products, block by block.

Points are columns. Every result leads with two axes: the block of the symmetry, then the
candidate, since one set of coordinates can serve several amounts of shrinkage at once.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from leanfit._core.arrays import Array, Floats
from leanfit.symmetry.blocks import Blocks

_PANEL_ROWS = 24


class Metric(Protocol):
    """The quadratic form of an inverse covariance."""

    def coordinates(self, points: Floats) -> Any:
        """Prepare points for the other two methods; this is the costly step."""

    def squared_norms(self, points: Any) -> Floats:
        """Return squared norms, of shape (blocks, candidates, points)."""

    def inner(self, left: Any, right: Any) -> Array:
        """Return inner products, of shape (blocks, candidates, left, right).

        In a complex block they are complex, and the real part is the ordinary inner product.
        """


@dataclass(frozen=True, eq=False)
class DenseMetric:
    """The inverse covariance Tᵀ diag(precisions) T, whose `transform` T respects the blocks."""

    transform: Floats
    precisions: Floats
    blocks: Blocks

    @functools.cached_property
    def _panels(self) -> list[tuple[slice, int]]:
        """Panels of rows of T, each with its width, so that a triangle costs half a square."""
        size = len(self.transform)
        if size <= _PANEL_ROWS:
            return [(slice(None), size)]
        height = max(_PANEL_ROWS, size // 8)
        groups = [slice(start, start + height) for start in range(0, size, height)]
        widths = size - (self.transform[:, ::-1] != 0).argmax(axis=1)
        return [(rows, int(widths[rows].max())) for rows in groups]

    def coordinates(self, points: Floats) -> Floats:
        """Apply T."""
        result = np.empty(points.shape)
        for rows, width in self._panels:
            np.matmul(self.transform[rows, :width], points[:width], out=result[rows])
        return result

    def squared_norms(self, points: Floats) -> Floats:
        """Return squared norms, of shape (blocks, candidates, points)."""
        squares, spans = points * points, self.blocks.spans
        norms = np.empty((len(spans), len(self.precisions), points.shape[1]))
        for span, of_block in zip(spans, norms, strict=True):
            np.matmul(self.precisions[:, span], squares[span], out=of_block)
        return norms

    def inner(self, left: Floats, right: Floats) -> Array:
        """Return inner products, of shape (blocks, candidates, left, right)."""
        products = []
        for span, size in zip(self.blocks.spans, self.blocks.sizes, strict=True):
            weights = self.precisions[:, None, span][..., :size]
            first, second = _in_field(left[span], size), _in_field(right[span], size)
            products.append((weights * first.conj().T) @ second)
        return np.array(products) if len(products) > 1 else products[0][None]

    def solve(self, points: Floats) -> Floats:
        """Multiply by the first candidate's inverse covariance."""
        return self.transform.T @ (self.precisions[0, :, None] * self.coordinates(points))


@dataclass(frozen=True, eq=False)
class LowRankMetric:
    """The inverse of a diagonal plus a low-rank matrix, by Woodbury's identity.

    With W = diag(`weights`) and L = `rotation` @ `factor`, a candidate's inverse covariance is
    level·W - W Lᵀ diag(discounts) L W. It has one block.
    """

    weights: Floats
    factor: Floats
    rotation: Floats
    levels: Floats
    discounts: Floats

    def coordinates(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the points, and their images under L W."""
        return points, self.rotation @ (self.factor @ (self.weights[:, None] * points))

    def squared_norms(self, points: tuple[Floats, Floats]) -> Floats:
        """Return squared norms, of shape (1, candidates, points)."""
        raw, low = points
        plain = np.einsum("i,ij,ij->j", self.weights, raw, raw)
        squared_norms: Floats = self.levels[:, None] * plain - self.discounts @ low**2
        return np.maximum(squared_norms, 0)[None]

    def inner(self, left: tuple[Floats, Floats], right: tuple[Floats, Floats]) -> Array:
        """Return inner products, of shape (1, candidates, left, right)."""
        plain = (left[0].T * self.weights) @ right[0]
        discounted = (self.discounts[:, None] * left[1].T) @ right[1]
        products: Floats = self.levels[:, None, None] * plain - discounted
        return products[None]

    def solve(self, points: Floats) -> Floats:
        """Multiply by the first candidate's inverse covariance."""
        low = self.discounts[0, :, None] * self.coordinates(points)[1]
        explained = self.factor.T @ (self.rotation.T @ low)
        return self.weights[:, None] * (self.levels[0] * points - explained)


def _in_field(part: Floats, size: int) -> Array:
    return part if len(part) == size else part[:size] + 1j * part[size:]
