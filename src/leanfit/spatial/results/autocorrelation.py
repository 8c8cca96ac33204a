"""A permutation test of whether nearby locations answer alike.

The posterior cannot say so itself: a loading is never 0, and a process of short range imitates the
residual. The test therefore uses scores that are computed from each location's own answers.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.sparse import coo_array, csr_array, triu
from scipy.spatial import KDTree
from scipy.stats import false_discovery_control

from leanfit._core.arrays import Array, Bools, Floats
from leanfit._core.threads import row_slices
from leanfit.spatial.data.locations import Locations
from leanfit.spatial.data.survey import Survey
from leanfit.spatial.results.posterior import SAMPLE, Posterior

_LEVEL = 0.05
# A p-value near the level then has a Monte Carlo error of 0.007.
_N_PERMUTATIONS = 999
# Only near pairs are compared, so that the cost is linear. A long range shows in them too.
_N_NEIGHBOURS = 32
# Statistics at similar ranges are highly correlated, so a few ranges cover all.
_N_RANGES = 4
# Enough to converge when the leading eigenvalues differ by 0.5%.
_MOST_PASSES, _TOLERANCE = 2000, 1e-6
_VALUES_PER_BATCH = 2**18


def find_patterns(posterior: Posterior, survey: Survey, rng: Generator) -> pd.DataFrame:
    """Test each factor that has a process.

    Returns
    -------
    DataFrame
        By factor: `p_value`, with Benjamini and Hochberg's adjustment, and whether it is `found`.
    """
    p_values, factors = np.empty(0), posterior.draws["factor"].to_numpy()[:0]
    if (locations := survey.rows.locations) is not None:
        has_process = posterior.estimated["loadings"].any(axis=1)
        residuals = _item_residuals(survey.answers, survey.rows.covariates)
        start = posterior.draws["discrimination"].mean(SAMPLE).to_numpy()
        scores = _factor_scores(residuals, start, posterior.estimated["discrimination"])
        by_location = np.column_stack(
            [_location_scores(each, locations) for each in scores[has_process]]
        )
        p_values = false_discovery_control(permutation_p_values(by_location, locations, rng))
        factors = posterior.draws["factor"].to_numpy()[has_process]
    table = {"p_value": p_values, "found": p_values <= _LEVEL}
    return pd.DataFrame(table, pd.Index(factors, name="factor"))


def permutation_p_values(scores: Floats, locations: Locations, rng: Generator) -> Floats:
    """Test each column of (locations, columns) scores, by its largest statistic over the ranges."""
    weights, n_locations = _pair_weights(locations), len(scores)
    statistics = [_moran_statistics(scores[:, None], weights)]
    for batch in row_slices(_N_PERMUTATIONS, 1 + _VALUES_PER_BATCH // scores.size):
        orders = [rng.permutation(n_locations) for _ in range(_N_PERMUTATIONS)[batch]]
        statistics.append(_moran_statistics(scores[np.transpose(orders)], weights))
    values = np.concatenate(statistics, axis=1)
    # Each range is put on one scale. The floor leaves alone a statistic that cannot vary.
    spreads = np.maximum(values.std(axis=1, keepdims=True), 1e-6)
    largest = ((values - values.mean(axis=1, keepdims=True)) / spreads).max(axis=0)
    # Permutations that tie with the data but for rounding count against a pattern.
    return np.asarray((largest >= largest[0] - 1e-6).mean(axis=0))


def _item_residuals(answers: Array, covariates: Floats) -> Floats:
    """Return each standardised answer less its regression on the covariates, or 0 if missing."""
    design = np.column_stack([np.ones(len(covariates)), covariates / covariates.std(axis=0)])
    residuals = np.zeros(answers.shape)
    for item, values in zip(residuals, answers, strict=True):
        if len(np.unique(values[given := values >= 0])) > 1:
            coefficients = np.linalg.lstsq(design[given], values[given].astype(float))[0]
            item[given] = values[given] - design[given] @ coefficients
            item /= values[given].std()
    return residuals


def _factor_scores(residuals: Floats, start: Floats, mask: Bools) -> Floats:
    """Return (factors, respondents) scores of a linear factor model, by alternating least squares.

    The posterior's discriminations only start it. They have seen the coordinates, so as weights
    they would favour whichever items show a pattern by chance. Fitting the factors jointly keeps
    one factor's pattern out of the score of another that shares its items.
    """
    weights = start.copy()
    rows, kinds = np.unique(mask, axis=0, return_inverse=True)
    for _ in range(_MOST_PASSES):
        scores, before = np.linalg.pinv(weights) @ residuals, weights.copy()
        gram, products = scores @ scores.T, residuals @ scores.T
        for kind, measured in enumerate(rows):
            at = np.ix_(kinds.ravel() == kind, measured)
            weights[at] = products[at] @ np.linalg.pinv(gram[np.ix_(measured, measured)])
        if np.abs(weights - before).max() <= _TOLERANCE * np.abs(weights).max():
            break
    return np.asarray(scores)


def _location_scores(scores: Floats, locations: Locations) -> Floats:
    """Sum each location's scores, scaled so that the variance does not depend on their count.

    That variance grows with the correlation of respondents who share a location.
    """
    counts, totals = np.bincount(locations.of_rows), np.bincount(locations.of_rows, scores)
    # Over all pairs at one location: the sum of products, and what it is at a correlation of 1.
    products, most = totals @ totals - scores @ scores, counts @ (counts - 1) * np.mean(scores**2)
    correlation = np.clip(products / most, 0, 1) if most else 0
    return np.asarray(totals / np.sqrt(counts * (1 + (counts - 1) * correlation)))


def _pair_weights(locations: Locations) -> list[csr_array]:
    """Return exponential weights for each near pair of locations, at several ranges."""
    n_locations = len(locations.points)
    count = min(_N_NEIGHBOURS, n_locations - 1)
    distances, others = KDTree(locations.points).query(locations.points, range(2, count + 2))
    pairs = np.repeat(np.arange(n_locations), count), others.ravel()
    directed = coo_array((distances.ravel(), pairs), shape=(n_locations, n_locations)).tocsr()
    near = triu(directed.maximum(directed.T), format="csr")
    ranges = np.geomspace(locations.short_distance(), np.median(distances[:, -1]), _N_RANGES)
    return [
        csr_array((np.exp(-near.data / r), near.indices, near.indptr), near.shape) for r in ranges
    ]


def _moran_statistics(scores: Floats, weights: list[csr_array]) -> Floats:
    """Return Moran's statistic for each weighting, of (locations, permutations, columns) scores.

    It is studentised, so that a region of more variable scores does not pass for a pattern.
    """
    values = scores.reshape(len(scores), -1)
    squares = values**2
    sums = np.array([np.einsum("ij,ij->j", values, each @ values) for each in weights])
    variances = np.array([np.einsum("ij,ij->j", squares, each**2 @ squares) for each in weights])
    statistics = sums / np.sqrt(np.where(variances > 0, variances, 1))
    return np.asarray(statistics.reshape(len(weights), *scores.shape[1:]))
