"""`SpatialIFA`: its draws, and the survey that they are conditioned on."""

from typing import Any

import numpy as np
import shapely
import xarray as xr

from leanfit.spatial.geometry import Places, Plane
from leanfit.spatial.posterior import Posterior
from leanfit.spatial.prediction import Predictor
from leanfit.spatial.sites import Sites
from leanfit.spatial.survey import Rows, Survey
from leanfit.spatial.tables import Answers, Covariates
from leanfit.storage.layouts import Migrations


def describe(estimator: Any) -> dict[str, Any]:
    """Return the state of a fitted model."""
    posterior, survey, predictor = estimator._posterior, estimator._survey, estimator._predictor
    answers, covariates = survey.answers, survey.covariates
    return {
        "posterior": _describe_dataset(posterior.draws),
        "sample_stats": _describe_dataset(posterior.sample_stats),
        "estimated": {block: np.array(mask) for block, mask in posterior.estimated.items()},
        "is_exploratory": posterior.is_exploratory,
        "answers": {
            "signs": answers.signs,
            "items": answers.items,
            "respondents": answers.respondents,
        },
        "covariates": {
            "names": covariates.names,
            "centres": covariates.centres,
            "scales": covariates.scales,
        },
        "centred_covariates": survey.rows.covariates,
        "locations": survey.plane and _describe_locations(survey),
        "residual_sd": predictor.residual_sds,
        "n_neighbors": predictor.n_neighbors,
        "prediction_seed": predictor.seed,
    }


def restore(estimator: Any, state: dict[str, Any]) -> Any:
    """Invert `describe`."""
    draws, stats = (xr.Dataset(*state[name]) for name in ("posterior", "sample_stats"))
    answers, plane, places, sites = Answers(**state["answers"]), None, None, None
    if saved := state["locations"]:
        plane = Plane(saved["projection"], saved["columns"])
        places = Places(shapely.from_wkb(saved["shapes"]), saved["crs"], saved["columns"])
        sites = Sites(saved["sites"], saved["site_of_respondent"])
    rows = Rows(answers.respondents, state["centred_covariates"], places, sites)
    estimator._adopt(
        Posterior(draws, stats, state["estimated"], state["is_exploratory"]),
        Survey(answers, rows, Covariates(**state["covariates"]), plane),
        Predictor(state["residual_sd"], state["n_neighbors"], state["prediction_seed"]),
    )
    return estimator


def _describe_dataset(dataset: xr.Dataset) -> list[dict[Any, Any]]:
    return [
        {name: (array.dims, array.to_numpy()) for name, array in group.items()}
        for group in (dataset.data_vars, dataset.coords)
    ]


def _describe_locations(survey: Any) -> dict[str, Any]:
    places, sites = survey.rows.places, survey.rows.sites
    return {
        "shapes": shapely.to_wkb(places.shapes, hex=True),
        "crs": places.crs and places.to_geopandas().crs.to_wkt(),
        "columns": places.columns,
        "projection": survey.plane.projection,
        "sites": sites.points,
        "site_of_respondent": sites.of_rows,
    }


MIGRATIONS: Migrations = {}
