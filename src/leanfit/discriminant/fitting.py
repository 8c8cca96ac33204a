"""The choices that need rows: the shrinkage and the calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import TooFewRowsError
from leanfit.covariance.structure import Structure
from leanfit.discriminant.batches import MOST_ROWS_SAMPLED, RowSample, ValidationRows
from leanfit.discriminant.calibration import Calibration, fit_temperatures
from leanfit.discriminant.densities import RULES, can_follow
from leanfit.discriminant.leave_one_out import left_out_densities
from leanfit.discriminant.model import DiscriminantModel, log_priors
from leanfit.discriminant.moments import ClassMoments
from leanfit.discriminant.scaled import ClassifierOptions, ScaledMoments
from leanfit.discriminant.tuning import tune_prior_rows


class Choices(NamedTuple):
    """What leave-one-out chose on rows that are gone, as after `fit` or loading."""

    prior_rows: Floats
    calibration: Calibration | None


@dataclass(frozen=True, eq=False)
class ClassifierState:
    """The moments of the rows so far, and their model or else the reason that there is none."""

    moments: ClassMoments
    options: ClassifierOptions
    declared_classes: Array | None
    model_or_reason: DiscriminantModel | str

    @property
    def model(self) -> DiscriminantModel:
        """The model; raises NotFittedError if there is none."""
        if isinstance(self.model_or_reason, str):
            raise NotFittedError(self.model_or_reason)
        return self.model_or_reason

    @property
    def choices(self) -> Choices | None:
        """What leave-one-out chose for the model, if there is one."""
        if isinstance(model := self.model_or_reason, str):
            return None
        return Choices(np.array([each.prior_rows for each in model.covariances]), model.calibration)


def fit_model(
    scaled: ScaledMoments,
    structures: Sequence[Structure],
    sample: RowSample,
    *,
    is_whole: bool,
    earlier: Choices | None = None,
) -> DiscriminantModel:
    """Choose the shrinkage, factorise and calibrate.

    `is_whole` says that the moments and the `sample` come from one table in memory.
    """
    options, pooling, scaling = scaled.options, scaled.pooling, scaled.scaling
    rows = ValidationRows.of(sample, scaled.classes, pooling, scaling)
    pairs = list(zip(structures, scaled.samples, strict=True))
    if options.shrinkage == "auto":
        is_small = max(pooling.weighting.n_rows, pooling.counts.sum()) <= MOST_ROWS_SAMPLED
        prior_rows = tune_prior_rows(
            pairs,
            scaled.centroids,
            pooling,
            scaling,
            rows,
            may_double=is_whole and is_small and not scaled.is_ample,
            earlier=earlier.prior_rows if earlier else None,
        )
    else:
        prior_rows = np.array([each.prior_rows(own, options.shrinkage) for each, own in pairs])
    model = scaled.model(structures, prior_rows)
    if not options.calibrates:
        return model
    # Leaving a row out of an average takes seconds, so its most probable symmetry stands in.
    leading = [structure.leading for structure in structures]
    scored = scaled.model(leading, prior_rows) if model.is_averaged else model
    calibration = _calibrate(
        scored, rows, scaled.is_ample, earlier.calibration if earlier else None
    )
    if calibration is None and options.calibrate is True:
        raise TooFewRowsError(
            "Calibration leaves out each row in turn, and without any one of them the covariance "
            "is singular. Use shrinkage='auto', or calibrate=False."
        )
    return replace(model, calibration=calibration)


def _calibrate(
    model: DiscriminantModel, rows: ValidationRows, is_ample: bool, earlier: Calibration | None
) -> Calibration | None:
    """Calibrate every rule, since a prediction may ask for any and the model keeps no rows."""
    sizes, pooling = model.densities.sizes.without_a_row(of_the_mean=True), model.pooling
    rules = [rule for rule in RULES if can_follow(rule, sizes)]
    scores, is_singular = left_out_densities(model, rules, rows.values, rows.removal, n_jobs=1)
    if is_singular.all():
        return earlier
    scores += log_priors(pooling.frequencies)
    n_fitted, n_scored = pooling.weighting.n_rows, int(np.count_nonzero(~is_singular))
    known = earlier.discounted(rules, n_fitted) if earlier else np.zeros((3, len(rules)))
    weights = rows.weights * ~is_singular
    fits = fit_temperatures(scores, rows.removal.codes, weights, pooling.counts, is_ample, known)
    n_scored += earlier.n_scored if earlier else 0
    return Calibration(dict(zip(rules, fits, strict=True)), n_scored, n_fitted)
