"""One shrunk, projected covariance, factorised for scoring."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.linalg import get_lapack_funcs

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.threads import serial_blas
from leanfit.covariance.metric import DenseMetric, LowRankMetric
from leanfit.covariance.scaling import ScaledScatter, Scaling
from leanfit.covariance.structure import Structure
from leanfit.symmetry.blocks import Blocks
from leanfit.symmetry.samples import unit_diagonal

# A column is a combination of the others when they leave less than this share of its variance.
_COLLINEAR = 1e-13


class SingularError(Exception):
    """A covariance cannot be inverted; `columns` are to blame, or none if rows are too few."""

    def __init__(self, columns: Ints | None = None) -> None:
        self.columns = columns


@dataclass(frozen=True, eq=False)
class Covariance:
    """The estimate Π(U/(m + ν) + diag(ridge)) on the working scale.

    Attributes
    ----------
    sample : ScaledScatter
        The scatter U on m degrees of freedom.
    structure : Structure
        The projection Π.
    prior_rows : float
        ν.
    ridge : ndarray
        The shrinkage target ντ/(m + ν), plus any regularisation.
    metric, log_det
        The inverse and the log-determinant.
    averaged : ndarray or None
        The estimate itself, kept only where it is an average, which is slow to build again.
    """

    sample: ScaledScatter
    structure: Structure
    prior_rows: float
    ridge: Floats
    metric: DenseMetric | LowRankMetric
    log_det: float
    averaged: Floats | None = None

    @staticmethod
    def of(
        sample: ScaledScatter, structure: Structure, prior_rows: float, regularization: Floats
    ) -> Covariance:
        """Estimate and factorise; raise SingularError if nothing makes the estimate invertible."""
        rows = sample.dof + prior_rows
        if not rows:
            raise SingularError
        ridge = regularization + prior_rows * sample.target / rows
        if prior_rows or regularization[0]:
            # Any positive amount must work, however small beside rounding.
            ridge = np.maximum(ridge, sample.scatter.diagonal() * (10 * _COLLINEAR / rows))
        elif structure.average is None and sample.dof < structure.blocks.sizes[0]:
            raise SingularError
        return Covariance.factorised(sample, structure, prior_rows, ridge)

    @staticmethod
    def factorised(
        sample: ScaledScatter, structure: Structure, prior_rows: float, ridge: Floats
    ) -> Covariance:
        """Factorise the estimate that has this ridge."""
        rows = sample.dof + prior_rows
        metric: DenseMetric | LowRankMetric
        if sample.scatter.is_factor and structure.is_trivial and ridge[0]:
            metric, log_det = _factorise_low_rank(sample.scatter.values, rows, ridge)
            return Covariance(sample, structure, prior_rows, ridge, metric, log_det)
        matrix = structure.averaged(_unprojected(sample, rows, ridge))
        metric, log_det = _factorise_dense(matrix, structure.blocks)
        averaged = None if structure.average is None else matrix
        return Covariance(sample, structure, prior_rows, ridge, metric, log_det, averaged)

    @property
    def shrinkage(self) -> float:
        """The weight λ on the target."""
        return self.prior_rows / (self.sample.dof + self.prior_rows)

    def matrix(self) -> Floats:
        """Return the estimate as a p x p matrix."""
        if self.averaged is not None:
            return self.averaged
        rows = self.sample.dof + self.prior_rows
        return self.structure.project(_unprojected(self.sample, rows, self.ridge))


class Estimates(NamedTuple):
    """A model's covariances, one for each class or one for all, and their working scale."""

    scaling: Scaling
    covariances: tuple[Covariance, ...]

    @property
    def structures(self) -> list[Structure]:
        """Each covariance's structure, or just one if they share it."""
        structures = [each.structure for each in self.covariances]
        return structures[:1] if all(each is structures[0] for each in structures) else structures


@runtime_checkable
class HasCovariances(Protocol):
    """An estimator whose covariances can be plotted."""

    def covariance_estimates(self) -> Estimates:
        """Return the fitted estimates."""


def _unprojected(sample: ScaledScatter, rows: float, ridge: Floats) -> Floats:
    matrix = sample.scatter.matrix() / rows
    matrix.flat[:: len(matrix) + 1] += ridge
    return matrix


def _factorise_low_rank(factor: Floats, rows: float, ridge: Floats) -> tuple[LowRankMetric, float]:
    scaled = factor / np.sqrt(ridge)
    values, vectors = np.linalg.eigh(scaled @ scaled.T)
    values = np.maximum(values, 0)
    metric = LowRankMetric(1 / ridge, factor, vectors.T, np.ones(1), 1 / (rows + values[None]))
    return metric, float(np.log(ridge).sum() + np.log1p(values / rows).sum())


def _factorise_dense(matrix: Floats, blocks: Blocks) -> tuple[DenseMetric, float]:
    parts = blocks.split(matrix)
    try:
        roots = [np.linalg.cholesky(part) for part in parts]
    except np.linalg.LinAlgError:
        raise SingularError(_collinear_columns(matrix)) from None
    pivots = blocks.spread([root.diagonal().real for root in roots]) ** 2
    variances = matrix.diagonal() if blocks.basis is None else blocks.basis**2 @ matrix.diagonal()
    if (pivots <= _COLLINEAR * variances).any():
        raise SingularError(_collinear_columns(matrix))
    # SciPy has a BLAS of its own, whose threads would go on spinning beside NumPy's.
    with serial_blas:
        inverses = list(map(_inverse_of_root, roots))
    transform = np.ascontiguousarray(blocks.join(inverses))
    return DenseMetric(transform, np.ones((1, len(matrix))), blocks), float(np.log(pivots).sum())


def _inverse_of_root(root: Array) -> Array:
    """Invert a lower triangle. Its transpose is in LAPACK's order."""
    inverse: Array = get_lapack_funcs("trtri", [root])(root.T)[0]
    return inverse.T


def _collinear_columns(matrix: Floats) -> Ints:
    constant = np.flatnonzero(matrix.diagonal() == 0)
    if constant.size:
        return constant
    loadings = np.abs(np.linalg.eigh(unit_diagonal(matrix)).eigenvectors[:, 0])
    return np.flatnonzero(loadings > 1e-3 * loadings.max())
