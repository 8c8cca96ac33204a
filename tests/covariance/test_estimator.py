import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.estimator_checks import parametrize_with_checks

from leanfit import GipsCovariance
from leanfit.datasets import make_symmetric
from leanfit.symmetry import Permutation, find_symmetry
from tests import oracles


@parametrize_with_checks([GipsCovariance()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("n_rows", "cycles"), [(40, "(1,2,3)(4,5)"), (4, "()"), (4, "(1,2,3,4)")])
def test_the_estimate_is_the_projection_shrunk_by_the_best_evidence(n_rows, cycles):
    X = make_symmetric(n_rows, 7, n_classes=1, permutation=cycles).X
    image = Permutation.from_cycles(cycles, 7).image
    model = GipsCovariance(permutation=cycles, standardize=False).fit(X)
    U, m = oracles.scatter(X), n_rows - 1
    target = U.trace() / (7 * m) * np.eye(7)
    grid = 2 ** np.linspace(0, 20, 41)
    best = max(grid, key=lambda rows: oracles.log_evidence(U, m, image, rows + 2, rows * target))
    expected = (oracles.group_mean(U, image) + best * target) / (m + best)
    assert model.shrinkage_ == pytest.approx(best / (best + m))
    np.testing.assert_allclose(model.covariance_, expected, atol=1e-12)
    np.testing.assert_allclose(model.precision_ @ expected, np.eye(7), atol=1e-10)


def test_score_and_distances_are_those_of_the_fitted_gaussian():
    X = make_symmetric(60, 5, n_classes=1).X * [1, 10, 100, 0.1, 3]
    model = GipsCovariance().fit(X[:30])
    residuals = X[30:] - X[:30].mean(axis=0)
    distances = (residuals * np.linalg.solve(model.covariance_, residuals.T).T).sum(axis=1)
    np.testing.assert_allclose(model.mahalanobis(X[30:]), distances)
    density = multivariate_normal(model.location_, model.covariance_)
    assert model.score(X[30:]) == pytest.approx(density.logpdf(X[30:]).mean())
    assert model.error_norm(model.covariance_) == 0


def test_a_known_mean_uses_every_row():
    X = make_symmetric(20, 3, n_classes=1).X
    model = GipsCovariance(shrinkage=0, permutation="()", assume_centered=True).fit(X)
    np.testing.assert_allclose(
        model.covariance_, EmpiricalCovariance(assume_centered=True).fit(X).covariance_
    )


def test_units_and_constant_columns_change_nothing_else():
    X = make_symmetric(80, 6, n_classes=1, permutation="(1,2,3)(4,5,6)").X
    units = np.array([1e-6, 1, 1e6, 3, 1, 1])
    plain, changed = (
        GipsCovariance().fit(X),
        GipsCovariance().fit(np.insert(X * units, 0, 0.1, axis=1)),
    )
    assert str(changed.permutation_) == "(2,3,4)(5,6,7)"
    np.testing.assert_allclose(
        changed.covariance_[1:, 1:] / np.outer(units, units), plain.covariance_
    )
    assert not changed.covariance_[0].any()
    assert changed.summary()["constant columns"].index.tolist() == ["x0"]


def test_the_exact_average_covers_the_whole_posterior_of_ten_columns():
    X = np.random.default_rng(0).normal(size=(6, 10))
    model = GipsCovariance(average=True, shrinkage=1 / 6, standardize=False).fit(X)
    assert sum(model.permutation_probabilities_.values()) == pytest.approx(1, abs=1e-12)
    assert sum(find_symmetry(np.cov(X.T), 6).probabilities.values()) < 0.99
    # Every projection keeps the trace and the grand total, so their average must.
    S = np.cov(X.T)
    assert model.covariance_.trace() == pytest.approx(S.trace())
    assert model.covariance_.sum() == pytest.approx(5 / 6 * S.sum() + S.trace() / 6)


def test_an_average_over_a_chain_is_the_mean_of_its_projections():
    X = make_symmetric(14, 12, n_classes=1, permutation="(1,2,3)(4,5,6)").X
    model = GipsCovariance(average=True, shrinkage=0, standardize=False, max_iter=4).fit(X)
    shares = model.permutation_probabilities_
    expected = sum(
        share * oracles.group_mean(np.cov(X.T), key.image) for key, share in shares.items()
    )
    assert len(shares) > 1
    np.testing.assert_allclose(model.covariance_, expected, atol=1e-12)


def test_a_singular_estimate_is_refused():
    X = np.random.default_rng(0).normal(size=(20, 4))
    with pytest.raises(ValueError, match=r"too few rows.*shrinkage='auto'"):
        GipsCovariance(shrinkage=0, permutation="()").fit(X[:3])
    with pytest.raises(ValueError, match="columns 1, 4 are collinear"):
        GipsCovariance(shrinkage=0, permutation="()").fit(np.c_[X, X[:, 1]])
