"""How far to shrink, judged on the eigenvalues of the projected scatter.

The estimate is (1 - λ)·Π(S) + λ·τI, the posterior mean under δ = ν + 2 and D = ντI. The prior
is worth ν rows beside the sample's m, so λ = ν/(ν + m).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.options import is_number
from leanfit.covariance.metric import DenseMetric, LowRankMetric, Metric
from leanfit.covariance.scaling import ScaledScatter
from leanfit.symmetry.blocks import Blocks
from leanfit.symmetry.wishart import log_gamma_ratios, prior_exponent

PRIOR_ROWS_GRID = 2 ** np.linspace(0, 20, 41)
# With this many rows a column, a sample's variances are within about a factor of 2 of the truth.
AMPLE_ROWS_PER_COLUMN = 10
# With fewer rows a column, the least variance of a sample is mostly chance.
_FEWEST_ROWS_PER_COLUMN = 2
# Shrinkage that raises a variance by this share does it no harm.
_HARMLESS = 0.05
# An eigenvalue this small beside the largest is lost in the rounding of the decomposition.
_NEGLIGIBLE = 1e-13


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvalues of a sample's projected scatter, and on request its eigenvectors.

    `values` follow the blocks' real coordinates. For a low-rank scatter they come from the small
    Gram matrix, as do `vectors`, and the remaining eigenvalues are zero.
    """

    sample: ScaledScatter
    blocks: Blocks
    values: Floats
    vectors: Floats | None

    @staticmethod
    def of(sample: ScaledScatter, blocks: Blocks, *, with_vectors: bool = False) -> Spectrum:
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


def check_shrinkage(shrinkage: Any) -> str | float:
    """Return "auto", "evidence" or a number from 0 to 1."""
    if is_number(shrinkage, 0, 1):
        return float(shrinkage)
    if isinstance(shrinkage, str) and shrinkage in ("auto", "evidence"):
        return shrinkage
    raise ValueError(
        f"shrinkage must be 'auto', 'evidence' or a number from 0 to 1; got {shrinkage!r}."
    )


def prior_rows_for(shrinkage: float, dof: float) -> float:
    """Return the ν that gives λ = `shrinkage`; a lone row counts as one degree of freedom."""
    return (dof or 1) * shrinkage / max(1 - shrinkage, np.finfo(np.float64).eps)


def prior_rows_by_evidence(spectrum: Spectrum) -> float:
    """Return the ν on the grid under which the sample is most probable."""
    return float(PRIOR_ROWS_GRID[log_evidence(spectrum, PRIOR_ROWS_GRID).argmax()])


def harmless_prior_rows(spectrum: Spectrum, prior_rows: float) -> float:
    """Lower ν if it would more than double the variance in some direction.

    Directions with no variance beyond rounding, as among collinear columns, do not count.
    """
    scatter, dof, target, rounding = spectrum.sample
    if dof < _FEWEST_ROWS_PER_COLUMN * scatter.size:
        return prior_rows
    floor = max(dof * rounding, _NEGLIGIBLE * spectrum.values.max())
    least = float(spectrum.values.min(where=spectrum.values > floor, initial=np.inf))
    shrunk = (least + prior_rows * target) / (dof + prior_rows)
    return _HARMLESS * least / target if shrunk > 2 * least / dof else prior_rows


def log_evidence(spectrum: Spectrum, prior_rows: Floats) -> Floats:
    """Return the log evidence for each ν, up to a term that depends only on the sample's size."""
    scatter, dof, target, _ = spectrum.sample
    blocks = spectrum.blocks
    deltas, floors = prior_rows + 2, prior_rows * target
    log_ratios = np.log1p(spectrum.values / floors[:, None])
    total: Floats = -dof * scatter.size / 2 * np.log(floors)
    for span, size, field in zip(
        blocks.spans, blocks.sizes.tolist(), blocks.fields.tolist(), strict=True
    ):
        exponent = prior_exponent(deltas, field, size) / field + dof / 2
        # The gamma constant is symmetric in `size` and `dof`, so wide data needs few terms.
        swap = dof < size and dof == int(dof)
        gammas = log_gamma_ratios(deltas, field, *((size, int(dof)) if swap else (dof, size)))
        total += gammas.sum(axis=1) - exponent * log_ratios[:, span].sum(axis=1)
        total -= dof * size * np.log(field)
    return total
