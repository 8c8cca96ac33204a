"""Awkward surveys get a sensible fit, and wrong input is refused before any sampling."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from leanfit import SpatialIFA
from leanfit.datasets import make_survey
from leanfit.spatial import LKJ, LogNormal, Normal, Priors, fitting

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SURVEY = make_survey(30)
ITEMS, COORDS, WEALTH, MASK = (
    SURVEY.items.astype(float),
    SURVEY.coords,
    SURVEY.covariates,
    SURVEY.mask,
)
BRIEF = {"n_warmup": 30, "n_draws": 10, "n_chains": 1}


def with_cell(frame, value):
    changed = frame.astype(float)
    changed.iloc[7, -1] = value
    return changed


def in_degrees(coords):
    return geopandas.GeoSeries.from_xy(coords["x"], coords["y"], crs=4326)


BAD_DATA = [
    ({"items": with_cell(ITEMS, 0.5)}, "items has 0.5 in row 7, column 'has_toilet'"),
    ({"items": with_cell(ITEMS, np.inf)}, "items has inf in row 7, column 'has_toilet'"),
    ({"items": with_cell(ITEMS, 99)}, "'has_toilet' of items has 3 different values, from 0 to 99"),
    ({"items": with_cell(ITEMS, -9)}, "'has_toilet' of items has -9, far from the answers 0 to 1"),
    ({"items": with_cell(ITEMS, 9)}, "'has_toilet' of items has 9, far from the answers 0 to 1"),
    ({"items": ITEMS.assign(name="x")}, "items has 'x' in row 0, column 'name'"),
    ({"items": ITEMS.assign(mood=pd.Categorical(["low", "high"] * 15))}, "'mood'.*ordered=True"),
    ({"items": ITEMS.assign(day=pd.Timestamp("2024-01-31"))}, "in row 0, column 'day'"),
    ({"items": ITEMS.assign(id=range(30))}, "'id' of items has 30 different values"),
    ({"items": ITEMS.assign(id=range(30))[:15]}, "'id' of items has 15 different values"),
    ({"items": ITEMS.assign(age=[18, 35, 36, 52, 70] * 6)}, "'age' of items has 5 different"),
    ({"items": ITEMS.assign(tags=[["a"]] * 30)}, "'tags' of items holds lists"),
    ({"items": ITEMS.assign(year=2024)}, "'year' of items is constant"),
    ({"items": ITEMS.assign(rank=pd.Categorical(range(30), ordered=True))}, "'rank' has 30 levels"),
    ({"items": ITEMS.iloc[:, [0, 0, 1]]}, "items repeats the columns 'skipped_meals'"),
    ({"items": ITEMS[:0]}, "items must be a table"),
    (
        {"coords": with_cell(COORDS, np.nan)},
        r"coords has a missing value \(NaN\) in row 7, column 'y'",
    ),
    ({"coords": COORDS[1:]}, "coords has 29 rows, and needs the 30 of items"),
    ({"coords": COORDS[::-1]}, "coords has the row labels of items in another order"),
    ({"coords": COORDS.assign(z=0)}, "two columns such as x and y"),
    ({"coords": COORDS * 0}, "All respondents are at one location"),
    ({"coords": in_degrees(COORDS)}, "not in degrees in row 0"),
    ({"coords": in_degrees(COORDS / [10, 20])}, "5,000 km from the survey's centre"),
    ({"coords": in_degrees(COORDS / 1e5).where(COORDS.index != 4)}, "no location in row 4"),
    ({"covariates": with_cell(WEALTH, np.nan)}, "covariates has a missing .* column 'wealth'"),
    ({"covariates": WEALTH.assign(one=1)}, "covariates 'one' are constant"),
]
BAD_OPTIONS = [
    ({"n_factors": 0}, "n_factors must be a whole number"),
    ({"n_factors": 31}, "The factor count is 31, and the limit is 30"),
    ({"discrimination": MASK.T}, r"discrimination has shape \(3, 12\), but needs \(12, 3\)"),
    ({"discrimination": MASK.assign(water=0)}, "factor 'water' has no item"),
    ({"discrimination": MASK * 0.5}, "mask of 0 and 1, but holds 0.5"),
    ({"discrimination": MASK.rename(index={"dry_tap": "tap"})}, "each item must appear once"),
    ({"loadings": np.eye(3, 4)}, "process 3 has no factor"),
    ({"loadings": np.eye(2)}, r"loadings has shape \(2, 2\)"),
    ({"residual_sd": -1}, "residual_sd must be finite and above 0"),
    ({"residual_sd": [1, 1]}, r"residual_sd has shape \(2,\), but needs \(3,\)"),
    ({"priors": {"range": 1}}, "priors must be a leanfit.spatial.Priors"),
    ({"priors": Priors(easiness=Normal([0, 1]))}, "The mean of the prior on easiness has shape"),
    ({"priors": Priors(range=LogNormal(0.05, 0.4))}, "median 0.05, but the locations are about"),
    ({"priors": Priors(correlation=LKJ(1))}, "needs several factors, and a discrimination mask"),
    (
        {"discrimination": MASK, "priors": Priors(discrimination=Normal(np.eye(12, 3)))},
        "item 'ran_out_of_food' on factor 'water', which the mask fixes at 0",
    ),
    ({"initial": {"ranges": 1}}, "initial has the name 'ranges'"),
    ({"initial": {"range": -1}}, "The initial range must be finite and above 0"),
    ({"discrimination": MASK, "initial": {"Corr": 1}}, "symmetric and positive definite"),
    ({"initial": {"thresholds": 0}}, "initial cannot give thresholds"),
    ({"priors": Priors(gaps=LogNormal(1, 1))}, "needs an item with more than two levels"),
    ({"n_draws": "many"}, "n_draws must be 'auto' or a whole number"),
    ({"n_draws": 10**10}, "would take .* GB of memory"),
    ({"n_neighbors": 201}, "the limit is 200"),
    ({"thin": 0}, "thin must be a whole number"),
]


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.setattr(fitting, "sample", lambda *_: pytest.fail("Sampling started."))


@pytest.mark.usefixtures("no_sampling")
@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        *(({}, data, message) for data, message in BAD_DATA),
        *((options, {}, message) for options, message in BAD_OPTIONS),
        ({"loadings": np.eye(3)}, {"coords": None}, "has loadings, so fit needs coords"),
        ({"priors": Priors(effects=Normal())}, {"covariates": None}, "so fit needs covariates"),
        ({"priors": Priors(effects=Normal())}, {"covariates": WEALTH + 50}, "Pass center=True"),
        ({"priors": Priors(range=LogNormal(150, 0.4))}, {"coords": COORDS / 1e5}, "median 150"),
    ],
)
def test_bad_input_is_refused_before_sampling(options, data, message):
    arguments = {"items": ITEMS, "coords": COORDS, "covariates": WEALTH} | data
    with pytest.raises(ValueError, match=message):
        SpatialIFA(3).set_params(**options).fit(**arguments)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Normal(0, -1), "The sd of a Normal must be finite and above 0; got -1"),
        (lambda: LogNormal(0, 1), "The median of a LogNormal must be finite and above 0"),
        (lambda: LKJ(0), "The eta of an LKJ must be at least 0.5"),
        (lambda: Priors(range=Normal(150, 1)), "The prior on range must be a LogNormal"),
    ],
)
def test_bad_priors_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (None, "uses the covariates 'wealth', so new coords need them too"),
        ({"income": 0}, "covariates lacks 'wealth'"),
        ({"wealth": np.nan}, "covariates has a missing value"),
        ([0, 1, 2], "covariates has 3 rows, and needs the 2 of the sites"),
    ],
)
def test_bad_covariates_are_refused_at_prediction(fitted_survey, covariates, message):
    with pytest.raises(ValueError, match=message):
        fitted_survey.predict([[0, 0], [1, 1]], covariates)


def test_every_spelling_of_the_answers_gives_the_same_draws():
    items = with_cell(ITEMS, np.nan)
    expected = SpatialIFA(1, **BRIEF).fit(items).posterior_["theta"]
    spellings = [items.astype(kind) for kind in ("Int8", "boolean", "Float64", object)]
    spellings += [items + 1, items.map({0: "No", 1: "yes "}.get)]
    spellings += [spellings[1].to_numpy(), np.ma.masked_invalid(items.to_numpy())]
    for spelling in [*spellings, spellings[0].to_numpy(object, na_value=None).tolist()]:
        assert_array_equal(SpatialIFA(1, **BRIEF).fit(spelling).posterior_["theta"], expected)


def test_masks_and_priors_are_matched_by_label():
    means = pd.Series(np.arange(12) / 10, ITEMS.columns)
    forwards, backwards = (
        SpatialIFA(
            3, discrimination=MASK[rows], priors=Priors(easiness=Normal(means[rows])), **BRIEF
        )
        for rows in (slice(None), slice(None, None, -1))
    )
    xr.testing.assert_identical(forwards.fit(ITEMS).posterior_, backwards.fit(ITEMS).posterior_)


def test_a_respondent_with_no_answers_is_predicted_from_covariates_and_location():
    items = ITEMS.copy()
    items.iloc[3] = np.nan
    model = SpatialIFA(1).fit(items, coords=COORDS, covariates=WEALTH)
    residuals = (model.predict() - model.predict(residual=False)).isel(site=3)
    assert_allclose([residuals.mean(), residuals.std()], [0, 0.5], atol=0.04)


def test_one_respondent_can_take_a_long_test():
    rng = np.random.default_rng(0)
    easiness = rng.normal(size=1400)
    priors = Priors(easiness=Normal(easiness, 0.01), discrimination=Normal(1, 0.01))
    model = SpatialIFA(1, priors=priors, n_draws=50, n_chains=1)
    theta = model.fit([easiness + 0.8 > rng.normal(size=1400)]).posterior_["theta"]
    assert theta.mean() == pytest.approx(0.8, abs=0.2)


@pytest.mark.parametrize("gap", [0, 1e-9, 1e-3])
def test_households_at_one_point_share_the_process(gap):
    coords = COORDS.copy()
    coords.iloc[1] = coords.iloc[0] + gap
    model = SpatialIFA(1).fit(ITEMS, coords=coords)
    surface = model.predict(residual=False)
    assert_allclose(surface[:, :, 0], surface[:, :, 1], atol=0.1 if gap > 1e-6 else 0)
    assert model.converged_


def test_close_points_in_degrees_take_a_range_in_metres():
    model = SpatialIFA(1, priors=Priors(range=LogNormal(150, 0.4)))
    assert model.fit(ITEMS, coords=in_degrees(COORDS / 1e6)).converged_


def test_items_that_everyone_or_no_one_answers_alike_are_fitted():
    model = SpatialIFA(1).fit(ITEMS.assign(always=1, never=0, unasked=np.nan), coords=COORDS)
    table = model.summary("easiness")["easiness"]
    assert table.loc["always", "q2.5"] > 1
    assert table.loc["never", "q97.5"] < -1
    assert table.loc["unasked", "sd"] == pytest.approx(1.5, rel=0.1)
