"""Summaries, warnings, progress and the tree for ArviZ."""

import pickle

import numpy as np
import pandas as pd
import pytest
from arviz_stats import compare
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from leanfit import SpatialIFA
from leanfit.spatial.results.convergence import failed_checks
from leanfit.spatial.results.diagnostics import describe
from tests.spatial.oracles import linear_predictors


def test_a_summary_describes_the_chosen_draws(fitted_survey):
    table = fitted_survey.summary("phi", burnin=200, thin=2).table
    assert table.index.tolist() == ["range[food]", "range[water]", "range[housing]"]
    draws = fitted_survey.posterior_["range"].sel(process="water").to_numpy()[:, 200::2]
    median = np.median(draws)
    expected = [draws.mean(), median, draws.std(ddof=1), 1.4826 * np.median(abs(draws - median))]
    expected += [*np.quantile(draws, [0.025, 0.975]), array_stats.mcse(draws)]
    assert_allclose(table.loc["range[water]"][:7], expected, rtol=1e-5)


def test_only_estimated_entries_are_listed(fitted_survey):
    summary = fitted_survey.summary()
    assert [len(table) for table in summary.tables.values()] == [12, 14, 3, 3, 3, 3]
    assert "The chains converged" in repr(summary)
    with pytest.raises(ValueError, match="select has the name 'rho'"):
        fitted_survey.summary("rho")
    count = fitted_survey.posterior_.sizes["draw"]
    with pytest.raises(ValueError, match=f"burnin is {count}, but each chain has only {count}"):
        fitted_survey.summary(burnin=count)


@pytest.mark.parametrize("n_draws", [1, 50])
def test_a_short_run_warns_and_says_so_in_its_summary(survey, n_draws):
    with pytest.warns(ConvergenceWarning, match="cannot be trusted"):
        model = SpatialIFA(1, n_draws=n_draws, n_chains=1).fit(survey.items.add_prefix("<b>"))
    assert not model.converged_
    assert "cannot be trusted" in repr(model.summary("c"))
    assert "<b>" not in model.summary()._repr_html_()
    with pytest.raises(ValueError, match="this model estimates easiness, discrimination, theta"):
        model.summary("range")


def test_each_kind_of_trouble_is_named():
    rng, calm = np.random.default_rng(0), np.zeros(4000, bool)
    noise = rng.normal(size=(1, 4, 1000))
    assert failed_checks(describe(["a"], noise), calm) == []
    assert describe(["a"], noise.repeat(4, axis=2))["ess_bulk"].item() == pytest.approx(4000, 0.1)
    apart, drifting = noise + np.arange(4)[:, None], noise[:, :1] + np.linspace(0, 3, 1000)
    for values in apart, drifting:
        assert "the chains disagree" in failed_checks(describe(["a"], values), calm)[0].message
    assert "effective draws" in failed_checks(describe(["a"], noise[..., :50]), calm)[-1].message
    assert "divergence" in failed_checks(describe(["a"], noise), np.arange(4000) < 50)[0].message


def test_arviz_gets_the_likelihood_and_replicates_of_each_given_answer(fitted_survey, survey):
    tree = fitted_survey.to_arviz(log_likelihood=True, posterior_predictive=True, thin=4)
    items = survey.items.to_numpy(float, na_value=np.nan)
    is_given = ~np.isnan(items)
    link = linear_predictors({name: each.to_numpy() for name, each in tree["posterior"].items()})[
        :, :, is_given
    ]
    assert_array_equal(tree["observed_data"]["answers"], items[is_given])
    expected = stats.bernoulli.logpmf(items[is_given], stats.norm.cdf(link))
    assert_allclose(tree["log_likelihood"]["answers"], expected, atol=1e-6)
    shares = tree["posterior_predictive"]["answers"].mean(["chain", "draw"])
    assert_allclose(shares, stats.norm.cdf(link).mean(axis=(0, 1)), atol=4.5 * 0.5 / 1000**0.5)
    assert set(fitted_survey.to_arviz().children) == {"posterior", "sample_stats", "observed_data"}


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_prefers_the_true_number_of_factors(fitted_survey, survey):
    single = SpatialIFA(1).fit(survey.items, coords=survey.coords, covariates=survey.covariates)
    models = {"one": single, "three": fitted_survey}
    trees = {name: model.to_arviz(log_likelihood=True, thin=4) for name, model in models.items()}
    assert compare(trees).index[0] == "three"


def test_a_model_survives_pickling_and_an_unfitted_one_says_so(fitted_survey):
    copy = pickle.loads(pickle.dumps(fitted_survey))
    assert_array_equal(copy.predict([[1, 2]], 0), fitted_survey.predict([[1, 2]], 0))
    with pytest.raises(NotFittedError):
        SpatialIFA(1).summary()


@pytest.mark.parametrize(
    ("rhats", "is_trusted"),
    [([1.015] + [1] * 98, False), ([1.015] + [1] * 99, True), ([1.02] + [1] * 999, False)],
)
def test_only_one_r_hat_in_a_hundred_may_be_slightly_high(rhats, is_trusted):
    table = pd.DataFrame({"rhat": rhats, "ess_bulk": 500, "ess_tail": 500})
    assert (failed_checks(table, np.zeros(1, bool)) == []) == is_trusted
