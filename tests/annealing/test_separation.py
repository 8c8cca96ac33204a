"""The ordinary fit whenever it exists, and the weak prior exactly when it does not."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression

from leanfit import FSACV, FSAClassifier, fsa_path
from leanfit.annealing.families.base import FAMILIES
from leanfit.annealing.families.classification import MarginFamily, MarginTerms
from leanfit.annealing.solvers import separation
from tests.annealing.cases import draw_response, make_model, with_harmless_outlier
from tests.annealing.test_estimates import independent_fit

LIKELIHOODS = ["logistic", "multinomial", "poisson", "cox"]
FLATTENING = [*LIKELIHOODS, "svm", "hinge", "lorenz"]
seeds = st.integers(0, 2**32 - 1)


def has_prior(model):
    return "no minimum" in repr(model.summary())


def centred_link(model, X):
    link = model.predict_link(X)
    return link - link.mean(axis=0)


def recedes(family, X, y):
    """Look for a direction of recession among all the inequalities, written out one by one."""
    Z = sm.add_constant(X, has_constant="add")
    if family == "cox":
        rows = [
            Z[i] - Z[j] for i in y[:, 1].nonzero()[0] for j in (y[:, 0] >= y[i, 0]).nonzero()[0]
        ]
    elif family == "poisson":
        rows = [*-Z, *Z[y > 0]]
    else:
        units = np.eye(y.max() + 1)
        rows = [
            np.kron(units[own] - other, z) for z, own in zip(Z, y, strict=True) for other in units
        ]
    A = np.array(rows)
    limits = np.repeat([0, 1], len(A))
    return linprog(-A.sum(axis=0), np.vstack([-A, A]), limits, bounds=(None, None)).fun < -0.5


def small_problem(family, seed):
    """Few rows of small whole numbers, on which every kind of separation is common."""
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.integers(8, 30), rng.integers(1, 4)
    X = rng.integers(0, 4, (n_rows, n_columns)) * (
        rng.random((n_rows, n_columns)) < rng.uniform(0.2, 1)
    )
    link = (X - X.mean(axis=0)) @ rng.normal(0, 2, n_columns)
    y = draw_response(family, link.clip(-6, 6), rng)
    if family == "cox":
        y[:, 0] = y[:, 0].round(rng.integers(0, 4))
        assume(y[:, 1].any())
        at_risk = X[y[:, 0] >= y[y[:, 1] > 0, 0].min()]
    else:
        assume(len(np.unique(y)) > 1 + (family == "multinomial"))
        at_risk = X
    assume(np.linalg.matrix_rank(at_risk - at_risk[0]) == n_columns)
    return X, y, rng


@pytest.mark.parametrize("family", LIKELIHOODS)
@pytest.mark.parametrize("certificates", [True, False], ids=["certificates", "programme"])
@given(seed=seeds)
def test_separation_is_that_of_an_independent_linear_programme(family, certificates, seed):
    X, y, rng = small_problem(family, seed)
    # None of these changes whether a minimum exists.
    weights, offset = (
        rng.lognormal(size=len(X)),
        rng.normal(size=(len(X), 3 if family == "multinomial" else 1)),
    )
    mixing = np.eye(X.shape[1]) + np.triu(rng.choice([0, 300], (X.shape[1],) * 2), 1)
    moved = (X @ mixing + rng.choice([0, 2000])) * 10.0 ** rng.integers(-6, 6, X.shape[1])
    with pytest.MonkeyPatch.context() as patch:
        if not certificates:
            patch.setattr(separation, "_separates_completely", lambda *_: False)
            patch.setattr(separation, "_certifies_minimum", lambda *_: False)
            patch.setattr(separation, "_SEPARATED_MARGIN", np.inf)
        model = make_model(family, k=X.shape[1]).fit(moved, y, weights, offset)
    assert has_prior(model) == recedes(family, X, y)


@pytest.mark.parametrize("family", LIKELIHOODS)
@settings(max_examples=25)
@given(
    seed=seeds,
    skew=st.floats(0.1, 2),
    origin=st.sampled_from([0, 2e3, 1e6]),
    digits=st.integers(0, 6),
)
def test_skewed_offset_and_nearly_collinear_columns_fit_as_in_statsmodels(
    family, seed, skew, origin, digits
):
    rng = np.random.default_rng(seed)
    Z = np.column_stack([rng.lognormal(0, skew, 300), rng.normal(size=(300, 2))])
    y = draw_response(family, np.log(Z[:, 0]) / 2 + Z[:, 2] / 2, rng)
    X = np.column_stack([Z[:, 0], Z[:, 1], Z[:, 1] + 10.0**-digits * Z[:, 2]]) + origin
    # The same span in a basis that statsmodels can work in.
    Z = np.column_stack([X[:, :2] - origin, X[:, 2] - X[:, 1]])
    Z = (Z - Z.mean(axis=0)) / Z.std(axis=0)
    model = make_model(family, k=3).fit(X, y)
    if family == "cox":
        # Its Newton steps have no line search, and diverge from 0 on skewed columns.
        start = np.linalg.lstsq(Z, centred_link(model, X))[0]
        slopes = sm.PHReg(y[:, 0], Z, y[:, 1]).fit(start_params=start).params[None]
    else:
        slopes = independent_fit(family, sm.add_constant(Z), y)[:, 1:]
    assert not has_prior(model)
    rounding = 1e-15 * origin * 10**digits
    assert_allclose(centred_link(model, X), (Z @ slopes.T).squeeze(), atol=1e-5 + rounding)


@pytest.mark.parametrize("family", FLATTENING)
@pytest.mark.parametrize("cell", [99999, 1e7])
def test_a_far_cell_on_the_right_side_is_as_good_as_absent(family, cell, solver):
    X, y, others = with_harmless_outlier(family, cell, n_columns=2)
    model = make_model(family, k=2, solver=solver).fit(X, y)
    expected = make_model(family, k=2).fit(X[others], y[others])
    assert not has_prior(model)
    assert_allclose(model.coef_, expected.coef_, atol=1e-4 if family == "hinge" else 1e-6)


@pytest.mark.parametrize("family", FLATTENING)
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
def test_a_far_cell_does_not_hide_its_column_from_selection(family, form, solver):
    X, y, _ = with_harmless_outlier(family, 99999)
    path = fsa_path(make_model(family, solver=solver), form(X), y, k=[2, 1])
    assert [model.selected_.tolist() for model in path.models] == [[0, 1], [0]]


def test_a_far_cell_on_the_wrong_side_wastes_no_place(solver):
    X, y, _ = with_harmless_outlier("logistic", -99999)
    assert_array_equal(FSAClassifier(1, solver=solver).fit(X, y).selected_, [1])


def test_cross_validation_is_not_misled_by_a_far_cell():
    X, y, others = with_harmless_outlier("logistic", 99999)
    search = FSACV(FSAClassifier(), k=[5, 2, 1]).fit(X, y)
    assert_allclose(search.coef_, FSAClassifier(2).fit(X[others], y[others]).coef_, atol=1e-6)


def test_the_prior_does_not_count_a_far_cell():
    X, _, _ = with_harmless_outlier("logistic", 99999)
    model = FSAClassifier(1).fit(X, X[:, 0] > 0)
    assert has_prior(model)
    assert model.score(X, X[:, 0] > 0) > 0.99


@pytest.mark.parametrize("family", ["gaussian", *FLATTENING])
@pytest.mark.parametrize("degree", [2, 3])
@pytest.mark.parametrize("n_noise", [0, 10])
def test_powers_of_a_year_are_chosen_and_fitted_like_centred_ones(family, degree, n_noise, solver):
    rng = np.random.default_rng(0)
    year = rng.integers(1990, 2021, (600, 1))
    powers, centred = (each ** np.arange(1, degree + 1) for each in (year, (year - 2005) / 9))
    link = centred[:, 1] - 1 if degree == 2 else centred[:, 2] - 1.8 * centred[:, 0]
    X, y = np.hstack([powers, rng.normal(size=(600, n_noise))]), draw_response(family, link, rng)
    model = make_model(family, k=degree, solver=solver).fit(X, y)
    assert_array_equal(model.selected_, range(degree))
    assert model.deviance_ == pytest.approx(
        make_model(family, k=degree).fit(centred, y).deviance_, rel=1e-6
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_prior_on_the_square_of_a_year_is_on_its_residual(form, solver):
    year = np.random.default_rng(0).integers(1990, 2021, 500)
    X, y = np.column_stack([year, year**2]), np.abs(year - 2003) > 7
    model = FSAClassifier(2, solver=solver).fit(form(X), y)
    Z = np.linalg.qr(X - X.mean(axis=0))[0] * 500**0.5
    peer = LogisticRegression(C=2.5**2, solver="newton-cholesky", tol=1e-12).fit(Z, y)
    assert has_prior(model)
    assert_allclose(model.predict_proba(X), peer.predict_proba(Z), atol=1e-7)


def test_the_slightest_ridge_replaces_the_prior():
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = FSAClassifier(2, ridge=1e-10, standardize=False).fit(X, X[:, 0] > 0)
    peer = LogisticRegression(C=1 / 2e-8, solver="newton-cholesky", tol=1e-15).fit(X, X[:, 0] > 0)
    assert not has_prior(model)
    assert_allclose(model.coef_, peer.coef_, rtol=1e-5)


def test_a_hinge_that_separates_the_classes_has_the_widest_margin():
    x = np.array([[-9.0], [-2], [-1], [3], [4], [20]])
    model = FSAClassifier(1, loss="hinge").fit(x, x[:, 0] > 0)
    assert not has_prior(model)
    assert_allclose(model.decision_function([[-1], [3]]), [-1, 1], atol=1e-3)


class Exponential(MarginFamily):
    name = title = "new"

    def terms(self, margins):
        losses = np.exp(-margins)
        return MarginTerms(losses, -losses, losses)


class SquaredHinge(MarginFamily):
    name = title = "new"

    def terms(self, margins):
        shortfalls = np.maximum(1 - margins, 0)
        return MarginTerms(shortfalls**2, -2 * shortfalls, np.where(shortfalls > 0, 2, 1e-9))


@pytest.mark.parametrize(("loss", "falls_for_ever"), [(Exponential, True), (SquaredHinge, False)])
def test_a_new_loss_need_not_say_whether_it_has_a_minimum(loss, falls_for_ever, monkeypatch):
    monkeypatch.setitem(FAMILIES, "new", loss)
    X, y, others = with_harmless_outlier("logistic", 99999, n_columns=2)
    model = FSAClassifier(2, loss="new")
    assert_allclose(model.fit(X, y).coef_, model.fit(X[others], y[others]).coef_, atol=1e-6)
    assert has_prior(model.fit(X[others], X[others, 0] > 0)) == falls_for_ever
