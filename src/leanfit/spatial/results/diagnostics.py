"""The statistics of many parameters' draws at once, with their R-hat and effective sample sizes.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), as in ArviZ.
Arrays have the shape (scalar, chain, draw).
"""

import math
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import ndtri

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import kernel
from leanfit._core.threads import row_slices

_FEWEST_DRAWS = 8
_VALUES_PER_BATCH = 2**16
# Most autocorrelations have died out by this lag, and so few are quicker to sum one by one.
_SHORT_LAGS = 24
_CHECKS = ("mcse_mean", "ess_bulk", "ess_tail", "rhat")


def describe(names: list[str], values: Floats) -> pd.DataFrame:
    """Tabulate the draws of each scalar."""
    batches = row_slices(len(values), 1 + _VALUES_PER_BATCH // values[0].size)
    parts = [_statistics(np.ascontiguousarray(values[batch])) for batch in batches]
    return pd.DataFrame(
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, names
    )


@np.errstate(divide="ignore", invalid="ignore")
def _statistics(values: Floats) -> dict[str, Floats]:
    # Sorting keeps the draws' own precision, which in single precision is twice as fast.
    pooled, values = values.reshape(len(values), -1), values.astype(np.float64, copy=False)
    ordered = np.sort(pooled)
    mean, median = values.mean(axis=(1, 2)), _quantile(ordered, 0.5)
    deviations = np.sort(np.abs(pooled - median[:, None].astype(pooled.dtype)))
    centred = values - mean[:, None, None]
    sd = np.sqrt(np.vecdot(centred, centred).sum(axis=1) / max(pooled.shape[1] - 1, 1))
    columns = {
        "mean": mean,
        "median": median,
        "sd": sd,
        "mad": _quantile(deviations, 0.5) / ndtri(0.75),
        "q2.5": _quantile(ordered, 0.025),
        "q97.5": _quantile(ordered, 0.975),
    }
    if values.shape[2] < _FEWEST_DRAWS:
        return columns | dict.fromkeys(_CHECKS, np.full(len(values), np.nan))
    halves = _split(values)
    scores, folded_scores = _normal_scores(halves)
    tails = (halves <= _quantile(ordered, share)[:, None, None] for share in (0.05, 0.95))
    series = [_split(centred) * (1 / sd)[:, None, None], scores, *tails]
    sizes = np.array([_effective_size(each.astype(np.float32, copy=False)) for each in series])
    return columns | {
        "mcse_mean": sd / np.sqrt(sizes[0]),
        "ess_bulk": sizes[1],
        "ess_tail": sizes[2:].min(axis=0),
        "rhat": np.fmax(_rhat(scores), _rhat(folded_scores)),
    }


def _quantile(ordered: Floats, share: float) -> Floats:
    """Interpolate in sorted rows, as `numpy.quantile` does."""
    place = share * (ordered.shape[1] - 1)
    below, above = ordered[:, [math.floor(place), math.ceil(place)]].T.astype(np.float64)
    return np.asarray(below + (above - below) * (place % 1))


def _split(values: Floats) -> Floats:
    """Make each half of a chain a chain. A middle draw is left out."""
    half, is_odd = divmod(values.shape[2], 2)
    return (np.delete(values, half, axis=2) if is_odd else values).reshape(len(values), -1, half)


def _normal_scores(values: Floats) -> tuple[Floats, Floats]:
    """Return the normal scores of the values, and of their distances from the median."""
    pooled, quantiles = values.reshape(len(values), -1), _rank_quantiles(values[0].size)
    order, scores = pooled.argsort(), np.empty((2, *pooled.shape), np.float32)
    ordered = pooled.take(order + pooled.shape[1] * np.arange(len(pooled))[:, None])
    _score_ranks(ordered, order, quantiles, scores[0])
    distances, folded_order = np.empty_like(ordered), np.empty_like(order)
    _fold(ordered, order, distances, folded_order)
    _score_ranks(distances, folded_order, quantiles, scores[1])
    return scores[0].reshape(values.shape), scores[1].reshape(values.shape)


@lru_cache(maxsize=1)
def _rank_quantiles(count: int) -> Floats:
    """Return Blom's normal scores of the ranks 1, 1.5, 2 and so on."""
    return np.asarray(ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4)))


@kernel
def _score_ranks(ordered: Floats, order: Ints, quantiles: Floats, scores: Floats) -> None:
    """Put the quantile of each sorted value's rank in its place. Ties share their mean rank."""
    for row in range(len(ordered)):
        own, places, out = ordered[row], order[row], scores[row]
        # Ties are frequent and fall at random, so both passes select and do not branch.
        first, last = 0, len(own) - 1
        for at in range(len(own)):
            first = first if own[at] == own[max(at - 1, 0)] else at
            out[places[at]] = first
        for at in range(len(own) - 1, -1, -1):
            last = last if own[at] == own[min(at + 1, len(own) - 1)] else at
            out[places[at]] = quantiles[int(out[places[at]]) + last]


@kernel
def _fold(ordered: Floats, order: Ints, distances: Floats, folded_order: Ints) -> None:
    """Sort the distances from the median of an even count, by merging inwards from both ends."""
    for row in range(len(ordered)):
        own, low, high = ordered[row], 0, ordered.shape[1] - 1
        median = (own[high // 2] + own[high // 2 + 1]) / 2
        for rank in range(len(own) - 1, -1, -1):
            below, above = abs(own[low] - median), abs(own[high] - median)
            is_low = int(below > above)
            distances[row, rank] = max(below, above)
            folded_order[row, rank] = order[row, high + is_low * (low - high)]
            low, high = low + is_low, high - 1 + is_low


def _rhat(scores: Floats) -> Floats:
    n_draws, means = scores.shape[2], scores.mean(axis=2).astype(np.float64)
    within = (np.vecdot(scores, scores) - n_draws * means**2).mean(axis=1) / (n_draws - 1)
    return np.sqrt(means.var(axis=1, ddof=1) / np.maximum(within, 0) + 1 - 1 / n_draws)


def _effective_size(values: Floats, n_lags: int = _SHORT_LAGS) -> Floats:
    """Divide the count by the autocorrelation time, from Geyer's initial monotone sequence."""
    n_draws, count = values.shape[2], values[0].size
    n_pairs = min(n_lags, n_draws - 1) // 2
    correlations = _autocorrelations(values, 2 * n_pairs)
    pairs = correlations[:, ::2] + correlations[:, 1::2]
    is_positive = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    total = (np.minimum.accumulate(pairs[:, :-1], axis=1) * is_positive).sum(axis=1)
    rows, ends = np.arange(len(values)), is_positive.sum(axis=1)
    last = correlations[rows, 2 * ends]
    time = 2 * total - 1 + np.where(pairs[rows, ends] < 0, np.maximum(last, 0), last)
    # A constant has no autocorrelation, and every draw of it counts.
    sizes = count / np.maximum(np.nan_to_num(time, nan=1), 1 / math.log10(count))
    if n_lags < n_draws and (is_long := is_positive[:, -1]).any():
        sizes[is_long] = _effective_size(values[is_long], n_draws)
    return np.asarray(sizes)


def _autocorrelations(values: Floats, n_lags: int) -> Floats:
    """Return those of all chains together, which stay high if the chains' means differ."""
    n_draws, means = values.shape[2], values.mean(axis=2, keepdims=True)
    padded = np.zeros((*values.shape[:2], fft.next_fast_len(n_draws + n_lags, True)), np.float32)
    np.subtract(values, means, out=padded[..., :n_draws])
    covariances = _lagged_products(padded, n_lags).astype(np.float64) / values[0].size
    within = covariances[:, :1] * n_draws / (n_draws - 1)
    correlations = 1 - (within - covariances) / (covariances[:, :1] + means.var(axis=1, ddof=1))
    correlations[:, 0] = 1
    return np.asarray(correlations)


def _lagged_products(padded: Floats, n_lags: int) -> Floats:
    """Sum the products at each lag over the chains, which each end in at least `n_lags` zeros."""
    if n_lags > _SHORT_LAGS:
        power = (np.abs(fft.rfft(padded)) ** 2).sum(axis=1)
        return np.asarray(fft.irfft(power, padded.shape[2])[:, :n_lags])
    joined = padded.reshape(len(padded), -1)
    shifted = sliding_window_view(joined, joined.shape[1] - n_lags + 1, axis=1)
    return np.asarray(np.vecdot(shifted[:, :1], shifted))
