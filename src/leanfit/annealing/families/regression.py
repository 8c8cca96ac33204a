"""The Gaussian and Poisson families."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import gammaln, xlogy
from sklearn.utils.validation import column_or_1d

from leanfit._core.arrays import Floats
from leanfit._core.compile import kernel
from leanfit._core.labels import as_pandas
from leanfit._core.precision import SMALLEST
from leanfit._core.table import Table
from leanfit._core.targets import read_numbers
from leanfit.annealing.families.base import IDENTITY, LOG, Family, Loss, Response, register

# Above this log mean, the mean follows its quadratic expansion, so that a long step stays finite.
_LARGEST_LOG_COUNT = 40.0


@register
class Gaussian(Family):
    """Half the squared error, summed over the responses."""

    name, title, task, link = "gaussian", "Gaussian", "regression", IDENTITY
    multi_output = is_quadratic = True

    @classmethod
    def read(cls, y: Any, table: Table, weights: Floats) -> Response:
        """Read one column of numbers, or several."""
        values = read_numbers("y", y, table)
        targets = np.atleast_2d(values.T)
        names = getattr(as_pandas(y), "columns", [f"y{at}" for at in range(len(targets))])
        labels = None if values.ndim == 1 else np.array(list(names), dtype=object)
        return Response(cls(targets, weights, np.zeros(targets.shape)), labels)

    def evaluate(self, linpred: Floats) -> Loss:
        """Return the loss and its derivatives at `linpred`."""
        residuals = linpred - self.targets
        gradient = residuals * self.weights
        return Loss(float(np.vdot(gradient, residuals)) / 2, gradient, self.weights)

    def log_likelihood(self, linpred: Floats, n_rows: float) -> float:
        """Return it at the best covariance of the residuals."""
        residuals = linpred - self.targets
        log_determinant = np.linalg.slogdet((residuals * self.weights) @ residuals.T)[1]
        return float(-n_rows * (log_determinant + len(residuals) * np.log(2 * np.pi * np.e)) / 2)

    @property
    def n_nuisance_parameters(self) -> int:
        """The variances and covariances of the responses."""
        return len(self.targets) * (len(self.targets) + 1) // 2

    def standardised(self, centre: bool, separately: bool) -> tuple[Self, Floats, Floats]:
        """Take the offset off the targets, and give them mean 0 and variance 1.

        A response that varies too little to be squared gets the scale 0.
        """
        targets = self.targets - self.offset
        centres = np.zeros(len(targets))
        if centre:
            # About the first row, so that a constant response leaves exact zeros.
            centres = targets[:, 0] + (targets - targets[:, :1]) @ self.weights
            targets -= centres[:, None]
        variances, spreads = targets**2 @ self.weights, np.abs(targets).max(axis=1)
        if not separately:
            variances[:] = variances.mean()
        scales = np.sqrt(np.where(variances > 0, variances, 1))
        unit = replace(self, targets=targets / scales[:, None], offset=np.zeros_like(targets))
        return unit, centres, np.where((spreads > 0) & (spreads < SMALLEST), 0, scales)


@register
class Poisson(Family):
    """Half the Poisson deviance, with a log link. The targets are y over `loss_scale`."""

    name, title, task, link = "poisson", "Poisson", "regression", LOG
    positive_only, may_be_overdispersed = True, True
    ratio, separated = "rate ratio", "some counts of 0 from all other counts"

    @classmethod
    def read(cls, y: Any, table: Table, weights: Floats) -> Response:
        """Read one column of counts or rates."""
        values = read_numbers("y", y, table)
        if values.ndim == 2 and values.shape[1] > 1:
            raise ValueError(
                f"y has {values.shape[1]} columns, and family={cls.name!r} takes one. "
                "Fit each by itself."
            )
        counts = values if values.ndim == 1 else column_or_1d(values, warn=True)
        is_valid = (counts >= 0) & (counts < np.exp(_LARGEST_LOG_COUNT))
        if not is_valid.all():
            row = int(is_valid.argmin())
            raise ValueError(
                f"y is {counts[row]:g} in row {table.row_label(row)}, but family={cls.name!r} "
                "needs counts that are not negative, and below 2e17. Correct it, or use "
                "family='gaussian'."
            )
        if not counts @ weights:
            raise ValueError("Every count in y is 0, so there is nothing for features to explain.")
        family = cls(counts[None], weights, np.zeros((1, len(counts))))
        return Response(family, strata=(counts > 0) * 1, needed={1: "a count above 0"})

    def standardised(self, centre: bool, separately: bool) -> tuple[Self, Floats, Floats]:
        """Scale rates that are all below 1 up to it, which only shifts the linear predictor."""
        divisor = min(1.0, float(self.targets.max()))
        shift = np.log([divisor])
        offset = self.offset if centre else self.offset - shift
        unit = replace(self, targets=self.targets / divisor, offset=offset, loss_scale=divisor)
        return unit, shift * centre, np.ones(1)

    def evaluate(self, linpred: Floats) -> Loss:
        """Return the loss and its derivatives at `linpred`."""
        capped = np.minimum(linpred, _LARGEST_LOG_COUNT)
        # Written in the gap to the log count, the terms do not cancel when counts are large.
        gaps = linpred - self._log_counts
        means, ratios = np.exp(capped[0]), np.expm1(capped - self._log_counts)
        value = _poisson_terms(self.targets[0], self.weights, linpred[0], gaps[0], means, ratios[0])
        return Loss(value, ratios, means)

    def log_likelihood(self, linpred: Floats, n_rows: float) -> float:
        """Return it for whole counts. Rates have none."""
        counts = self.targets[0]
        if self.loss_scale != 1 or (counts != counts.round()).any():
            return np.nan
        saturated = (xlogy(counts, counts) - counts - gammaln(counts + 1)) @ self.weights
        return float(n_rows * (saturated - self.evaluate(linpred).value))

    @property
    def event_share(self) -> float | None:
        """The weighted sum of whole counts."""
        counts = self.targets[0]
        return float(counts @ self.weights) if (counts == counts.round()).all() else None

    def initial_intercept(self) -> Floats:
        """Return the intercept at which the fitted counts add up to the observed."""
        top = self.offset.max()
        exposure = np.exp(self.offset - top) @ self.weights
        return np.log(self.targets @ self.weights / exposure) - top

    def surrogate(self) -> Family:
        """Return squared error on the log scale, where a few huge counts cannot decide alone."""
        typical = np.exp(self.offset + self.initial_intercept())
        pseudo = np.minimum(typical, 1) / 2
        return Gaussian(np.log(self.targets + pseudo), self.weights, self.offset)

    @cached_property
    def _log_counts(self) -> Floats:
        return np.log(np.where(self.targets > 0, self.targets, 1))


@kernel
def _poisson_terms(
    counts: Floats, weights: Floats, linpred: Floats, gaps: Floats, means: Floats, ratios: Floats
) -> float:
    """Return the loss. The `means` become its curvature, and the `ratios` less 1 its gradient."""
    total = 0.0
    for i in range(len(weights)):
        excess = max(linpred[i] - _LARGEST_LOG_COUNT, 0.0)
        surplus = counts[i] * ratios[i] if counts[i] > 0 else means[i]
        total += weights[i] * (surplus - counts[i] * gaps[i] + means[i] * excess * (1 + excess / 2))
        ratios[i] = weights[i] * (surplus + means[i] * excess)
        means[i] *= weights[i]
    return total
