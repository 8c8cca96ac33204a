"""Fits against statsmodels, scikit-learn, linear programming and planted supports."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog, minimize
from sklearn.linear_model import LogisticRegression, Ridge

from leanfit import FSAClassifier, FSARegressor
from leanfit.annealing import margin_loss
from leanfit.datasets import make_sparse
from tests.annealing.cases import SMOOTH_AND_CONVEX, make_case

GLMS = {"poisson": sm.families.Poisson(), "logistic": sm.families.Binomial()}


def independent_fit(family, Z, y, offset=None):
    """Return one row of coefficients for each link."""
    if family == "cox":
        return sm.PHReg(y[:, 0], Z, y[:, 1], ties="efron", offset=offset).fit().params[None]
    if family == "multinomial":
        against_first = sm.MNLogit(y, Z).fit(disp=False, tol=1e-12).params.T
        rows = np.vstack([np.zeros(Z.shape[1]), against_first])
        return rows - rows.mean(axis=0)
    if family in GLMS:
        return sm.GLM(y, Z, GLMS[family], offset=offset).fit(tol=1e-12).params[None]
    residuals = (y - (0 if offset is None else offset)).reshape(len(y), -1)
    return np.array([sm.OLS(column, Z).fit().params for column in residuals.T])


def assert_fits_as_statsmodels(model, case, offset=None):
    Z, ours = case.X[:, model.selected_], np.atleast_2d(model.coef_)[:, model.selected_]
    if getattr(model, "fit_intercept", False):
        Z, ours = sm.add_constant(Z), np.column_stack([np.atleast_1d(model.intercept_), ours])
    assert_allclose(ours, independent_fit(case.family, Z, case.y, offset), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("family", SMOOTH_AND_CONVEX)
@pytest.mark.parametrize("k", [1, 3, 8])
def test_coefficients_are_those_of_the_unpenalised_fit(family, k, solver):
    case = make_case(family)
    model = case.model(k=k, solver=solver).fit(case.X, case.y)
    assert np.count_nonzero(np.atleast_2d(model.coef_).any(axis=0)) == k
    assert_fits_as_statsmodels(model, case)


@pytest.mark.parametrize("family", [each for each in SMOOTH_AND_CONVEX if each != "multinomial"])
def test_offsets_enter_the_link(family, solver):
    case = make_case(family)
    model = case.model(solver=solver).fit(case.X, case.y, offset=case.offset())
    assert_fits_as_statsmodels(model, case, case.offset())
    shift = model.predict_link(case.X, case.offset()) - model.predict_link(
        case.X, 0 * case.offset()
    )
    assert_allclose(shift, case.offset(), atol=1e-12)


def test_a_multinomial_offset_that_is_a_feature_takes_over_its_coefficients():
    case, slopes = make_case("multinomial"), np.array([0.2, -0.3, 0.1])
    plain = case.model().fit(case.X, case.y)
    column = plain.selected_[0]
    moved = case.model().fit(case.X, case.y, offset=np.outer(case.X[:, column], slopes))
    assert_allclose(moved.coef_[:, column], plain.coef_[:, column] - slopes, rtol=1e-6)


@pytest.mark.parametrize("family", [each for each in SMOOTH_AND_CONVEX if each != "cox"])
def test_a_model_can_go_through_the_origin(family, solver):
    case = make_case(family)
    model = case.model(fit_intercept=False, solver=solver).fit(case.X + 0.1, case.y)
    assert not np.any(model.intercept_)
    assert_fits_as_statsmodels(model, case._replace(X=case.X + 0.1))


def test_both_solvers_find_a_planted_support(case, solver):
    assert_array_equal(case.model(solver=solver).fit(case.X, case.y).selected_, case.support)


@pytest.mark.parametrize("standardize", [True, False])
def test_the_ridge_is_that_of_scikit_learn(standardize, solver):
    options = {"ridge": 0.05, "standardize": standardize, "solver": solver}
    peers = {
        "gaussian": Ridge(2 * 300 * 0.05),
        "logistic": LogisticRegression(C=1 / 30, tol=1e-12, solver="newton-cholesky"),
    }
    for family, peer in peers.items():
        case = make_case(family)
        model = case.model(**options).fit(case.X, case.y)
        Z = case.X[:, model.selected_]
        units = Z.std(axis=0) if standardize else 1
        peer.fit(Z / units, case.y)
        assert_allclose(model.coef_[..., model.selected_], peer.coef_ / units, rtol=1e-6)
        assert_allclose(model.intercept_, peer.intercept_, rtol=1e-6)


def mean_margin_loss(case, model, loss):
    Z, signs = sm.add_constant(case.X[:, model.selected_]), 2 * case.y - 1
    ours = np.append(model.intercept_, model.coef_[0, model.selected_])
    return lambda coefs: margin_loss(signs * (Z @ coefs), loss).mean(), ours


def test_the_hinge_reaches_the_optimum_of_its_linear_programme():
    case = make_case("hinge")
    model = case.model().fit(case.X, case.y)
    signed = (2 * case.y - 1)[:, None] * sm.add_constant(case.X[:, model.selected_])
    costs = np.append(np.zeros(4), np.full(300, 1 / 300))
    bounds = [(None, None)] * 4 + [(0, None)] * 300
    optimum = linprog(costs, -np.hstack([signed, np.eye(300)]), -np.ones(300), bounds=bounds).fun
    objective, ours = mean_margin_loss(case, model, "hinge")
    assert objective(ours) == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize("loss", ["svm", "lorenz"])
def test_a_general_optimiser_cannot_improve_the_other_margin_losses(loss):
    case = make_case(loss)
    objective, ours = mean_margin_loss(case, case.model().fit(case.X, case.y), loss)
    assert minimize(objective, ours + 0.02, method="BFGS").fun > objective(ours) - 1e-10


@pytest.mark.parametrize("family", GLMS)
def test_means_and_deviance_are_those_of_statsmodels(family):
    case = make_case(family)
    model = case.model().fit(case.X, case.y)
    peer = sm.GLM(case.y, sm.add_constant(case.X[:, model.selected_]), GLMS[family]).fit(tol=1e-12)
    means = model.predict(case.X) if family == "poisson" else model.predict_proba(case.X)[:, 1]
    assert_allclose(means, peer.fittedvalues, rtol=1e-6)
    assert 300 * model.deviance_ == pytest.approx(peer.deviance)


def test_multinomial_probabilities_are_those_of_statsmodels():
    case = make_case("multinomial")
    model = case.model().fit(case.X, np.array(["a", "b", "c"])[case.y])
    expected = sm.MNLogit(case.y, sm.add_constant(case.X[:, model.selected_])).fit(disp=False)
    assert_allclose(model.predict_proba(case.X), expected.predict(), rtol=1e-6)
    assert_allclose(model.predict_log_proba(case.X), np.log(expected.predict()), atol=1e-6)
    assert_array_equal(model.predict(case.X), model.classes_[expected.predict().argmax(axis=1)])


def test_responses_choose_their_features_jointly():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 200))
    # Column 0 matters a little to every response, and each of 1 to 6 much to one.
    Y = 0.6 * X[:, :1] + X[:, 1:7] + rng.normal(size=(400, 6))
    assert FSARegressor(1).fit(X, Y).selected_ == [0]
    assert FSARegressor(1).fit(X, Y[:, 2]).selected_ == [3]


def test_included_columns_count_towards_k_and_excluded_ones_never_enter(case, solver):
    noise = np.setdiff1d(range(150), case.support)[0]
    model = case.model(include=[noise], exclude=case.support[:1], solver=solver)
    assert set(model.fit(case.X, case.y).selected_) == {noise, *case.support[1:]}


def test_only_the_logistic_loss_gives_probabilities():
    losses = ["logistic", "lorenz", "svm", "hinge"]
    offered = [loss for loss in losses if hasattr(FSAClassifier(loss=loss), "predict_proba")]
    assert offered == ["logistic"]


def test_many_rare_classes_reach_the_penalised_optimum():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 50))
    y = (X[:, :4] @ rng.normal(size=(4, 60)) + rng.gumbel(size=(400, 60))).argmax(axis=1)
    model = FSAClassifier(4, ridge=1e-3, standardize=False).fit(X, y)
    peer = LogisticRegression(C=1 / (2e-3 * 400), solver="newton-cg", tol=1e-12).fit(X[:, :4], y)
    assert model.selected_.tolist() == [0, 1, 2, 3]
    assert_allclose(model.coef_[:, :4], peer.coef_, atol=1e-6)


def test_a_large_model_is_recovered_from_a_pool_too_large_to_sweep_whole():
    data = make_sparse(700, 2500, 100, correlation=0.8, scattered=True)
    assert_array_equal(FSARegressor(100).fit(data.X, data.y).selected_, data.support)
