import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from leanfit import LDA, QDA, Formula, GipsCovariance, compare
from leanfit.datasets import load_landsat
from tests.scale.sources import counted_array, counted_frame, killing_its_worker


def assert_same_fit(model, X, y, sample_weight=None):
    expected = type(model)(shrinkage="evidence").fit(X, y, sample_weight)
    assert_array_equal(model.classes_, expected.classes_)
    assert_allclose(model.means_, expected.means_, rtol=1e-12)
    # The evidence is maximised only to the square root of rounding.
    assert_allclose(model.covariance_, expected.covariance_, rtol=1e-7, atol=1e-12)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-7)


def test_a_cluster_fits_chunks_that_each_lack_classes(cluster, classifier, iris):
    X, y = iris
    model = classifier().fit(da.from_array(X, (40, 3)), da.from_array(y, 70))
    assert_same_fit(model, X, y)
    assert_array_equal(model.predict(da.from_array(X, (40, 3))).compute(), model.predict(X))


def test_a_fit_survives_the_death_of_a_worker(cluster, iris, tmp_path):
    X, y = iris
    model = QDA().fit(killing_its_worker(da.from_array(X, (20, 4)), tmp_path, on_read=1), y)
    assert (tmp_path / "killed").exists()
    assert_same_fit(model, X, y)


@settings(max_examples=25)
@given(
    st.sampled_from([LDA, QDA]),
    st.sampled_from([3, 90]),
    st.lists(st.integers(0, 60), max_size=8),
    st.lists(st.integers(0, 60), max_size=3),
    st.booleans(),
)
def test_any_chunking_gives_the_same_fit(kind, n_columns, cuts, label_cuts, is_weighted):
    rng = np.random.default_rng(0)
    y = np.repeat(list("abc"), 20)
    X = rng.normal(1e3, 1, (60, n_columns)) + (y == "a")[:, None]
    weights = np.where(np.arange(60) < 8, 0, rng.integers(1, 4, 60)) if is_weighted else None
    rows, labels = (tuple(np.diff([0, *sorted(each), 60]).tolist()) for each in (cuts, label_cuts))
    chunked = da.from_array(X, (rows, -1)), da.from_array(y, (labels,)), weights
    model, expected = kind(shrinkage=0.3).fit(*chunked), kind(shrinkage=0.3).fit(X, y, weights)
    assert_allclose(model.covariance_, expected.covariance_, rtol=1e-9, atol=1e-12)
    assert_allclose(model.class_scores(chunked[0]), expected.class_scores(X), rtol=1e-9, atol=1e-8)


def test_an_array_and_its_labels_are_read_once(iris):
    both, reads = counted_array(np.column_stack(iris), 5)
    model = LDA().fit(both[:, :4], both[:, 4])
    assert len(reads) == 5
    assert_same_fit(model, *iris)


@pytest.mark.parametrize("dtype", [str, "category"])
def test_a_frame_with_labels_and_weights_is_read_once(flowers, dtype):
    table = flowers.astype({"Species": dtype}).assign(w=np.arange(150) // 30)
    frame, reads = counted_frame(table, [30, 30, 100])
    names = list(flowers)[:4]
    model = QDA().fit(frame[names], frame["Species"], frame["w"])
    assert len(reads) == 4
    assert model.feature_names_in_.tolist() == names
    assert_same_fit(model, table[names], table["Species"], table["w"])


def test_labels_in_memory_are_matched_by_position(named_iris):
    X, y = named_iris
    labels = pd.Series(y, index=np.arange(150)[::-1] + 1)
    for given_y in (y, y.tolist(), labels, dd.from_pandas(pd.Series(y), 2)):
        assert_same_fit(LDA().fit(dd.from_pandas(X, 4), given_y), X, y)


def test_filtered_rows_and_xarray(iris):
    X, y = iris
    lazy_X, lazy_y = da.from_array(X, (25, 2)), da.from_array(y, 25)
    assert_same_fit(LDA().fit(lazy_X[lazy_y > 0], lazy_y[lazy_y > 0]), X[y > 0], y[y > 0])
    assert_same_fit(LDA().fit(xr.DataArray(lazy_X), y), X, y)


def test_partial_fit_takes_chunks(iris):
    X, y = iris
    model = LDA().partial_fit(X[:70], y[:70]).partial_fit(da.from_array(X[70:], 30), y[70:])
    assert_same_fit(model, X, y)


METHODS = ["predict", "predict_proba", "predict_log_proba", "class_scores", "decision_function"]


@pytest.mark.parametrize("method", [*METHODS, "transform"])
def test_predictions_read_nothing_until_computed(named_iris, method):
    X, y = named_iris
    frame, reads = counted_frame(X, [50, 50, 120])
    predict = getattr(LDA().fit(X, y), method)
    lazy = predict(frame)
    assert isinstance(lazy, da.Array)
    assert not reads
    assert lazy.dtype == predict(X).dtype
    (assert_array_equal if method == "predict" else assert_allclose)(lazy.compute(), predict(X))


def test_lazy_predictions_keep_their_options_and_their_fit(iris):
    X, y = iris
    model, options = QDA().fit(X, y), {"rule": "debiased", "priors": [0.8, 0.1, 0.1]}
    lazy = model.predict_proba(da.from_array(X, 40), **options)
    expected = model.predict_proba(X, **options)
    model.fit(X[::-1], y)
    assert lazy.shape == (150, 3)
    assert_allclose(lazy.compute(), expected)


def test_scores_and_distances(named_iris):
    X, y = named_iris
    frame, model, covariance = dd.from_pandas(X, 3), LDA().fit(X, y), GipsCovariance().fit(X)
    assert model.score(frame, dd.from_pandas(pd.Series(y), 3)) == model.score(X, y)
    assert_allclose(covariance.mahalanobis(frame).compute(), covariance.mahalanobis(X))
    assert covariance.score(frame) == pytest.approx(covariance.score(X))


def test_a_formula_predicts_lazily(flowers):
    table = flowers.assign(bed=list("xyz") * 50)
    model = Formula(LDA(), "Species ~ log(Petal.Width) + bed").fit(table)
    frame, reads = counted_frame(table, [1, 70])
    labels, probabilities = model.predict(frame), model.predict_proba(frame)
    assert not reads
    assert_array_equal(labels.compute(), model.predict(table))
    assert_allclose(probabilities.compute(), model.predict_proba(table))
    with pytest.raises(ValueError, match="no column 'bed'"):
        model.predict(frame.drop(columns="bed"))


def test_wrong_columns_and_options_are_refused_at_once(named_iris):
    X, y = named_iris
    model, frame = LDA().fit(X, y), dd.from_pandas(X, 3)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list(X)[::-1]])
    with pytest.raises(ValueError, match="rule must be"):
        model.predict(frame, rule="best")


def test_errors_say_where(cluster, named_iris):
    X, y = named_iris
    X.iloc[107, 2] = np.nan
    with pytest.raises(ValueError, match=r"chunk 2 of X: .*NaN\) in row 107, column 'petal_len"):
        LDA().fit(dd.from_pandas(X, 3), y)
    with pytest.raises(ValueError, match=r"which is row 100: .*NaN\) in row 7, column 2"):
        LDA().fit(da.from_array(X.to_numpy(), 50), y)


def test_bad_input(flowers, named_iris):
    X, y = named_iris
    frame = dd.from_pandas(X, 3)
    cases = {
        "150 rows but y has 149": lambda: LDA().fit(frame, y[1:]),
        "every sample_weight is zero": lambda: LDA().fit(frame, y, 0.0),
        "not numbers: 'Species'": lambda: LDA().fit(dd.from_pandas(flowers, 3), y),
        "rows and columns": lambda: LDA().fit(frame["sepal_width"], y),
        "one type of label": lambda: LDA().fit(frame, np.array([*y[:100], *[1] * 50], object)),
        r"Pass X\.compute": lambda: LDA().fit(X, y).leave_one_out(frame, y),
        "needs its rows in memory": lambda: compare(frame, y),
        "only predicts": lambda: Formula(LDA(), "Species ~ .").fit(dd.from_pandas(flowers, 3)),
    }
    for message, attempt in cases.items():
        with pytest.raises(ValueError, match=message), dask.config.set(scheduler="sync"):
            attempt()


def test_a_new_process_needs_no_cluster():
    code = """
import dask.array as da, leanfit
X = da.random.default_rng(0).normal(size=(99, 2), chunks=(33, 2))
assert leanfit.LDA().fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.9
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_large_table_calibrates_as_in_memory(kind, is_weighted):
    frame = load_landsat().astype({"cover": str}).sort_values("cover", ignore_index=True)
    X, y = frame.drop(columns="cover").to_numpy(float), frame["cover"].to_numpy(str)
    weights = 10 + X[:, 0] if is_weighted else None
    in_memory = kind().fit(X, y, weights)
    for size in 500, 3000:
        model = kind().fit(da.from_array(X, (size, -1)), y, weights)
        assert model.calibration_ == pytest.approx(in_memory.calibration_, rel=1e-6)
    # A frame does not know where its chunks start, and so draws other rows.
    lazy = dd.from_pandas(frame.assign(w=1 if weights is None else weights), npartitions=9)
    model = kind().fit(lazy[frame.columns.drop("cover")], lazy["cover"], lazy["w"])
    differences = model.predict_proba(frame.drop(columns="cover")) - in_memory.predict_proba(X)
    assert model.calibration_ is not None
    assert np.abs(differences).max(axis=1).mean() < 0.03
