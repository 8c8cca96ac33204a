"""Predictions against exact kriging, and grids and coordinate systems."""

from copy import copy
from dataclasses import replace

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

from leanfit import SpatialIFA, load, save
from leanfit.spatial import buffered_hull, make_grid
from leanfit.spatial.data.geometry import Plane, read_places
from leanfit.spatial.model.vecchia import VecchiaOptions
from tests.spatial.oracles import correlations
from tests.spatial.questionnaires import with_draws

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
AVERAGE = {"wealth": 0}


def pooled(array):
    return array.to_numpy().reshape(-1, *array.shape[2:])


def test_joint_draws_are_those_of_exact_kriging(fitted_survey, survey):
    grid, known = make_grid(survey.coords, 14), survey.coords.to_numpy()
    chosen = np.arange(500) % fitted_survey.posterior_.sizes["draw"]
    model = with_draws(fitted_survey, fitted_survey.posterior_.isel(draw=chosen))
    draws = pooled(model.predict(grid, AVERAGE, residual=False))[..., 0]
    at_known = pooled(model.predict(covariates=AVERAGE, residual=False))[..., 0]
    posterior = model.posterior_.isel(factor=0, process=0)
    by_site, regional = [], []
    for draw, w, loading, range_ in zip(
        draws, at_known, pooled(posterior["loadings"]), pooled(posterior["range"]), strict=True
    ):
        cross = correlations(grid, known, range_)
        weights = np.linalg.solve(correlations(known, known, range_), cross.T).T
        covariance = loading**2 * (correlations(grid, grid, range_) - weights @ cross.T)
        by_site.append((draw - weights @ w) / np.sqrt(covariance.diagonal()))
        regional.append((draw - weights @ w).mean() / np.sqrt(covariance.mean()))
    # With 2000 draws, 4.5 standard errors are 0.1 for a mean and 0.07 for an sd.
    for scores in by_site, regional:
        assert_allclose(np.mean(scores, axis=0), 0, atol=0.1)
        assert_allclose(np.std(scores, axis=0), 1, atol=0.07)


def test_by_default_the_respondents_own_factors_are_returned(fitted_survey, survey):
    prediction = fitted_survey.predict(burnin=100, thin=5)
    assert prediction.dims == ("chain", "draw", "site", "factor")
    assert_array_equal(prediction, fitted_survey.posterior_["theta"][:, 100::5])
    assert_array_equal(prediction["x"], survey.coords["x"])


def test_a_known_site_reuses_its_field_and_a_repeated_one_gets_one_value(fitted_survey, survey):
    coords = np.vstack([survey.coords[:5], [[1, 2], [1, 2]]])
    wealth = np.append(survey.covariates[:5], [0, 0])
    surface = fitted_survey.predict(coords, wealth, residual=False)
    assert_allclose(surface[:, :, :5], fitted_survey.predict(residual=False)[:, :, :5], atol=1e-6)
    assert_array_equal(surface[:, :, 5], surface[:, :, 6])


def test_the_surface_leaves_residuals_of_the_stated_size(fitted_survey, survey):
    surface = fitted_survey.predict(residual=False)
    new = fitted_survey.predict(survey.coords, survey.covariates)
    expected = 0.25 * fitted_survey.posterior_["correlation"].mean(["chain", "draw"])
    for prediction, error in (new, 0.003), (fitted_survey.predict(), 0.03):
        residuals = (prediction - surface).to_numpy().reshape(-1, 3)
        assert_allclose(np.cov(residuals.T), expected, atol=error)


@pytest.mark.parametrize(
    "profile",
    [2, [2], {"wealth": 2}, pd.Series({"wealth": 2}), pd.DataFrame({"z": "a", "wealth": [2]})],
)
def test_a_covariate_profile_adds_its_effect(fitted_survey, profile):
    richer, average = (
        fitted_survey.predict([[0, 0], [5, 5]], each, thin=50) for each in (profile, 0)
    )
    effects = fitted_survey.posterior_["effects"][:, ::50].to_numpy().mT
    assert_allclose(richer - average, 2 * effects.repeat(2, axis=2), atol=1e-5)


def test_named_axes_are_matched_and_threads_change_nothing(fitted_survey, survey):
    coords = survey.coords[:9] + 3
    expected = fitted_survey.predict(coords, AVERAGE)
    assert_array_equal(fitted_survey.predict(coords[["y", "x"]], AVERAGE), expected)
    assert_array_equal(copy(fitted_survey).set_params(n_jobs=1).predict(coords, AVERAGE), expected)


def test_a_model_without_coordinates_predicts_for_profiles(survey):
    covariates = survey.covariates.assign(age=np.arange(120.0))
    model = SpatialIFA(1, n_draws=50).fit(survey.items, covariates=covariates)
    profiles = pd.DataFrame({"age": [59.5, 69.5], "wealth": 0}, ["young", "old"])
    prediction = model.predict(covariates=profiles, residual=False)
    assert_allclose(prediction.sel(site="young"), 0, atol=1e-6)
    assert_allclose(prediction.sel(site="old"), 10 * model.posterior_["effects"][..., 1], 1e-5)


def test_a_file_predicts_with_its_own_constants_and_not_the_defaults(survey, tmp_path):
    model = SpatialIFA(1, n_warmup=30, n_draws=20).fit(survey.items, coords=survey.coords)
    state, grid = model.fitted_state(), make_grid(survey.coords, 8)
    rows = state.survey.rows
    coarse = replace(rows, locations=replace(rows.locations, resolution=0.02))
    vecchia = VecchiaOptions(4, spacing=0.7, shortest=0.1, longest=0.1)
    other = replace(
        state,
        survey=replace(state.survey, rows=coarse),
        prediction=state.prediction._replace(vecchia=vecchia, values_per_batch=500),
        saved_patterns=state.patterns.assign(p_value=0.5, found=False),
    )
    changed = copy(model).restore_state(other)
    save(changed, tmp_path / "model.leanfit")
    loaded = load(tmp_path / "model.leanfit")
    assert loaded.predict(grid).identical(changed.predict(grid))
    assert not loaded.predict(grid).equals(model.predict(grid))
    pd.testing.assert_frame_equal(loaded.spatial_pattern_, other.patterns)


def on_earth(coords, longitude, latitude):
    local = f"+proj=tmerc +lon_0={longitude} +lat_0={latitude} +datum=WGS84"
    return geopandas.GeoSeries.from_xy(*np.transpose(coords), crs=local).to_crs(4326)


@pytest.mark.parametrize("centre", [(-71.7, -7), (10, 60), (179.995, -17), (0, 89.99)])
@pytest.mark.parametrize("crs", [4326, 3857])
def test_distances_are_geodesic_in_any_crs(survey, centre, crs):
    degrees = on_earth(survey.coords.to_numpy(), *centre)
    places = read_places(degrees.to_crs(crs))
    first, second = (degrees.iloc[each] for each in np.triu_indices(120, 1))
    geodesic = pyproj.Geod(ellps="WGS84").inv(first.x, first.y, second.x, second.y)[2]
    assert_allclose(pdist(Plane.around(places).points(places)), geodesic, rtol=1e-5)


def test_prediction_projects_as_the_fit_did_and_uses_centroids(survey):
    degrees = on_earth(survey.coords.to_numpy(), 10, 60)
    named = pd.DataFrame({"Lat": degrees.y, "Lon": degrees.x})
    model = SpatialIFA(1, n_draws=100).fit(survey.items, coords=named)
    assert 30 < model.posterior_["range"].median() < 3000
    discs = geopandas.GeoDataFrame(geometry=degrees[:3].to_crs(32632).buffer(20))
    at_discs = model.predict(discs, residual=False)
    assert_allclose(at_discs, model.predict(residual=False)[:, :, :3], atol=0.01)
    assert at_discs.attrs["crs"] == "EPSG:32632"
    with pytest.raises(ValueError, match="The coordinates of the fit had a CRS"):
        model.predict([[10, 60]])


def test_a_grid_covers_the_buffered_hull_and_no_more(survey):
    hull, grid = buffered_hull(survey.coords, 50), make_grid(survey.coords, 40, buffer=50)
    side = np.diff(grid[:2, 0]).item()
    assert side == pytest.approx((np.ptp(survey.coords["x"]) + 100) / 40, rel=1e-3)
    assert cdist(shapely.get_coordinates(hull), grid, "chebyshev").min(axis=1).max() < side * 0.501
    assert hull.distance(shapely.points(grid)).max() < side / 2**0.5


def test_a_grid_follows_a_boundary_with_a_hole():
    ring = shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2)
    assert [1.5, 1.5] not in make_grid([[0, 0]], 3, boundary=ring).tolist()
    assert len(make_grid([[0, 0]], (3, 6), boundary=ring)) == 16
    assert len(make_grid([[0, 0]], 3, boundary=[[0, 0], [3, 0], [3, 3], [0, 3]])) == 9


def test_a_geographic_grid_has_square_cells_in_metres(survey):
    degrees = on_earth(survey.coords.to_numpy(), 9, 60)
    cells = make_grid(degrees, 10, boundary=buffered_hull(degrees, 50).to_crs(3857))
    assert cells.crs == degrees.crs
    side = (np.ptp(survey.coords["x"]) + 100) / 10
    assert_allclose(cells.to_crs(32632).area, side**2, rtol=0.005)
