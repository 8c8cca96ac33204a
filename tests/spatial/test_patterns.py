"""The range is found on any design, and a spatial pattern is reported only where there is one."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.spatial.distance import pdist

from leanfit import SpatialIFA, load, save
from leanfit.spatial.data.locations import Locations
from leanfit.spatial.model.specification import default_range_prior
from leanfit.spatial.results.autocorrelation import find_patterns, permutation_p_values
from tests.outside import extra_data
from tests.spatial import surveys

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SHORT = {"n_chains": 1, "n_warmup": 100, "n_draws": 100}


def test_a_range_within_distant_towns_is_found():
    rng, intervals = np.random.default_rng(0), []
    for _ in range(5):
        points = surveys.towns(rng)
        model = SpatialIFA(1, n_chains=1, n_draws=400)
        model.fit(surveys.one_factor_answers(points, 200, rng), coords=points)
        intervals.append(np.quantile(model.posterior_["range"], [0.025, 0.5, 0.975]))
    low, median, high = np.transpose(intervals)
    # Calibrated intervals miss twice in five with a probability of 2%.
    assert ((low < 200) & (high > 200)).sum() >= 4
    assert 100 < np.median(median) < 400


def test_the_range_prior_ignores_units_and_repeated_measurements_of_a_house():
    rng = np.random.default_rng(0)
    points = surveys.even(rng)
    towns = surveys.towns(rng)
    twice = np.vstack([points, points + rng.normal(0, 0.1, points.shape)])
    plain, tiny, doubled = (
        default_range_prior(Locations.of(each)) for each in (points, points[::-1] * 1e-6, twice)
    )
    assert_allclose([tiny.median * 1e6, tiny.sd], [plain.median, plain.sd])
    assert_allclose([plain.median, plain.sd], [np.median(pdist(points)) / 4, 0.7])
    assert doubled.median == pytest.approx(plain.median, rel=0.3)
    wide, scaled = (
        default_range_prior(Locations.of(points)) for points in towns * [[[1]], [[1e-6]]]
    )
    assert_allclose([scaled.median * 1e6, scaled.sd], [wide.median, wide.sd])
    assert wide.median * np.exp(-2 * wide.sd) < 200


@pytest.mark.parametrize("place", [surveys.even, surveys.towns, surveys.farms])
def test_p_values_are_uniform_without_a_pattern(place):
    rng = np.random.default_rng(0)
    sites = Locations.of(place(rng))
    # The east varies more than the west, which is no pattern in the factor.
    sds = np.where(sites.points[:, :1] > np.median(sites.points[:, 0]), 3, 1)
    p_values = permutation_p_values(sds * rng.normal(size=(180, 100)), sites, rng)
    assert stats.kstest(p_values, "uniform").pvalue > 0.001
    assert (p_values <= 0.05).sum() <= stats.binom.isf(0.001, 100, 0.05)


@pytest.mark.skipif(extra_data() is None, reason="LEANFIT_EXTRA_DATA names no folder with surveys")
@pytest.mark.parametrize("read", [surveys.birds, surveys.mites])
def test_real_answers_have_a_pattern_only_at_their_own_locations(read):
    data, model = read(), SpatialIFA(1, **SHORT)
    assert "Nearby locations are alike" in repr(model.fit(**data).summary())
    shuffled = np.random.default_rng(0).permutation(data["coords"].to_numpy())
    summary = model.fit(data["items"], coords=shuffled).summary()
    assert "no spatial pattern found" in summary.title
    for text in repr(summary), summary._repr_html_():
        assert "No spatial pattern was found" in text
        assert "Loadings" not in text
        assert "Range" not in text


def test_only_the_factor_without_a_pattern_is_named_also_after_loading(tmp_path):
    rng = np.random.default_rng(0)
    points, mask = surveys.even(rng), np.repeat(np.eye(2), 5, axis=0)
    answers = [surveys.one_factor_answers(points, 300, rng, size, 5) for size in (1, 0)]
    model = SpatialIFA(2, discrimination=mask, **SHORT).fit(np.hstack(answers), coords=points)
    save(model, tmp_path / "model.leanfit")
    loaded = load(tmp_path / "model.leanfit")
    assert_frame_equal(loaded.spatial_pattern_, model.spatial_pattern_)
    assert loaded.spatial_pattern_["found"].tolist() == [True, False]
    assert "No spatial pattern was found in factor 1 " in repr(loaded.summary())
    assert loaded.summary().hidden == {"loadings": ["1, 1"], "range": ["1"]}
    assert "\n1, 1 " in repr(loaded.summary("loadings"))
    assert loaded.predict([[0, 0]]).attrs["no_pattern"] == [1]


def test_discriminations_that_follow_chance_patterns_do_not_bias_the_test():
    rng = np.random.default_rng(0)
    items, points = rng.random((100, 12)) < 0.5, surveys.even(rng, 100)
    model = SpatialIFA(1, **SHORT).fit(items, coords=points)
    state = model.fitted_state()
    posterior, p_values = state.posterior, []
    for weights in rng.normal(size=(3, 1, 1, 12, 1)):
        draws = posterior.draws.assign(discrimination=0 * posterior.draws.discrimination + weights)
        table = find_patterns(
            replace(posterior, draws=draws), state.survey, np.random.default_rng(0)
        )
        p_values.append(table["p_value"].item())
    assert np.ptp(p_values) < 0.02


def test_a_trend_that_a_covariate_explains_is_no_pattern():
    rng = np.random.default_rng(0)
    points = surveys.even(rng)
    east = points[:, :1] / 500 - 1.5
    items = east + 0.5 * rng.normal(size=(180, 1)) > rng.normal(size=(180, 8))
    model = SpatialIFA(1, **SHORT)
    assert model.fit(items, coords=points).spatial_pattern_["found"].all()
    assert not model.fit(items, coords=points, covariates=east).spatial_pattern_["found"].any()


@pytest.mark.parametrize(
    ("items", "points"),
    [
        (np.ones((40, 3)), surveys.even(np.random.default_rng(0), 40)),
        (np.repeat([[1, 1], [0, 0]], 20, axis=0), np.repeat([[0, 0], [1, 1]], 20, axis=0)),
    ],
    ids=["equal answers", "two locations"],
)
def test_data_that_cannot_show_a_pattern_have_a_p_value_of_one(items, points):
    assert SpatialIFA(1, **SHORT).fit(items, coords=points).spatial_pattern_["p_value"].item() == 1
