"""The examples of the guide to the R package glmfsa, each on several draws of its design."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from leanfit import FSACV, FSAClassifier, FSARegressor, fsa_path
from leanfit.annealing import schedule
from tests.outside import extra_data, load_dexter

TRUTH = [9, 49, 99, 199, 299]
SEEDS = range(5)


def first_design(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 1000))
    return X, 1.5 * X[:, TRUTH].sum(axis=1) + rng.normal(size=300)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_first_fit(seed, solver):
    model = FSARegressor(5, solver=solver).fit(*first_design(seed))
    assert_array_equal(model.selected_, TRUTH)
    # Four standard errors.
    assert_allclose(model.coef_[TRUTH], 1.5, atol=4 / 300**0.5)


def test_watching_the_algorithm_run():
    X, y = first_design(0)
    model = FSARegressor(5, n_iter=200, keep_trace=True).fit(X, y)
    assert_array_equal(model.trace_.counts, schedule(1000, 5, 200))
    assert model.trace_.counts[99] == 5
    assert_allclose(model.trace_.effects.toarray()[-1], model.coef_ * X.std(axis=0), atol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_path_and_choosing_k(seed, solver):
    X, y = first_design(seed)
    model = FSARegressor(solver=solver)
    path = fsa_path(model, X, y, k=[50, 30, 20, 12, 8, 5, 3, 2, 1])
    assert_array_equal(path.model(5).selected_, TRUTH)
    search = FSACV(model, k=[30, 20, 12, 8, 5, 3, 2, 1]).fit(X, y)
    assert_array_equal(search.model("1se").selected_, TRUTH)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shared_factor_caps_the_step(seed):
    rng, truth = np.random.default_rng(seed), [9, 59, 149, 219, 279]
    X = rng.normal(size=(300, 300)) + rng.normal(size=(300, 1))
    y = X[:, truth].sum(axis=1) + 0.5 * rng.normal(size=300)
    model = FSARegressor(5, eta=1).fit(X, y)
    assert model.eta_ == pytest.approx(1 / np.linalg.eigvalsh(np.corrcoef(X.T))[-1], rel=1e-3)
    assert_array_equal(model.selected_, truth)
    assert_array_equal(FSARegressor(5).fit(X, y).selected_, truth)


@pytest.mark.parametrize("loss", ["logistic", "lorenz"])
def test_most_features_are_found_despite_wrong_labels(loss):
    found = []
    for seed in range(30):
        X, _ = first_design(seed)
        y = (X[:, TRUTH].sum(axis=1) > 0) ^ (np.arange(300) < 45)
        found.append(np.isin(TRUTH, FSAClassifier(5, loss=loss).fit(X, y).selected_))
    assert np.mean(found) > 0.8


def test_a_sparse_design(solver):
    found = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = sparse.csc_array(rng.normal(size=(500, 2000)) * (rng.random((500, 2000)) < 0.01))
        y = X[:, [6, 299, 1499]] @ np.full(3, 4) + 0.2 * rng.normal(size=500)
        found += FSARegressor(3, solver=solver).fit(X, y).selected_.tolist() == [6, 299, 1499]
    # In about one draw of 15, a true column is empty or too faint to find.
    assert found >= 33


@pytest.mark.skipif(extra_data() is None, reason="LEANFIT_EXTRA_DATA names no folder with Dexter")
def test_dexter(solver):
    X, y = load_dexter()
    model = FSAClassifier(loss="lorenz", solver=solver)
    search = FSACV(model, k=[20, 10, 5], ridge=[0, 1e-2, 1], scoring="accuracy").fit(X, y)
    assert len(search.selected_) == search.k_min_
    assert search.cv_results_["mean_test_score"].max() > 0.82
