"""Item effects and location effects: whole fits, their options, and their files."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.stats import norm

import leanfit
from leanfit import Formula, SpatialIFA
from leanfit.datasets import make_survey
from leanfit.spatial import LogNormal, Priors
from leanfit.spatial.data.locations import Locations
from leanfit.spatial.results.autocorrelation import _location_scores
from leanfit.spatial.results.posterior import SAMPLE, location_roots
from tests.spatial.surveys import town

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
BRIEF = {"n_chains": 1, "n_warmup": 0, "n_draws": 1}
SHORT = {"n_chains": 1, "n_warmup": 100, "n_draws": 150}


@pytest.fixture(scope="module")
def villages():
    return town(240, seed=0, n_villages=40, location_sd=0.8, item_effects=np.eye(12)[0])[0]


@pytest.fixture(scope="module")
def rotated(villages):
    priors = Priors(location_sd=LogNormal([1.5, 0.6, 0.2], 0.1), item_effect_sd=LogNormal(0.3, 1))
    return SpatialIFA(3, item_effects="wealth", priors=priors, **SHORT).fit(**villages)


@pytest.mark.parametrize("n_levels", [2, 4])
def test_one_item_that_functions_differently_is_found(n_levels):
    survey = make_survey(800, n_levels=n_levels, item_effects=0.8 * np.eye(12)[5])
    model = SpatialIFA(3, discrimination=survey.mask, item_effects="wealth", **SHORT)
    draws = model.fit(survey.items, covariates=1000 * survey.covariates + 7).posterior_
    direct = 1000 * draws["item_effects"].squeeze("item_covariate")
    assert direct.sel(item="dry_tap").mean() == pytest.approx(0.8, abs=0.25)
    assert abs(direct.mean(SAMPLE).drop_sel(item="dry_tap")).max() < 0.15
    total = direct + 1000 * xr.dot(draws["discrimination"], draws["effects"], dim="factor")
    truth = survey.truth["item_effects"] + survey.truth["discrimination"] @ survey.truth["effects"]
    assert (abs(total.mean(SAMPLE) - truth) / total.std(SAMPLE)).max() < 4


def test_item_effects_shrink_away_where_the_factors_explain_a_covariate():
    data, mask = town(800, seed=0)
    model = SpatialIFA(3, discrimination=mask, item_effects=True, **SHORT)
    draws = model.fit(**data | {"coords": None}).posterior_
    assert abs(draws["item_effects"].mean(SAMPLE)).max() < 0.1
    assert draws["effects"].sel(factor="food").quantile(0.99) < 0


def test_rotation_keeps_the_factors_equal_to_their_parts(rotated):
    draws, rows = rotated.posterior_, rotated.fitted_state().survey.rows
    surface = draws["field"].values @ draws["loadings"].values.mT + draws["location_effect"].values
    explained = rows.covariates @ draws["effects"].values.mT + surface[:, :, rows.locations.of_rows]
    assert_allclose((draws["theta"] - explained).std([*SAMPLE, "respondent"]), 0.5, rtol=0.05)


def test_rotated_location_effects_have_the_reported_covariance(rotated):
    draws = rotated.posterior_
    whitened = np.linalg.solve(location_roots(draws), draws["location_effect"].values.mT)
    assert_allclose((whitened @ whitened.mT).mean(axis=(0, 1)) / 40, np.eye(3), atol=0.3)


def test_the_log_likelihood_includes_item_effects(rotated, villages):
    draw = rotated.posterior_.isel(chain=0, draw=-1)
    predictors = draw["easiness"].values + draw["theta"].values @ draw["discrimination"].values.T
    predictors += villages["covariates"].to_numpy() @ draw["item_effects"].values.T
    expected = norm.logcdf((2 * villages["items"].to_numpy(float) - 1) * predictors)
    found = rotated.to_arviz(log_likelihood=True)["log_likelihood"]["answers"][0, -1]
    assert_allclose(found, expected.ravel(), atol=1e-9)


def test_the_new_blocks_are_checked_and_saved(rotated, tmp_path):
    checked = {name.partition("[")[0] for name in rotated.summary().table.index}
    assert {"item_effects", "item_effect_sd", "location_sd"} <= checked
    leanfit.save(rotated, tmp_path / "model.leanfit")
    loaded = leanfit.load(tmp_path / "model.leanfit")
    xr.testing.assert_identical(loaded.posterior_, rotated.posterior_)
    assert (loaded.item_effects, loaded.priors.item_effect_sd.median) == ("wealth", 0.3)
    assert loaded.priors.location_sd.median == [1.5, 0.6, 0.2]


def test_priors_and_initial_values_are_in_the_covariates_units(villages):
    priors = Priors(item_effect_sd=LogNormal(0.003, 1e-4), location_sd=LogNormal(2, 1e-4))
    initial = {"item_effect_sd": 0.003, "location_sd": 2, "item_effects": 0.01}
    model = SpatialIFA(1, item_effects=True, priors=priors, initial=initial, **BRIEF)
    draws = model.fit(**villages | {"covariates": 100 * villages["covariates"]}).posterior_
    assert_allclose(draws["item_effect_sd"], 0.003, rtol=1e-3)
    assert_allclose(draws["location_sd"], 2, rtol=1e-3)


@pytest.mark.parametrize(
    ("n_villages", "option", "expected"),
    [(20, "auto", True), (20, False, False), (99, "auto", False), (99, True, True)],
)
def test_location_effects_follow_the_sharing_of_locations(n_villages, option, expected):
    data, _ = town(100, seed=0, n_villages=n_villages)
    draws = SpatialIFA(1, location_effects=option, **BRIEF).fit(**data).posterior_
    assert ("location_sd" in draws) == ("location_effect" in draws) == expected


def test_a_term_of_a_formula_names_all_its_columns(villages):
    frame = pd.concat([villages["items"], villages["covariates"]], axis=1)
    frame = frame.assign(kind=list("abc") * 80, age=np.arange(240))
    estimator = SpatialIFA(1, item_effects=["kind", "poly(wealth,2)"], **BRIEF)
    model = Formula(estimator, "cbind(dry_tap, crowded) ~ age + poly(wealth, 2) + kind").fit(frame)
    labels = model.posterior_.indexes
    assert list(labels["item_covariate"]) == list(labels["covariate"][1:])
    assert len(labels["item_covariate"]) == 4


@pytest.mark.parametrize(
    ("options", "dropped", "message"),
    [
        ({"item_effects": "welth"}, None, "'welth', which is no covariate.*wealth"),
        ({"item_effects": True}, "covariates", "item_effects, so fit needs covariates"),
        ({"priors": Priors(item_effect_sd=LogNormal(1, 1))}, None, "needs item_effects"),
        ({"location_effects": True}, "coords", "location_effects, so fit needs coords"),
        ({"location_effects": True}, None, "several respondents share"),
        ({"priors": Priors(location_sd=LogNormal(1, 1))}, None, "several respondents share"),
        ({"initial": {"location_sd": 1}}, None, "does not estimate"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(options, dropped, message):
    data = {name: each for name, each in town(30, seed=0)[0].items() if name != dropped}
    with pytest.raises(ValueError, match=message):
        SpatialIFA(1, **options).fit(**data)


def test_large_and_small_villages_count_alike_in_the_pattern_test():
    rng = np.random.default_rng(0)
    village = np.arange(1000).repeat([2, 40] * 500)
    locations = Locations.of(rng.random((1000, 2))[village])
    scores = _location_scores(rng.normal(size=1000)[village] + rng.normal(size=21_000), locations)
    is_large = np.bincount(locations.of_rows) > 2
    assert scores[is_large].std() == pytest.approx(scores[~is_large].std(), rel=0.15)
