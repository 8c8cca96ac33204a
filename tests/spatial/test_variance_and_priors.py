"""The summary's shares of each factor's variance, and its table of priors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.discrete.discrete_model import Probit

from leanfit import SpatialIFA, load, save
from leanfit.datasets import make_survey
from leanfit.spatial import LKJ, LogNormal, Normal, Priors
from tests.storage.examples import FILES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SHORT = {"n_chains": 1, "n_warmup": 20, "n_draws": 10}


def test_shares_are_those_of_the_terms_of_each_draw(survey):
    model = SpatialIFA(2, **SHORT).fit(
        survey.items, coords=survey.coords, covariates=survey.covariates
    )
    surface, space = model.predict(residual=False), model.predict(covariates=0, residual=False)
    terms = surface - space, space, model.predict() - surface
    variances = np.array([each.var("site") for each in terms])
    shares = model.summary()["variance shares"]
    assert shares.columns.tolist() == ["covariates", "space", "respondent"]
    assert_allclose(shares.T, (variances / variances.sum(axis=0)).mean(axis=(1, 2)), atol=1e-5)
    assert "Variance shares" not in repr(SpatialIFA(1, **SHORT).fit(survey.items).summary())


def test_shares_recover_planted_villages():
    survey = make_survey(600, n_villages=150, location_sd=1)
    model = SpatialIFA(3, discrimination=survey.mask, n_chains=1, n_warmup=100, n_draws=100)
    model.fit(survey.items, coords=survey.coords, covariates=survey.covariates)
    planted = np.array([(survey.truth["effects"] ** 2).mean(), 0.8**2, 1, 0.5**2])
    shares = model.summary()["variance shares"].mean()
    assert shares.index.tolist() == ["covariates", "space", "location", "respondent"]
    assert_allclose(shares, planted / planted.sum(), atol=0.12)
    assert "\nLocation sd\n" in repr(model.summary())


def test_shares_that_follow_the_priors_are_marked(survey):
    mask = pd.DataFrame({"many": [1, 1, 1, 0], "one": [0, 0, 0, 1]}, survey.items.columns[:4])
    model = SpatialIFA(2, discrimination=mask, **SHORT)
    summary = model.fit(survey.items[mask.index], covariates=survey.covariates).summary()
    lines = repr(summary).split("Variance shares\n")[1].splitlines()[1:3]
    assert ["from the priors" in line for line in lines] == [False, True]
    assert "No respondent answered two items of factor 'one'" in repr(summary)


def test_the_total_effect_on_one_item_is_the_probit_regressions_whatever_the_prior():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 1))
    answers = 0.6 * x > rng.normal(size=x.shape)
    probit = Probit(answers, np.column_stack([x, np.ones(500)])).fit(disp=False)
    on_factor = []
    for mean in 0.5, 3:
        priors = Priors(discrimination=Normal(mean, 0.1))
        model = SpatialIFA(1, priors=priors, n_chains=1, n_warmup=100, n_draws=300)
        summary = model.fit(answers, covariates=x).summary()
        [(total, sd)] = summary["total effects"][["mean", "sd"]].to_numpy()
        assert total == pytest.approx(probit.params[0], abs=probit.bse[0] / 2)
        assert sd == pytest.approx(probit.bse[0], rel=0.25)
        on_factor.append(summary["effects"]["mean"].item())
    assert on_factor[0] > 1.5 * on_factor[1]


def test_the_priors_are_those_that_were_used_in_the_users_units(tmp_path):
    survey = make_survey(60, n_levels=[2, 4] * 6, n_villages=20)
    means = 0 * survey.mask
    means.loc["dry_tap", "water"], means.loc["crowded", "housing"] = 3, 1
    priors = Priors(
        discrimination=Normal(means), range=LogNormal([90, 1500, 7], 0.4), correlation=LKJ(1)
    )
    model = SpatialIFA(3, discrimination=survey.mask, priors=priors, item_effects="b", **SHORT)
    b = np.resize([0, 8], 60)
    model.fit(survey.items, coords=survey.coords, covariates=survey.covariates.assign(b=b))
    assert model.summary()["priors"]["prior"].to_dict() == {
        "easiness": "Normal(0, 1.5)",
        "gaps": "LogNormal(1, 1)",
        "discrimination[dry_tap]": "Normal(3, 1)",
        # The weak mean for "crowded" only chooses a sign.
        "discrimination, all others": "Normal(0, 1)",
        "effects[wealth]": "Normal(0, 1)",
        "effects[b]": "Normal(0, 0.25)",
        "item_effects": "t(2) * item_effect_sd",
        "item_effect_sd": "LogNormal(0.05, 1)",
        "loadings": "LogNormal(0.8, 0.4)",
        "range[food]": "LogNormal(90, 0.4)",
        "range[water]": "LogNormal(1500, 0.4)",
        "range[housing]": "LogNormal(7, 0.4)",
        "location_sd": "LogNormal(0.25, 1)",
        "correlation": "LKJ(1)",
        "residual_sd": "fixed at 0.5",
    }
    save(model, tmp_path / "model.leanfit")
    loaded = load(tmp_path / "model.leanfit").set_params(priors=None)
    pd.testing.assert_frame_equal(loaded.summary()["priors"], model.summary()["priors"])


def test_a_file_of_format_1_claims_no_priors():
    assert "Priors" not in repr(load(FILES / "1" / "spatial-ifa.leanfit").summary())
