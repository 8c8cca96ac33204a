"""The surveys and models that the spatial tests and benchmarks share."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from leanfit import SpatialIFA
from leanfit.datasets import make_survey
from leanfit.spatial import LKJ, LogNormal, Normal, Priors
from tests.outside import extra_data

# Every item on the second factor is also on the other two, which makes this a hard posterior.
NESTED_MASK = np.array([list(row) for row in ("1110111011", "1110000010", "1111001111")], int).T


def ipixuna():
    """Return the arguments of `fit` for the simulated survey of the R package spifa."""
    frame = pd.read_csv(extra_data() / "ipixuna.csv")
    columns = frame.filter(like="item"), frame[["x", "y"]], frame[["wealth"]]
    return dict(zip(("items", "coords", "covariates"), columns, strict=True))


def reference_model(**options):
    """Return the model of that package's guide, with its priors."""
    anchors = np.zeros((10, 3))
    anchors[[4, 5], 0], anchors[[3, 7], 2] = 1, -1
    priors = Priors(
        easiness=Normal(0, 1),
        discrimination=Normal(anchors, np.where(anchors, 0.45, 1)),
        effects=Normal(0, 1),
        loadings=LogNormal(0.6, 0.2),
        range=LogNormal(150, 0.4),
        correlation=LKJ(1),
    )
    return SpatialIFA(3, discrimination=NESTED_MASK, residual_sd=0.2, priors=priors, **options)


def town(n_households, seed, **options):
    """Return the arguments of `fit` for `make_survey`, and its mask."""
    survey = make_survey(n_households, random_state=seed, **options)
    data = {"items": survey.items, "coords": survey.coords, "covariates": survey.covariates}
    return data, survey.mask


def nested_town(n_households, seed):
    """Return the same, with answers drawn again to items that follow the nested mask."""
    survey, rng = make_survey(n_households, random_state=seed), np.random.default_rng(seed)
    discrimination = NESTED_MASK * rng.uniform(0.5, 1.3, (10, 3)) * rng.choice([1, 1, -1], (10, 3))
    predictors = rng.normal(0, 0.5, 10) + survey.truth["theta"] @ discrimination.T
    items = predictors > rng.standard_normal(predictors.shape)
    return {"items": items, "coords": survey.coords, "covariates": survey.covariates}, NESTED_MASK


def ordinal_town():
    """Return the arguments of `fit` for binary and ordinal items with gaps, and their mask."""
    survey = make_survey(100, n_levels=[2, 3, 4, 5] * 3, missing=0.1, random_state=0)
    data = {"items": survey.items, "coords": survey.coords, "covariates": survey.covariates}
    return data, survey.mask


def ordinal_model(mask, n_levels, is_spatial, **options):
    """Return a model with its priors written out, and with means that fix each factor's sign."""
    means = np.zeros(mask.shape)
    means[np.argmax(mask, axis=0) + 1, range(mask.shape[1])] = 1
    priors = {
        "easiness": Normal(0, 1.5),
        "gaps": LogNormal(4 / np.asarray(n_levels), 1),
        "discrimination": Normal(means, np.where(means, 0.45, 1)),
        "correlation": LKJ(2),
    }
    if is_spatial:
        priors |= {"effects": Normal(0, 1), "loadings": LogNormal(0.8, 0.4)}
        priors |= {"range": LogNormal(200, 0.7)}
    options |= {"priors": Priors(**priors), "residual_sd": 0.5 if is_spatial else 1}
    return SpatialIFA(mask.shape[1], discrimination=np.asarray(mask), **options)


def personality():
    """Return 2800 people's answers to the 25 six-point items of bfi, and each item's trait."""
    items = pd.read_csv(extra_data() / "surveys" / "bfi.csv").loc[:, "A1":"O5"]
    return items, pd.get_dummies(pd.Series(items.columns.str[0], items.columns), dtype=int)


def ability():
    """Return 1525 people's right and wrong answers to 16 items."""
    return pd.read_csv(extra_data() / "surveys" / "ability.csv")


def towns(rng, n_towns=6, n_households=30):
    """Return points in towns 1 km wide and 300 km apart, in metres."""
    centres = 300_000 * np.column_stack(np.divmod(np.arange(n_towns), 3))
    return np.repeat(centres, n_households, axis=0) + 1000 * rng.random((n_towns * n_households, 2))


def even(rng, n_households=180):
    """Return points spread over one town 1.5 km wide."""
    return 1500 * rng.random((n_households, 2))


def farms(rng):
    """Return 70 households in a town 1 km wide, and 110 scattered over 100 km."""
    return np.vstack([1000 * rng.random((70, 2)), 100_000 * rng.random((110, 2))])


def buildings(rng, error=0):
    """Return 45 buildings of four households, each located with a GPS error of this sd."""
    return np.repeat(even(rng, 45), 4, axis=0) + rng.normal(0, error, (180, 2))


def one_factor_answers(points, range_, rng, loading=0.8, n_items=10):
    """Draw answers at `points` to items that measure one factor, with an exact process."""
    sites, of_rows = np.unique(points, axis=0, return_inverse=True)
    field = np.linalg.cholesky(np.exp(-cdist(sites, sites) / range_)) @ rng.normal(size=len(sites))
    factor = loading * field[of_rows.ravel()] + 0.5 * rng.normal(size=len(points))
    predictors = rng.normal(0, 0.5, n_items) + factor[:, None] * rng.uniform(0.7, 1.5, n_items)
    return predictors > rng.standard_normal(predictors.shape)


def birds():
    """Return the arguments of `fit` for 12 birds, seen or not at sites in Hubbard Brook."""
    frame = pd.read_csv(extra_data() / "surveys" / "hbef2015.csv")
    return {"items": frame.loc[:, "AMRE":], "coords": frame[["x", "y"]]}


def malaria():
    """Return the arguments of `fit` for one test of 2035 children in 65 Gambian villages."""
    frame = pd.read_csv(extra_data() / "surveys" / "gambia.csv")
    return {"items": frame[["pos"]], "coords": frame[["x", "y"]]}


def mites():
    """Return the arguments of `fit` for 35 mites, found or not in 70 soil cores."""
    frame = pd.read_csv(extra_data() / "surveys" / "mite.csv")
    return {"items": frame.loc[:, "Brachy":] > 0, "coords": frame[["x", "y"]]}
