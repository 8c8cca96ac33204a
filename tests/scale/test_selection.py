import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from leanfit import FSACV, Formula, FSAClassifier, FSARegressor, fsa_path
from leanfit.annealing.designs.chunked import ChunkedMatrix
from tests.annealing.cases import ESTIMATORS, make_case, with_harmless_outlier
from tests.scale.sources import counted_array, counted_frame, killing_its_worker


def assert_same_fit(model, expected):
    assert_array_equal(model.selected_, expected.selected_)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-6)
    assert_allclose(model.intercept_, expected.intercept_, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("family", ESTIMATORS)
def test_every_family_fits_on_a_cluster(cluster, family):
    case = make_case(family)
    weights, offset = (np.arange(300) // 100).astype(float), case.offset()
    X = da.from_array(case.X, (100, 80))
    model = case.model().fit(X, da.from_array(case.y, 70), weights, da.from_array(offset))
    assert_same_fit(model, case.model().fit(case.X, case.y, weights, offset))
    assert_allclose(model.predict(X, offset).compute(), model.predict(case.X, offset))
    assert model.score(X, case.y, weights, offset) == pytest.approx(
        model.score(case.X, case.y, weights, offset)
    )


@pytest.mark.parametrize("on_read", [1, 3])
def test_a_fit_survives_the_death_of_a_worker(cluster, tmp_path, on_read):
    case = make_case("logistic")
    X = killing_its_worker(da.from_array(case.X, (50, -1)), tmp_path, on_read)
    assert_same_fit(case.model().fit(X, case.y), case.model().fit(case.X, case.y))
    assert (tmp_path / "killed").exists()


def cuts(size):
    ends = st.lists(st.integers(0, size), max_size=5)
    return ends.map(lambda each: tuple(np.diff([0, *sorted(each), size]).tolist()))


@settings(max_examples=30)
@given(cuts(40), cuts(12))
def test_passes_equal_plain_algebra_for_any_chunks(rows, columns):
    rng = np.random.default_rng(0)
    deviations = rng.normal(size=(40, 12)) * (np.arange(12) > 0)
    X, vectors, coefs = 1e6 + deviations, rng.normal(size=(2, 40)), rng.normal(size=(2, 12))
    weights = rng.dirichlet(np.ones(40)) * (np.arange(40) > 15)
    weights /= weights.sum()
    matrix = ChunkedMatrix(da.from_array(X, (rows, columns)))
    means, variances, products, *extremes = matrix.moments(weights, vectors[0])
    assert_allclose(extremes, [X[16:].min(axis=0), X[16:].max(axis=0)], rtol=1e-14)
    centred = deviations - weights @ deviations
    assert_allclose(means, weights @ X, rtol=1e-14)
    assert_allclose(variances, weights @ centred**2, rtol=1e-8)
    assert_allclose(products, vectors[0] @ centred, atol=1e-7)
    assert_allclose(matrix.correlate(vectors), vectors @ X)
    assert_allclose(matrix.combine(coefs), coefs @ X.T)
    for chosen in ([11, 2, 5], [5], [0, 5]):
        assert_array_equal(matrix.take(np.array(chosen)), X[:, chosen])


def test_a_clear_signal_takes_four_passes():
    case = make_case("gaussian", n_columns=2000)
    X, reads = counted_array(case.X, 5)
    assert_same_fit(case.model().fit(X, case.y), case.model().fit(case.X, case.y))
    assert len(reads) <= 4 * 5


def test_the_gradient_solver_sparse_blocks_and_float32():
    case = make_case("gaussian")
    X, options = da.from_array(case.X, (170, 90)), {"n_iter": 30}
    assert_same_fit(case.model(**options).fit(X, case.y), case.model(**options).fit(case.X, case.y))
    expected = case.model().fit(case.X, case.y)
    assert_same_fit(case.model().fit(X.map_blocks(sparse.csr_array), case.y), expected)
    assert_same_fit(case.model().fit(X.astype(np.float32), case.y), expected)


@pytest.mark.parametrize("block", [np.asarray, sparse.csr_array])
def test_outliers_and_rounded_columns_are_judged_as_in_memory(block):
    X, y, _ = with_harmless_outlier("logistic", 99999, n_columns=4)
    X = X.astype(np.float32)
    X[:, 2], X[:, 3] = X[:, 0] + X[:, 1], (100 + X[:, 3]) - X[:, 3] * np.float32(0.9999999)
    chunked = da.from_array(X.astype(float), (700, 3)).map_blocks(block)
    with pytest.warns(UserWarning, match="'x2' is aliased"):
        model = FSAClassifier(3).fit(chunked, y)
    assert_same_fit(model, FSAClassifier(2, exclude=[2, 3]).fit(X, y))
    assert_array_equal(FSAClassifier(1, exclude=[2]).fit(chunked, y).selected_, [0])


def test_a_path(cluster):
    case = make_case("poisson")
    paths = [
        fsa_path(case.model(), X, case.y, [8, 3, 1]) for X in (da.from_array(case.X, 99), case.X)
    ]
    assert_allclose(paths[0].coefs, paths[1].coefs, rtol=1e-6)


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_cross_validation_on_a_frame(scoring):
    case = make_case("logistic", n_columns=40)
    table = pd.DataFrame(case.X).add_prefix("x").assign(y=np.where(case.y > 0, "yes", "no"))
    frame, _ = counted_frame(table, [120, 120])
    searches = [
        FSACV(case.model(), k=[6, 3], cv=3, scoring=scoring).fit(each.drop(columns="y"), each["y"])
        for each in (frame, table)
    ]
    pd.testing.assert_frame_equal(searches[0].cv_results_, searches[1].cv_results_, rtol=1e-6)
    assert_same_fit(*searches)
    for method in ("predict_proba", "decision_function", "transform"):
        lazy = getattr(searches[0], method)(frame.drop(columns="y"))
        assert_allclose(lazy.compute(), getattr(searches[0], method)(table.drop(columns="y")))


def test_survival_curves_and_a_formula_offset_are_lazy():
    case = make_case("cox")
    model, (X, reads) = case.model().fit(case.X, case.y), counted_array(case.X, 3)
    lazy = model.predict_survival(X, [0.5, 1])
    assert not reads
    assert_allclose(lazy.compute(), model.predict_survival(case.X, [0.5, 1]))
    table = pd.DataFrame(case.X[:, :3], columns=list("abc")).assign(y=case.y[:, 0])
    formula = Formula(FSARegressor(1), "y ~ a + b + offset(c)").fit(table)
    assert_allclose(formula.predict(dd.from_pandas(table, 3)).compute(), formula.predict(table))


def test_rows_that_move_between_passes_are_refused():
    case = make_case("gaussian", n_columns=10)
    table = pd.DataFrame(case.X).add_prefix("x").assign(y=case.y)
    frame = dd.from_map(lambda _: table.sample(frac=1), [0], meta=table[:0])
    with pytest.raises(ValueError, match="changed between two passes"):
        case.model().fit(frame.drop(columns="y"), frame["y"])


def test_a_missing_value_is_found_even_among_rows_of_no_weight():
    case = make_case("gaussian")
    case.X[250, 140] = np.nan
    with pytest.raises(ValueError, match=r"NaN\) in row 250, column 140"):
        case.model().fit(da.from_array(case.X, 100), case.y, np.arange(300) < 200)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", "i1"])
def test_a_memory_map_is_never_copied(tmp_path, order, dtype):
    X = np.random.default_rng(0).integers(-9, 9, (2000, 8000), dtype=np.int8)
    y = X[:, [5, 7000]] @ [1.0, -2.0]
    np.save(tmp_path / "X.npy", X.astype(dtype, order))
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="r"), FSARegressor(2, n_jobs=1)
    model.fit(mapped, y)
    tracemalloc.start()
    predicted = model.fit(mapped, y).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(predicted, y, atol=1e-8)
    assert peak < X.size
