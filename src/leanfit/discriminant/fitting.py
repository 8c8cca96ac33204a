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
from leanfit.discriminant.calibration import Calibration, LeftOutScores, calibrate
from leanfit.discriminant.densities import RULES, can_follow
from leanfit.discriminant.leave_one_out import left_out_densities
from leanfit.discriminant.model import DiscriminantModel, log_priors
from leanfit.discriminant.moments import ClassMoments
from leanfit.discriminant.scaled import ClassifierOptions, ScaledMoments
from leanfit.discriminant.tuning import Increase, choose_prior_rows

# With this many rows a column, the rules differ so little that one calibration serves them all.
_ALIKE_ROWS_PER_COLUMN = 50


class Choices(NamedTuple):
    """What leave-one-out chose on rows that are gone, as after `fit` or loading."""

    prior_rows: Floats | None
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
    options, pooling = scaled.options, scaled.pooling
    rows = ValidationRows.of(sample, scaled.classes, pooling, scaled.scaling, is_all=not earlier)
    n_rows, before = pooling.weighting.n_rows, earlier or Choices(None, None)
    is_scarce = max(n_rows, pooling.counts.sum()) <= MOST_ROWS_SAMPLED and not scaled.is_ample
    # With many rows, more shrinkage helps only a QDA that is far from Gaussian, and costs time.
    is_checked = options.shrinkage == "auto" and not (options.shared or is_scarce)

    def fitted(increase: Increase) -> tuple[DiscriminantModel, LeftOutScores | None]:
        prior_rows = choose_prior_rows(scaled, structures, rows, increase, before.prior_rows)
        model = scaled.model(structures, prior_rows)
        if not (options.calibrates or is_checked):
            return model, None
        # Leaving a row out of an average takes seconds, so its most probable symmetry stands in.
        leading = [structure.leading for structure in structures]
        return model, _left_out(
            scaled.model(leading, prior_rows) if model.is_averaged else model, rows
        )

    if is_checked and earlier:
        model, left_out = fitted("any")
    else:
        model, left_out = fitted("doubling" if is_whole and is_scarce else "none")
        if is_checked and left_out and left_out.loses_to(pooling.frequencies):
            model, left_out = fitted("any")

    calibration = before.calibration if options.calibrates else None
    if left_out and options.calibrates:
        calibration = calibrate(left_out, pooling.counts, n_rows, scaled.is_ample, calibration)
    if calibration is None and options.calibrate is True:
        raise TooFewRowsError(
            "Calibration leaves out each row in turn, and without any one of them the covariance "
            "is singular. Use shrinkage='auto', or calibrate=False."
        )
    return replace(model, calibration=calibration)


def _left_out(model: DiscriminantModel, rows: ValidationRows) -> LeftOutScores | None:
    """Score under every rule, since a prediction may ask for any and the model keeps no rows."""
    sizes = model.densities.sizes.without_a_row(of_the_mean=True)
    are_alike = sizes.dofs.min() >= _ALIKE_ROWS_PER_COLUMN * sizes.n_columns
    rules = ["plug-in"] if are_alike else [rule for rule in RULES if can_follow(rule, sizes)]
    scores, is_singular = left_out_densities(model, rules, rows.values, rows.removal, n_jobs=1)
    if is_singular.all():
        return None
    scores += log_priors(model.pooling.frequencies)
    return LeftOutScores(rules, scores, rows.removal.codes, rows.weights * ~is_singular)
