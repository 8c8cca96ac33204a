import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from leanfit import LDA, QDA, FSAClassifier, compare
from leanfit.datasets import make_sparse


def test_scores_are_those_of_scikit_learn_on_the_same_folds(named_iris):
    (X, y), folds = named_iris, StratifiedKFold(3)
    row = compare(X, y, {"q": QDA()}, folds).loc["q"]
    hits = cross_val_predict(QDA(), X, y, cv=folds) == y
    probabilities = cross_val_predict(QDA(), X, y, cv=folds, method="predict_proba")
    assert row["accuracy"] == hits.mean()
    assert row["accuracy_se"] == pytest.approx(hits.std(ddof=1) / 150**0.5)
    assert row["log_loss"] == pytest.approx(log_loss(y, probabilities))


def test_the_models_suit_the_shape_and_the_best_comes_first(iris):
    assert set(compare(*iris).index) == {"LDA", "QDA", "GipsLDA", "GipsQDA", "GipsMultQDA"}
    data = make_sparse(150, 400, 2, response="logistic", signal=3)
    results = compare(data.X, data.y)
    assert (results.index[0], set(results.index[1:])) == ("FSACV", {"LDA", "QDA"})
    assert compare(sparse.csr_array(data.X), data.y).index.tolist() == ["FSACV"]


def test_a_model_that_cannot_fit_is_reported_with_its_reason():
    X, y = np.random.default_rng(0).normal(size=(20, 40)), np.arange(20) % 2
    results = compare(X, y, [LDA(shrinkage=0), LDA(), FSAClassifier(1, loss="svm")])
    assert results.index[-1] == "LDA(shrinkage=0)"
    assert "The pooled covariance is singular" in results["error"].iloc[-1]
    assert results["accuracy"].notna().tolist() == [True, True, False]
    assert results["log_loss"].notna().tolist() == [True, False, False]


def test_a_class_too_rare_for_the_folds_is_named(named_iris):
    with pytest.raises(ValueError, match="The class 'virginica' has 2 row"):
        compare(named_iris[0][:102], named_iris[1][:102])
