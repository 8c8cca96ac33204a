"""Aliased and constant columns, judged at the precision in which they were stored."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from leanfit import FSACV, Formula, FSAClassifier, FSACox, FSARegressor, fsa_path, load, save
from tests.annealing.cases import draw_response

FORMS = [np.asarray, np.asfortranarray, sparse.csr_array, lambda X: X.astype(float)]


@pytest.fixture
def parts():
    table = pd.DataFrame(np.random.default_rng(0).normal(5, 1, (200, 3)), columns=list("abc"))
    return table.assign(total=table["a"] + table["b"])


@pytest.fixture
def y(parts):
    return parts["total"] + parts["c"] / 2 + np.random.default_rng(1).normal(size=200)


def test_a_sum_is_named_and_left_out(case, solver):
    X = case.X[:, case.support]
    with pytest.warns(UserWarning, match="column 'x2' is aliased"):
        model = case.model(k=4, solver=solver).fit(
            np.insert(X, 2, X[:, 0] + X[:, 1], axis=1), case.y
        )
    assert_array_equal(model.selected_, [0, 1, 3])
    assert_allclose(
        model.coef_[..., [0, 1, 3]],
        case.model().fit(X, case.y).coef_,
        atol=1e-4 if case.family == "hinge" else 1e-6,
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_single_precision_sum_is_aliased(parts, y, form):
    X = parts.to_numpy(np.float32)
    X[:, 3] = X[:, 0] + X[:, 1]
    with pytest.warns(UserWarning, match="column 'x3' is aliased"):
        assert_array_equal(FSARegressor(4).fit(form(X), y).selected_, [0, 1, 2])


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: FSARegressor(4).fit(X, y),
        lambda X, y: FSARegressor(3, include=["total", "b", "a"]).fit(X, y),
        lambda X, y: fsa_path(FSARegressor(), X, y, k=[4, 3, 1]),
        lambda X, y: FSACV(FSARegressor()).fit(X, y),
        lambda X, y: FSACV(FSARegressor(), k=[4, 1], ridge=[0, 10]).fit(X, y),
        lambda X, y: Formula(FSARegressor(4), "y ~ .").fit(X.assign(y=y)).estimator_,
    ],
)
def test_every_interface_names_the_later_column_also_after_loading(parts, y, fit, tmp_path):
    with pytest.warns(UserWarning, match="column 'total' is aliased") as caught:
        save(fit(parts, y), tmp_path / "model")
    model = load(tmp_path / "model")
    assert len(caught) == 1
    assert "'total' is aliased" in repr(model.summary())
    largest = model.model(3) if hasattr(model, "model") else model
    assert_allclose(
        largest.predict(parts), FSARegressor(3, exclude=[3]).fit(parts, y).predict(parts)
    )


def test_sizes_stop_at_the_rank(parts, y):
    with pytest.warns(UserWarning, match="aliased"):
        search = FSACV(FSARegressor(), ridge=0).fit(parts, y)
    assert search.cv_results_["k"].tolist() == search.path_.k.tolist() == [3, 2, 1, 0]


def test_an_included_sum_displaces_the_later_part(parts, y):
    with pytest.warns(UserWarning, match="column 'b' is aliased"):
        assert_array_equal(FSARegressor(4, include="total").fit(parts, y).selected_, [0, 2, 3])


def test_a_ridge_keeps_all_columns(parts, y):
    assert np.count_nonzero(FSARegressor(4, ridge=0.1).fit(parts, y).coef_) == 4


def test_many_columns_of_low_rank(solver):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(60, 5))
    X, y = factors[:, :4] @ rng.normal(size=(4, 500)), factors[:, :4].sum(axis=1)
    with pytest.warns(UserWarning, match="'x4', .* and 491 more are each aliased"):
        assert_array_equal(FSARegressor(6, solver=solver).fit(X, y).selected_, range(4))
    X[:, -1] = factors[:, 4]
    assert np.linalg.matrix_rank(FSARegressor(5, solver=solver).fit_transform(X, y)) == 5


def test_a_column_that_no_risk_set_sees_is_aliased():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=50), np.arange(50) < 3])
    with pytest.warns(UserWarning, match="'x1' is aliased"):
        model = FSACox(2).fit(X, np.column_stack([np.arange(50), np.arange(50) >= 3]))
    assert_array_equal(model.selected_, [0])


@pytest.mark.parametrize("n_noise", [0, 20])
def test_two_timestamps_a_second_apart_are_distinct(n_noise, solver):
    rng = np.random.default_rng(0)
    start, duration = rng.uniform(1.6e9, 1.7e9, 300), rng.exponential(size=300)
    X = np.column_stack([start, start + duration, rng.normal(size=(300, n_noise))])
    model = FSARegressor(2, solver=solver).fit(X, 3 * duration)
    assert_allclose(model.coef_[:2], [-3, 3], rtol=1e-6)


@pytest.mark.parametrize(("degree", "dtype"), [(3, np.float64), (3, np.int64), (2, np.float32)])
def test_the_powers_of_five_years_are_distinct(degree, dtype):
    year = np.tile(np.arange(2018, 2023), 20)
    X, y = (year[:, None] ** np.arange(1, degree + 1)).astype(dtype), (year - 2020) ** degree
    assert_allclose(FSARegressor(degree).fit(X, y).predict(X), y, atol=1e-4)


def test_a_rounded_copy_wastes_no_place(solver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 300))
    X[:, 2] = (2.54 * X[:, 0]).round(6)
    y = 10 * X[:, 0] + X[:, 1] + rng.normal(size=200)
    assert 1 in FSARegressor(2, solver=solver).fit(X, y).selected_


def shares_and_total():
    rng = np.random.default_rng(0)
    shares = (100 * rng.dirichlet(np.ones(6), 300)).astype(np.float32)
    X = np.column_stack([shares[:, :2], shares.sum(axis=1)])
    assert np.ptp(X[:, 2]) > 0
    return X, draw_response("logistic", (X[:, 0] - X[:, 1]) / 5, rng)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ridge", [0, 0.01])
def test_a_total_that_varies_only_by_rounding_is_constant(form, ridge, solver):
    X, y = shares_and_total()
    with pytest.warns(UserWarning, match="k=3 is more than the 2 columns"):
        model = FSAClassifier(3, ridge=ridge, solver=solver).fit(form(X), y)
    assert_array_equal(model.selected_, [0, 1])


def test_a_formula_that_widens_the_total_still_finds_it_constant():
    X, y = shares_and_total()
    table = pd.DataFrame(X, columns=["a", "b", "total"]).assign(y=y, g=["p", "q"] * 150)
    with pytest.warns(UserWarning, match="k=4 is more than the 3 terms"):
        model = Formula(FSAClassifier(4), "y ~ .").fit(table)
    assert_array_equal(model.predict(table.assign(total=99.99)), model.predict(table))


@pytest.mark.parametrize("origin", [1e9 + 0.1, 20240102])
def test_a_small_spread_in_double_precision_is_data(origin):
    x = 2.0 * (np.arange(30) % 3)
    assert FSARegressor(1).fit(origin + x[:, None], x).coef_ == pytest.approx([1])
