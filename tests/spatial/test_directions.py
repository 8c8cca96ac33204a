"""Prior means choose the direction of a factor, and no fit's draws switch sign."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from leanfit import SpatialIFA
from leanfit.datasets import make_survey
from leanfit.spatial import LogNormal, Normal, Priors
from leanfit.spatial.results.identification import principal_axis
from tests.outside import extra_data
from tests.spatial.surveys import birds

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SAMPLE = ("chain", "draw")
SURVEY = make_survey(150)
SHORT = {"n_chains": 2, "n_warmup": 100, "n_draws": 150}


def fit(priors=None, is_masked=False):
    mask = SURVEY.mask if is_masked else None
    model = SpatialIFA(3, discrimination=mask, priors=priors, center=True, **SHORT)
    return model.fit(SURVEY.items, coords=SURVEY.coords, covariates=SURVEY.covariates)


@cache
def default(is_masked):
    return fit(is_masked=is_masked)


def mean(model, block):
    return model.posterior_[block].mean(SAMPLE).to_numpy()


def assert_turned(model, other, signs):
    """Check that `model` is the fit `other`, with its factors multiplied by `signs`."""
    for block in "discrimination", "theta", "field":
        assert_allclose(model.posterior_[block], other.posterior_[block] * signs, atol=1e-5)
    for block in "easiness", "range":
        assert_allclose(model.posterior_[block], other.posterior_[block])
    for block in "loadings", "correlation":
        expected = other.posterior_[block] * np.outer(signs, signs)
        assert_allclose(model.posterior_[block], expected, atol=1e-9)


@pytest.mark.skipif(extra_data() is None, reason="LEANFIT_EXTRA_DATA names no folder with surveys")
def test_a_mean_on_one_bird_turns_the_default_fit():
    data = birds()
    prior = Normal(pd.Series({"BLBW": 1}).reindex(data["items"].columns, fill_value=0))
    plain, turned = (
        SpatialIFA(1, priors=Priors(discrimination=each), **SHORT).fit(**data)
        for each in (None, prior)
    )
    assert_turned(turned, plain, [-1])
    # Long runs give about 98%, too near 97.5% for a test of the 95% interval with so few draws.
    assert (turned.posterior_["discrimination"].sel(item="BLBW") > 0).mean() > 0.9


@pytest.mark.parametrize(
    ("is_masked", "size", "n_means"), [(True, -1, 1), (False, -2, 1), (False, -1, 3), (False, 1, 1)]
)
def test_weak_means_on_discriminations_turn_the_default_fit(is_masked, size, n_means):
    means = np.zeros((12, 3))
    means[np.argsort(-mean(default(is_masked), "discrimination")[:, 1])[:n_means], 1] = size
    model = fit(Priors(discrimination=Normal(means)), is_masked)
    assert_turned(model, default(is_masked), [1, np.sign(size), 1])
    assert ("exploratory" in model.summary().title) != is_masked


def test_a_mean_on_an_effect_turns_an_exploratory_fit():
    effects = mean(default(False), "effects")
    is_largest = np.abs(effects) == np.abs(effects).max()
    model = fit(Priors(effects=Normal(-np.sign(effects) * is_largest)))
    assert_turned(model, default(False), np.where(is_largest[:, 0], -1, 1))


def test_one_mean_for_all_factors_leaves_them_free_to_rotate():
    assert_turned(fit(Priors(discrimination=Normal(-1))), default(False), [-1, -1, -1])


def test_means_go_to_the_rotated_factors_that_their_items_measure():
    expected = mean(default(False), "discrimination")[:, [2, 0, 1]]
    purity = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    model = fit(Priors(discrimination=Normal(1.0 * (purity == purity.max(axis=0)))))
    assert_allclose(mean(model, "discrimination"), expected)


def test_strong_means_tell_factors_apart_without_a_mask():
    model = fit(Priors(discrimination=Normal(SURVEY.truth["discrimination"], 0.2)))
    assert "confirmatory" in model.summary().title
    assert_allclose(mean(model, "discrimination"), SURVEY.truth["discrimination"], atol=0.3)


def test_means_that_stay_in_the_prior_leave_one_sign():
    items = SURVEY.items.iloc[:, :4].assign(unasked=np.nan)
    prior = Normal([-0.1, -0.1, 0, 0, 0.05], [1, 1, 1, 1, 0.5])
    draws = SpatialIFA(1, priors=Priors(discrimination=prior), **SHORT).fit(items).posterior_
    assert (draws["discrimination"][:, :, :4].sum("item") < 0).all()


def test_a_narrow_prior_on_an_effect_keeps_its_sign_where_the_answers_say_nothing():
    model = SpatialIFA(1, priors=Priors(effects=Normal(-0.5, 0.05)), **SHORT)
    model.fit(np.full((150, 3), np.nan), covariates=SURVEY.covariates)
    assert_allclose(model.posterior_["effects"], -0.5, atol=0.25)
    assert "switch sign" not in repr(model.summary())


def fit_opposed(**priors):
    """Fit two factors whose items move against each other over one process."""
    rng, mask = np.random.default_rng(0), np.repeat(np.eye(2), 4, axis=0)
    factors = SURVEY.truth["theta"][:, :1] + 0.5 * rng.normal(size=(150, 2))
    items = factors @ (mask * [1.2, -1.2]).T > rng.normal(size=(150, 8))
    model = SpatialIFA(2, discrimination=mask, loadings=[1, 1], priors=Priors(**priors), **SHORT)
    return model.fit(items, coords=SURVEY.coords)


@pytest.mark.parametrize(
    ("means", "signs"),
    [
        ([0, 0, 0, 0, 0, 0, 0, 0], [1, 1]),
        ([0, 0, 0, 0, -1, 0, 0, 0], [1, -1]),
        ([-1, 0, 0, 0, -1, 0, 0, 0], [-1, -1]),
        ([1, 1, 1, 1, 1, 1, 1, 1], [1, 1]),
    ],
)
def test_factors_that_share_a_process_each_take_their_own_direction(means, signs):
    prior = Normal(np.repeat(np.eye(2), 4, axis=0) * np.array(means)[:, None])
    model = fit_opposed(discrimination=prior)
    assert (np.sign(model.posterior_["discrimination"].sum("item")) == signs).all()
    assert (np.sign(model.posterior_["loadings"][..., 0]) == [1, -np.prod(signs)]).all()
    surface = model.predict(residual=False).mean(SAMPLE) * signs * [1, -1]
    assert np.corrcoef(surface.T, SURVEY.truth["theta"][:, 0])[2, :2].min() > 0.6


def test_narrow_means_and_a_prior_on_the_loadings_hold_the_directions():
    model = fit_opposed(discrimination=Normal(1, 0.1), loadings=LogNormal(0.8, 0.4))
    assert (model.posterior_["loadings"] > 0).all()


def test_draws_that_switch_sign_have_not_converged(fitted_survey):
    state = fitted_survey.fitted_state()
    posterior, rng = state.posterior, np.random.default_rng(0)
    signs = np.ones((4, posterior.draws.sizes["draw"], 3))
    signs[..., 1] = rng.choice([1, -1], signs.shape[:2], p=[0.7, 0.3])
    mixed = posterior.draws["discrimination"] * xr.DataArray(signs, dims=(*SAMPLE, "factor"))
    posterior = replace(posterior, draws=posterior.draws.assign(discrimination=mixed))
    model = SpatialIFA(3).restore_state(replace(state, posterior=posterior))
    assert_array_equal([fitted_survey.converged_, model.converged_], [True, False])
    assert "factor 'water' switch sign" in repr(model.summary())


@pytest.mark.parametrize("shape", [(30, 4), (4, 30), (1, 3), (3, 1)])
def test_the_principal_axis_is_the_first_right_singular_vector(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    axis = principal_axis(rows)
    assert abs(axis @ np.linalg.svd(rows)[2][0]) == pytest.approx(np.linalg.norm(axis))
