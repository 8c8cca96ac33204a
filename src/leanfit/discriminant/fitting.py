"""From class moments to a fitted model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import TooFewRowsError, listed, quoted
from leanfit.discriminant.data import LabelledRows, read_priors
from leanfit.discriminant.densities import Densities
from leanfit.discriminant.model import Model
from leanfit.discriminant.moments import Moments
from leanfit.discriminant.rules import SampleSizes
from leanfit.discriminant.tuning import can_tune, tune_prior_rows
from leanfit.symmetry.covariance.estimate import Covariance, SingularError
from leanfit.symmetry.covariance.scaling import Sample, Scaling, to_working_scale
from leanfit.symmetry.covariance.scatter import Scatter
from leanfit.symmetry.covariance.structure import Structure

ChooseStructures: TypeAlias = Callable[[Sequence[Sample], Scaling], Sequence[Structure]]


@dataclass(frozen=True)
class Settings:
    """The checked options that the five classifiers have in common."""

    shared: bool
    shrinkage: str | float
    standardize: bool
    priors: Any
    regularization: float = 0.0
    weighted_avg: bool = False
    n_components: int | None = None

    @property
    def pools_moments(self) -> bool:
        """Whether the sum of the classes' scatters is all that the model needs."""
        return self.shared and not self.weighted_avg


def fit_model(
    moments: Moments,
    settings: Settings,
    choose_structures: ChooseStructures,
    labels: Array,
    rows: LabelledRows | None,
    known_prior_rows: Floats | None = None,
) -> Model:
    """Scale, find the symmetry, shrink and factorise.

    `labels` name the columns in errors. Given the `rows`, "auto" may tune the shrinkage on them.
    A saved model already knows how many rows each covariance's prior is worth.
    """
    _check_enough_rows(moments)
    counts = moments.counts
    priors = (
        counts / counts.sum()
        if settings.priors is None
        else read_priors(settings.priors, moments.classes)
    )
    scatters, dofs, pooling_weights = _pool(moments, settings)
    scaling, samples = to_working_scale(
        scatters, dofs, moments.means, counts, standardize=settings.standardize, labels=labels
    )
    rank = _reduced_rank(settings.n_components, len(counts), len(scaling.used))
    centroids = scaling.to_points(moments.means)
    structures = choose_structures(samples, scaling)
    pairs = list(zip(structures, samples, strict=True))
    if known_prior_rows is not None:
        prior_rows = known_prior_rows
    elif settings.shrinkage == "auto" and rows and can_tune(rows, counts, len(scaling.used)):
        spectra = [structure.spectrum(sample, with_vectors=True) for structure, sample in pairs]
        prior_rows = tune_prior_rows(spectra, centroids, moments, pooling_weights, scaling, rows)
    else:
        prior_rows = np.array(
            [each.prior_rows(sample, settings.shrinkage) for each, sample in pairs]
        )
    covariances = _covariances(pairs, prior_rows, settings, scaling, moments, labels)
    sizes = SampleSizes.of(
        counts, dofs.tolist(), prior_rows[None], [each.blocks for each in structures]
    )
    log_dets = np.array([each.log_det for each in covariances])[None, :, None]
    densities = Densities(centroids, tuple(each.metric for each in covariances), log_dets, sizes)
    return Model(scaling, tuple(covariances), densities, priors, pooling_weights, rank)


def _covariances(
    pairs: list[tuple[Structure, Sample]],
    prior_rows: Floats,
    settings: Settings,
    scaling: Scaling,
    moments: Moments,
    labels: Array,
) -> list[Covariance]:
    regularization = settings.regularization * scaling.ridge_units
    covariances: list[Covariance] = []
    try:
        for (structure, sample), strength in zip(pairs, prior_rows.tolist(), strict=True):
            covariances.append(Covariance.of(sample, structure, strength, regularization))
    except SingularError as error:
        culprit = None if settings.shared else len(covariances)
        raise _singular(error, moments, culprit, labels[scaling.used]) from None
    return covariances


def _check_enough_rows(moments: Moments) -> None:
    if len(moments.classes) < 2:
        raise TooFewRowsError(
            f"y has only one class, {quoted(moments.classes[0])}, among the rows that count. "
            "A classifier needs rows of at least two."
        )
    if moments.counts.max() <= 1:
        raise TooFewRowsError(
            "Every class has a single row, so nothing shows how rows vary within a class. "
            "Add rows, or check that y holds class labels rather than identifiers."
        )


def _pool(moments: Moments, settings: Settings) -> tuple[Sequence[Scatter], Floats, Floats]:
    """Return the scatters to estimate from, their freedoms, and each class's weight in its own."""
    dofs = np.maximum(moments.counts - 1, 0)
    weights = np.ones(len(dofs))
    if not settings.shared:
        return moments.scatters, dofs, weights
    scatters = moments.scatters
    if settings.weighted_avg:
        # A class with one row has no covariance, and so no share in the average.
        shares = np.where(dofs > 0, moments.counts, 0)
        weights = shares / shares.sum() * dofs.sum() / np.where(dofs > 0, dofs, 1)
        scatters = (Scatter.total(list(map(Scatter.times, scatters, weights))),)
    return scatters, dofs.sum(keepdims=True), weights


def _reduced_rank(n_components: int | None, n_classes: int, n_columns: int) -> int | None:
    most = min(n_classes - 1, n_columns)
    if n_components is not None and n_components > most:
        raise TooFewRowsError(
            f"n_components is {n_components}, but {n_classes} classes in {n_columns} varying "
            f"columns have at most {most} discriminants. Lower it."
        )
    return None if n_components == most else n_components


def _singular(error: SingularError, moments: Moments, k: int | None, labels: Array) -> ValueError:
    """Explain why the pooled covariance, or that of class `k`, cannot be inverted."""
    if k is None:
        subject, remedy = "The pooled covariance", "Use shrinkage='auto', or keep fewer columns."
        count = (
            f"{moments.counts.sum():g} rows in {len(moments.classes)} classes are too few for "
            f"{len(labels)} columns (p > n - K)"
        )
    else:
        subject = f"The covariance of class {quoted(moments.classes[k])}"
        count = f"it has {moments.counts[k]:g} row(s) for {len(labels)} columns"
        ridge = ", set regularization above 0," if moments.counts[k] > 1 else ""
        remedy = f"Use shrinkage='auto'{ridge} or use LDA."
    if error.columns is not None:
        count = (
            f"the columns {listed(labels[error.columns])} are collinear or constant within a class"
        )
    return TooFewRowsError(f"{subject} is singular: {count}. {remedy}")
