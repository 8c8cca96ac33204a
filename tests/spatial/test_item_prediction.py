"""The items' probabilities, against quadrature, planted truth and held-out surveys."""

import tracemalloc
from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from leanfit import LDA, Formula, SpatialIFA, load, save
from leanfit.datasets import make_survey
from leanfit.spatial import make_grid
from leanfit.spatial.results import item_prediction
from tests.outside import extra_data
from tests.spatial import questionnaires as planted
from tests.spatial.surveys import birds
from tests.storage.examples import FILES, NOISE, PLACES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SAMPLE = ("chain", "draw")
SHORT = {"n_chains": 1, "n_warmup": 60, "n_draws": 20}
PROFILE = {"age": 55, "wealth": 1}
NEW_PLACE = [900.0, 600.0]


@cache
def frame():
    """Return binary items, scales from 1 and a scale of words, in 18 villages."""
    survey = make_survey(90, n_levels=[2, 3, 4] * 4, n_villages=18, location_sd=0.8)
    items = survey.items.iloc[:, :6].add_prefix("q_") + np.array([0, 1, 1, 1, 0, 0])
    items["q_dry_tap"] = pd.cut(items["q_dry_tap"], 3, labels=["never", "sometimes", "always"])
    return items.join([survey.coords, survey.covariates.assign(age=20.0 + np.arange(90) % 41)])


@cache
def formula():
    estimator = SpatialIFA(2, item_effects="wealth", **SHORT)
    return Formula(estimator, "starts_with('q_') ~ age + wealth").fit(frame(), coords=["x", "y"])


def fitted():
    return formula().estimator_


def repeated(count):
    """Return the model with its 20 draws repeated, in turn."""
    draws = fitted().posterior_.isel(draw=np.arange(20 * count) % 20)
    return planted.with_draws(fitted(), draws.assign_coords(draw=range(20 * count)))


def by_quadrature(item, point):
    """Return each draw's probability of each of an item's levels."""
    centred = (pd.Series(PROFILE) - frame()[["age", "wealth"]].mean()).to_numpy()
    blank, levels = dict.fromkeys(fitted().levels_, np.nan), fitted().levels_[item]
    joints = [planted.on_grid(fitted(), blank | {item: x}, point, centred)[1] for x in levels]
    return np.sum(joints, axis=-1).T


@pytest.mark.parametrize("item", ["q_skipped_meals", "q_borrowed_food"])
def test_each_level_has_the_probability_that_quadrature_gives(item):
    known, levels = frame().loc[3, ["x", "y"]].tolist(), list(fitted().levels_[item])
    found = repeated(400).predict_items([known, NEW_PLACE], PROFILE, items=item, levels=True)
    assert found.dims == (*SAMPLE, "site", "item", "level")
    assert found["level"].to_numpy().tolist() == levels
    at_known, at_new = found.to_numpy().reshape(400, 20, 2, -1).transpose(2, 0, 1, 3)
    assert_allclose(at_known[0], by_quadrature(item, known), atol=1e-5)
    errors = (at_new - by_quadrature(item, NEW_PLACE)).reshape(8000, -1)
    assert (abs(errors.mean(axis=0)) < 4 * errors.std(axis=0) / 8000**0.5).all()


def test_an_expected_level_is_on_the_items_own_scale():
    expected, each = fitted().predict_items(), fitted().predict_items(levels=True)
    assert expected.dims == (*SAMPLE, "site", "item")
    assert_allclose(each.sum("level"), 1, atol=1e-6)
    assert not each.sel(item="q_skipped_meals", level="always").any()
    for item, worths in {
        "q_skipped_meals": {1: 1},
        "q_eats_fresh_fruit": {2: 1},
        "q_borrowed_food": {1: 1, 2: 2, 3: 3, 4: 4},
        "q_dry_tap": {"sometimes": 1, "always": 2},
    }.items():
        total = sum(worth * each.sel(item=item, level=x) for x, worth in worths.items())
        assert_allclose(expected.sel(item=item), total, atol=1e-5)


def test_a_new_location_gets_one_fresh_effect_for_all_its_rows():
    # Two places so close that their processes agree differ by their own effects.
    places = [NEW_PLACE, NEW_PLACE, np.add(NEW_PLACE, 0.01)]
    draws = repeated(200).predict(places, PROFILE, residual=False).to_numpy()[0]
    assert_array_equal(draws[:, 0], draws[:, 1])
    posterior = repeated(200).posterior_.isel(chain=0)
    differences = (draws[:, 2] - draws[:, 0]) / posterior["location_sd"].to_numpy() / 2**0.5
    assert_allclose(np.cov(differences.T), posterior["location_correlation"].mean("draw"), atol=0.1)


def test_probabilities_are_calibrated_at_new_households():
    survey = make_survey(700, item_effects=[0.5, -0.5, 0] * 4)
    model = SpatialIFA(3, discrimination=survey.mask, item_effects=True)
    model.set_params(n_chains=1, n_warmup=120, n_draws=200)
    model.fit(survey.items[:200], coords=survey.coords[:200], covariates=survey.covariates[:200])
    draws = model.predict_items(survey.coords[200:], survey.covariates[200:])
    truth, wealth = survey.truth, survey.covariates[200:].to_numpy()
    predictors = truth["theta"][200:] @ truth["discrimination"].T + wealth @ truth["item_effects"].T
    chances, means = stats.norm.cdf(truth["easiness"] + predictors), draws.mean(SAMPLE).to_numpy()
    # The households share the errors of one fit, which limits how close these can be.
    slope, intercept = np.polyfit(means.ravel(), chances.ravel(), 1)
    assert slope == pytest.approx(1, abs=0.1)
    assert intercept + slope / 2 == pytest.approx(0.5, abs=0.03)


@pytest.mark.skipif(not extra_data(), reason="LEANFIT_EXTRA_DATA is not set")
def test_held_out_birds_are_predicted_better_than_by_their_frequencies():
    items, coords = birds().values()
    model = SpatialIFA(1, **SHORT | {"n_draws": 100}).fit(items[::2], coords=coords[::2])
    found = model.predict_items(coords[1::2], summary=True).sel(statistic="mean").to_numpy()
    seen = items[1::2].to_numpy()
    assert ((found - seen) ** 2).mean() < 0.95 * ((items[::2].mean().to_numpy() - seen) ** 2).mean()
    assert np.polyfit(found.ravel(), seen.ravel(), 1)[0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("levels", [False, True])
def test_a_summary_has_the_statistics_of_the_draws(levels):
    arguments = make_grid(frame()[["x", "y"]], 5), PROFILE
    draws = fitted().predict_items(*arguments, levels=levels)
    found = fitted().predict_items(*arguments, levels=levels, summary={"first": lambda x: x[0]})
    assert found["statistic"].to_numpy().tolist() == [
        "mean",
        "sd",
        "median",
        "q2.5",
        "q97.5",
        "first",
    ]
    quantiles = draws.quantile([0.5, 0.025, 0.975], SAMPLE).to_numpy()
    assert_allclose(
        found, [draws.mean(SAMPLE), draws.std(SAMPLE), *quantiles, draws[0, 0]], atol=1e-5
    )
    assert_array_equal(found["reliability"], draws["reliability"])


def test_batches_of_sites_change_a_summary_only_by_monte_carlo_error(monkeypatch):
    model, rng = repeated(100), np.random.default_rng(0)
    places = rng.permutation(np.vstack([frame()[["x", "y"]][:6], 1300 * rng.random((14, 2))]))
    covariates = frame()[["age", "wealth"]][:20]
    whole = model.predict_items(places, covariates, summary=True)
    monkeypatch.setattr(item_prediction, "_VALUES_PER_BATCH", 25_000)
    parts = model.predict_items(places, covariates, summary=True)
    assert not parts.equals(whole)
    assert (abs(parts - whole)[:2] < 4.5 * whole[1] * (2 / 2000) ** 0.5).all()


def test_a_summary_never_holds_all_the_draws(monkeypatch):
    monkeypatch.setattr(item_prediction, "_VALUES_PER_BATCH", 2**17)
    model, grid = repeated(20), make_grid(frame()[["x", "y"]], 60)
    model.predict_items(grid[:2], PROFILE)
    tracemalloc.start()
    found = model.predict_items(grid, PROFILE, summary=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * 400 * found[0].nbytes


def test_reliability_is_high_in_the_survey_and_0_far_from_it(fitted_survey, survey):
    places = np.vstack([survey.coords, [[1e5, 1e5]]])
    found = fitted_survey.predict_items(places, 0)
    for reliability in found["reliability"], found["site_reliability"]:
        assert reliability[:-1].median() > 0.5
        assert reliability[-1].max() < 0.15


def test_separate_calls_are_paired_and_differ_by_the_total_effects():
    grid, items = make_grid(frame()[["x", "y"]], 4), ["q_skipped_meals", "q_eats_fresh_fruit"]
    before = fitted().predict_items(grid, PROFILE).sel(item=items)
    table = fitted().summary()["total effects"]
    for name in PROFILE:
        after = fitted().predict_items(grid, PROFILE | {name: PROFILE[name] + 1}, items=items)
        assert "site_reliability" in (after - before).coords
        probits = stats.norm.ppf([before, after])
        # Single precision cannot invert a probability near 1.
        changes = np.where((probits < 3).all(axis=0), probits[1] - probits[0], np.nan)[0]
        assert np.nanmax(np.nanstd(changes, axis=1)) < 1e-4
        draws, rows = np.nanmean(changes, axis=1), table.xs(name, level="covariate").loc[items]
        expected = [draws.mean(axis=0), draws.std(axis=0), *np.quantile(draws, [0.025, 0.975], 0)]
        assert_allclose(rows.T, expected, atol=1e-4)


def test_a_formula_takes_sites_and_then_the_columns_that_it_reads():
    text = "q_skipped_meals + q_dry_tap ~ log(age) + kind + x"
    table = frame().assign(kind=["hut", "house"] * 45)
    model = Formula(SpatialIFA(1, **SHORT), text).fit(table, coords=["x", "y"])
    grid = make_grid(table[["x", "y"]], 3)
    given = {"age": 20.0 + np.arange(len(grid)), "kind": "hut"}
    sites = pd.DataFrame(grid, columns=["x", "y"])
    whole = sites.assign(**given)
    for predict in model.predict_items, model.predict:
        for found in (
            predict(grid, given),
            predict(coords=grid, covariates=given),
            predict(sites, whole[["age", "kind"]]),
            predict(whole.assign(kind="house"), {"kind": "hut"}),
            predict(coords=grid, covariates=model.design(whole)),
        ):
            xr.testing.assert_identical(found, predict(whole))
    expected = fitted().predict_items(grid, PROFILE)
    xr.testing.assert_identical(formula().predict_items(grid, PROFILE), expected)
    with pytest.raises(ValueError, match="covariates has 'knid', but the formula reads 'age'"):
        model.predict_items(whole, {"knid": "hut"})
    with pytest.raises(ValueError, match="The formula reads 'age', 'wealth', so new sites"):
        formula().predict_items(grid)


def test_formulas_files_and_threads_change_nothing(tmp_path):
    new = frame()[:4].assign(x=[1.0, 2, 3, 3])
    expected = fitted().predict_items(new[["x", "y"]], new[["wealth", "age"]])
    save(formula(), tmp_path / "model.leanfit")
    loaded, serial = load(tmp_path / "model.leanfit"), copy(fitted()).set_params(n_jobs=1)
    xr.testing.assert_identical(formula().predict_items(new), expected)
    xr.testing.assert_identical(loaded.predict_items(new), expected)
    xr.testing.assert_identical(serial.predict_items(new[["x", "y"]], new), expected)
    xr.testing.assert_identical(loaded.predict_items(), fitted().predict_items())
    chosen = ["q_dry_tap", "q_skipped_meals"]
    assert_array_equal(loaded.predict_items(new, items=chosen), expected.sel(item=chosen))
    assert not hasattr(Formula(LDA(), "y ~ x"), "predict_items")


def test_a_file_of_format_1_predicts_items():
    model = load(FILES / "1" / "spatial-ifa.leanfit")
    assert 0 < model.predict_items(PLACES, NOISE).mean() < 1


def test_a_model_without_coordinates_gives_the_frequencies_of_its_answers(survey):
    model = SpatialIFA(1, **SHORT | {"n_draws": 200}).fit(survey.items)
    found = model.predict_items(summary=True)
    assert_allclose(
        found.sel(statistic="mean", site=0), survey.items.mean().astype(float), atol=0.03
    )
    assert "reliability" not in found.coords


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": "q"}, "items has 'q'. Choose from 'q_skipped_meals'"),
        ({"items": []}, "items is empty"),
        ({"levels": "yes"}, "levels must be"),
        ({"summary": "mean"}, "summary must be"),
        ({"summary": {"mean": np.mean}}, "summary must map names other than"),
        ({"summary": {"all": np.sort}}, "must return one number"),
        ({"coords": [NEW_PLACE]}, "new coords need them too"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fitted().predict_items(**options)
