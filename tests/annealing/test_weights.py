"""Weights as counts, and as relative weights whose scale means nothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from leanfit import FSACV, FSAClassifier, fsa_path, load, save
from tests.annealing.cases import make_case

SURVEY = np.random.default_rng(0).lognormal(size=300)


@pytest.mark.parametrize("weight", [1000, 1 / 40])
def test_equal_weights_give_the_unweighted_fit(case, solver, weight):
    X, y, model = case.X[:40], case.y[:40], case.model(k=8, solver=solver)
    assert_array_equal(model.fit(X, y, np.full(40, weight)).coef_, model.fit(X, y).coef_)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "logistic", "multinomial", "cox"])
def test_the_scale_of_survey_weights_changes_nothing(family):
    case = make_case(family)
    small, large = (
        FSACV(case.model(), k=[25, 3], cv=3).fit(case.X[:90], case.y[:90], SURVEY[:90] * by)
        for by in (1e-3, 7e3)
    )
    pd.testing.assert_frame_equal(small.cv_results_, large.cv_results_, rtol=1e-6)
    assert_allclose(small.path_.coefs, large.path_.coefs, rtol=1e-6)


@pytest.mark.parametrize(
    ("weights", "weighting", "kind"),
    [
        (1000 * SURVEY, "auto", "relative"),
        (SURVEY / 100, "counts", "counts"),
        (np.ceil(SURVEY), "auto", "counts"),
        (np.ceil(SURVEY), "relative", "relative"),
    ],
)
def test_the_prior_weighs_against_the_rows_that_the_weights_are_worth(weights, weighting, kind):
    x = np.random.default_rng(1).normal(size=(300, 1))
    model = FSAClassifier(1, weighting=weighting).fit(x, x[:, 0] > 0, weights)
    scaled = weights if kind == "counts" else weights * weights.sum() / (weights @ weights)
    z = x / np.cov(x.T, aweights=weights, ddof=0) ** 0.5
    peer = LogisticRegression(C=2.5**2, solver="newton-cholesky", tol=1e-12).fit(
        z, x[:, 0] > 0, scaled
    )
    assert_allclose(model.predict_proba(x), peer.predict_proba(z), atol=1e-7)
    assert f"read as {kind}" in repr(model.summary())


def test_the_reading_is_decided_on_all_rows():
    x = np.random.default_rng(1).normal(size=(60, 1))
    weights, fold = np.append(np.full(59, 50), 1), (np.arange(40), np.arange(40, 60))
    auto, counts, relative = (
        FSACV(FSAClassifier(weighting=weighting), k=1, cv=[fold])
        .fit(x, x[:, 0] > 0, weights)
        .cv_results_["mean_test_score"][0]
        for weighting in ("auto", "counts", "relative")
    )
    assert auto == counts > relative


def test_summaries_give_the_reading_and_the_class_after_loading(tmp_path):
    case = make_case("logistic")
    arguments = case.X, np.where(case.y > 0, "ill", "well")
    for model, link in [
        (case.model().fit(*arguments, SURVEY), "log-odds"),
        (fsa_path(case.model(loss="svm"), *arguments, k=[3, 1], sample_weight=SURVEY), "margin"),
        (FSACV(case.model(), k=[3, 1]).fit(*arguments, SURVEY), "log-odds"),
    ]:
        save(model, tmp_path / "model")
        text = repr(load(tmp_path / "model").summary())
        assert (
            f"relative: the 300 rows are worth {SURVEY.sum() ** 2 / (SURVEY @ SURVEY):.4g}" in text
        )
        assert f"the {link} of the class 'well' against 'ill'" in text
    assert "weights" not in repr(case.model().fit(*arguments).summary())
