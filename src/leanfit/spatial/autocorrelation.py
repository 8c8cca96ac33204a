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
from leanfit.spatial.posterior import SAMPLE, Posterior
from leanfit.spatial.sites import Sites
from leanfit.spatial.survey import Survey

_LEVEL = 0.05
# A p-value near the level then has a Monte Carlo error of 0.007.
_N_PERMUTATIONS = 999
# Only near pairs are compared, so that the cost is linear. A long range shows in them too.
_N_NEIGHBOURS = 32
# Statistics at similar ranges are highly correlated, so a few ranges cover all.
_N_RANGES = 4
# Enough to forget the start when the leading eigenvalues differ by 0.5%.
_MOST_PASSES, _SETTLED = 2000, 1e-6
_VALUES_PER_RUN = 2**18


def find_patterns(posterior: Posterior, survey: Survey, rng: Generator) -> pd.DataFrame:
    """Test each factor that has a process.

    Returns
    -------
    DataFrame
        By factor: `p_value`, with Benjamini and Hochberg's adjustment, and whether it is `found`.
    """
    p_values, factors = np.empty(0), posterior.draws["factor"].to_numpy()[:0]
    if (sites := survey.rows.sites) is not None:
        has_process = posterior.estimated["loadings"].any(axis=1)
        residuals = _item_residuals(survey.answers.signs, survey.rows.covariates)
        start = posterior.draws["discrimination"].mean(SAMPLE).to_numpy()
        scores = _factor_scores(residuals, start, posterior.estimated["discrimination"])[
            has_process
        ]
        by_site = np.column_stack([_site_scores(each, sites) for each in scores])
        p_values = false_discovery_control(permutation_p_values(by_site, sites, rng))
        factors = posterior.draws["factor"].to_numpy()[has_process]
    table = {"p_value": p_values, "found": p_values <= _LEVEL}
    return pd.DataFrame(table, pd.Index(factors, name="factor"))


def permutation_p_values(scores: Floats, sites: Sites, rng: Generator) -> Floats:
    """Test each column of (sites, columns) scores, by its largest statistic over several ranges."""
    weights, n_sites = _pair_weights(sites), len(scores)
    statistics = [_moran_statistics(scores[:, None], weights)]
    for run in row_slices(_N_PERMUTATIONS, 1 + _VALUES_PER_RUN // scores.size):
        orders = [rng.permutation(n_sites) for _ in range(_N_PERMUTATIONS)[run]]
        statistics.append(_moran_statistics(scores[np.transpose(orders)], weights))
    values = np.concatenate(statistics, axis=1)
    # Each range is put on one scale. The floor leaves alone a statistic that cannot vary.
    spreads = np.maximum(values.std(axis=1, keepdims=True), 1e-6)
    largest = ((values - values.mean(axis=1, keepdims=True)) / spreads).max(axis=0)
    # Permutations that tie with the data but for rounding count against a pattern.
    return np.asarray((largest >= largest[0] - 1e-6).mean(axis=0))


def _item_residuals(signs: Array, covariates: Floats) -> Floats:
    """Return each standardised answer less its regression on the covariates, or 0 if missing."""
    design = np.column_stack([np.ones(len(covariates)), covariates / covariates.std(axis=0)])
    residuals = np.zeros(signs.shape)
    for item, answers in zip(residuals, signs, strict=True):
        if len(np.unique(answers[given := answers != 0])) > 1:
            coefficients = np.linalg.lstsq(design[given], answers[given].astype(float))[0]
            item[given] = answers[given] - design[given] @ coefficients
            item /= answers[given].std()
    return residuals


def _factor_scores(residuals: Floats, start: Floats, mask: Bools) -> Floats:
    """Return (factors, respondents) scores of a linear factor model, by alternating least squares.

    The posterior's discriminations only start it. They have seen the coordinates, so as weights
    they would favour whichever items show a pattern by chance. Fitting the factors jointly keeps
    one factor's pattern out of the score of another that shares its items.
    """
    slopes = start.copy()
    rows, kinds = np.unique(mask, axis=0, return_inverse=True)
    for _ in range(_MOST_PASSES):
        scores, before = np.linalg.pinv(slopes) @ residuals, slopes.copy()
        gram, products = scores @ scores.T, residuals @ scores.T
        for kind, measured in enumerate(rows):
            at = np.ix_(kinds.ravel() == kind, measured)
            slopes[at] = products[at] @ np.linalg.pinv(gram[np.ix_(measured, measured)])
        if np.abs(slopes - before).max() <= _SETTLED * np.abs(slopes).max():
            break
    return np.asarray(scores)


def _site_scores(scores: Floats, sites: Sites) -> Floats:
    """Add up each site's scores, scaled so that the variance does not depend on their count."""
    return np.bincount(sites.of_rows, scores) / np.sqrt(np.bincount(sites.of_rows))


def _pair_weights(sites: Sites) -> list[csr_array]:
    """Return the process's correlation for each near pair of sites, at several ranges."""
    n_sites = len(sites.points)
    count = min(_N_NEIGHBOURS, n_sites - 1)
    distances, others = KDTree(sites.points).query(sites.points, range(2, count + 2))
    pairs = np.repeat(np.arange(n_sites), count), others.ravel()
    directed = coo_array((distances.ravel(), pairs), shape=(n_sites, n_sites)).tocsr()
    near = triu(directed.maximum(directed.T), format="csr")
    ranges = np.geomspace(sites.short_distance(), np.median(distances[:, -1]), _N_RANGES)
    return [
        csr_array((np.exp(-near.data / r), near.indices, near.indptr), near.shape) for r in ranges
    ]


def _moran_statistics(scores: Floats, weights: list[csr_array]) -> Floats:
    """Return Moran's statistic for each weighting, of (sites, permutations, columns) scores.

    It is studentised, so that a region of more variable scores does not pass for a pattern.
    """
    values = scores.reshape(len(scores), -1)
    squares = values**2
    sums = np.array([np.einsum("ij,ij->j", values, each @ values) for each in weights])
    variances = np.array([np.einsum("ij,ij->j", squares, each**2 @ squares) for each in weights])
    statistics = sums / np.sqrt(np.where(variances > 0, variances, 1))
    return np.asarray(statistics.reshape(len(weights), *scores.shape[1:]))
