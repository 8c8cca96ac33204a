"""The colour scales, fading and marks of maps, read back from their artists."""

from functools import cache

import geopandas
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from leanfit import SpatialIFA, plot
from leanfit.datasets import make_survey
from leanfit.spatial import make_grid

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SAMPLE = ("chain", "draw")
SHORT = {"n_chains": 1, "n_warmup": 40, "n_draws": 40}


@cache
def graded():
    survey = make_survey(80, n_levels=[2, 5] * 6)
    items = (survey.items.iloc[:, :3] + np.array([0, 1, 0])).add_prefix("$^")
    return SpatialIFA(1, **SHORT).fit(items, coords=survey.coords)


def scale(panel):
    return panel.collections[0].get_clim()


def test_a_probability_is_drawn_from_0_to_1_and_fades_far_from_the_survey(fitted_survey, survey):
    grid = make_grid(survey.coords, 12, buffer=2000)
    draws = fitted_survey.predict_items(grid, 0, items="dry_tap")
    [panel] = plot.factor_map(draws, sites=survey.coords)
    cells, marks = panel.collections
    assert (panel.get_title(), scale(panel), cells.cmap.name) == ("dry_tap", (0, 1), "viridis")
    assert_allclose(cells.get_array(), draws.mean(SAMPLE)[:, 0], atol=1e-5)
    assert_array_equal(marks.get_offsets(), np.unique(survey.coords, axis=0))
    distances = np.hypot(*(grid - [900, 650]).T)
    assert cells.get_alpha()[distances < 500].mean() > 0.8
    assert cells.get_alpha()[distances > 2500].mean() < 0.3
    for options in {"fade": False}, {"statistic": "sd"}:
        assert plot.factor_map(draws.isel(item=0), **options)[0].collections[0].get_alpha() is None


@pytest.mark.parametrize("statistic", ["mean", "sd", "q97.5"])
def test_a_summary_gives_the_map_of_the_draws(statistic):
    whole, summary = (
        plot.factor_map(graded().predict_items(summary=each), statistic) for each in (False, True)
    )
    for one, other in zip(whole, summary, strict=True):
        assert_allclose(one.collections[0].get_array(), other.collections[0].get_array(), atol=1e-5)
        assert_allclose(scale(one), scale(other), atol=1e-5)


def test_each_item_gets_its_own_scale_and_a_level_that_of_a_probability():
    panels = plot.factor_map(graded().predict_items())
    assert list(map(scale, panels)) == [(0, 1), (1, 5), (0, 1)]
    assert len(panels[0].figure.axes) == 6
    panels[0].figure.canvas.draw()
    each = graded().predict_items(levels=True)
    panels = plot.factor_map(each.sel(level=1), n_show=2)
    assert list(map(scale, panels)) == [(0, 1)] * 2
    assert " = 1" in panels[0].get_title()
    assert len(panels[0].figure.axes) == 3
    with pytest.raises(ValueError, match=r"prediction.sel\(level=0\)"):
        plot.factor_map(each)


def test_colours_are_centred_at_0_only_if_the_values_have_both_signs():
    factors, items = graded().predict(), graded().predict_items().isel(item=0)
    for signed in factors, items - items.mean("site"):
        low, high = scale(plot.factor_map(signed)[0])
        assert low == -high
    for positive in np.exp(factors), factors > 0:
        means = positive.mean(SAMPLE)
        assert_allclose(scale(plot.factor_map(positive)[0]), [means.min(), means.max()], atol=1e-5)


def test_a_sum_over_items_and_a_masked_prediction_are_mapped():
    items, factors = graded().predict_items(), graded().predict()
    totals = items.sum("item").mean(SAMPLE)
    assert_allclose(scale(*plot.factor_map(items.sum("item"))), [totals.min(), totals.max()], 1e-5)
    assert scale(plot.factor_map(items.where(items["x"] > 900))[0]) == (0, 1)
    largest = abs(factors.mean(SAMPLE)).where(factors["x"] > 900).max()
    assert_allclose(scale(*plot.factor_map(factors.where(factors["x"] > 900)))[1], largest, 1e-5)


def test_sites_are_marked_in_the_crs_of_the_map(survey):
    degrees = geopandas.GeoSeries.from_xy(*(survey.coords.to_numpy() / 1e5 + [9, 60]).T, crs=4326)
    model = SpatialIFA(1, **SHORT).fit(survey.items, coords=degrees)
    [panel] = plot.factor_map(model.predict(make_grid(degrees, 4)), sites=degrees.to_crs(32632))
    assert_allclose(
        panel.collections[1].get_offsets(), np.unique(degrees.get_coordinates(), axis=0)
    )


def test_what_a_prediction_cannot_give_is_refused():
    summary = graded().predict_items(summary=True)
    with pytest.raises(ValueError, match="is a summary, with no draws"):
        plot.factor_map(summary, np.max)
    with pytest.raises(ValueError, match="statistic must be"):
        plot.factor_map(summary, "mode")
    with pytest.raises(ValueError, match="fade needs"):
        plot.factor_map(graded().predict(), fade=True)
