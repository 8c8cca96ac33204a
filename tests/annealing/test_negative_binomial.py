"""The negative binomial against SciPy's density and statsmodels. R's fits are in test_inference."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.model_selection import KFold

import leanfit
from leanfit import FSACV, FSARegressor, fsa_path
from leanfit.cli.main import main
from tests.annealing.cases import make_case

CASE = make_case("negative-binomial")


def log_densities(y, means, theta):
    if theta == np.inf:
        return stats.poisson.logpmf(y, means)
    return stats.nbinom.logpmf(y, theta, theta / (theta + means))


def best_theta(y, means):
    def loss(log_theta):
        return -log_densities(y, means, np.exp(log_theta)).sum()

    return np.exp(optimize.minimize_scalar(loss, bounds=(-9, 9), options={"xatol": 1e-9}).x)


def test_every_model_on_a_path_is_the_maximum_of_the_likelihood():
    for model in fsa_path(CASE.model(), CASE.X, CASE.y, [6, 3, 1]).models:
        family = sm.families.NegativeBinomial(alpha=1 / model.theta_)
        peer = sm.GLM(CASE.y, sm.add_constant(CASE.X[:, model.selected_]), family).fit(tol=1e-13)
        assert_allclose(model.predict(CASE.X), peer.mu, rtol=1e-6)
        assert model.theta_ == pytest.approx(best_theta(CASE.y, peer.mu), rel=1e-6)


def test_a_ridge_fit_is_the_maximum_of_the_penalised_likelihood():
    model = CASE.model(ridge=0.05, standardize=False).fit(CASE.X, CASE.y)
    Z = sm.add_constant(CASE.X[:, model.selected_])

    def objective(values):
        densities = log_densities(CASE.y, np.exp(Z @ values[1:]), np.exp(values[0]))
        return 0.05 * values[2:] @ values[2:] - densities.mean()

    expected = optimize.minimize(objective, np.zeros(5), tol=1e-9).x
    ours = np.log(model.theta_), model.intercept_, *model.coef_[model.selected_]
    assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize(("mean", "theta"), [(0.05, 0.3), (3, 0.02), (1e3, 400), (1e9, 2)])
def test_theta_and_the_likelihood_are_right_at_any_scale(mean, theta):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 1))
    y = rng.poisson(rng.gamma(theta, mean * np.exp(X[:, 0] / 2) / theta))
    model = CASE.model(k=1).fit(X, y)
    assert model.theta_ == pytest.approx(best_theta(y, model.predict(X)), rel=1e-4)
    expected = log_densities(y, model.predict(X), model.theta_).sum()
    assert model.summary()["fit"]["log_likelihood"].item() == pytest.approx(expected, rel=1e-6)


def test_counts_that_are_not_overdispersed_get_the_poisson_fit(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = rng.binomial(10, 0.4 * np.exp(X[:, 0] / 5))
    leanfit.save(CASE.model(k=2).fit(X, y), tmp_path / "model")
    model, poisson = leanfit.load(tmp_path / "model"), FSARegressor(2, family="poisson").fit(X, y)
    assert model.theta_ == np.inf
    assert_allclose(model.summary()["features"], poisson.summary()["features"], rtol=1e-6)
    assert "Theta is infinite" in repr(model.summary())
    assert not hasattr(poisson, "theta_")


def test_one_huge_count_that_is_fitted_exactly_does_not_hide_the_dispersion():
    y = np.append(10**7, np.random.default_rng(0).negative_binomial(1, 0.2, 300))
    X = (np.arange(301) == 0)[:, None]
    assert CASE.model(k=1).fit(X, y).theta_ == pytest.approx(1, rel=0.3)


def test_overdispersion_does_not_mislead_the_search():
    found = {"poisson": 0, "negative-binomial": 0}
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 300))
        y = rng.poisson(rng.gamma(0.4, 10 * np.exp(X[:, :4] @ [0.5, -0.5, 0.5, -0.5]) / 0.4))
        for family in found:
            found[family] += (FSARegressor(4, family=family).fit(X, y).selected_ < 4).sum()
    assert found["negative-binomial"] >= 36 > found["poisson"]


def test_cross_validation_scores_each_model_by_its_own_density():
    X, y = CASE.X, CASE.y
    search = FSACV(CASE.model(), k=[20, 3], ridge=0, cv=KFold(3)).fit(X, y)
    assert_array_equal(search.selected_, CASE.support)
    train, test = next(KFold(3).split(X))
    scores = search.cv_results_.set_index("k")["split0_test_score"]
    for model in fsa_path(CASE.model(), X[train], y[train], [20, 3, 0]).models:
        own = log_densities(y[test], model.predict(X[test]), model.theta_)
        expected = 2 * (own - stats.poisson.logpmf(y[test], y[test])).mean()
        assert scores[model.k] == pytest.approx(expected, rel=1e-6)


def test_rates_are_refused():
    with pytest.raises(ValueError, match=r"y is 0.5 in row 1, .* needs whole counts"):
        CASE.model(k=1).fit([[1], [2], [4]], [1, 0.5, 3])


def test_the_command_line_fits_scores_and_exports(tmp_path, capsys):
    runtime = pytest.importorskip("onnxruntime")
    data, saved = str(tmp_path / "data.csv"), str(tmp_path / "model.leanfit")
    pd.DataFrame(CASE.X).add_prefix("x").assign(y=CASE.y).to_csv(data, index=False)
    options = ["--model", "fsa-regressor", "--set", "family=negative-binomial", "--set", "k=3"]
    assert main(["fit", data, "--target", "y", *options, "--output", saved]) == 0
    assert "theta" in capsys.readouterr().out
    assert main(["score", saved, data]) == 0
    model = CASE.model().fit(CASE.X, CASE.y)
    fitted = log_densities(CASE.y, model.predict(CASE.X), model.theta_)
    deviance = 2 * np.mean(log_densities(CASE.y, CASE.y, np.inf) - fitted)
    [line] = (each for each in capsys.readouterr().out.splitlines() if "mean deviance" in each)
    assert float(line.split()[2]) == pytest.approx(deviance, rel=1e-3)
    leanfit.export.to_onnx(model, tmp_path / "model.onnx")
    [means] = runtime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": CASE.X})
    assert_allclose(means, model.predict(CASE.X))
