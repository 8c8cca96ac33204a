"""A family defined in one class works everywhere, and agrees with statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_gamma_deviance
from sklearn.model_selection import KFold

import leanfit
from leanfit import FSACV, FSARegressor, fsa_path
from leanfit.annealing.families.base import FAMILIES, LOG, Family, Loss, Response, register
from leanfit.cli.main import main


class Gamma(Family):
    name, title, task, link = "gamma", "Gamma", "regression", LOG

    @classmethod
    def read(cls, y, table, weights):
        targets = np.asarray(y, dtype=float)[None]
        return Response(cls(targets, weights, np.zeros_like(targets)))

    def evaluate(self, linpred):
        log_ratios = np.log(self.targets) - linpred
        ratios = np.exp(log_ratios)
        value = (ratios - log_ratios - 1)[0] @ self.weights
        return Loss(value, (1 - ratios) * self.weights, ratios[0] * self.weights)

    def fitted_parameters(self, linpred):
        return {"dispersion": float((self.targets * np.exp(-linpred) - 1)[0] ** 2 @ self.weights)}


rng = np.random.default_rng(0)
X, SUPPORT = rng.normal(size=(400, 150)), [3, 70, 111]
y = rng.gamma(4, np.exp(1 + X[:, SUPPORT] @ [0.6, -0.5, 0.4]) / 4)


@pytest.fixture(autouse=True)
def _registered():
    register(Gamma)
    yield
    del FAMILIES["gamma"]


def glm(columns, rows=slice(None)):
    family = sm.families.Gamma(sm.families.links.Log())
    return sm.GLM(y[rows], sm.add_constant(X[rows][:, columns]), family).fit(tol=1e-13)


def test_a_fit_is_that_of_statsmodels(solver):
    model, expected = FSARegressor(3, family="gamma", solver=solver).fit(X, y), glm(SUPPORT)
    assert_array_equal(model.selected_, SUPPORT)
    assert_allclose([model.intercept_, *model.coef_[SUPPORT]], expected.params, rtol=1e-6)
    assert_allclose(model.predict(X), expected.mu, rtol=1e-6)
    assert model.deviance_ == pytest.approx(expected.deviance / len(y))
    assert "FSARegressor (Gamma)" in repr(model.summary())


def test_every_model_on_a_path_is_that_of_statsmodels():
    for model in fsa_path(FSARegressor(family="gamma"), X, y, [6, 3, 1]).models:
        assert_allclose(model.predict(X), glm(model.selected_).mu, rtol=1e-6)


def test_cross_validation_scores_the_deviance():
    search = FSACV(FSARegressor(family="gamma"), k=[8, 3, 1], ridge=0, cv=KFold(3)).fit(X, y)
    assert_array_equal(search.selected_, SUPPORT)
    for fold, (train, test) in enumerate(KFold(3).split(X)):
        means = glm(SUPPORT, train).predict(sm.add_constant(X[test][:, SUPPORT]))
        score = search.cv_results_.set_index("k").loc[3, f"split{fold}_test_score"]
        assert -score == pytest.approx(mean_gamma_deviance(y[test], means))


def test_a_file_keeps_the_family_and_its_parameters(tmp_path):
    leanfit.save(FSARegressor(3, family="gamma").fit(X, y), tmp_path / "model.leanfit")
    model, expected = leanfit.load(tmp_path / "model.leanfit"), glm(SUPPORT)
    assert_allclose(model.predict(X), expected.mu, rtol=1e-6)
    dispersion = model.fitted_state().solution.parameters["dispersion"]
    assert dispersion == pytest.approx(expected.pearson_chi2 / len(y))


def test_onnx_gives_the_mean(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    leanfit.export.to_onnx(FSARegressor(3, family="gamma").fit(X, y), tmp_path / "model.onnx")
    [means] = runtime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": X})
    assert_allclose(means, glm(SUPPORT).mu, rtol=1e-6)


def test_the_command_line_fits_and_predicts(tmp_path):
    data, model, out = (str(tmp_path / name) for name in ("data.csv", "model.leanfit", "out.csv"))
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(data, index=False)
    options = ["--model", "fsa-regressor", "--set", "family=gamma", "--set", "k=3"]
    assert main(["fit", data, "--target", "y", *options, "--output", model]) == 0
    assert main(["predict", model, data, "--output", out]) == 0
    assert_allclose(pd.read_csv(out)["prediction"], glm(SUPPORT).mu, rtol=1e-6)
