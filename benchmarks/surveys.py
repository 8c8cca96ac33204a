"""The surveys and models of the spatial benchmarks."""

import numpy as np
import pandas as pd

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


def town(n_households, seed):
    """Return the arguments of `fit` for `make_survey`, and its mask."""
    survey = make_survey(n_households, random_state=seed)
    data = {"items": survey.items, "coords": survey.coords, "covariates": survey.covariates}
    return data, survey.mask


def nested_town(n_households, seed):
    """Return the same, with answers drawn again to items that follow the nested mask."""
    survey, rng = make_survey(n_households, random_state=seed), np.random.default_rng(seed)
    discrimination = NESTED_MASK * rng.uniform(0.5, 1.3, (10, 3)) * rng.choice([1, 1, -1], (10, 3))
    links = rng.normal(0, 0.5, 10) + survey.truth["theta"] @ discrimination.T
    items = links > rng.standard_normal(links.shape)
    return {"items": items, "coords": survey.coords, "covariates": survey.covariates}, NESTED_MASK
