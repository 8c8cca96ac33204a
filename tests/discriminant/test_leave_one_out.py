"""The closed form against refitting by hand with the same things held fixed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.base import clone

from leanfit import LDA, QDA, GipsLDA, GipsMultQDA, GipsQDA
from tests import oracles
from tests.strategies import random_classes

CYCLES = "(1,2,3)(4,5,6)(7,8)"


def projections(model, p):
    """Each class's symmetries, as (image, weight) pairs."""
    if getattr(model, "average", False):
        shares = model.permutation_probabilities_
        by_class = shares.values() if isinstance(model, GipsQDA) else [shares] * len(model.classes_)
        return [list(zip(each.images, each.weights, strict=True)) for each in by_class]
    if isinstance(model, GipsQDA):
        return [[(each.image, 1)] for each in model.permutations_.values()]
    image = model.permutation_.image if hasattr(model, "permutation_") else range(p)
    return [[(image, 1)]] * len(model.classes_)


def flatten(means, covariance, priors, rank):
    centred = means - priors @ means
    directions = eigh(centred.T * priors @ centred, covariance)[1][:, -rank:]
    return priors @ means + centred @ directions @ directions.T @ covariance


def by_hand(model, X, y):
    shared, (N, p), n = isinstance(model, LDA), X.shape, np.bincount(y)
    K, mixtures = len(n), projections(model, p)
    weights = n / (n - 1) * (N - K) / N if getattr(model, "weighted_avg", False) else np.ones(K)

    def moments(Z, labels):
        scatters = [w * oracles.scatter(Z[labels == k]) for k, w in enumerate(weights)]
        dofs = np.bincount(labels) - 1
        return ([sum(scatters)] * K, [dofs.sum()] * K) if shared else (scatters, dofs)

    Z = X / np.sqrt(sum(moments(X, y)[0]).diagonal() / sum(moments(X, y)[1]))
    scatters, dofs = moments(Z, y)
    prior_rows = np.multiply(dofs, model.shrinkage_ / (1 - model.shrinkage_))
    scales = [
        r * U.trace() / (p * m) * np.eye(p)
        for r, U, m in zip(prior_rows, scatters, dofs, strict=True)
    ]
    scores = np.empty((N, K))
    for row in range(N):
        rest, labels = np.delete(Z, row, axis=0), np.delete(y, row)
        means = np.array([rest[labels == k].mean(axis=0) for k in range(K)])
        for k, (U, m) in enumerate(zip(*moments(rest, labels), strict=True)):
            U = sum(w * oracles.group_mean(U, image) for image, w in mixtures[k])
            covariance = (U + scales[k]) / (m + prior_rows[k])
            rank = getattr(model, "n_components", None)
            mean = (flatten(means, covariance, model.priors_, rank) if rank else means)[k]
            if model.rule == "plug-in":
                scores[row, k] = multivariate_normal(mean, covariance).logpdf(Z[row])
            else:
                image = mixtures[k][0][0] if len(mixtures[k]) == 1 else range(p)
                rows = np.tile(mean, ((labels == k).sum(), 1))
                scores[row, k] = oracles.log_predictive(
                    Z[row], rows, U, m, image, prior_rows[k] + 2, scales[k]
                )
    scores += np.log(model.priors_)
    t = model.calibration_
    return softmax(scores, axis=1) if t is None else oracles.calibrated(scores, t)


@pytest.mark.parametrize("rule", ["plug-in", "predictive"])
@pytest.mark.parametrize("counts", [(9, 12, 10, 8), (2, 3, 2)], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "model",
    [
        LDA(shrinkage=0.2),
        LDA(shrinkage=0.2, weighted_avg=True),
        LDA(shrinkage=0.2, n_components=1),
        QDA(shrinkage=0.2, regularization=0),
        GipsLDA(shrinkage=0.2, permutation=CYCLES),
        GipsLDA(shrinkage=0.2, permutation=CYCLES, n_components=1, weighted_avg=True),
        GipsMultQDA(shrinkage=0.2, regularization=0, permutation=CYCLES),
        GipsQDA(shrinkage=0.2, regularization=0, permutation_prior="uniform"),
    ],
    ids=repr,
)
def test_closed_form(model, counts, rule):
    X, y = random_classes(counts, 8)
    model = clone(model).set_params(rule=rule).fit(X, y)
    assert_allclose(model.leave_one_out(X, y), by_hand(model, X, y), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("rule", ["plug-in", "predictive"])
@pytest.mark.parametrize(
    "model",
    [GipsLDA(), GipsLDA(n_components=1), GipsQDA(regularization=0), GipsMultQDA(regularization=0)],
    ids=repr,
)
def test_closed_form_of_an_average(model, rule):
    X, y = random_classes((6, 9, 5), 4)
    model = clone(model).set_params(rule=rule, average=True, shrinkage=0.2).fit(X, y)
    assert_allclose(model.leave_one_out(X, y), by_hand(model, X, y), rtol=1e-7)


@pytest.mark.parametrize("rule", ["plug-in", "predictive", "debiased"])
@pytest.mark.parametrize(
    "model",
    [
        LDA(),
        QDA(regularization=0),
        GipsLDA(permutation=CYCLES, standardize=False),
        GipsMultQDA(permutation=CYCLES, standardize=False, regularization=0),
    ],
    ids=repr,
)
def test_with_nothing_tuned_the_closed_form_is_the_full_refit(model, rule):
    X, y = random_classes((25, 25), 10)
    model = clone(model).set_params(rule=rule, shrinkage=0).fit(X, y)
    assert_allclose(model.leave_one_out(X, y), model.leave_one_out(X, y, refit=True), rtol=1e-8)


def test_the_full_refit_tunes_again_without_the_row(classifier):
    X, y = random_classes((6, 7), 3)
    model = classifier().fit(X, y)
    expected = [
        classifier(priors=model.priors_)
        .fit(np.delete(X, row, 0), np.delete(y, row))
        .predict_proba(X)[row]
        for row in range(len(y))
    ]
    assert_allclose(model.leave_one_out(X, y, refit=True), expected, rtol=1e-8)


@pytest.mark.parametrize("refit", [False, True])
def test_a_weighted_row_loses_one_copy(classifier, refit):
    X, y = random_classes((8, 9), 3)
    weights = np.arange(len(y)) % 3
    copies = np.repeat(np.arange(len(y)), weights)
    weighted = classifier().fit(X, y, weights)
    probabilities = weighted.leave_one_out(X, y, refit, sample_weight=weights)
    repeated = classifier().fit(X[copies], y[copies]).leave_one_out(X[copies], y[copies], refit)
    assert_allclose(probabilities[copies], repeated, rtol=1e-8)
    assert_allclose(probabilities[weights == 0], weighted.predict_proba(X[weights == 0]))


def test_a_class_of_one_row_leaves_with_it():
    X, y = random_classes((10, 12, 1), 3)
    model = LDA(shrinkage=0).fit(X, y)
    probabilities = model.leave_one_out(X, y)
    assert probabilities[y == 2, 2] == 0
    assert_allclose(probabilities, model.leave_one_out(X, y, refit=True), rtol=1e-8)


def test_rows_that_were_not_fitted_are_refused(iris):
    X, y = iris
    model = QDA().fit(X, y)
    for other_X, other_y in [(X[1:], y[1:]), (X + 0.01, y), (X, y[::-1])]:
        with pytest.raises(ValueError, match="was fitted on, and these differ"):
            model.leave_one_out(other_X, other_y)
    with pytest.raises(ValueError, match="labels 3, but"):
        model.leave_one_out(X, y + 1, refit=True)
    with pytest.raises(ValueError, match="was fitted on, and these differ"):
        model.leave_one_out(X, y, sample_weight=np.full(150, 0.5))
    assert_allclose(model.leave_one_out(X[::-1], y[::-1])[::-1], model.leave_one_out(X, y))


@pytest.mark.parametrize("refit", [False, True])
def test_a_removal_that_leaves_a_singular_covariance_names_the_row(refit):
    X, y = random_classes((4, 9), 3)
    model = QDA(shrinkage=0, regularization=0, rule="plug-in").fit(X, y)
    with pytest.raises(ValueError, match=r"Without row \d+.*singular"):
        model.leave_one_out(X, y, refit)
