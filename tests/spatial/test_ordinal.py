"""Ordinal items: their spellings and levels, their posterior, and the other interfaces."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import leanfit
from leanfit import Formula, SpatialIFA
from leanfit.datasets import make_survey
from leanfit.spatial import LogNormal, Priors
from leanfit.spatial.data.survey import Survey
from tests.outside import extra_data
from tests.spatial import oracles, surveys
from tests.spatial.test_posterior import assert_same_means, reference

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
DATA, MASK = surveys.ordinal_town()
ITEMS = DATA["items"].astype(float)
BRIEF = {"n_warmup": 30, "n_draws": 10, "n_chains": 1}
# Not in the order of the alphabet.
WORDS = ["never", "hardly", "seldom", "sometimes", "often", "mostly", "always"]


def in_words(column, words=WORDS[:1] + WORDS[2:]):
    return column.map(dict(enumerate(words))).astype(pd.CategoricalDtype(WORDS, ordered=True))


def read(items):
    return Survey.read(items, None, None, None)


@pytest.fixture(scope="module")
def fitted():
    return surveys.ordinal_model(MASK, ITEMS.nunique(), is_spatial=True, n_draws=600).fit(**DATA)


def test_the_posterior_is_that_of_numpyro(fitted):
    table, expected = fitted.summary().table, reference("ordinal")
    assert_same_means(table, expected)
    assert_allclose(table["sd"], expected["sd"], rtol=0.15)
    assert fitted.spatial_pattern_["found"].any()


@pytest.mark.skipif(extra_data() is None, reason="LEANFIT_EXTRA_DATA names no folder with bfi.csv")
def test_the_loadings_of_bfi_are_near_those_of_mirt():
    (items, mask), expected = surveys.personality(), reference("bfi")
    model = SpatialIFA(5, discrimination=mask, n_chains=1, n_warmup=100, n_draws=100).fit(items)
    means = model.posterior_.mean(["chain", "draw"])
    slopes, theirs = means["discrimination"].sum("factor").to_numpy(), expected["loadings"]
    signs = np.sign((slopes * theirs) @ mask.to_numpy())
    # Logistic and probit items differ by more than the Monte Carlo error.
    assert_allclose(slopes / np.hypot(1, slopes) * (mask @ signs), theirs, atol=0.07)
    assert_allclose(
        means["correlation"] * np.outer(signs, signs), expected["correlation"], atol=0.05
    )


def test_thresholds_increase_and_are_padded(fitted):
    cuts, counts = fitted.posterior_["thresholds"], ITEMS.nunique().to_numpy()
    assert cuts.dims == ("chain", "draw", "item", "threshold")
    assert (cuts.notnull() == (np.arange(4) < counts[:, None] - 1)).all()
    assert not (cuts.diff("threshold") <= 0).any()
    assert_allclose(np.nanmedian(cuts, axis=-1), -fitted.posterior_["easiness"], atol=1e-12)
    assert len(fitted.summary("thresholds").table) == (counts - 1)[counts > 2].sum()


def test_a_binary_items_threshold_is_minus_its_easiness(fitted_survey):
    cuts = fitted_survey.fitted_state().posterior.thresholds()
    assert cuts.dims == ("chain", "draw", "item", "threshold")
    assert_array_equal(cuts[..., 0], -fitted_survey.posterior_["easiness"])


def test_intervals_cover_planted_thresholds():
    survey = make_survey(200, n_levels=5)
    model = SpatialIFA(3, discrimination=survey.mask, n_chains=1, n_draws=200)
    model.fit(survey.items, coords=survey.coords, covariates=survey.covariates)
    low, high = model.posterior_["thresholds"].quantile([0.025, 0.975], ["chain", "draw"])
    assert ((low < survey.truth["thresholds"]) & (survey.truth["thresholds"] < high)).mean() > 0.88


def test_neither_the_spelling_nor_an_unused_level_changes_the_draws():
    expected = SpatialIFA(1, **BRIEF).fit(ITEMS).posterior_["thresholds"]
    spellings = [DATA["items"], ITEMS.to_numpy(), ITEMS - 2, 25 * ITEMS, ITEMS.apply(in_words)]
    spellings += [ITEMS.astype("category"), ITEMS + (ITEMS > 1), 4 * ITEMS - 7]
    for items in spellings:
        assert_array_equal(SpatialIFA(1, **BRIEF).fit(items).posterior_["thresholds"], expected)


@pytest.mark.parametrize(("answer", "levels"), [(2, (2, 3)), (5, (4, 5)), (np.nan, (0, 1))])
def test_an_item_that_everyone_answers_alike_gets_a_second_level(answer, levels):
    model = SpatialIFA(1, **BRIEF).fit((ITEMS + 1).assign(alike=answer))
    assert model.levels_["alike"] == levels


def test_a_tight_prior_pins_the_gaps():
    medians = pd.Series(np.linspace(0.5, 1.6, 12), ITEMS.columns)
    model = SpatialIFA(
        1, priors=Priors(gaps=LogNormal(medians[::-1], 1e-4)), n_draws=20, n_chains=1
    )
    gaps = np.diff(model.fit(ITEMS).posterior_["thresholds"])
    assert np.nanmax(np.abs(gaps / medians.to_numpy()[:, None] - 1)) < 1e-3


def test_new_answers_are_read_against_the_training_levels():
    words = in_words(pd.Series([0, 1, 2, 1]), ["hardly", "seldom", "always"])
    survey = read(pd.DataFrame({"a": [1, 2, 5, 5], "b": words, "c": ["no", "yes", "no", None]}))
    new = pd.DataFrame({"c": [True, False, None, True], "a": [3, 4, 6, np.nan], "b": WORDS[::2]})
    expected = [[1, 2, 2, -1], [0, 1, 1, 2], [1, 0, -1, 1]]
    for spelling in new, new.assign(id=range(4)), new[["a", "b", "c"]].to_numpy():
        assert_array_equal(survey.read_answers(spelling), expected)
    for one in {"a": 5, "c": "Yes"}, pd.Series({"c": 1, "a": 5}), [5, None, 1]:
        assert_array_equal(survey.read_answers(one), [[2], [-1], [1]])
    assert_array_equal(survey.read_answers(new["a"]), [expected[0], [-1] * 4, [-1] * 4])


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"a": 99}, "items has 99 in row 0, column 'a', which is outside its levels, 1 to 3"),
        ({"b": "twice"}, "items has 'twice' in row 0, column 'b'. Its levels are 'never'"),
        ({"c": 2}, "items has 2 in row 0, column 'c'"),
        ({"A": 1, "b": "never", "c": 0}, "items lacks 'a', and has 'A'"),
        ([[1, 1]], "items has 2 columns, but the model has 3 items"),
    ],
)
def test_new_answers_that_are_off_the_scale_are_refused(new, message):
    survey = read(
        pd.DataFrame({"a": [1, 2, 3], "b": in_words(pd.Series([0, 1, 1])), "c": [0, 1, 1]})
    )
    with pytest.raises(ValueError, match=message):
        survey.read_answers(new)


def test_a_formula_and_a_model_file_keep_the_levels(tmp_path):
    frame = pd.DataFrame(
        {
            "words": in_words(ITEMS["crowded"]),
            "bands": pd.cut(DATA["covariates"]["wealth"], [-9, -1, 0, 9]),
            "yes": ITEMS["skipped_meals"].map({0: "no", 1: "yes"}),
            "number": ITEMS["dry_tap"] + 1,
        }
    )
    direct = SpatialIFA(1, priors=Priors(gaps=LogNormal(1, 0.5)), **BRIEF).fit(frame)
    leanfit.save(Formula(direct, "words + bands + yes + number ~ 1").fit(frame), tmp_path / "model")
    loaded = leanfit.load(tmp_path / "model")
    xr.testing.assert_equal(loaded.posterior_["thresholds"], direct.posterior_["thresholds"])
    assert loaded.levels_ == direct.levels_
    assert loaded.levels_["words"] == ("never", "seldom", "sometimes", "often")
    survey = loaded.estimator_.fitted_state().survey
    assert_array_equal(survey.read_answers(frame), survey.answers)


def test_arviz_gets_the_likelihood_and_replicates_of_ordinal_answers(fitted):
    tree = fitted.to_arviz(log_likelihood=True, posterior_predictive=True, thin=6)
    assert tree["sample_stats"]["energy"].dims == ("chain", "draw")
    is_given = ITEMS.notna().to_numpy()
    given = ITEMS.to_numpy()[is_given].astype(int)
    draws = {name: each.to_numpy() for name, each in tree["posterior"].items()}
    probabilities = oracles.level_probabilities(draws)[:, :, is_given]
    assert_array_equal(tree["observed_data"]["answers"], given)
    expected = np.log(probabilities[..., range(len(given)), given])
    assert_allclose(tree["log_likelihood"]["answers"], expected, atol=1e-6)
    shares = tree["posterior_predictive"]["answers"].to_numpy()[..., None] == np.arange(5)
    assert_allclose(shares.mean((0, 1)), probabilities.mean((0, 1)), atol=4.5 * 0.5 / 400**0.5)
