"""Class moments on the working scale, and the model that they give under given choices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import TooFewRowsError, listed, quoted
from leanfit.covariance.estimate import Covariance, Estimates, SingularError
from leanfit.covariance.scaling import ScaledScatter, Scaling, to_working_scale
from leanfit.covariance.shrinkage import AMPLE_ROWS_PER_COLUMN
from leanfit.covariance.structure import Structure
from leanfit.discriminant.inputs import read_priors
from leanfit.discriminant.model import DiscriminantModel
from leanfit.discriminant.moments import ClassMoments, Pooling, pool

_REGULARIZATION = 1e-6


@dataclass(frozen=True)
class ClassifierOptions:
    """The checked options that the five classifiers have in common."""

    shared: bool
    shrinkage: str | float
    standardize: bool
    priors: Any
    calibrate: str | bool
    weighting: str
    regularization: str | float = 0.0
    weighted_avg: bool = False
    n_components: int | None = None

    @property
    def pools_moments(self) -> bool:
        """Whether the sum of the classes' scatters is all that the model needs."""
        return self.shared and not self.weighted_avg

    @property
    def calibrates(self) -> bool:
        """Whether to calibrate; "auto" leaves the textbook estimate as it is."""
        return self.shrinkage != 0 if self.calibrate == "auto" else bool(self.calibrate)


@dataclass(frozen=True, eq=False)
class ScaledMoments:
    """Class moments on the working scale. `labels` name the columns in errors."""

    classes: Array
    labels: Array
    options: ClassifierOptions
    pooling: Pooling
    scaling: Scaling
    samples: list[ScaledScatter]
    centroids: Floats
    priors: Floats
    rank: int | None

    @staticmethod
    def of(moments: ClassMoments, options: ClassifierOptions, labels: Array) -> "ScaledMoments":
        """Read the weights, pool and scale; refuse moments that cannot support the model."""
        classes, weighting = moments.classes, moments.weight_totals.read_as(options.weighting)
        pooling, scatters = pool(
            moments, weighting, shared=options.shared, weighted_avg=options.weighted_avg
        )
        _check_enough_rows(classes, pooling)
        given = options.priors
        priors = pooling.frequencies if given is None else read_priors(given, classes)
        scaling, samples = to_working_scale(
            scatters,
            pooling.dofs,
            moments.means,
            pooling.counts,
            moments.precisions,
            standardize=options.standardize,
            labels=labels,
        )
        rank = _reduced_rank(options.n_components, len(classes), len(scaling.used))
        centroids = scaling.to_points(moments.means)
        return ScaledMoments(
            classes, labels, options, pooling, scaling, samples, centroids, priors, rank
        )

    @property
    def is_ample(self) -> bool:
        """Whether every class has so many rows that more shrinkage was measured to gain nothing."""
        return bool(self.pooling.counts.min() >= AMPLE_ROWS_PER_COLUMN * len(self.scaling.used))

    def model(self, structures: Sequence[Structure], prior_rows: Floats) -> DiscriminantModel:
        """Project, shrink and factorise each covariance."""
        amount = self.options.regularization
        if isinstance(amount, str):
            # It would swamp the small variance for which the shrinkage was lowered.
            is_lowered = self.options.shrinkage == "auto" and prior_rows.min() < 1
            amount = 0.0 if is_lowered else _REGULARIZATION
        estimates = Estimates(self.scaling, _covariances(self, structures, prior_rows, amount))
        return DiscriminantModel(
            estimates, self.centroids, self.priors, self.pooling, self.rank, amount
        )


def _covariances(
    scaled: ScaledMoments, structures: Sequence[Structure], prior_rows: Floats, amount: float
) -> tuple[Covariance, ...]:
    regularization = amount * scaled.scaling.ridge_units
    covariances: list[Covariance] = []
    try:
        for parts in zip(scaled.samples, structures, prior_rows.tolist(), strict=True):
            covariances.append(Covariance.of(*parts, regularization))
    except SingularError as error:
        raise _singular(error, scaled, len(covariances)) from None
    return tuple(covariances)


def _check_enough_rows(classes: Array, pooling: Pooling) -> None:
    if len(classes) < 2:
        raise TooFewRowsError(
            f"y has only one class, {quoted(classes[0])}, among the rows that count. "
            "A classifier needs rows of at least two."
        )
    if pooling.counts.max() > 1:
        return
    if pooling.weighting.n_rows > len(classes):
        raise TooFewRowsError(
            f"Read as {pooling.weighting.kind}, the weights leave no class more than one row. "
            "Check sample_weight and weighting."
        )
    raise TooFewRowsError(
        "Every class has a single row, so nothing shows how rows vary within a class. "
        "Add rows, or check that y holds class labels rather than identifiers."
    )


def _reduced_rank(n_components: int | None, n_classes: int, n_columns: int) -> int | None:
    most = min(n_classes - 1, n_columns)
    if n_components is not None and n_components > most:
        raise TooFewRowsError(
            f"n_components is {n_components}, but {n_classes} classes in {n_columns} varying "
            f"columns have at most {most} discriminants. Lower it."
        )
    return None if n_components == most else n_components


def _singular(error: SingularError, scaled: ScaledMoments, k: int) -> ValueError:
    """Explain why the pooled covariance, or that of class `k`, cannot be inverted."""
    counts, labels = scaled.pooling.counts, scaled.labels[scaled.scaling.used]
    if scaled.options.shared:
        subject, remedy = "The pooled covariance", "Use shrinkage='auto', or keep fewer columns."
        count = (
            f"{scaled.pooling.weighting.effective_rows:g} rows in {len(counts)} classes are too "
            f"few for {len(labels)} columns (p > n - K)"
        )
    else:
        subject = f"The covariance of class {quoted(scaled.classes[k])}"
        count = f"it has {counts[k]:g} row(s) for {len(labels)} columns"
        ridge = ", set regularization above 0," if counts[k] > 1 else ""
        remedy = f"Use shrinkage='auto'{ridge} or use LDA."
    if error.columns is not None:
        count = (
            f"the columns {listed(labels[error.columns])} are collinear or constant within a class"
        )
    return TooFewRowsError(f"{subject} is singular: {count}. {remedy}")
