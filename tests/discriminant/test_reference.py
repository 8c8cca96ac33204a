"""Agreement with MASS, with the textbook rules, and with published accuracies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leanfit import LDA, QDA, GipsLDA, GipsMultQDA, GipsQDA
from leanfit.datasets import load_landsat
from tests.oracles import reference

TEXTBOOK = {
    "lda": [LDA(shrinkage=0), GipsLDA(shrinkage=0, permutation="()")],
    "qda": [
        QDA(shrinkage=0, regularization=0),
        GipsQDA(shrinkage=0, regularization=0, permutation="()"),
        GipsMultQDA(shrinkage=0, regularization=0, permutation="()", standardize=False),
    ],
}


def cases(*families):
    return pytest.mark.parametrize(
        ("model", "data", "expected"),
        [
            pytest.param(
                model,
                data,
                data[family + priors],
                id=f"{data['name']}-{type(model).__name__}{priors}",
            )
            for data in reference("mass")["datasets"]
            for family in families
            for model in TEXTBOOK[family]
            for priors in ("", "_custom_prior")
        ],
    )


def fitted(model, data, expected, **options):
    frequencies = np.bincount(data["y_train"]) / len(data["y_train"])
    priors = None if np.allclose(frequencies, expected["prior"]) else expected["prior"]
    model = type(model)(**{**model.get_params(), "priors": priors, "rule": "plug-in", **options})
    return model.fit(data["X_train"], data["y_train"])


@cases("lda", "qda")
@pytest.mark.parametrize("rule", ["plug-in", "predictive", "debiased"])
def test_posteriors(model, data, expected, rule):
    by_option = fitted(model, data, expected, rule=rule).predict_proba(data["X_test"])
    by_call = fitted(model, data, expected, priors=None).predict_proba(
        data["X_test"], rule=rule, priors=expected["prior"]
    )
    assert_allclose(by_option, expected["posterior"][rule], rtol=1e-8)
    assert_allclose(by_call, expected["posterior"][rule], rtol=1e-8)


@cases("lda", "qda")
@pytest.mark.parametrize("refit", [False, True])
def test_leave_one_out(model, data, expected, refit):
    model = fitted(model, data, expected)
    assert_allclose(model.means_, expected["means"], rtol=1e-12)
    probabilities = model.leave_one_out(data["X_train"], data["y_train"], refit=refit)
    # Below the smallest normal number, a double has fewer than eight digits.
    assert_allclose(probabilities, expected["loo_posterior"], rtol=1e-8, atol=np.finfo(float).tiny)


@cases("lda")
def test_discriminant_coordinates(model, data, expected):
    model = fitted(model, data, expected)
    signs = np.sign(model.scalings_[0] * expected["scaling"][0])
    assert_allclose(model.scalings_ * signs, expected["scaling"], rtol=1e-8)
    assert_allclose(model.transform(data["X_test"]) * signs, expected["coordinates"], atol=1e-8)
    squares = np.square(expected["svd"])
    assert_allclose(model.explained_variance_ratio_, squares / squares.sum(), rtol=1e-8)


@cases("lda")
def test_reduced_rank_prediction(model, data, expected):
    model = fitted(model, data, expected, n_components=1)
    assert_allclose(model.predict_proba(data["X_test"]), expected["posterior_dimen1"], rtol=1e-8)
    assert model.transform(data["X_test"]).shape == (len(data["X_test"]), 1)


@cases("qda")
def test_class_covariances(model, data, expected):
    model, roots = fitted(model, data, expected), np.array(expected["scaling"])
    assert_allclose(model.log_det_, expected["ldet"], rtol=1e-8)
    assert_allclose(np.linalg.inv(model.covariance_), roots @ roots.mT, rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "accuracy"), [(LDA(shrinkage=0), 0.8285), (QDA(shrinkage=0, rule="plug-in"), 0.848)]
)
def test_landsat_published_split(model, accuracy):
    X = load_landsat()
    y = X.pop("cover")
    assert model.fit(X[:4435], y[:4435]).score(X[4435:], y[4435:]) == pytest.approx(accuracy)
