"""Eigenvalues of a projected scatter, from which any amount of shrinkage is cheap to judge."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from leanfit._core.arrays import Floats
from leanfit.symmetry.blocks import Blocks
from leanfit.symmetry.covariance.metric import DenseMetric, LowRankMetric, Metric
from leanfit.symmetry.covariance.scaling import Sample


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvalues of a sample's projected scatter, and on request its eigenvectors.

    `values` follow the blocks' real coordinates. For a low-rank scatter they come from the small
    Gram matrix, as do `vectors`, and the remaining eigenvalues are zero.
    """

    sample: Sample
    blocks: Blocks
    values: Floats
    vectors: Floats | None

    @staticmethod
    def of(sample: Sample, blocks: Blocks, *, with_vectors: bool = False) -> Spectrum:
        """Decompose a sample's scatter block by block."""
        scatter = sample.scatter
        if scatter.is_factor and blocks.basis is None:
            parts = [scatter.values @ scatter.values.T]
        else:
            parts = blocks.split(scatter.matrix())
        if with_vectors:
            pairs = [np.linalg.eigh(part) for part in parts]
            values = [pair.eigenvalues for pair in pairs]
            vectors = blocks.join([pair.eigenvectors.conj().T for pair in pairs])
        else:
            values, vectors = [np.linalg.eigvalsh(part) for part in parts], None
        return Spectrum(sample, blocks, np.maximum(blocks.spread(values), 0), vectors)

    def shrunk(self, prior_rows: Floats) -> tuple[Metric, Floats]:
        """Return the metric and log-determinant of (Π(U) + ντI)/(m + ν) for each ν."""
        assert self.vectors is not None
        scatter, dof, target, _ = self.sample
        rows, floors = dof + prior_rows, prior_rows * target
        ratios = 1 + self.values / floors[:, None]
        levels = rows / floors
        log_dets = np.log(ratios).sum(axis=1) - scatter.size * np.log(levels)
        if len(self.values) == scatter.size:
            return DenseMetric(self.vectors, levels[:, None] / ratios, self.blocks), log_dets
        discounts = (levels / floors)[:, None] / ratios
        weights = np.ones(scatter.size)
        return LowRankMetric(weights, scatter.values, self.vectors, levels, discounts), log_dets
