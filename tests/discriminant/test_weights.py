"""Counts and relative weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal

from leanfit import LDA, QDA
from tests.strategies import random_classes

shapes = pytest.mark.parametrize("counts", [(15, 20, 12), (3, 4, 4)], ids=["tall", "wide"])


def survey_weights(n_rows):
    return np.random.default_rng(1).lognormal(7, 0.6, n_rows)


def kish(weights):
    return weights.sum() ** 2 / (weights**2).sum()


def assert_same_model(model, expected, X):
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-8)
    assert_allclose(model.shrinkage_, expected.shrinkage_)
    assert_allclose(model.counts_, expected.counts_)


@shapes
@pytest.mark.parametrize("constant", [1e-100, 1e-5, 3, 1e100])
def test_a_constant_multiple_changes_nothing(classifier, counts, constant):
    X, y = random_classes(counts, 7)
    weights = survey_weights(len(y)).round()
    model, expected = (classifier().fit(X, y, each) for each in (constant * weights, weights))
    assert_same_model(model, expected, X + 1)
    assert str(model.summary()) == str(expected.summary())
    assert_allclose(
        model.leave_one_out(X, y, sample_weight=constant * weights),
        expected.leave_one_out(X, y, sample_weight=weights),
        atol=1e-8,
    )


@shapes
@pytest.mark.parametrize("weight", [1000, 1 / 40, 2])
def test_equal_weights_give_the_unweighted_fit(classifier, counts, weight):
    X, y = random_classes((*counts, 1), 7)
    assert_same_model(
        classifier().fit(X, y, np.full(len(y), weight)), classifier().fit(X, y), X + 1
    )


def test_the_covariances_are_numpys_under_either_reading():
    X, y = random_classes((15, 20), 3)
    weights = 1 + np.arange(35) % 4
    for weighting, name in {"counts": "fweights", "relative": "aweights"}.items():
        model = QDA(shrinkage=0, regularization=0, weighting=weighting).fit(X, y, weights)
        expected = [np.cov(X[y == k].T, **{name: weights[y == k]}) for k in (0, 1)]
        assert_allclose(model.covariance_, expected)
        shares = np.bincount(y, weights) / weights.sum()
        assert_allclose(model.priors_, shares)
        averaged = LDA(shrinkage=0, weighted_avg=True, weighting=weighting).fit(X, y, weights)
        assert_allclose(averaged.covariance_, np.average(expected, axis=0, weights=shares))


def test_the_pooled_variance_is_unbiased_under_relative_weights():
    rng, y = np.random.default_rng(0), np.arange(8) % 2
    model = LDA(shrinkage=0.5, standardize=False)
    model.fit(rng.normal(size=(8, 2000)), y, survey_weights(8) * (1 + 2 * y))
    assert model.covariance_.diagonal().mean() == pytest.approx(1, abs=0.05)


def test_an_oversampled_class_keeps_its_rows_and_loses_its_prior():
    X, y = random_classes((30, 30), 4)
    weights = np.where(y == 1, 1.5, 1500)
    model = QDA(shrinkage=0.3, regularization=0).fit(X, y, weights)
    expected = QDA(shrinkage=0.3, regularization=0, priors=model.priors_, calibrate=False).fit(X, y)
    assert_allclose(model.priors_, [1000 / 1001, 1 / 1001])
    assert_allclose(model.class_scores(X), expected.class_scores(X))
    assert_allclose(model.summary()["classes"]["effective rows"], 30)


@pytest.mark.parametrize(
    ("weights", "weighting", "note"),
    [
        ([0, 1, 2, 5], "auto", "as counts: the 30 rows are worth 80."),
        ([0, 1, 2, 5], "relative", "as relative: the 30 rows are worth 21.3."),
        ([0, 2, 4, 10], "auto", "as relative: the 30 rows are worth 21.3."),
        ([0, 2, 4, 10], "counts", "as counts: the 30 rows are worth 160."),
        ([1, 1, 1.5, 1.5], "auto", "as relative: the 40 rows are worth 38.5."),
    ],
)
def test_the_summary_gives_the_reading_however_the_rows_arrive(weights, weighting, note):
    X, y = random_classes((20, 20), 3)
    weights, batched = np.repeat(weights, 10), LDA(weighting=weighting)
    whole = LDA(weighting=weighting, shrinkage="evidence").fit(X, y, weights)
    for rows in slice(20, 40), slice(0, 20):
        batched.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    assert_same_model(batched, whole, X)
    assert note in str(whole.summary())
    assert note in str(batched.summary())


def test_a_relative_weight_leaves_whole_with_one_degree_of_freedom():
    X, y = random_classes((12, 15), 3)
    weights = survey_weights(27)
    model = QDA(shrinkage=0, regularization=0, rule="plug-in").fit(X, y, weights)
    scores = np.empty((27, 2))
    for row, k in np.ndindex(27, 2):
        members = y == k
        rest = members & (np.arange(27) != row)
        mean = np.average(X[rest], axis=0, weights=weights[rest])
        scatter = (X[rest] - mean).T * weights[rest] @ (X[rest] - mean)
        worth = kish(weights[members])
        covariance = scatter * worth / weights[members].sum() / (worth - 1 - members[row])
        scores[row, k] = multivariate_normal(mean, covariance).logpdf(X[row])
    expected = softmax(scores + np.log(model.priors_), axis=1)
    assert_allclose(model.leave_one_out(X, y, sample_weight=weights), expected)
    without = QDA(**model.get_params() | {"priors": model.priors_}).fit(X[1:], y[1:], weights[1:])
    refitted = model.leave_one_out(X, y, refit=True, sample_weight=weights)
    assert_allclose(refitted[0], without.predict_proba(X)[0])


def test_weights_that_cannot_be_used_are_explained(iris):
    with pytest.raises(ValueError, match="weighting must be one of 'auto', 'counts', 'relative'"):
        LDA(weighting="survey").fit(*iris)
    with pytest.raises(ValueError, match="Read as counts, the weights leave no class more than"):
        LDA(weighting="counts").fit(*iris, 1 / 150)
    with pytest.raises(ValueError, match="Multiply the weights by a constant"):
        LDA().fit(*iris, 1e200)
