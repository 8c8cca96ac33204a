"""The factors of new respondents given their answers, and the probability of those answers.

Under each draw of the posterior, a respondent's factors are proposed from a Laplace approximation,
and get an importance weight. The mean weight is the probability of the answers, and the
Metropolis-Hastings rule turns proposals into draws. `docs/algorithms.md` has the details.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.random import Generator

from leanfit._core.arrays import Array, Floats
from leanfit._core.compile import announced_compilation
from leanfit._core.memory import check_memory
from leanfit._core.progress import Progress, tracked
from leanfit._core.threads import interruptible, ordered_map, row_slices, serial_blas
from leanfit.spatial.model import probit
from leanfit.spatial.results import triangular
from leanfit.spatial.results.likelihood import ItemDraws
from leanfit.spatial.results.posterior import SAMPLE, Posterior, location_roots
from leanfit.spatial.results.prediction import PredictionOptions
from leanfit.spatial.results.respondents import FactorPrior, NormalFactors, Respondents

_RESPONDENTS_PER_BATCH = 1024
_VALUES_PER_BATCH = 2**15
# Proposals are logistic, whose tails bound the weights. The first scale suits a standard normal.
# The second reaches the long tail of a respondent whose answers are all at one end.
_SCALES = _CLOSE_SCALE, _WIDE_SCALE = 0.6, 1.1
_FIRST_ROUNDS = 3
# Half the spacing of uniform numbers in single precision, which keeps them from 0 and 1.
_HALF_SPACING = 2.0**-25
# The mode only centres the proposals, so its error changes no result beyond Monte Carlo error.
_DRAWS_FOR_MODE, _MOST_NEWTON_STEPS, _NEWTON_TOLERANCE, _DIFFERENCE = 32, 20, 0.02, 0.1
_ERROR_BATCHES = 20
_ITEM_BLOCKS = ("discrimination", "item_effects", "thresholds")


class _Prior:
    """The density of `NormalFactors`."""

    def __init__(self, normal: NormalFactors) -> None:
        self.means, self._roots = normal.means, triangular.cholesky(normal.covariances)
        self.precisions = triangular.inverse_of_product(self._roots)
        constant = len(self.means) * math.log(2 * math.pi) / 2
        self._log_normaliser = triangular.log_determinant(self._roots) + constant

    def log_density(self, theta: Floats) -> Floats:
        whitened = triangular.solve(self._roots, theta - self.means)
        return -0.5 * triangular.squared_length(whitened) - self._log_normaliser

    def gradient(self, theta: Floats) -> Floats:
        return np.asarray(np.einsum("kl...,l...->k...", self.precisions, self.means - theta))


class _Conditional(NamedTuple):
    """The factors' distributions given the answers, with the axes (draw, respondent) last.

    Their Laplace approximations have the means `centres`, and precisions with Cholesky factors
    `roots`. An *offset* is a value of the factors, standardised by that approximation.
    """

    items: ItemDraws
    answers: Array
    prior: _Prior
    centres: Floats
    roots: Floats

    def factors(self, offsets: Floats) -> Floats:
        return self.centres + triangular.solve_transposed(self.roots, offsets)

    def log_weights(self, rng: Generator) -> Floats:
        """Return the log importance weight of one proposal."""
        offsets = _draw_logistic(self.centres.shape, _CLOSE_SCALE, rng)
        log_jacobians = -triangular.log_determinant(self.roots)
        return self._log_joint(offsets) + log_jacobians - _log_logistic(offsets, _CLOSE_SCALE)

    def advance(self, offsets: Floats, scales: Sequence[float], rng: Generator) -> Floats:
        """Make a step of the independence sampler with each scale of proposal."""
        held = self._log_joint(offsets)
        for scale in scales:
            new = self._log_joint(proposed := _draw_logistic(offsets.shape, scale, rng))
            ratios = new - held + _log_logistic(offsets, scale) - _log_logistic(proposed, scale)
            accepts = ratios > np.log(1 - rng.random(new.shape, np.float32))
            # With a random condition, this is several times faster than `where`.
            offsets, held = offsets + accepts * (proposed - offsets), held + accepts * (new - held)
        return offsets

    def _log_joint(self, offsets: Floats) -> Floats:
        theta = self.factors(offsets)
        return self.items.log_likelihoods(self.answers, theta) + self.prior.log_density(theta)


class _Batch:
    """One batch of respondents, whose `covariates` are those that act on the items directly."""

    def __init__(
        self, values: dict[Any, Floats], answers: Array, covariates: Floats, prior: FactorPrior
    ) -> None:
        self._values, self._answers, self._prior = values, np.ascontiguousarray(answers), prior
        self._items = partial(ItemDraws.of, covariates=covariates.T)
        self._modes, self._curvatures = self._find_modes()

    def along(self, chain: int) -> Iterator[tuple[slice, _Conditional]]:
        """Yield a chain's draws, a few at a time, with the factors' distributions under them."""
        values, answers = self._values, self._answers
        _, n_draws, _, m = values["discrimination"].shape
        size = 1 + _VALUES_PER_BATCH // (m * max(answers.shape))
        for draws in interruptible(row_slices(n_draws, size)):
            at = chain, draws
            items = self._items(*(values[name][at] for name in _ITEM_BLOCKS))
            prior = _Prior(self._prior.at(at))
            start = self._modes.repeat(len(items.thresholds), axis=1)
            roots, step = _newton_step(items, answers, prior, start, self._curvatures)
            yield draws, _Conditional(items, answers, prior, start + step, roots)

    def _find_modes(self) -> tuple[Floats, Floats]:
        """Return the factors' modes at the posterior means, and each answer's curvature there."""
        values, answers = self._values, self._answers
        shape = values["discrimination"].shape[:2]
        spaced = np.linspace(0, math.prod(shape) - 1, _DRAWS_FOR_MODE).astype(int)
        draws = np.unravel_index(spaced, shape)
        blocks = (values[name][draws] for name in _ITEM_BLOCKS)
        items = self._items(*(block.mean(axis=0, keepdims=True) for block in blocks))
        moments = (each.mean(axis=-2, keepdims=True) for each in self._prior.at(draws))
        prior = _Prior(NormalFactors(*moments))
        modes = prior.means + np.zeros(answers.shape[1], np.float32)
        for _ in range(_MOST_NEWTON_STEPS):
            curvatures = _curvatures(items, answers, modes)
            _, step = _newton_step(items, answers, prior, modes, curvatures)
            modes += step
            if np.abs(step).max() < _NEWTON_TOLERANCE:
                break
        return modes, curvatures


class Scorer(NamedTuple):
    """A fitted model and some new respondents."""

    posterior: Posterior
    respondents: Respondents
    options: PredictionOptions
    n_jobs: int | None
    progress: Progress

    def draw_factors(self) -> xr.DataArray:
        """Return draws by chain, draw, respondent and factor."""
        draws, labels = self.posterior.draws, self.respondents.rows.labels
        shape = draws.sizes["chain"], draws.sizes["draw"], draws.sizes["factor"], len(labels)
        remedy = "Raise thin, or pass fewer respondents at a time."
        check_memory(4 * math.prod(shape), "The draws of these respondents", remedy)
        factors = np.empty(shape, np.float32)

        def fill(batch: _Batch, rows: slice, chain: int, rng: Generator) -> None:
            offsets: Floats | None = None
            for at, conditional in batch.along(chain):
                own_shape = conditional.centres.shape
                if offsets is None:
                    start, n_rounds = _draw_logistic(own_shape, _CLOSE_SCALE, rng), _FIRST_ROUNDS
                else:
                    # Offsets have nearly the same distribution under all draws.
                    start, n_rounds = offsets[:, : own_shape[1]], 1
                offsets = conditional.advance(start, _SCALES * n_rounds, rng)
                factors[chain, at, :, rows] = conditional.factors(offsets).swapaxes(0, 1)

        list(self._by_batch(fill))
        axes = {axis: draws[axis] for axis in (*SAMPLE, "factor")}
        axes["respondent"] = labels.to_numpy()  # type: ignore[assignment]
        return xr.DataArray(factors.mT, axes, (*SAMPLE, "respondent", "factor"), "theta")

    def log_probabilities(self) -> pd.DataFrame:
        """Return the log probability of each respondent's answers, and its Monte Carlo error."""

        def weigh(batch: _Batch, _: slice, chain: int, rng: Generator) -> Floats:
            return np.vstack([each.log_weights(rng) for _, each in batch.along(chain)])

        parts = [_log_mean(np.vstack(chains)) for chains in self._by_batch(weigh)]
        # Giving no answer has probability 1, which needs no estimate.
        values = np.where((self.respondents.answers >= 0).any(axis=0), np.hstack(parts), 0)
        return pd.DataFrame(values.T, self.respondents.rows.labels, ["log_probability", "mcse"])

    def _by_batch(self, work: Callable[[_Batch, slice, int, Generator], Any]) -> Iterator[Any]:
        """Yield, for each batch of respondents, the results of `work` on every chain."""
        arrays = {**self.posterior.draws, "thresholds": self.posterior.thresholds()}
        values = {name: array.to_numpy() for name, array in arrays.items()}
        values.setdefault("item_effects", values["discrimination"][..., :0])
        if "location_effect" in values:
            values["location_roots"] = location_roots(self.posterior.draws)
        answers, rng = self.respondents.answers, np.random.default_rng(self.options.seed)

        def run(rows: slice) -> list[Any]:
            prior = FactorPrior(values, self.respondents.rows, rows, self.options)
            covariates = self.posterior.item_covariates(self.respondents.rows.covariates[rows])
            batch = _Batch(values, answers[:, rows], covariates, prior)
            tasks = enumerate(rng.spawn(len(values["theta"])))
            return list(ordered_map(lambda task: work(batch, rows, *task), tasks, self.n_jobs))

        batches = row_slices(answers.shape[1], _RESPONDENTS_PER_BATCH)
        with serial_blas, announced_compilation(self.progress):
            yield from tracked(map(run, batches), len(batches), "Scoring", self.progress)


def _curvatures(items: ItemDraws, answers: Array, theta: Floats) -> Floats:
    """Return minus the second derivative of each answer's log probability, under one draw."""
    shifts = np.array([-_DIFFERENCE, _DIFFERENCE], np.float32)[:, None, None]
    slopes = (
        items.discrimination[0] @ theta[:, 0] + items.item_effects[0] @ items.covariates + shifts
    )
    work, unused = np.empty((2, answers.shape[1]), np.float32), np.empty(items.counts.max())
    for side, j in np.ndindex(slopes.shape[:2]):
        thresholds = items.thresholds[0, j, : items.counts[j]]
        probit.gradient(answers[j], thresholds, slopes[side, j], work, unused)
    return np.asarray(np.clip((slopes[0] - slopes[1]) / (2 * _DIFFERENCE), 0, 1))


def _newton_step(
    items: ItemDraws, answers: Array, prior: _Prior, theta: Floats, curvatures: Floats
) -> tuple[Floats, Floats]:
    """Return the Cholesky factor of the precision, and the step toward the mode."""
    A = np.moveaxis(items.discrimination, -1, 0)
    information = (A[:, None] * A).reshape(-1, len(curvatures)) @ curvatures
    roots = triangular.cholesky(information.reshape(len(A), *theta.shape) + prior.precisions)
    gradient = items.gradients(answers, theta) + prior.gradient(theta)
    return roots, triangular.solve_transposed(roots, triangular.solve(roots, gradient))


def _draw_logistic(shape: tuple[int, ...], scale: float, rng: Generator) -> Floats:
    uniforms = rng.random(shape, np.float32)
    return scale * np.log((uniforms + _HALF_SPACING) / (1 - uniforms - _HALF_SPACING))


def _log_logistic(vectors: Floats, scale: float) -> Floats:
    """Return the log density of vectors with independent logistic entries."""
    sizes = np.abs(vectors) / scale
    return -(sizes + 2 * np.log(1 + np.exp(-sizes)) + math.log(scale)).sum(axis=0)


def _log_mean(log_weights: Floats) -> Floats:
    """Return the log of each column's mean weight, and its standard error by batch means."""
    largest = log_weights.max(axis=0)
    weights = np.exp(log_weights - largest)
    means, n_batches = weights.mean(axis=0, dtype=float), min(_ERROR_BATCHES, len(weights))
    batches = np.array([each.mean(axis=0) for each in np.array_split(weights, n_batches)])
    errors = batches.std(axis=0) / math.sqrt(n_batches - 1) if n_batches > 1 else np.nan
    return np.array([largest + np.log(means), errors / means])
