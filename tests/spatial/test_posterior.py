"""Whole fits, against reference posteriors, calibration, planted truth and invariances."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from leanfit import SpatialIFA
from leanfit.datasets import make_survey
from leanfit.spatial import LKJ, LogNormal, Normal, Priors
from leanfit.spatial.sampler import hamiltonian
from tests.outside import extra_data
from tests.spatial.oracles import SETTINGS, calibration_ranks, uniformity
from tests.spatial.surveys import NESTED_MASK, ipixuna, nested_town, reference_model, town

needs_ipixuna = pytest.mark.skipif(
    extra_data() is None, reason="LEANFIT_EXTRA_DATA names no folder with ipixuna.csv"
)
may_be_short = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def reference(name):
    return json.loads((Path(__file__).parents[1] / "reference" / f"{name}.json").read_text())


def assert_same_means(table, expected):
    errors = np.hypot(table["mcse_mean"], np.array(expected["mcse_mean"]))
    assert (np.abs(table["mean"] - np.array(expected["mean"])) / errors).max() < 4.5


def test_the_lsat_posterior_is_that_of_quadrature():
    lsat = reference("lsat")
    items = np.repeat(np.array(list(map(list, lsat["patterns"])), int), lsat["counts"], axis=0)
    table = SpatialIFA(1, priors=Priors(easiness=Normal(0, 1))).fit(items).summary().table
    assert_same_means(table, lsat)
    assert_allclose(table["sd"], lsat["sd"], rtol=0.15)


@needs_ipixuna
def test_the_ipixuna_posterior_is_that_of_numpyro():
    model, expected = reference_model().fit(**ipixuna()), reference("ipixuna")
    table = pd.concat([model.summary().table, model.summary("theta").table])
    assert_same_means(table, expected)
    assert_allclose(table["sd"], expected["sd"], rtol=0.15)


@needs_ipixuna
def test_the_integrator_of_large_surveys_gives_that_posterior_too(monkeypatch):
    monkeypatch.setattr(hamiltonian, "_FOURTH_ORDER_FROM", 0)
    test_the_ipixuna_posterior_is_that_of_numpyro()


@needs_ipixuna
@pytest.mark.parametrize("mask", [NESTED_MASK, None], ids=["confirmatory", "exploratory"])
def test_the_defaults_converge_on_ipixuna(mask):
    assert SpatialIFA(3, discrimination=mask).fit(**ipixuna()).converged_


# Villages are slow to fit, so the benchmark spatial_calibration covers their other settings.
@pytest.mark.parametrize(
    "name", sorted(SETTINGS.keys() - {"villages, exploratory", "villages, one item"})
)
def test_the_truth_ranks_uniformly_among_the_draws(name):
    ranks = [calibration_ranks(SETTINGS[name], seed, thin=2) for seed in range(40)]
    p_values = uniformity(ranks, n_bins=4)
    assert p_values.min() * len(p_values) > 0.002


def test_intervals_cover_a_planted_truth(fitted_survey, survey):
    table = fitted_survey.summary(["c", "A", "B", "T", "phi", "Corr", "theta"]).table
    truth = survey.truth
    expected = [
        truth["easiness"],
        truth["discrimination"][survey.mask > 0],
        truth["effects"],
        truth["loadings"].diagonal(),
        truth["range"],
        truth["correlation"][np.tril_indices(3, -1)],
        truth["theta"],
    ]
    values = np.concatenate(list(map(np.ravel, expected)))
    assert ((table["q2.5"] < values) & (values < table["q97.5"])).mean() > 0.88
    assert np.corrcoef(table["mean"][-360:], values[-360:])[0, 1] > 0.7


def test_steps_are_well_spent(fitted_survey):
    # A wrong metric or whitening leaves every answer right, and only makes sampling slow.
    effective = fitted_survey.summary().table["ess_bulk"].min()
    assert fitted_survey.sample_stats_["n_steps"].sum() / effective < 200


@pytest.mark.parametrize("is_spatial", [True, False])
def test_an_exploratory_fit_converges_to_the_planted_structure(is_spatial):
    survey = make_survey(300)
    model = SpatialIFA(3).fit(survey.items, coords=survey.coords if is_spatial else None)
    found, truth = model.posterior_["discrimination"].mean(["chain", "draw"]), survey.truth
    cosines = np.corrcoef(found.T, truth["discrimination"].T)[:3, 3:]
    assert sorted(cosines.argmax(axis=1)) == [0, 1, 2]
    assert cosines.max(axis=1).min() > 0.9
    assert "geomin" in repr(model.summary())


def test_nested_factors_converge_without_coordinates():
    data, mask = nested_town(500, seed=0)
    assert SpatialIFA(3, discrimination=mask).fit(data["items"]).converged_


@may_be_short
def test_a_tight_prior_pins_each_block_in_the_users_units():
    (data, mask), tight = town(60, seed=0), 1e-4
    data["covariates"] = data["covariates"] * 1000
    priors = Priors(
        easiness=Normal(np.arange(12) / 10, tight),
        discrimination=Normal(-0.7, tight),
        effects=Normal([[0.002], [0], [-0.001]], tight / 1000),
        loadings=LogNormal(1.7, tight),
        range=LogNormal([40, 400, 4000], tight),
        correlation=LKJ(1e8),
    )
    model = SpatialIFA(3, discrimination=mask, priors=priors, n_draws=100, n_chains=2)
    posterior = model.fit(**data).posterior_
    expected = {
        "easiness": np.arange(12) / 10,
        "discrimination": -0.7 * mask,
        "loadings": 1.7 * np.eye(3),
        "range": [40, 400, 4000],
        "correlation": np.eye(3),
    }
    for name, value in expected.items():
        assert_allclose(posterior[name], np.broadcast_to(value, posterior[name].shape), 1e-3, 1e-3)
    assert_allclose(posterior["effects"].mean(["chain", "draw"]), priors.effects.mean, atol=1e-7)
    assert posterior["easiness"].std(["chain", "draw"]).median() == pytest.approx(tight, rel=0.3)


def test_starting_values_do_not_matter(fitted_survey, survey):
    initial = {
        "easiness": 5,
        "A": -3,
        "effects": 4,
        "T": 9,
        "phi": [1, 1e3, 1e5],
        "correlation": 0.95 + 0.05 * np.eye(3),
        "theta": -2,
    }
    model = clone(fitted_survey).set_params(initial=initial, n_draws=2000)
    model.fit(survey.items, coords=survey.coords, covariates=survey.covariates)
    assert_same_means(model.summary().table, fitted_survey.summary().table)


@may_be_short
def test_starting_values_are_used(survey):
    model = SpatialIFA(1, initial={"range": 3e4}, n_warmup=0, n_draws=1, n_chains=1)
    unset = clone(model).set_params(initial=None)
    ranges = [
        each.fit(survey.items, coords=survey.coords).posterior_["range"] for each in (model, unset)
    ]
    assert ranges[0].item() > 3 * ranges[1].item()


def test_units_origins_and_order_change_nothing(fitted_survey, survey):
    rows = np.random.default_rng(0).permutation(120)
    model = clone(fitted_survey).fit(
        survey.items.iloc[rows, ::-1],
        coords=survey.coords.iloc[rows, ::-1] / 1000 + 5e3,
        covariates=survey.covariates.iloc[rows] * 1e4 + 1e9,
    )
    expected = fitted_survey.summary(["c", "A", "B", "T", "phi", "Corr", "theta"]).table
    table = model.summary(["c", "A", "B", "T", "phi", "Corr", "theta"]).table.loc[expected.index]
    table[table.index.str.startswith("range")] *= 1000
    table[table.index.str.startswith("effects")] *= 1e4
    assert_same_means(table, expected)


@may_be_short
def test_the_seed_fixes_the_draws_on_any_number_of_threads(survey):
    def draws(**options):
        model = SpatialIFA(2, n_warmup=30, n_draws=20, **options)
        return model.fit(survey.items, coords=survey.coords).posterior_

    xr.testing.assert_identical(draws(n_jobs=1), draws(n_jobs=2))
    assert not draws(random_state=1).equals(draws())


@may_be_short
def test_thinning_keeps_every_third_iteration(survey):
    every, third = (
        SpatialIFA(1, n_warmup=30, n_draws=30 // thin, thin=thin).fit(survey.items)
        for thin in (1, 3)
    )
    assert_array_equal(every.posterior_["easiness"][:, 2::3], third.posterior_["easiness"])
