"""Ridge paths, the dual, the default grid of ridges, and the empty model."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

from leanfit import FSACV, FSAClassifier, FSACox, FSARegressor, fsa_path, load, save
from leanfit.datasets import load_colon, make_sparse
from tests.annealing.cases import (
    ESTIMATORS,
    SMOOTH_AND_CONVEX,
    draw_response,
    make_case,
    make_model,
    with_harmless_outlier,
)

SIZES = [100, 50, 25, 13, 7, 4, 2, 1]


def scikit_learn_ridge(family, ridge, n_rows):
    if family == "gaussian":
        return Ridge(alpha=2 * ridge * n_rows)
    return LogisticRegression(C=1 / (2 * ridge * n_rows), solver="newton-cg", tol=1e-12)


@pytest.mark.parametrize("family", ["gaussian", "logistic", "multinomial"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_a_strong_ridge_keeps_the_largest_coefficients_of_each_exact_fit(family, form):
    case = make_case(family, n_rows=40, n_columns=200)
    Z = (case.X - case.X.mean(axis=0)) / case.X.std(axis=0)
    path = fsa_path(case.model(ridge=0.3), form(case.X), case.y, k=SIZES)
    kept, oracle = np.arange(200), scikit_learn_ridge(family, 0.3, 40).fit(Z, case.y)
    for k, model in zip(SIZES, path.models, strict=True):
        kept = np.sort(kept[np.argsort(-np.linalg.norm(np.atleast_2d(oracle.coef_), axis=0))[:k]])
        oracle.fit(Z[:, kept], case.y)
        assert_array_equal(model.selected_, kept)
        assert_allclose((model.coef_ * case.X.std(axis=0))[..., kept], oracle.coef_, atol=1e-6)


@pytest.mark.parametrize("family", ESTIMATORS)
def test_a_path_has_the_coefficients_of_a_single_fit_on_its_columns(family):
    case, weights = make_case(family, n_rows=50, n_columns=200), np.arange(50) % 3
    extras = {"sample_weight": weights, "offset": case.offset()}
    for model in fsa_path(case.model(ridge=0.2), case.X, case.y, k=[120, 30, 5], **extras).models:
        single = case.model(k=model.k, ridge=0.2, include=model.selected_)
        assert_allclose(model.coef_, single.fit(case.X, case.y, **extras).coef_, atol=1e-5)


@pytest.mark.parametrize("ridge", [1e-5, 0.01, 10])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_dual_copes_with_repeated_rows_and_columns(ridge, fit_intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 40))[np.arange(20) % 12][:, np.arange(90) % 40] + 1
    y = rng.normal(size=20)
    scales = X.std(axis=0) if fit_intercept else np.sqrt((X**2).mean(axis=0))
    oracle = Ridge(40 * ridge, fit_intercept=fit_intercept, solver="svd").fit(X / scales, y)
    model = FSARegressor(90, ridge=ridge, fit_intercept=fit_intercept).fit(X, y)
    assert_allclose(model.coef_ * scales, oracle.coef_, rtol=1e-7)


@pytest.mark.parametrize("ridge", [0.002, 0.5])
def test_a_ridge_path_is_nested_beyond_the_rows_and_keeps_what_is_included(ridge):
    case = make_case("gaussian", n_rows=60, n_columns=400)
    other = np.setdiff1d(np.arange(400), case.support)
    model = case.model(ridge=ridge, include=other[:1], exclude=other[1:50])
    path = fsa_path(model, case.X, case.y, k=[200, 90, 30, 10, 4])
    assert_array_equal(np.count_nonzero(path.coefs, axis=1), [200, 90, 30, 10, 4])
    assert all(set(b.selected_) < set(a.selected_) for a, b in pairwise(path.models))
    assert not path.coefs[:, other[1:50]].any()
    assert set(path.model(4).selected_) == {other[0], *case.support}


def test_the_ridges_are_the_given_the_estimators_own_or_a_grid_with_none():
    case = make_case("logistic", n_rows=60, n_columns=600)

    def largest_sizes(own, given):
        search = FSACV(case.model(ridge=own), ridge=given).fit(case.X, case.y)
        return search.cv_results_.groupby("ridge")["k"].max().to_dict()

    assert largest_sizes(0.02, None) == {0.02: 500}
    assert largest_sizes(0.02, 0) == {0: 20}
    default, variance = largest_sizes(0, None), case.y.var()
    assert_allclose(list(default), np.array([0, 0.1, 1, 10]) * variance / 2)
    assert list(default.values())[1:] == [500] * 3


@pytest.mark.parametrize("family", SMOOTH_AND_CONVEX)
def test_the_defaults_keep_just_the_true_columns_of_a_clear_signal(family):
    for seed in range(4):
        case = make_case(family, n_rows=400, n_columns=300, seed=seed)
        search = FSACV(case.model()).fit(case.X, case.y)
        assert_array_equal(search.model("1se").selected_, case.support)
        # Now and then chance gives a column or two more the best score.
        assert set(case.support) <= set(search.selected_)
        assert search.k_min_ <= 5
        assert not search.fitted_state().doubt


def test_a_path_finds_true_columns_that_its_first_screening_misses():
    found = 0
    for seed in range(10):
        data = make_sparse(100, 1000, 5, correlation=0, scattered=True, random_state=seed)
        path = fsa_path(FSARegressor(), data.X, data.y, k=range(1, 9))
        found += np.array_equal(path.model(5).selected_, data.support)
    assert found >= 9


@pytest.mark.parametrize("family", ["logistic", "poisson", "cox"])
def test_an_outlier_that_defeats_every_ridge_leaves_the_ordinary_fit(family):
    X, y, _ = with_harmless_outlier(family, 99999)
    search = FSACV(make_model(family)).fit(X, y)
    assert search.ridge_min_ == 0
    assert set(search.selected_) >= {0, 1}


@pytest.mark.parametrize(
    ("family", "options", "x_unit", "y_unit"),
    [
        ("gaussian", {}, np.geomspace(1e-3, 1e3, 200), 1e4),
        ("gaussian", {"standardize": False}, 37.0, 1e-3),
        ("poisson", {}, 1.0, 1e-3),
    ],
)
def test_the_default_ridges_follow_the_units(family, options, x_unit, y_unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 200)) + rng.normal(size=(80, 1))
    y = draw_response(family, X.sum(axis=1) / 100, rng)
    search = FSACV(make_model(family, **options))
    expected = search.fit(X, y).predict(X)
    assert search.ridge_min_ > 0
    assert_allclose(search.fit(X * x_unit, y * y_unit).predict(X * x_unit) / y_unit, expected, 1e-5)


def test_the_defaults_predict_real_tissue_better_than_unshrunk_fits_and_the_base_rate():
    X = load_colon()
    y, folds = X.pop("tissue"), np.arange(62) % 5

    def held_out_loss(search):
        shares = np.empty((62, 2))
        for test in (folds == fold for fold in range(5)):
            shares[test] = search.fit(X[~test], y[~test]).predict_proba(X[test])
        return log_loss(y, shares)

    unshrunk = held_out_loss(FSACV(FSAClassifier(), ridge=0))
    assert held_out_loss(FSACV(FSAClassifier())) < min(unshrunk, 0.65)


def test_the_empty_model_is_the_mean_the_base_rate_or_no_risk():
    rng = np.random.default_rng(0)
    X, classes = rng.normal(size=(50, 9)), np.arange(50) % 5 % 3
    counts, times = rng.poisson(3, 50), np.column_stack([np.arange(50.0), np.ones(50)])
    for model in (FSARegressor(), FSARegressor(family="poisson", ridge=1)):
        assert_allclose(fsa_path(model, X, counts, [4, 2]).model(0).predict(X), counts.mean())
    assert_allclose(FSAClassifier(0).fit(X, classes).predict_proba(X), [[0.4, 0.4, 0.2]] * 50)
    assert not FSARegressor(0, fit_intercept=False).fit(X, counts).predict(X).any()
    nelson_aalen = np.cumsum(1 / np.arange(50, 0, -1))
    assert_allclose(FSACox(0).fit(X, times).predict_survival(X[:1])[0], np.exp(-nelson_aalen))


def test_a_path_lists_the_empty_model_only_if_asked_but_always_reports_it():
    case = make_case("gaussian")
    path = fsa_path(case.model(), case.X, case.y, k=[3, 1])
    assert path.k.tolist() == [3, 1]
    assert path.summary()["sizes"].loc[0, "deviance"] == pytest.approx(case.y.var())
    assert fsa_path(case.model(), case.X, case.y, k=[3, 0]).k.tolist() == [3, 0]


def test_on_noise_the_summary_says_that_nothing_beats_the_empty_model():
    doubts, rng = 0, np.random.default_rng(0)
    for family in ["gaussian", "logistic", "poisson", "multinomial", "cox"] * 6:
        X, y = rng.normal(size=(60, 200)), draw_response(family, np.zeros(60), rng)
        search = FSACV(make_model(family)).fit(X, y)
        scores = search.cv_results_.groupby("k")["mean_test_score"].max()
        assert scores[search.k_min_] >= scores[0]
        assert search.summary()["cross-validation"].index[0] == 0
        doubts += any("than the empty model" in note for note in search.summary().notes)
    assert doubts >= 24


def with_age_and_its_proxies(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 1500))
    X[:, 1:1200] += X[:, :1]
    return X, X[:, 0] + rng.normal(size=150) + 0.3 * X[:, 1400:1430].sum(axis=1)


@pytest.mark.parametrize("k", [500, 20])
def test_a_ridge_can_spare_the_included_features(k):
    X, y = with_age_and_its_proxies(0)
    model = FSARegressor(ridge=0.5, include=[0], shrink_included=False)
    fit = fsa_path(model, X, y, k=[500, 20]).model(k)
    Z = (X - X.mean(axis=0))[:, fit.selected_] / X.std(axis=0)[fit.selected_]
    penalties = np.append(1 / (150 * 2.5**2), np.ones(k - 1))
    expected = np.linalg.solve(Z.T @ Z / 150 + np.diag(penalties), Z.T @ y / 150)
    assert_allclose((fit.coef_ * X.std(axis=0))[fit.selected_], expected, rtol=1e-7)


def test_under_the_default_ridges_a_covariate_still_adjusts_the_other_effects(tmp_path):
    for seed in range(3):
        X, y = with_age_and_its_proxies(seed)
        search = FSACV(FSARegressor(include=[0]), k=[200, 100]).fit(X, y)
        save(search, tmp_path / "model.leanfit")
        assert load(tmp_path / "model.leanfit").best_estimator_.shrink_included is False
        # Ranked without the covariate, the working set would hold nothing but its proxies.
        assert np.isin(np.arange(1400, 1430), search.model(200).selected_).sum() >= 5
        shrunk = fsa_path(FSARegressor(ridge=5, include=[0]), X, y, [200, 100]).model(200)
        assert shrunk.coef_[0] < 0.1


def test_the_empty_model_can_be_ruled_out_for_a_later_step():
    x = np.tile([-1.0, 1.0], 20)
    X, y, search = x[:, None], x * np.repeat([1, -1], 20), FSACV(FSARegressor(), cv=KFold(2))
    with pytest.warns(UserWarning, match="No features were selected") as caught:
        assert search.fit_transform(X, y).shape == (40, 0)
    assert "allow_empty=False" in str(caught[0].message)
    assert search.set_params(allow_empty=False).fit_transform(X, y).shape == (40, 1)
    assert "No model is clearly better than the empty model." in search.summary().notes


def test_the_number_of_events_in_a_fold_does_not_hide_a_strong_hazard():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(900, 3)), np.arange(900) // 180
    # The groups, and so the folds, differ much in their follow-up.
    times, ends = rng.exponential(np.exp(-0.4 * X[:, 0])), 0.3 * 2.0**groups
    y = np.column_stack([np.minimum(times, ends), times < ends])
    assert FSACV(FSACox(), select="1se").fit(X, y, groups=groups).selected_.tolist() == [0]
