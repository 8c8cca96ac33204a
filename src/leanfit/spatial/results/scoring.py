"""The factors of new respondents given their answers, and the probability of those answers.

Under each draw of the posterior, one value of a respondent's factors is proposed from a Laplace
approximation, and gets an importance weight. The mean weight is the probability of the answers.
The Metropolis-Hastings rule turns the proposals into draws. `docs/algorithms.md` has the details.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.random import Generator

from leanfit._core.arrays import Array, Floats
from leanfit._core.compile import announced_compilation, kernel
from leanfit._core.memory import check_memory
from leanfit._core.progress import Progress, tracked
from leanfit._core.threads import interruptible, ordered_map, row_slices, serial_blas
from leanfit.spatial.model import probit
from leanfit.spatial.results import triangular
from leanfit.spatial.results.likelihood import ItemDraws
from leanfit.spatial.results.posterior import SAMPLE, Posterior
from leanfit.spatial.results.prediction import PredictionOptions
from leanfit.spatial.results.respondents import FactorPrior, NormalFactors, Respondents

_RESPONDENTS_PER_BATCH = 1024
_VALUES_PER_BATCH = 2**15
# Proposals are logistic, whose tails bound the weights. This scale is nearest to a standard normal.
_LOGISTIC_SCALE = 0.58
# Half the spacing of uniform numbers in single precision, which keeps them from 0 and 1.
_HALF_SPACING = 2.0**-25
# The mode only centres the proposals, so its error changes no result beyond Monte Carlo error.
_DRAWS_FOR_MODE, _MOST_NEWTON_STEPS, _NEWTON_TOLERANCE, _DIFFERENCE = 32, 20, 0.02, 0.1
_ERROR_BATCHES = 20


class _Proposals(NamedTuple):
    """The proposals ``centres + inv(roots') @ offsets``, with the axes (draw, respondent) last.

    `roots` are the Cholesky factors of the approximate precisions, and `log_laplace` is Laplace's
    approximation of the log of the mean weight, up to a constant.
    """

    centres: Floats
    roots: Floats
    offsets: Floats
    log_weights: Floats
    log_laplace: Floats


class _Proposer:
    """Makes the proposals for one batch of respondents."""

    def __init__(self, values: dict[Any, Floats], answers: Array, prior: FactorPrior) -> None:
        self._values, self._answers, self._prior = values, np.ascontiguousarray(answers), prior
        self._modes, self._curvatures = self._find_modes()

    def along(self, chain: int, rng: Generator) -> Iterator[tuple[slice, _Proposals]]:
        """Yield each batch of a chain's draws, with its proposals."""
        _, n_draws, _, m = self._values["discrimination"].shape
        size = 1 + _VALUES_PER_BATCH // (m * max(self._answers.shape))
        for draws in interruptible(row_slices(n_draws, size)):
            yield draws, self._propose((chain, draws), rng)

    def _propose(self, draws: tuple[int, slice], rng: Generator) -> _Proposals:
        values, answers = self._values, self._answers
        items = ItemDraws.of(values["discrimination"][draws], values["thresholds"][draws])
        prior = _Prior(self._prior.at(draws))
        start = self._modes.repeat(len(items.discrimination), axis=1)
        roots, step = _newton_step(items, answers, prior, start, self._curvatures)
        centres = start + triangular.solve_transposed(roots, step)
        offsets, log_densities = _draw_logistic(start.shape, rng)
        proposed = centres + triangular.solve_transposed(roots, offsets)
        log_volumes = triangular.log_determinant(roots)
        at_start, at_proposed = (
            items.log_likelihoods(answers, theta) + prior.log_density(theta) - log_volumes
            for theta in (start, proposed)
        )
        log_laplace = at_start + triangular.squared_length(step) / 2
        return _Proposals(centres, roots, offsets, at_proposed - log_densities, log_laplace)

    def _find_modes(self) -> tuple[Floats, Floats]:
        """Return the factors' modes at the posterior means, and each answer's curvature there."""
        values, answers = self._values, self._answers
        shape = values["discrimination"].shape[:2]
        spaced = np.linspace(0, math.prod(shape) - 1, _DRAWS_FOR_MODE).astype(int)
        draws = np.unravel_index(spaced, shape)
        blocks = (values[name][draws] for name in ("discrimination", "thresholds"))
        items = ItemDraws.of(*(block.mean(axis=0, keepdims=True) for block in blocks))
        moments = (each.mean(axis=-2, keepdims=True) for each in self._prior.at(draws))
        prior = _Prior(NormalFactors(*moments))
        modes = prior.means + np.zeros(answers.shape[1], np.float32)
        for _ in range(_MOST_NEWTON_STEPS):
            curvatures = _curvatures(items, answers, modes)
            roots, step = _newton_step(items, answers, prior, modes, curvatures)
            modes += triangular.solve_transposed(roots, step)
            if np.abs(step).max() < _NEWTON_TOLERANCE:
                break
        return modes, curvatures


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

        def fill(proposer: _Proposer, batch: slice, chain: int, rng: Generator) -> None:
            own = factors[chain, :, :, batch]
            held = np.zeros(own.shape[1:], np.float32)
            held_ratios = np.full(own.shape[2], -np.inf, np.float32)
            for at, (centres, roots, offsets, weights, laplace) in proposer.along(chain, rng):
                # Without the division, answers would also reweight the draws of the posterior.
                ratios = weights - laplace
                log_uniforms = np.log(1 - rng.random(ratios.shape, np.float32))
                _accept_or_hold(ratios, log_uniforms, offsets, held_ratios, held)
                own[at] = (centres + triangular.solve_transposed(roots, offsets)).swapaxes(0, 1)

        list(self._by_batch(fill))
        axes = {axis: draws[axis] for axis in (*SAMPLE, "factor")}
        axes["respondent"] = labels.to_numpy()  # type: ignore[assignment]
        return xr.DataArray(factors.mT, axes, (*SAMPLE, "respondent", "factor"), "theta")

    def log_probabilities(self) -> pd.DataFrame:
        """Return the log probability of each respondent's answers, and its Monte Carlo error."""

        def weigh(proposer: _Proposer, _: slice, chain: int, rng: Generator) -> Floats:
            return np.vstack([each.log_weights for _, each in proposer.along(chain, rng)])

        parts = [_log_mean(np.vstack(chains)) for chains in self._by_batch(weigh)]
        # Giving no answer has probability 1, which needs no estimate.
        values = np.where((self.respondents.answers >= 0).any(axis=0), np.hstack(parts), 0)
        return pd.DataFrame(values.T, self.respondents.rows.labels, ["log_probability", "mcse"])

    def _by_batch(self, work: Callable[[_Proposer, slice, int, Generator], Any]) -> Iterator[Any]:
        """Yield, for each batch of respondents, the results of `work` on every chain."""
        arrays = {**self.posterior.draws, "thresholds": self.posterior.thresholds()}
        values = {name: array.to_numpy() for name, array in arrays.items()}
        answers, rng = self.respondents.answers, np.random.default_rng(self.options.seed)

        def run(batch: slice) -> list[Any]:
            prior = FactorPrior(values, self.respondents.rows, batch, self.options)
            proposer = _Proposer(values, answers[:, batch], prior)
            tasks = enumerate(rng.spawn(len(values["theta"])))
            return list(ordered_map(lambda task: work(proposer, batch, *task), tasks, self.n_jobs))

        batches = row_slices(answers.shape[1], _RESPONDENTS_PER_BATCH)
        with serial_blas, announced_compilation(self.progress):
            yield from tracked(map(run, batches), len(batches), "Scoring", self.progress)


def _curvatures(items: ItemDraws, answers: Array, theta: Floats) -> Floats:
    """Return minus the second derivative of each answer's log probability, under one draw."""
    shifts = np.array([-_DIFFERENCE, _DIFFERENCE], np.float32)[:, None, None]
    slopes = items.discrimination[0] @ theta[:, 0] + shifts
    work, unused = np.empty((2, answers.shape[1]), np.float32), np.empty(items.counts.max())
    for side, j in np.ndindex(slopes.shape[:2]):
        thresholds = items.thresholds[0, j, : items.counts[j]]
        probit.gradient(answers[j], thresholds, slopes[side, j], work, unused)
    return np.asarray(np.clip((slopes[0] - slopes[1]) / (2 * _DIFFERENCE), 0, 1))


def _newton_step(
    items: ItemDraws, answers: Array, prior: _Prior, theta: Floats, curvatures: Floats
) -> tuple[Floats, Floats]:
    """Return the Cholesky factor L of the precision, and L' times the step toward the mode."""
    A = np.moveaxis(items.discrimination, -1, 0)
    information = (A[:, None] * A).reshape(-1, len(curvatures)) @ curvatures
    roots = triangular.cholesky(information.reshape(len(A), *theta.shape) + prior.precisions)
    return roots, triangular.solve(roots, items.gradients(answers, theta) + prior.gradient(theta))


def _draw_logistic(shape: tuple[int, ...], rng: Generator) -> tuple[Floats, Floats]:
    """Draw vectors of independent entries along the first axis, and return their log densities."""
    uniforms = rng.random(shape, np.float32)
    below, above = np.log(uniforms + _HALF_SPACING), np.log(1 - uniforms - _HALF_SPACING)
    log_densities = (below + above).sum(axis=0) - shape[0] * math.log(_LOGISTIC_SCALE)
    return _LOGISTIC_SCALE * (below - above), log_densities


@kernel
def _accept_or_hold(
    ratios: Floats, log_uniforms: Floats, offsets: Floats, held_ratios: Floats, held: Floats
) -> None:
    """Go through the draws in order, and replace each rejected offset by the last accepted one."""
    for draw in range(len(ratios)):
        new, limits = ratios[draw], log_uniforms[draw]
        for k in range(len(held)):
            proposed, kept = offsets[k, draw], held[k]
            for i in range(len(new)):
                value, old = proposed[i], kept[i]
                proposed[i] = kept[i] = value if new[i] - held_ratios[i] > limits[i] else old
        for i in range(len(new)):
            value, old = new[i], held_ratios[i]
            held_ratios[i] = value if value - old > limits[i] else old


def _log_mean(log_weights: Floats) -> Floats:
    """Return the log of each column's mean weight, and its standard error by batch means."""
    largest = log_weights.max(axis=0)
    weights = np.exp(log_weights - largest)
    means, n_batches = weights.mean(axis=0, dtype=float), min(_ERROR_BATCHES, len(weights))
    batches = np.array([each.mean(axis=0) for each in np.array_split(weights, n_batches)])
    errors = batches.std(axis=0) / math.sqrt(n_batches - 1) if n_batches > 1 else np.nan
    return np.array([largest + np.log(means), errors / means])
