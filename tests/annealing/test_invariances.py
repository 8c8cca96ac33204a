"""Changes of form that must leave a fit as it is."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from leanfit import FSARegressor
from leanfit.datasets import make_sparse
from tests.annealing.cases import make_case

FORMS = {
    "column order": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "frame": pd.DataFrame,
    "lists": np.ndarray.tolist,
    "csr array": sparse.csr_array,
    "csc array": sparse.csc_array,
    "csr matrix": sparse.csr_matrix,
    "csc matrix": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "sparse frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
}


def assert_same_link(link, expected, case):
    if case.family == "cox":
        link, expected = link - link.mean(), expected - expected.mean()
    # The hinge is solved to about this width.
    assert_allclose(link, expected, atol=1e-4 if case.family == "hinge" else 1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_X_changes_nothing(case, solver, form):
    # Surplus features are chosen on faint evidence, so they show any difference.
    expected = case.model(k=5, solver=solver).fit(case.X, case.y)
    X = FORMS[form](case.X)
    model = case.model(k=5, solver=solver).fit(X, case.y)
    assert_array_equal(model.selected_, expected.selected_)
    assert_same_link(model.predict_link(X), expected.predict_link(case.X), case)


@pytest.mark.parametrize("dtype", ["float32", "float16", ">f8", "int8", "bool"])
@pytest.mark.parametrize("order", "CF")
def test_any_type_of_number_fits_as_its_values_do(dtype, order):
    case = make_case("gaussian")
    X = case.X.astype(dtype, order=order)
    expected = FSARegressor(3).fit(X.astype(float), case.y)
    assert_allclose(FSARegressor(3).fit(X, case.y).coef_, expected.coef_, rtol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("ridge", [0, 0.01])
def test_whole_weights_equal_repeated_rows(case, solver, ridge, form):
    weights = np.random.default_rng(0).integers(0, 4, len(case.X))
    rows = np.repeat(np.arange(len(case.X)), weights)
    options = {"k": 5, "solver": solver, "ridge": ridge}
    weighted = case.model(**options).fit(form(case.X), case.y, sample_weight=weights)
    repeated = case.model(**options).fit(case.X[rows], case.y[rows])
    assert_array_equal(weighted.selected_, repeated.selected_)
    assert_same_link(weighted.predict_link(case.X), repeated.predict_link(case.X), case)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csc_array])
def test_units_origins_and_order_change_nothing(case, solver, form):
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(300), rng.permutation(150)
    expected = case.model(k=5, solver=solver, ridge=0.01).fit(case.X, case.y)
    moved = (case.X + rng.choice([0, 1e4], 150)) * 10.0 ** rng.integers(-9, 10, 150)
    model = case.model(k=5, solver=solver, ridge=0.01)
    model.fit(form(moved[rows][:, columns]), case.y[rows])
    assert_array_equal(np.sort(columns[model.selected_]), expected.selected_)
    assert_same_link(model.predict_link(moved[:, columns]), expected.predict_link(case.X), case)


@pytest.mark.parametrize("family", ["gaussian", "responses"])
def test_the_units_of_y_change_nothing(family, solver):
    case = make_case(family)
    units = 1e-9 if family == "gaussian" else np.array([1e-9, 1e9])
    expected = case.model(k=6, solver=solver, ridge=0.1).fit(case.X, case.y)
    model = case.model(k=6, solver=solver, ridge=0.1).fit(case.X, (case.y + 1e3) * units)
    assert_allclose(model.predict(case.X) / units - 1e3, expected.predict(case.X), atol=1e-6)


@pytest.mark.parametrize("order", "CF")
def test_threads_change_nothing(order):
    data = make_sparse(600, 6000, correlation=0.5)
    X = np.asarray(data.X, order=order)
    one, two = (FSARegressor(15, n_jobs=n_jobs).fit(X, data.y).coef_ for n_jobs in (1, 2))
    assert_array_equal(one, two)


def peak_bytes(work):
    work()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, pd.DataFrame])
def test_dense_X_is_neither_changed_nor_copied(form, solver):
    data = make_sparse(500, 8000, 3, correlation=0)
    X, model = form(data.X), FSARegressor(3, solver=solver)
    before = np.array(X)
    assert peak_bytes(lambda: model.fit(X, data.y).predict(X)) < before.nbytes / 2
    assert_array_equal(X, before)


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_sparse_X_is_neither_changed_nor_made_dense(layout, solver):
    rng = np.random.default_rng(0)
    X = sparse.random_array((5000, 20_000), density=1e-3, format=layout, random_state=rng)
    y, before = X[:, :3] @ np.ones(3), X.copy()
    model = FSARegressor(3, solver=solver)
    assert peak_bytes(lambda: model.fit(X, y).predict(X)) < 5000 * 20_000 * 8 / 100
    assert (before != X).nnz == 0
