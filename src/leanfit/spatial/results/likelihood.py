"""The likelihood of each new respondent's factors, under many draws of the items' parameters."""

from typing import NamedTuple, Self

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel, step
from leanfit.spatial.model import probit


class ItemDraws(NamedTuple):
    """The items' parameters, with the axes (draw, item) first, for one batch of respondents.

    `item_effects` multiply the (item covariate, respondent) `covariates`, of which there may be
    none. `counts` says how many thresholds each item has.
    """

    discrimination: Floats
    item_effects: Floats
    covariates: Floats
    thresholds: Floats
    counts: Ints

    @classmethod
    def of(
        cls, discrimination: Floats, item_effects: Floats, thresholds: Floats, covariates: Floats
    ) -> Self:
        """Lay the draws out for the kernels."""
        counts = np.isfinite(thresholds[0]).sum(axis=1)
        A, D, x = (
            each.astype(np.float32, "C") for each in (discrimination, item_effects, covariates)
        )
        return cls(A, D, x, thresholds.astype(float, "C"), counts)

    def log_likelihoods(self, answers: Array, theta: Floats) -> Floats:
        """Return (draw, respondent) values, for (factor, draw, respondent) factors."""
        totals = np.zeros(theta.shape[1:], np.float32)
        _add_log_likelihoods(self, answers, np.ascontiguousarray(theta), _work(answers), totals)
        return totals

    def gradients(self, answers: Array, theta: Floats) -> Floats:
        """Return the gradients of `log_likelihoods` in `theta`."""
        totals, unused = np.zeros(theta.shape, np.float32), np.empty(self.thresholds.shape[2])
        _add_gradients(self, answers, np.ascontiguousarray(theta), _work(answers), unused, totals)
        return totals


def _work(answers: Array) -> Floats:
    return np.empty((3, answers.shape[1]), np.float32)


@kernel
def _add_log_likelihoods(
    items: ItemDraws, answers: Array, theta: Floats, work: Floats, totals: Floats
) -> None:
    values = work[2]
    for draw in range(len(totals)):
        for j in range(len(answers)):
            _write_predictors(items, draw, j, theta, values)
            thresholds = items.thresholds[draw, j, : items.counts[j]]
            probit.log_likelihood(answers[j], thresholds, values, work)
            _add_multiple(np.float32(1), work[0], totals[draw])


@kernel
def _add_gradients(
    items: ItemDraws, answers: Array, theta: Floats, work: Floats, unused: Floats, totals: Floats
) -> None:
    values = work[2]
    for draw in range(totals.shape[1]):
        for j in range(len(answers)):
            _write_predictors(items, draw, j, theta, values)
            thresholds = items.thresholds[draw, j, : items.counts[j]]
            probit.gradient(answers[j], thresholds, values, work, unused)
            for k in range(len(totals)):
                _add_multiple(items.discrimination[draw, j, k], values, totals[k, draw])


@step
def _write_predictors(items: ItemDraws, draw: int, j: int, theta: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0
    for k in range(len(theta)):
        _add_multiple(items.discrimination[draw, j, k], theta[k, draw], out)
    for k in range(len(items.covariates)):
        _add_multiple(items.item_effects[draw, j, k], items.covariates[k], out)


@step
def _add_multiple(scale: np.float32, values: Floats, totals: Floats) -> None:
    if scale != 0:
        for i in range(len(totals)):
            totals[i] += scale * values[i]
