"""Rotations, directions and the standardised pattern."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from leanfit import SpatialIFA
from leanfit.datasets import make_survey
from leanfit.spatial import Normal, Priors
from leanfit.spatial.results.rotation import ROTATIONS
from tests.spatial import questionnaires as planted

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SAMPLE = ("chain", "draw")
SHORT = {"n_chains": 1, "n_warmup": 80, "n_draws": 100}
SURVEY = make_survey(150)
REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "rotation.json").read_text())


@cache
def town(rotation):
    model = SpatialIFA(3, rotation=rotation, **SHORT)
    return model.fit(SURVEY.items, coords=SURVEY.coords, covariates=SURVEY.covariates)


@cache
def correlated():
    rng = np.random.default_rng(0)
    loadings = planted.simple_pattern(rng, [6, 6])
    items, theta = planted.questionnaire(rng, 1500, loadings, planted.equal_correlations(2, 0.6))
    return items, theta, loadings


@pytest.mark.parametrize("name", ["geomin", "oblimin", "varimax"])
def test_a_criterion_gives_the_loadings_of_r(name):
    loadings, expected = np.array(REFERENCE["unrotated"]), np.array(REFERENCE[name]["loadings"])
    R = ROTATIONS[name](loadings)
    R = planted.matched(loadings @ np.linalg.inv(R), expected).T @ R
    assert_allclose(loadings @ np.linalg.inv(R), expected, atol=1e-4)
    assert_allclose(R @ R.T, REFERENCE[name]["correlation"], atol=1e-4)


def invariants(model):
    """Return what each block adds to the items' latent responses, or to their covariance."""
    draws = {name: each.to_numpy() for name, each in model.posterior_.items()}
    A, T = draws["discrimination"], draws["loadings"]
    surface = model.predict(SURVEY.coords[:5], {"wealth": 1}, residual=False).to_numpy()
    return {
        "theta": draws["theta"] @ A.mT,
        "effects": A @ draws["effects"],
        "field": draws["field"] @ (A @ T).mT,
        "range": A @ T * draws["range"][..., None, :] / 1000 @ (A @ T).mT,
        "correlation": A @ draws["correlation"] @ A.mT,
        "prediction": surface @ A.mT,
        "communality": model.summary()["pattern"]["communality"],
    }


@pytest.mark.parametrize("rotation", ["geomin", "oblimin", "principal"])
def test_a_rotation_changes_no_block_in_what_it_says_of_the_items(rotation):
    model, other = town(rotation), town("varimax")
    for name, values in invariants(model).items():
        assert_allclose(values, invariants(other)[name], atol=1e-4, err_msg=name)
    assert f"one {rotation} solution" in repr(model.summary())
    new = SURVEY.items, SURVEY.coords + 20, SURVEY.covariates
    assert model.score(*new) == pytest.approx(other.score(*new), abs=0.03)


def test_principal_axes_are_uncorrelated_and_in_order():
    summary = town("principal").summary()
    assert_allclose(summary["factor correlations"], np.eye(3), atol=0.05)
    loadings = summary["pattern"].to_numpy()[:, :3]
    products = loadings.T @ loadings
    assert_allclose(products, np.diag(np.sort(products.diagonal())[::-1]), atol=0.05)


def test_the_default_recovers_correlated_factors_and_their_reliability():
    items, theta, loadings = correlated()
    model = SpatialIFA(2, **SHORT).fit(items)
    summary = model.summary()
    signs = planted.matched(summary["pattern"][[0, 1]], loadings)
    assert_allclose(summary["pattern"][[0, 1]] @ signs, loadings, atol=0.15)
    assert (signs.T @ summary["factor correlations"].to_numpy() @ signs)[0, 1] == pytest.approx(
        0.6, abs=0.1
    )
    assert summary["correlation"]["sd"].item() > 0.01
    scores = model.posterior_["theta"].mean(SAMPLE).to_numpy() @ signs
    actual = np.corrcoef(scores.T, theta.T).diagonal(2) ** 2
    assert_allclose(summary["factors"]["reliability"] @ np.abs(signs), actual, atol=0.03)
    total = summary["factors"]["explained_variance"].sum()
    assert total == pytest.approx((loadings**2).sum(axis=1).mean(), abs=0.03)


@pytest.mark.parametrize("scale", [0.3, 3])
def test_the_pattern_allows_for_the_scale_of_the_factors(scale):
    items, _, loadings = correlated()
    model = SpatialIFA(1, residual_sd=scale, priors=Priors(discrimination=Normal(0, 9)), **SHORT)
    summary = model.fit(items.iloc[:, :6]).summary()
    assert_allclose(
        summary["pattern"][0], loadings[:6, 0] * np.sign(loadings[:6, 0].sum()), atol=0.08
    )
    assert summary["factors"]["sd"].item() == pytest.approx(scale, rel=0.05)
    assert summary.title.startswith("SpatialIFA (one factor, not spatial)")


def test_the_pattern_counts_the_variance_that_covariates_explain():
    items, theta, loadings = correlated()
    covariate = theta[:, 0] + np.random.default_rng(1).normal(0, 0.6, len(theta))
    summary = SpatialIFA(1, **SHORT).fit(items.iloc[:, :6], covariates=covariate).summary()
    assert_allclose(
        summary["pattern"][0], loadings[:6, 0] * np.sign(loadings[:6, 0].sum()), atol=0.08
    )
    assert summary["factors"]["sd"].item() > 1.5


def test_a_long_pattern_is_printed_whole():
    items = np.random.default_rng(0).integers(3, size=(30, 25))
    summary = SpatialIFA(1, n_warmup=10, n_draws=10).fit(items).summary()
    assert repr(summary).split("Pattern\n")[1].split("\n\n")[0].count("\n") == 25


@pytest.mark.parametrize("rotation", ROTATIONS)
@pytest.mark.parametrize("shape", [(1, 4), (20, 1), (20, 2)])
def test_more_factors_than_the_answers_can_hold_still_give_numbers(rotation, shape):
    items = np.random.default_rng(0).integers(2, size=shape)
    model = SpatialIFA(3, rotation=rotation, n_chains=1, n_warmup=20, n_draws=10).fit(items)
    # An item that all answer alike has no loading.
    varies = np.ptp(items, axis=0) > 0
    assert np.isfinite(model.summary()["pattern"]).all(axis=1).tolist() == varies.tolist()
    assert np.isfinite(model.transform(items)).all()


@pytest.mark.parametrize(
    ("direction", "sign"),
    [("eats_fresh_fruit", -1), (["skipped_meals"], 1), ({"skipped_meals": -1}, -1)],
)
def test_an_item_sets_the_direction_of_one_factor(direction, sign):
    plain, turned = (
        SpatialIFA(1, direction=each, **SHORT).fit(SURVEY.items.iloc[:, :4])
        for each in (None, direction)
    )
    assert_allclose(turned.posterior_["theta"], sign * plain.posterior_["theta"])
    rising, _, falling = turned.summary().notes[0].partition("falls with")
    assert "'skipped_meals'" in (falling if sign < 0 else rising)


def test_an_item_turns_the_rotated_factor_that_it_measures():
    plain = town("geomin")
    model = SpatialIFA(3, direction={"leaking_roof": -1}, **SHORT)
    model.fit(SURVEY.items, coords=SURVEY.coords, covariates=SURVEY.covariates)
    own = plain.summary()["pattern"].loc["leaking_roof"].to_numpy()[:3]
    signs = np.where(own == own.max(), -1, 1)
    assert_allclose(model.posterior_["theta"], plain.posterior_["theta"] * signs, atol=1e-5)
    for name, values in invariants(model).items():
        assert_allclose(values, invariants(plain)[name], atol=1e-4, err_msg=name)


def test_directions_that_contradict_each_other_warn():
    model = SpatialIFA(1, direction=["skipped_meals", "ran_out_of_food", "eats_fresh_fruit"])
    with pytest.warns(UserWarning, match="direction does not hold for 'eats_fresh_fruit':"):
        model.set_params(**SHORT).fit(SURVEY.items.iloc[:, :4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rotation": "promax"}, "rotation must be one of 'auto', 'geomin'"),
        ({"rotation": "varimax", "discrimination": SURVEY.mask}, "they cannot rotate"),
        ({"direction": "dry_taps"}, "no item. Did you mean 'dry_tap'"),
        ({"direction": {"dry_tap": 0}}, "the sign 0. Use 1 or -1"),
        ({"direction": "dry_tap", "priors": Priors(discrimination=Normal(1))}, "already choose"),
    ],
)
def test_an_option_that_cannot_be_followed_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        SpatialIFA(3, **options).fit(SURVEY.items)
