"""Sampling in rounds until the chains converge, and the warning when they do not."""

import pickle
import re

import pytest
import xarray as xr
from sklearn.exceptions import ConvergenceWarning

from leanfit import SpatialIFA
from leanfit.datasets import make_survey
from leanfit.spatial import fitting
from leanfit.spatial.model import options
from leanfit.spatial.sampler import rounds

ITEMS = make_survey(60, n_levels=3).items.iloc[:, :4]
may_be_short = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def short_rounds(monkeypatch):
    """Rounds that are too short to converge, and that fill the memory for draws twice."""
    monkeypatch.setattr(options, "_ROUND_ENDS", (6, 10, 16, 20, 32, 40))
    monkeypatch.setattr(options, "_MOST_KEPT", 10)


@may_be_short
def test_sampling_stops_after_the_first_round_that_converges():
    model = SpatialIFA(1, n_chains=2).fit(ITEMS)
    n_draws = model.posterior_.sizes["draw"]
    assert model.converged_
    ends = options._ROUND_ENDS
    assert n_draws in ends[1:]
    shorter = SpatialIFA(1, n_chains=2, n_draws=ends[ends.index(n_draws) - 1]).fit(ITEMS)
    assert not shorter.converged_
    whole = SpatialIFA(1, n_chains=2, n_draws=n_draws).fit(ITEMS)
    xr.testing.assert_identical(model.posterior_, whole.posterior_)


@may_be_short
@pytest.mark.usefixtures("short_rounds")
@pytest.mark.parametrize(("n_jobs", "thin", "is_remote"), [(1, 1, 0), (2, 3, 0), (2, 1, 1)])
def test_rounds_to_the_cap_give_the_draws_of_one_thinned_run(monkeypatch, n_jobs, thin, is_remote):
    def through_pickles(function, items, _):
        for item in items:
            yield pickle.loads(pickle.dumps(function(pickle.loads(pickle.dumps(item)))))

    with monkeypatch.context() as patch:
        patch.setattr(rounds, "has_cluster", lambda _: is_remote)
        patch.setattr(rounds, "spread_map", through_pickles)
        model = SpatialIFA(2, n_warmup=20, thin=thin, n_jobs=n_jobs).fit(ITEMS)
    whole = SpatialIFA(2, n_warmup=20, n_draws=10, thin=4 * thin, n_jobs=1).fit(ITEMS)
    xr.testing.assert_identical(model.posterior_, whole.posterior_)
    xr.testing.assert_allclose(model.sample_stats_, whole.sample_stats_)


@may_be_short
def test_an_explicit_number_of_draws_is_obeyed(monkeypatch):
    monkeypatch.setattr(fitting, "_has_converged", lambda _: True)
    assert SpatialIFA(1, n_chains=1, n_draws=320).fit(ITEMS).posterior_.sizes["draw"] == 320


def test_a_near_miss_gets_a_mild_warning_whose_advice_works():
    with pytest.warns(ConvergenceWarning, match="a little short.* has only .* effective") as caught:
        SpatialIFA(1, n_draws=150).fit(ITEMS)
    [advised] = re.findall(r"Try n_draws=(\d+)", str(caught[0].message))
    assert SpatialIFA(1, n_draws=int(advised)).fit(ITEMS).converged_
