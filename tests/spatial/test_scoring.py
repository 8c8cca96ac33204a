"""New respondents: their factors and scores against quadrature, and the ways to ask for them."""

from copy import copy
from functools import cache

import geopandas
import numpy as np
import pandas as pd
import pytest
import sklearn
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from leanfit import Formula, SpatialIFA, load, save
from leanfit.datasets import make_survey
from leanfit.spatial.results import triangular
from tests.spatial import questionnaires as planted
from tests.storage.examples import FILES, NOISE, PLACES, X

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SAMPLE = ("chain", "draw")
SHORT = {"n_chains": 1, "n_warmup": 60, "n_draws": 60}
NEW = slice(60, None)


@cache
def villages():
    """Return 60 respondents in 15 villages, and 8 new ones of whom 2 live in known villages."""
    rng = np.random.default_rng(0)
    sites = 100 * rng.random((21, 2))
    points = sites[[*np.arange(60) % 15, 0, 1, *range(15, 21)]]
    age = rng.normal(40, 10, 68)
    theta = np.sin(points / 20) + rng.normal(0, 0.5, (68, 2)) + (age[:, None] - 40) / 25
    items = planted.graded_answers(rng, 2 * theta @ planted.simple_pattern(rng, [4, 3]).T)
    items.iloc[61, :3] = items.iloc[62, 1:] = np.nan
    items.iloc[63], items.iloc[64] = items[:60].min(), items[:60].max()
    return items, pd.DataFrame(points, columns=["x", "y"]), pd.DataFrame({"age": age})


@cache
def fitted(n_factors=2, is_spatial=True):
    items, coords, covariates = (each[:60] for each in villages())
    extras = {"coords": coords, "covariates": covariates} if is_spatial else {}
    has_all = is_spatial and n_factors == 2
    options = {"n_draws": 20, "item_effects": has_all, "location_effects": has_all}
    return SpatialIFA(n_factors, **SHORT | options).fit(items, **extras)


@cache
def against_quadrature(n_factors, is_spatial):
    """Return the model with each draw 25 times, each new row 125 times, and each row's oracle."""
    model, (items, coords, covariates) = fitted(n_factors, is_spatial), villages()
    centred = (covariates - covariates[:60].mean()).to_numpy()
    oracles = [
        planted.on_grid(model, items.iloc[i], *(coords.iloc[i], centred[i]) * is_spatial)
        for i in range(60, 68)
    ]
    order = np.random.default_rng(0).permutation(500) % 20
    draws = model.posterior_.isel(draw=order).assign_coords(draw=range(500))
    tables = (items, coords, covariates)[: 3 if is_spatial else 1]
    arguments = [each.iloc[np.repeat(range(60, 68), 125)] for each in tables]
    return planted.with_draws(model, draws), arguments, oracles


MODELS = pytest.mark.parametrize("kind", [(1, False), (2, False), (1, True), (2, True)], ids=str)


@MODELS
def test_scores_are_those_of_quadrature(kind):
    model, arguments, oracles = against_quadrature(*kind)
    logs = model.score_respondents(*arguments)["log_probability"].to_numpy()
    ratios = np.exp(logs).reshape(8, -1) / [[joint.sum(axis=1).mean()] for _, joint in oracles]
    errors = ratios.std(axis=1) / np.sqrt(125)
    assert (abs(ratios.mean(axis=1) - 1) < 4 * errors).all()
    assert errors.max() < 0.01
    assert model.score(*arguments) == pytest.approx(logs.mean())


@MODELS
def test_factors_have_the_moments_that_quadrature_gives_under_each_draw(kind):
    model, arguments, oracles = against_quadrature(*kind)
    copies = np.split(model.transform(*arguments).to_numpy()[0], 8, axis=1)
    for draws, (theta, joint) in zip(copies, oracles, strict=True):
        weights = (joint / joint.sum(axis=1, keepdims=True)).ravel() / len(joint)
        nodes = theta.reshape(len(weights), -1)
        mean = weights @ nodes
        sd = np.sqrt(weights @ (nodes - mean) ** 2)
        exact, found = (nodes - mean) / sd, (np.concatenate(draws) - mean) / sd
        # With 10,000 effective draws, 4 standard errors are 0.04, 0.06 and 0.16 for these moments.
        assert_allclose(found.mean(axis=0), 0, atol=0.04)
        assert_allclose(found.T @ found / len(found), exact.T * weights @ exact, atol=0.06)
        assert_allclose((found**3).mean(axis=0), weights @ exact**3, atol=0.16)


def test_the_stated_error_is_the_spread_of_scores():
    model, (items,), _ = against_quadrature(2, False)
    one_draw = planted.with_draws(model, model.posterior_.isel(draw=[0] * 400))
    table = one_draw.score_respondents(items.iloc[[0] * 1100])
    ratio = table["log_probability"].std() / np.sqrt((table["mcse"] ** 2).mean())
    assert ratio == pytest.approx(1, abs=0.1)


def test_intervals_cover_the_factors_of_households_at_new_sites():
    survey = make_survey(1200)
    tables = survey.items, survey.coords, survey.covariates
    model = SpatialIFA(3, discrimination=survey.mask, n_chains=1, n_warmup=150, n_draws=400)
    model.fit(tables[0][:200], coords=tables[1][:200], covariates=tables[2][:200])
    draws = model.transform(*(each[200:] for each in tables))
    assert draws.dims == (*SAMPLE, "respondent", "factor")
    assert draws["respondent"].to_numpy().tolist() == list(range(200, 1200))
    (low, high), truth = draws.quantile([0.025, 0.975], SAMPLE), survey.truth["theta"][200:]
    # The households share the errors of one fit, so the share varies more than a binomial one.
    assert 0.92 < ((low < truth) & (truth < high)).mean() < 0.98


def test_items_are_matched_by_name_and_any_may_be_missing():
    model, items = fitted(2, False), villages()[0][NEW]
    expected = model.transform(items.assign(q2=np.nan))
    xr.testing.assert_identical(model.transform(items.drop(columns="q2").iloc[:, ::-1]), expected)
    assert_array_equal(model.transform({"q1": 3}), model.transform(pd.DataFrame({"q1": [3]})))
    assert model.transform(items, burnin=10, thin=5)["draw"].to_numpy().tolist() == [10, 15]


def test_no_answers_give_the_prior_and_a_probability_of_one():
    model, *_ = against_quadrature(1, False)
    draws = model.transform({"q0": [np.nan] * 100})
    assert_allclose([draws.mean(), draws.std()], [0, 1], atol=0.03)
    assert model.score({"q0": np.nan}) == 0


def test_threads_and_files_change_nothing(fitted_survey, survey, tmp_path):
    arguments = survey.items[:3], survey.coords[:3].add([0, 9]), survey.covariates[:3]
    save(fitted_survey, tmp_path / "model.leanfit")
    expected = fitted_survey.transform(*arguments, thin=10)
    for model in load(tmp_path / "model.leanfit"), copy(fitted_survey).set_params(n_jobs=1):
        xr.testing.assert_identical(model.transform(*arguments, thin=10), expected)


def test_a_file_of_format_1_keeps_its_rotation_and_scores_new_respondents():
    model = load(FILES / "1" / "spatial-ifa.leanfit")
    assert "one varimax solution" in repr(model.summary())
    assert "correlation" not in model.summary().tables
    assert 4 * np.log(0.5) - 1 < model.score(X > 0.2, PLACES, NOISE) < 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a, b, c: (a, None, c), "spatial, so new respondents need coords"),
        (lambda a, b, c: (a, b), "covariates 'age', so new respondents need them"),
        (lambda a, b, c: (a, b[:1], 40), "coords has 1 rows, and needs the 8 of items"),
        (lambda a, b, c: (a, b[::-1], 40), "coords has the row labels of items in another order"),
        (lambda a, b, c: (a, b.to_numpy(), c[::-1]), "covariates has the row labels of items"),
        (lambda a, b, c: (a.assign(q0=7), b, c), "column 'q0'"),
    ],
)
def test_rows_that_do_not_suit_the_model_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        fitted().score(*change(*(each[NEW] for each in villages())))


def test_a_formula_reads_the_answers_sites_and_covariates_of_new_rows(tmp_path):
    frame = pd.concat(villages(), axis=1)
    frame["q2"] = pd.cut(frame["q2"], 3, labels=["never", "sometimes", "always"])
    model = Formula(fitted(), "starts_with('q') ~ age").fit(frame[:60], coords=["x", "y"])
    items, coords, covariates = (each[NEW] for each in villages())
    save(model, tmp_path / "model.leanfit")
    new, loaded = frame[NEW].iloc[:, ::-1], load(tmp_path / "model.leanfit")
    expected = fitted().transform(items, coords, covariates, thin=2)
    xr.testing.assert_identical(model.transform(new, thin=2), expected)
    xr.testing.assert_identical(loaded.transform(new.astype({"q2": object}), thin=2), expected)
    points = geopandas.points_from_xy(new["x"], new["y"])
    placed = geopandas.GeoDataFrame(new.drop(columns=["x", "y"]), geometry=points)
    assert model.score(placed) == fitted().score(items, coords, covariates)
    pd.testing.assert_frame_equal(
        model.score_respondents(new[["q1", "age", "x", "y"]]),
        fitted().score_respondents(items[["q1"]], coords, covariates),
    )
    for message, table in {
        "none of the items": new[["age", "x", "y"]],
        "Did you mean 'Q1'": new.rename(columns={"q1": "Q1"}),
        "no column 'age'": new.drop(columns="age"),
    }.items():
        with pytest.raises(ValueError, match=message):
            model.transform(table)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        model.score(new, sample_weight="age")


def test_cross_validation_passes_on_the_sites_by_formula_or_by_routing():
    (items, coords, covariates), model = villages(), SpatialIFA(1, **SHORT | {"n_draws": 20})
    expected = [
        copy(model)
        .fit(items.iloc[a], coords=coords.iloc[a], covariates=covariates.iloc[a])
        .score(items.iloc[b], coords.iloc[b], covariates.iloc[b])
        for a, b in KFold(2).split(items)
    ]
    formula, frame = Formula(model, "starts_with('q') ~ age"), pd.concat(villages(), axis=1)
    found = cross_val_score(formula, frame, cv=2, params={"coords": ["x", "y"]})
    assert_array_equal(found, expected)
    with sklearn.config_context(enable_metadata_routing=True):
        extras = {"coords": coords, "covariates": covariates}
        assert_array_equal(cross_val_score(model, items, cv=2, params=extras), expected)
        found = cross_val_score(formula, frame, cv=2, params={"coords": ["x", "y"]})
        assert_array_equal(found, expected)


def test_cross_validation_prefers_the_spatial_model_where_there_is_a_pattern():
    survey = make_survey(150)
    frame = pd.concat([survey.items.iloc[:, 4:7], survey.coords], axis=1)
    model = Formula(SpatialIFA(1, **SHORT), "cbind(fetches_water, dry_tap, boils_water) ~ 1")
    plain, spatial = (
        cross_val_score(model, frame, cv=3, params=params, error_score="raise")
        for params in ({}, {"coords": ["x", "y"]})
    )
    assert_array_equal(plain, cross_val_score(model.estimator, frame.iloc[:, :3], cv=3))
    assert spatial.mean() > plain.mean()


def test_a_search_finds_the_planted_number_of_factors():
    # One questionnaire in ten favours a factor too many, so the scores of several are added.
    rng, totals = np.random.default_rng(0), np.zeros(3)
    model = SpatialIFA(1, rotation="oblimin", **SHORT | {"n_draws": 100})
    search = GridSearchCV(model, {"n_factors": [1, 2, 3]}, cv=2, refit=False)
    for _ in range(4):
        pattern = planted.simple_pattern(rng, [5, 5]), planted.equal_correlations(2, 0.3)
        items, _ = planted.questionnaire(rng, 200, *pattern)
        totals += search.fit(items).cv_results_["mean_test_score"]
    assert totals.argmax() == 1


@pytest.mark.parametrize("size", [1, 2, 5])
def test_the_algebra_of_many_small_matrices_is_that_of_numpy(size):
    rng = np.random.default_rng(0)
    roots, vectors = rng.normal(size=(6, size, size + 2)), rng.normal(size=(6, size, 1))
    matrices = roots @ roots.mT
    L, expected = triangular.cholesky(matrices.T), np.linalg.cholesky(matrices)
    assert_allclose(L.T, expected.mT)
    for solve, matrix in (triangular.solve, expected), (triangular.solve_transposed, expected.mT):
        assert_allclose(solve(L, vectors.T[0]).T, np.linalg.solve(matrix, vectors)[..., 0])
    assert_allclose(triangular.inverse_of_product(L).T, np.linalg.inv(matrices))
    assert_allclose(triangular.log_determinant(L), np.linalg.slogdet(expected)[1])
