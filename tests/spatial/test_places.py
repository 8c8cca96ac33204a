"""Labelled surveys, and places that are awkward on a map."""

import geopandas as gpd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from leanfit import SpatialIFA, load, plot, save
from leanfit.spatial import Normal, Priors, buffered_hull, make_grid

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
ITEMS = pd.DataFrame(RNG.random((40, 3)) < 0.5, columns=list("pqr"))
XY = pd.DataFrame(RNG.uniform(-1, 1, (40, 2)) * [1, 0.5], columns=["x", "y"])
COVARIATES = pd.DataFrame(RNG.normal(size=(40, 2)), columns=["age", "wealth"])
LOCAL = (
    'ENGCRS["Mine",EDATUM["Shaft"],CS[Cartesian,2],AXIS["x",east],AXIS["y",north],'
    'LENGTHUNIT["metre",1]]'
)


def fit(items=ITEMS, coords=None, covariates=None, **options):
    model = SpatialIFA(1, n_warmup=10, n_draws=10, n_chains=1, **options)
    return model.fit(items, coords=coords, covariates=covariates)


def around(longitude):
    """The same survey anywhere: within 0.1 degrees of a longitude, on both sides of it."""
    x = (XY["x"] / 10 + longitude + 180) % 360 - 180
    return gpd.GeoSeries.from_xy(x, XY["y"] / 10 - 17, crs=4326)


@pytest.fixture(scope="module")
def model():
    return fit(coords=XY, covariates=COVARIATES)


FORMS = [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas]


@pytest.mark.parametrize("form", FORMS)
def test_coordinates_and_covariates_go_by_name(model, form):
    expected = model.predict(XY.to_numpy() / 2, COVARIATES.to_numpy())
    coords, covariates = XY[["y", "x"]] / 2, COVARIATES[["wealth", "age"]]
    for each in coords, coords.rename(columns=str.upper):
        xr.testing.assert_identical(model.predict(form(each), form(covariates)), expected)
    with pytest.raises(ValueError, match="coords has the columns 'north', 'east', but the survey"):
        model.predict(form(coords.set_axis(["north", "east"], axis=1)), covariates)


@pytest.mark.parametrize("form", FORMS[1:])
def test_a_survey_in_any_kind_of_table(model, form):
    found = fit(form(ITEMS), form(XY), form(COVARIATES))
    xr.testing.assert_identical(found.posterior_, model.posterior_)


def test_one_row_of_covariates_goes_by_name(model):
    expected = model.predict(XY, [1, 2])
    xr.testing.assert_identical(model.predict(XY, pd.Series({"wealth": 2, "age": 1})), expected)
    with pytest.raises(ValueError, match="covariates lacks 'age'"):
        model.predict(XY, pd.Series({"wealth": 2, "Age": 1}))


def test_rows_in_another_order(model):
    with pytest.raises(ValueError, match="coords has the row labels of covariates in another"):
        fit(ITEMS.to_numpy(), XY[::-1], COVARIATES)
    with pytest.raises(ValueError, match="covariates has the row labels of coords in another"):
        model.predict(XY, COVARIATES[::-1])
    backwards = COVARIATES[::-1]
    assert_array_equal(model.predict(XY.values, backwards), model.predict(XY, backwards.values))


@pytest.mark.parametrize("items", [[0, 1, 2], [1, 2, 3], list("pqr")])
def test_priors_and_masks_go_by_item(items):
    means, mask = (pd.Series(each, items)[::-1] for each in ([-3, 0, 3], [0, 1, 1]))
    # pandas 3 gives the keys of a dict a RangeIndex if it can.
    priors = Priors(easiness=Normal(pd.Series(means.to_dict()), 0.01))
    found = fit(ITEMS.set_axis(items, axis=1), priors=priors, discrimination=pd.Series(dict(mask)))
    last = found.posterior_.isel(chain=0, draw=-1)
    assert_allclose(last["easiness"], [-3, 0, 3], atol=0.1)
    assert_array_equal(last["discrimination"][:, 0] != 0, [False, True, True])


def test_a_polars_mask_names_the_factors():
    found = fit(discrimination=pl.DataFrame({"food": [1, 1, 1]}))
    assert found.posterior_["factor"].values.tolist() == ["food"]


@pytest.mark.parametrize("crs", [None, 32633])
def test_an_array_of_geometry(crs):
    points = gpd.points_from_xy(XY["x"] + 5e5, XY["y"] + 5e6, crs=crs)
    found, expected = fit(coords=points), fit(coords=gpd.GeoSeries(points))
    xr.testing.assert_identical(found.predict(points), expected.predict(gpd.GeoSeries(points)))


def test_a_local_grid_is_planar(tmp_path):
    points = gpd.GeoSeries.from_xy(XY["x"], XY["y"], crs=LOCAL)
    found, plain, grid = fit(coords=points), fit(coords=XY), make_grid(points, 5)
    xr.testing.assert_identical(found.posterior_, plain.posterior_)
    assert grid.crs == points.crs
    assert_allclose(grid.centroid.get_coordinates(), make_grid(XY, 5))
    save(found, tmp_path / "model")
    prediction = load(tmp_path / "model").predict(grid)
    assert_allclose(prediction, plain.predict(make_grid(XY, 5)), atol=1e-5)
    plot.factor_map(prediction, boundary=buffered_hull(points), ax=[Figure().subplots()])
    with pytest.raises(ValueError, match="local grid cannot be converted"):
        found.predict(around(10))


SEAMS = {
    "degrees": around(180),
    "degrees from 0": gpd.GeoSeries.from_xy(around(180).x % 360, around(180).y, crs=4326),
    "Mercator": around(180).to_crs(3857),
}


@pytest.mark.parametrize("name", SEAMS)
def test_the_antimeridian_is_like_any_other_meridian(name):
    sites, elsewhere = SEAMS[name], around(10).to_crs(SEAMS[name].crs)
    hull, grid = buffered_hull(sites), make_grid(sites, 7)
    assert sites.within(hull[0]).all()
    assert sites.within(grid.union_all()).all()
    assert_allclose(hull[0].area, buffered_hull(elsewhere)[0].area, rtol=1e-6)
    assert_allclose(
        shapely.area(grid.array), shapely.area(make_grid(elsewhere, 7).array), rtol=1e-6
    )
    assert len(make_grid(sites, 7, boundary=hull)) == len(grid)

    def widths(places):
        prediction, boundary = (
            fit(coords=places).predict(make_grid(places, 7)),
            buffered_hull(places),
        )
        assert shapely.intersects_xy(make_grid(places, 7).array, prediction.x, prediction.y).all()
        for kind in "cells", "points":
            [ax] = plot.factor_map(
                prediction, kind=kind, boundary=boundary, ax=[Figure().subplots()]
            )
            assert len(ax.lines) == 1
            yield np.ptp(ax.get_xlim())

    assert_allclose(list(widths(sites)), list(widths(elsewhere)), rtol=1e-6)


def test_corners_across_the_antimeridian():
    def n_cells(longitude, west, east):
        corners = {"lon": [west, east, east, west], "lat": [-17.1, -17.1, -16.9, -16.95]}
        return len(make_grid(around(longitude), 9, boundary=pd.DataFrame(corners)))

    assert n_cells(180, 179.9, -179.9) == n_cells(10, 9.9, 10.1)


@pytest.mark.parametrize("use", [make_grid, buffered_hull, lambda coords: fit(coords=coords)])
@pytest.mark.parametrize(
    "town",
    [
        XY * 1000 + [5e5, 9e6],
        (XY / 100 + [-0.2, 5.6]).set_axis(["lon", "lat"], axis=1),
        around(180).get_coordinates().set_axis(["lon", "lat"], axis=1),
    ],
)
def test_points_left_at_the_origin_are_named(use, town):
    coords = town.rename(index="h{}".format)
    coords.iloc[[3, 7, 20]] = 0
    with pytest.raises(ValueError, match=r"\(0, 0\) in the rows 'h3', 'h7', 'h20', far from"):
        use(coords)


def test_an_origin_in_the_survey_is_a_place_and_other_strays_are_named():
    coords = XY.copy()
    coords.iloc[3] = 0
    assert shapely.contains_xy(buffered_hull(coords), 0, 0)
    coords.iloc[3] = 500
    with pytest.warns(UserWarning, match="The rows 3 of coords lie over 30 times as far out"):
        make_grid(coords)
