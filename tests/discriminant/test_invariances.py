"""What must not change a fit: batches, weights for repeats, units, order, layout and threads."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from leanfit import LDA, QDA
from tests import oracles
from tests.strategies import random_classes


def assert_same_predictions(first, second, atol=1e-9):
    assert_allclose(first, second, rtol=0, atol=atol)


def test_batches_of_one_class_each(classifier, iris):
    X, y = iris
    model = classifier()
    for k in (2, 0, 1):
        model.partial_fit(X[y == k], y[y == k])
    whole = classifier(shrinkage="evidence").fit(X, y)
    assert_same_predictions(model.predict_proba(X), whole.predict_proba(X))


@given(
    model=st.sampled_from([LDA(), LDA(weighted_avg=True), QDA()]),
    n_columns=st.sampled_from([1, 5, 40]),
    cuts=st.sets(st.integers(1, 29), max_size=8),
    shrinkage=st.sampled_from(["evidence", 0.2]),
)
def test_any_batches(model, n_columns, cuts, shrinkage):
    X, y = random_classes((8, 10, 12), n_columns)
    X += 1e6
    weights = np.linspace(0.1, 1.2, 30)
    options = {**model.get_params(), "shrinkage": shrinkage}
    batched, whole = type(model)(**options), type(model)(**options).fit(X, y, weights)
    for rows in np.split(np.arange(30), sorted(cuts)):
        batched.partial_fit(X[rows], y[rows], classes=[0, 1, 2], sample_weight=weights[rows])
    assert_allclose(batched.covariance_, whole.covariance_, atol=1e-7)
    assert_same_predictions(batched.predict_proba(X), whole.predict_proba(X), atol=1e-6)


def test_partial_fit_waits_for_enough_rows_and_loses_none_to_a_bad_batch(iris):
    X, y = iris
    model = LDA(shrinkage=0, priors=[0.2, 0.3, 0.5]).partial_fit(X[:50], y[:50], classes=[0, 1, 2])
    with pytest.raises(NotFittedError, match="only one class"):
        model.predict(X)
    model.partial_fit(X[50:100], y[50:100])
    for bad_X, bad_y in [
        (X * np.nan, y),
        (X, y + 1),
        (X[:, :3], y),
        (X, y.astype(str)),
        (X * 1e200, y),
    ]:
        with pytest.raises(ValueError, match=r"NaN|not in classes|features|too large"):
            model.partial_fit(bad_X, bad_y)
    model.partial_fit(X[100:], y[100:])
    whole = LDA(shrinkage=0, priors=[0.2, 0.3, 0.5]).fit(X, y)
    assert_same_predictions(model.predict_proba(X), whole.predict_proba(X))


@pytest.mark.parametrize("counts", [(15, 20, 12), (3, 4, 4)], ids=["tall", "wide"])
def test_whole_weights_equal_repeated_rows(classifier, counts):
    X, y = random_classes((*counts, 2), 7)
    weights = np.where(y == 3, 0, np.arange(len(y)) % 3)
    weighted = classifier().fit(X, y, weights)
    repeated = classifier().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.counts_, repeated.counts_)
    assert_same_predictions(weighted.predict_proba(X), repeated.predict_proba(X))


@pytest.mark.parametrize("counts", [(15, 20, 12), (3, 4, 4)], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "units", [1e-4, [1e-100, 1, 1e100, 0.01, 3, 1e9, 1e-9]], ids=["small", "mixed"]
)
def test_units(classifier, counts, units):
    X, y = random_classes(counts, 7)
    plain, changed = classifier().fit(X, y), classifier().fit(X * units, y)
    assert_same_predictions(changed.predict_proba((X + 1) * units), plain.predict_proba(X + 1))


@pytest.mark.parametrize("offset", [0, 5, 1e5])
def test_the_predictive_rule_of_a_shared_covariance_ignores_units_and_offsets(offset):
    X, y = random_classes((15, 20, 12), 3)
    moved = np.c_[np.full(len(X), 7), (X + offset) * [1e-100, 1, 1e100]]
    plain, changed = (LDA(rule="predictive").fit(each, y) for each in (X, moved))
    assert_same_predictions(changed.predict_proba(moved), plain.predict_proba(X))


@pytest.mark.parametrize("shrinkage", ["auto", 0])
def test_a_large_offset(classifier, iris, shrinkage):
    X, y = iris
    shifted = X + np.array([0, 1e9, 0, 0])
    plain, changed = (
        classifier(shrinkage=shrinkage).fit(X, y),
        classifier(shrinkage=shrinkage).fit(shifted, y),
    )
    # At 1e9 the values themselves are rounded to 1e-7.
    assert_same_predictions(changed.predict_proba(shifted), plain.predict_proba(X), atol=1e-5)


def test_row_and_column_order(classifier):
    X, y = random_classes((6, 9, 7), 6)
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(len(y)), rng.permutation(6)
    plain, changed = classifier().fit(X, y), classifier().fit(X[rows][:, columns], y[rows])
    assert_same_predictions(changed.predict_proba(X[:, columns]), plain.predict_proba(X))
    if hasattr(plain, "transform"):
        assert_allclose(changed.transform(X[:, columns]), plain.transform(X), atol=1e-9)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.asfortranarray,
        np.float32,
        np.int16,
        pd.DataFrame,
        lambda X: X.repeat(2, 1)[:, ::2],
    ],
)
def test_large_tables_in_any_layout_on_any_threads(kind, convert):
    X, y = random_classes((9000, 6000, 30), 12)
    X = (X * 100).round()
    table = convert(X)
    one, two = (kind(shrinkage=0, n_jobs=n_jobs).fit(table, y) for n_jobs in (1, 2))
    expected = oracles.pooled_scatter(X, y) / (len(y) - 3)
    if kind is QDA:
        expected = [np.cov(X[y == k].T) + 1e-6 * np.diag(X.var(axis=0, ddof=1)) for k in range(3)]
    assert_allclose(two.covariance_, expected, rtol=1e-10)
    assert_same_predictions(two.predict_proba(table), one.predict_proba(table), atol=1e-12)
    assert_same_predictions(two.predict_proba(table)[-9:], two.predict_proba(convert(X[-9:])))
    np.testing.assert_array_equal(table, X)


@pytest.mark.parametrize("convert", [np.asarray, np.float32, pd.DataFrame])
def test_fitting_does_not_copy_the_table(convert):
    X, y = random_classes((50_000, 50_000), 100)
    table = convert(X)
    tracemalloc.start()
    LDA(n_jobs=2).fit(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 5
