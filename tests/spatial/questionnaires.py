"""Questionnaires with a planted pattern, and dense oracles for their new respondents."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.base import clone


def simple_pattern(rng, sizes, n_crossing=0):
    """Return standardised loadings, with `sizes` items for each factor and some on a second."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    loadings = np.eye(len(sizes))[groups] * rng.uniform(0.5, 0.8, (len(groups), 1))
    for j in rng.choice(len(groups), n_crossing, replace=False):
        loadings[j] *= 0.8
        loadings[j, (groups[j] + rng.integers(1, len(sizes))) % len(sizes)] = 0.4
    return loadings * rng.choice([1, 1, -1], (len(groups), 1))


def equal_correlations(n_factors, value):
    return value + (1 - value) * np.eye(n_factors)


def graded_answers(rng, predictors, n_levels=(2, 5, 3)):
    """Return items q0, q1 and so on, which take their numbers of levels from these in turn."""
    latent, columns = predictors + rng.normal(size=predictors.shape), {}
    for j, values in enumerate(latent.T):
        count = n_levels[j % len(n_levels)]
        cuts = stats.norm.ppf(np.arange(1, count) / count) + rng.normal(0, 0.3)
        columns[f"q{j}"] = np.digitize(values, 1.3 * cuts)
    return pd.DataFrame(columns, dtype=float)


def questionnaire(rng, n, loadings, correlation, n_levels=(2, 5, 3)):
    """Return the answers and the factors of n respondents."""
    theta = rng.normal(size=(n, len(correlation))) @ np.linalg.cholesky(correlation).T
    errors = np.sqrt(1 - np.vecdot(loadings @ correlation, loadings))
    return graded_answers(rng, theta @ loadings.T / errors, n_levels), theta


def matched(found, planted):
    """Return the signed permutation that takes found columns of loadings to the planted ones."""
    products = np.asarray(found).T @ planted
    pairs = linear_sum_assignment(np.abs(products), maximize=True)
    matrix = np.zeros_like(products)
    matrix[pairs] = np.sign(products[pairs])
    return matrix


def with_draws(model, draws):
    """Return the fitted model with other draws."""
    state = model.fitted_state()
    posterior = replace(state.posterior, draws=draws)
    return clone(model).restore_state(replace(state, posterior=posterior))


def on_grid(model, answers, point=None, covariates=None, n_nodes=61):
    """Integrate one respondent's factors out of each draw, by the trapezoid rule.

    Returns (draw, node, factor) values, and their joint probabilities with the answers.
    Kriging is dense, and covariates are measured from their training means.
    """
    state = model.fitted_state()
    draws = {name: np.concatenate(each.to_numpy()) for name, each in model.posterior_.items()}
    sds, A = state.prediction.residual_sds, draws["discrimination"]
    means, covariances = np.zeros_like(A[:, 0]), draws["correlation"] * np.outer(sds, sds)
    if covariates is not None:
        means = means + draws["effects"] @ covariates
    if point is not None:
        sites, ranges = state.survey.rows.locations.points, draws["range"][..., None, None]
        cross = np.exp(-cdist(sites, [point]) / ranges)
        weights = np.linalg.solve(np.exp(-cdist(sites, sites) / ranges), cross)[..., 0]
        T, variances = draws["loadings"], 1 - np.vecdot(weights, cross[..., 0])
        means = means + np.vecdot(T, np.vecdot(weights, draws["field"].mT)[:, None])
        covariances = covariances + T * variances[:, None] @ T.mT
    if "location_sd" in draws:
        [known] = np.nonzero(cdist(sites, [point])[:, 0] == 0)
        own, correlation = draws["location_sd"], draws.get("location_correlation", np.eye(len(sds)))
        if len(known):
            means = means + draws["location_effect"][:, known[0]]
        else:
            covariances = covariances + own[..., None] * correlation * own[:, None]
    axes = np.meshgrid(*[np.linspace(-6, 6, n_nodes)] * len(sds))
    nodes = np.stack(axes, axis=-1).reshape(-1, len(sds))
    theta = means[:, None] + nodes @ np.linalg.cholesky(covariances).mT
    joint = stats.norm.pdf(nodes).prod(axis=1) * np.ones((len(A), 1))
    joint /= joint.sum(axis=1, keepdims=True)
    thresholds = draws["thresholds"] if "thresholds" in draws else -draws["easiness"][..., None]
    for j, (item, levels) in enumerate(model.levels_.items()):
        if not np.isnan(answers[item]):
            cuts, level = thresholds[:, j, : len(levels) - 1], levels.index(answers[item])
            edges = np.pad(cuts, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
            predictors = np.vecdot(theta, A[:, None, j])
            if "item_effects" in draws:
                chosen = np.isin(model.posterior_["covariate"], model.posterior_["item_covariate"])
                predictors += (draws["item_effects"][:, j] @ covariates[chosen])[:, None]
            below, above = (edges[:, [level + k]] - predictors for k in (0, 1))
            joint *= stats.norm.cdf(above) - stats.norm.cdf(below)
    return theta, joint
