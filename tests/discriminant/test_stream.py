"""`partial_fit` puts off its work, and nobody can tell."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leanfit import LDA, QDA
from leanfit.discriminant import base


def rows(n_rows, n_columns):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 2
    return rng.normal(size=(n_rows, n_columns)) + y[:, None] / n_columns**0.5, y


def in_batches(model, X, y, size=10):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize(("shape", "size"), [((200, 300), 10), ((4500, 3), 70)])
def test_many_batches_take_two_estimates_and_give_one_fit(monkeypatch, kind, shape, size):
    (X, y), calls, fit_model = rows(*shape), [], base.fit_model
    expected = kind(shrinkage=0.3).fit(X, y)
    monkeypatch.setattr(base, "fit_model", lambda *a, **k: calls.append(1) or fit_model(*a, **k))
    model = in_batches(kind(shrinkage=0.3), X, y, size)
    assert_allclose(model.means_[1], X[y == 1].mean(axis=0))
    assert_allclose(model.covariance_, expected.covariance_, atol=1e-12)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-7)
    assert len(calls) == 2


def test_a_model_keeps_the_options_of_its_last_batch():
    X, y = rows(60, 3)
    model = in_batches(LDA(shrinkage=0.3), X[:50], y[:50]).set_params(shrinkage=0.6)
    assert model.shrinkage_ == pytest.approx(0.3)
    assert model.partial_fit(X[50:], y[50:]).shrinkage_ == pytest.approx(0.6)
    with pytest.raises(ValueError, match="add up to 1"):
        model.set_params(priors=[1, 1]).partial_fit(X, y)
    assert model.counts_.sum() == 60


def test_waiting_rows_are_copied_and_counted_but_never_pickled():
    X, y = rows(60, 3)
    model, buffer = LDA(), np.empty((10, 3))
    for start in range(0, 60, 10):
        buffer[:] = X[start : start + 10]
        model.partial_fit(buffer, y[start : start + 10])
    saved = pickle.dumps(model)
    assert_allclose(pickle.loads(saved).means_, [X[::2].mean(axis=0), X[1::2].mean(axis=0)])
    assert not any(value.tobytes() in saved for value in X.ravel())


def test_a_bad_batch_is_refused_at_once_and_loses_no_waiting_rows():
    X, y = rows(60, 3)
    model = in_batches(LDA(priors=[0.5, 0.5]), X, y)
    for message, bad in {
        "NaN": (X * np.nan, y),
        "large": (X * 1e200, y),
        "3 cl": (X, y + 1),
    }.items():
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*bad)
    assert_allclose(model.counts_, [30, 30])
