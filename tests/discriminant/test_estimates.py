"""The covariance estimates and the rules, against direct formulas."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.base import clone

from leanfit import LDA, QDA, GipsLDA, GipsMultQDA, GipsQDA
from leanfit.datasets import make_symmetric
from leanfit.symmetry import Permutation
from tests import oracles
from tests.strategies import random_classes

CYCLES = "(1,2,3,4)(5,6,7,8)(9,10)"
shapes = pytest.mark.parametrize("counts", [(20, 25, 30), (3, 4, 3)], ids=["tall", "wide"])


def shrunk(S, weight):
    return (1 - weight) * S + weight * S.trace() / len(S) * np.eye(len(S))


@shapes
@pytest.mark.parametrize("weighted_avg", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
def test_pooled_covariance(counts, weighted_avg, standardize):
    X, y = random_classes(counts, 11)
    shares = np.subtract(counts, not weighted_avg)
    S = np.average([np.cov(X[y == k].T) for k in range(3)], axis=0, weights=shares)
    units = np.sqrt(np.outer(S.diagonal(), S.diagonal())) if standardize else 1
    model = LDA(shrinkage=0.3, weighted_avg=weighted_avg, standardize=standardize).fit(X, y)
    assert_allclose(model.covariance_, shrunk(S / units, 0.3) * units)
    assert model.shrinkage_ == pytest.approx(0.3)


@shapes
@pytest.mark.parametrize("standardize", [False, True])
def test_regularization_is_added_to_each_diagonal(counts, standardize):
    X, y = random_classes(counts, 11)
    model = QDA(shrinkage=0, regularization=0.01, standardize=standardize).fit(X, y)
    ridge = 0.01 * np.diag(X.var(axis=0, ddof=1) if standardize else np.ones(11))
    assert_allclose(model.covariance_, [np.cov(X[y == k].T) + ridge for k in range(3)])


@shapes
@pytest.mark.parametrize(
    "model",
    [
        LDA(),
        QDA(),
        QDA(shrinkage=1),
        GipsLDA(permutation=CYCLES),
        GipsMultQDA(permutation=CYCLES),
        GipsQDA(permutation={2: CYCLES, 0: "()", 1: "(1,2,3)"}),
        GipsQDA(average=True, max_iter=2),
    ],
    ids=repr,
)
def test_the_plug_in_rule_is_the_gaussian_of_the_public_attributes(model, counts):
    X, y = random_classes(counts, 11)
    model = clone(model).set_params(calibrate=False).fit(X, y)
    covariances = np.broadcast_to(model.covariance_, (3, 11, 11))
    densities = [
        multivariate_normal(m, c).logpdf(X + 1)
        for m, c in zip(model.means_, covariances, strict=True)
    ]
    expected = softmax(np.transpose(densities) + np.log(model.priors_), axis=1)
    assert_allclose(model.predict_proba(X + 1, rule="plug-in"), expected, rtol=1e-7, atol=1e-12)
    assert_allclose(model.log_det_, np.linalg.slogdet(model.covariance_).logabsdet)


@shapes
@pytest.mark.parametrize("kind", [GipsLDA, GipsMultQDA])
@pytest.mark.parametrize("cycles", ["()", CYCLES])
def test_the_shrunk_predictive_rule_is_a_ratio_of_evidences(kind, cycles, counts):
    X, y = random_classes(counts, 11)
    image, scale = Permutation.from_cycles(cycles, 11).image, oracles.pooled_sd(X, y)
    options = {} if kind is GipsLDA else {"regularization": 0}
    model = kind(shrinkage=0.4, rule="predictive", permutation=cycles, **options).fit(X, y)
    Z, scores = X / scale, []
    for k in range(3):
        U, m = oracles.scatter(Z[y == k]), counts[k] - 1
        if kind is GipsLDA:
            U, m = oracles.pooled_scatter(Z, y), len(y) - 3
        rows = m * 0.4 / 0.6
        D = rows * U.trace() / (11 * m) * np.eye(11)
        scores.append(
            [oracles.log_predictive(z, Z[y == k], U, m, image, rows + 2, D) for z in Z[:5] + 1]
        )
    expected = np.transpose(scores) + np.log(model.priors_) - np.log(scale).sum()
    assert_allclose(model.class_scores(X[:5] + scale), expected, rtol=1e-10)


def test_full_shrinkage_leaves_only_the_uncertainty_of_the_means():
    X, y = random_classes((5, 9), 3)
    model = QDA(shrinkage=1).fit(X, y)
    inflated = model.covariance_ * (1 + 1 / model.counts_)[:, None, None]
    densities = [
        multivariate_normal(m, c).pdf(X) for m, c in zip(model.means_, inflated, strict=True)
    ]
    expected = np.transpose(densities) * model.priors_
    assert_allclose(model.predict_proba(X), expected / expected.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("counts", [(20, 25, 30), (3, 4, 3), (9, 12)])
def test_coefficients_are_scores_and_scalings_are_directions(counts):
    X, y = random_classes(counts, 11)
    model, K = LDA().fit(X, y), len(counts)
    assert model.coef_.shape == (1 if K == 2 else K, 11)
    assert_allclose(
        model.decision_function(X), np.squeeze(X @ model.coef_.T + model.intercept_), atol=1e-10
    )
    assert_allclose(
        model.scalings_.T @ model.covariance_ @ model.scalings_, np.eye(K - 1), atol=1e-10
    )
    centroids = model.transform(model.means_)
    between = centroids.T * model.priors_ @ centroids
    assert_allclose(between / between.trace(), np.diag(model.explained_variance_ratio_), atol=1e-10)


def test_classes_on_a_line_have_one_discriminant():
    X, _ = random_classes((10,), 3)
    model = LDA().fit(np.r_[X, X + 1, X + 2], np.repeat([0, 1, 2], 10))
    assert_allclose(model.explained_variance_ratio_, [1, 0])
    assert np.isfinite(model.transform(X)).all()


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_wide_data_never_needs_a_square_matrix(kind):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 20_000)) + 0.15 * y[:, None]
    tracemalloc.start()
    model = kind().fit(X[:100], y[:100])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # One 20,000 x 20,000 matrix would take 3200 MB.
    assert model.score(X[100:], y[100:]) > 0.95


def test_each_gips_model_recovers_a_planted_symmetry():
    data = make_symmetric(400, 7, permutation="(1,5,3)(2,7,4)")
    assert GipsLDA().fit(data.X, data.y).permutation_.same_subgroup(data.permutation)
    assert GipsMultQDA().fit(data.X, data.y).permutation_.same_subgroup(data.permutation)
    other = make_symmetric(200, 7, n_classes=1, permutation="(1,2)(3,4)(5,6)")
    X, y = np.r_[data.X[data.y == 0], other.X], np.repeat(["a", "b"], 200)
    found = GipsQDA(standardize=False).fit(X, y).permutations_
    assert found["a"].same_subgroup(data.permutation)
    assert found["b"].same_subgroup(other.permutation)


def test_iris_symmetries_and_probabilities_are_those_of_r(iris):
    cases = {case["name"]: case for case in oracles.reference("gips")["search_cases"]}
    published = {"shrinkage": 0, "permutation_prior": "uniform"}
    for model, name in [
        (GipsLDA(**published), "iris_pooled_standardized"),
        (GipsMultQDA(**published, standardize=False), "iris_joint"),
    ]:
        model.fit(*iris)
        for top in cases[name]["top"]:
            assert model.permutation_probabilities_[top["cycles"]] == pytest.approx(
                top["probability"], rel=1e-8
            )
