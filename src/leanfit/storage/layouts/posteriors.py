"""`SpatialIFA`: its draws, the survey that they are conditioned on, and how it predicts."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from leanfit.spatial.data.answers import Levels
from leanfit.spatial.data.geometry import Places, Plane
from leanfit.spatial.data.locations import Locations
from leanfit.spatial.data.survey import Covariates, Rows, Survey
from leanfit.spatial.fitting import SpatialState
from leanfit.spatial.model.vecchia import VecchiaOptions
from leanfit.spatial.results.posterior import Posterior
from leanfit.spatial.results.prediction import PredictionOptions
from leanfit.storage.layouts import Migrations


def describe(estimator: Any) -> dict[str, Any]:
    """Return the state of a fitted model."""
    state: SpatialState = estimator.fitted_state()
    posterior, survey, prediction = state.posterior, state.survey, state.prediction
    covariates, vecchia = survey.covariates, prediction.vecchia
    return {
        "posterior": _describe_dataset(posterior.draws),
        "sample_stats": _describe_dataset(posterior.sample_stats),
        "estimated": dict(posterior.estimated),
        "rotation": posterior.rotation,
        "priors": state.priors,
        "answers": {
            "codes": survey.answers,
            "levels": [list(each.labels) for each in survey.levels],
            "categories": [list(each.categories) for each in survey.levels],
            "items": survey.items,
            "respondents": survey.rows.labels,
        },
        "covariates": {
            "names": covariates.names,
            "centres": covariates.centres,
            "scales": covariates.scales,
        },
        "centred_covariates": survey.rows.covariates,
        "locations": survey.plane and _describe_locations(survey),
        "residual_sd": prediction.residual_sds,
        "prediction_seed": prediction.seed,
        "values_per_batch": prediction.values_per_batch,
        "vecchia": {
            "n_neighbors": vecchia.n_neighbors,
            "covariance": vecchia.covariance,
            "spacing": vecchia.spacing,
            "range_limits": [vecchia.shortest, vecchia.longest],
        },
        "patterns": {
            "factors": state.patterns.index,
            "p_value": state.patterns["p_value"].to_numpy(),
            "found": state.patterns["found"].to_numpy(),
        },
    }


def restore(estimator: Any, state: dict[str, Any]) -> Any:
    """Invert `describe`."""
    draws, stats = (xr.Dataset(*state[name]) for name in ("posterior", "sample_stats"))
    needed = {*state["estimated"], "correlation", *(["field"] if state["locations"] else [])}
    needed |= {"location_effect"} if "location_sd" in needed else set()
    if absent := needed - set(draws):
        raise ValueError(f"the draws of {min(absent)} are missing")
    posterior = Posterior(draws, stats, state["estimated"], state["rotation"])
    saved = state["vecchia"]
    vecchia = VecchiaOptions(
        saved["n_neighbors"], saved["covariance"], saved["spacing"], *saved["range_limits"]
    )
    prediction = PredictionOptions(
        state["residual_sd"], vecchia, state["prediction_seed"], state["values_per_batch"]
    )
    patterns = state["patterns"] and _restore_patterns(state["patterns"])
    fitted = SpatialState(posterior, _restore_survey(state), prediction, state["priors"], patterns)
    return estimator.restore_state(fitted)


def _describe_dataset(dataset: xr.Dataset) -> list[dict[Any, Any]]:
    return [
        {name: (array.dims, array.to_numpy()) for name, array in group.items()}
        for group in (dataset.data_vars, dataset.coords)
    ]


def _describe_locations(survey: Any) -> dict[str, Any]:
    places, locations = survey.rows.places, survey.rows.locations
    return {
        "shapes": shapely.to_wkb(places.shapes, hex=True),
        "crs": places.crs and places.to_geopandas().crs.to_wkt(),
        "columns": places.columns,
        "projection": survey.plane.projection,
        "sites": locations.points,
        "site_of_respondent": locations.of_rows,
        "resolution": locations.resolution,
    }


def _restore_survey(state: dict[str, Any]) -> Survey:
    answers, items, labels = (state["answers"][key] for key in ("codes", "items", "respondents"))
    scales = zip(state["answers"]["levels"], state["answers"]["categories"], strict=True)
    levels = tuple(Levels(tuple(chosen), tuple(categories)) for chosen, categories in scales)
    covariates = Covariates(*(state["covariates"][key] for key in ("names", "centres", "scales")))
    plane = places = locations = None
    if saved := state["locations"]:
        plane = Plane(saved["projection"])
        places = Places(shapely.from_wkb(saved["shapes"]), saved["crs"], saved["columns"])
        locations = Locations(saved["sites"], saved["site_of_respondent"], saved["resolution"])
    rows = Rows(labels, state["centred_covariates"], places, locations)
    return Survey(answers, items, levels, rows, covariates, plane)


def _restore_patterns(saved: dict[str, Any]) -> pd.DataFrame:
    columns = {"p_value": saved["p_value"], "found": saved["found"]}
    return pd.DataFrame(columns, saved["factors"].rename("factor"))


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Add the constants that format 1 predicted with. It held no pattern test, which runs again.

    Its items were binary, with 1 for yes, -1 for no and 0 for no answer.
    """
    signs = state["answers"]["signs"]
    binary = {
        "codes": np.where(signs == 0, -1, signs > 0).astype(np.int8),
        "levels": [[0, 1]] * len(signs),
        "categories": [[]] * len(signs),
    }
    return state | {
        "answers": state["answers"] | binary,
        "locations": state["locations"] and state["locations"] | {"resolution": 1e-7},
        "rotation": "varimax" if state["is_exploratory"] else None,
        "values_per_batch": 2**17,
        "vecchia": {
            "n_neighbors": max(state["n_neighbors"], 20),
            "covariance": "exponential",
            "spacing": 0.5,
            "range_limits": [1 / 20, 1000],
        },
        "patterns": None,
        "priors": {},
    }


MIGRATIONS: Migrations = {2: _from_format_1}
