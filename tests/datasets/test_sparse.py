import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz
from sklearn.base import clone

from leanfit.datasets import make_sparse
from tests.annealing.cases import ESTIMATORS


def test_columns_have_the_stated_covariance():
    X = make_sparse(100_000, 10, 1, shared_factor=0.5).X
    assert_allclose(np.cov(X.T), toeplitz(0.9 ** np.arange(10)) + 0.25, atol=0.02)


@pytest.mark.parametrize("family", ["gaussian", "logistic", "poisson", "multinomial", "cox"])
def test_a_large_sample_gives_back_the_truth(family):
    data = make_sparse(50_000, 20, 3, response=family, scattered=True, shuffle=True, signal=0.7)
    model = clone(ESTIMATORS[family]).fit(data.X, data.y)
    assert_array_equal(model.selected_, data.support)
    centred = data.coef - data.coef.mean(axis=0) * (family == "multinomial")
    assert_allclose(model.coef_.squeeze(), centred, atol=0.06)


def test_half_of_the_redrawn_labels_are_wrong():
    data = make_sparse(50_000, 20, 2, response="separable", label_noise=0.1)
    assert np.mean(data.y != (data.X @ data.coef > 0)) == pytest.approx(0.05, abs=0.003)


def test_the_spaced_design_says_how_many_columns_it_needs():
    with pytest.raises(ValueError, match="k=10 needs at least 100 features"):
        make_sparse(n_features=50)
