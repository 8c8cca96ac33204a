"""The colour scales, fading and marks of maps, read back from their artists."""

from functools import cache

import geopandas
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import PatchCollection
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


def bar(panel):
    return panel.collections[0].colorbar


def label(panel):
    return bar(panel).ax.get_ylabel() or bar(panel).ax.get_xlabel()


def greys(panel):
    """Return the share of grey over each cell."""
    cells, *others = (each for each in panel.collections if isinstance(each, PatchCollection))
    shares = {
        path.vertices.tobytes(): share
        for each in others
        for path, share in zip(each.get_paths(), each.get_alpha(), strict=True)
    }
    return np.array([shares.get(path.vertices.tobytes(), 0) for path in cells.get_paths()])


@pytest.fixture(scope="module")
def grid(survey):
    return make_grid(survey.coords, 12, buffer=2000)


@pytest.fixture(scope="module")
def pair(fitted_survey, grid):
    return [fitted_survey.predict_items(grid, x, items="dry_tap", thin=4) for x in (0, 1)]


def assert_grey_far_away(panel, grid):
    distances = np.hypot(*(grid - [900, 650]).T)
    assert greys(panel)[distances < 500].mean() < 0.2
    assert greys(panel)[distances > 2500].mean() > 0.7


def test_a_probability_is_drawn_from_0_and_fades_far_from_the_survey(pair, grid, survey):
    draws = pair[0]
    [panel] = plot.factor_map(draws, sites=survey.coords)
    cells, _, marks = panel.collections
    assert 0.3 < draws.mean(SAMPLE).max() < 0.5
    assert (panel.get_title(), scale(panel)) == ("dry_tap", (0, 0.5))
    assert_allclose(cells.get_array(), draws.mean(SAMPLE)[:, 0], atol=1e-5)
    assert_array_equal(marks.get_offsets(), np.unique(survey.coords, axis=0))
    assert_grey_far_away(panel, grid)
    for same in draws, draws.mean(SAMPLE), draws.isel(item=0, site=slice(40)):
        assert label(*plot.factor_map(same)).startswith("mean of the probability")
    assert not greys(*plot.factor_map(draws, fade=False)).any()
    [spread] = plot.factor_map(draws, "sd")
    assert not greys(spread).any()
    assert spread.collections[0].cmap.name != cells.cmap.name


DERIVED = {
    "difference": lambda a, b: abs(a - b),
    "negative": lambda a, b: -abs(a - b),
    "ratio": lambda a, b: (a + 1) / (b + 1),
    "half": lambda a, b: a / 2,
    "square": lambda a, b: a**2,
    "sum": lambda a, b: (a + b).sum("item"),
}


@pytest.mark.parametrize("name", DERIVED)
def test_arithmetic_is_no_probability_and_still_fades(name, pair, grid):
    derived = DERIVED[name](*pair)
    [panel], means = plot.factor_map(derived), derived.mean(SAMPLE)
    assert label(panel).splitlines()[0] == "mean"
    assert_allclose(scale(panel), [means.min(), means.max()], atol=1e-5)
    assert_grey_far_away(panel, grid)


def test_a_ratio_diverges_from_its_center_and_a_comparison_is_a_probability(pair):
    assert np.mean(scale(*plot.factor_map(pair[1] / pair[0], center=1))) == pytest.approx(1)
    assert label(*plot.factor_map(pair[0] > 0.5)).startswith("posterior probability")


def test_a_rare_item_and_a_common_one_get_part_of_the_scale(pair):
    for values, limits in (pair[0] * 0.025, (0, 0.03)), (1 - pair[0] * 0.1, (0.9, 1)):
        values = values.assign_coords(estimate=values.mean(SAMPLE).variable)
        low, high = scale(*plot.factor_map(values))
        assert limits[0] <= low <= values["estimate"].min() < values["estimate"].max() <= high
        assert high <= limits[1]


@pytest.mark.parametrize("stretch", [(1, 1), (4, 1), (1, 4)])
def test_a_map_fills_its_figure_and_its_bar_is_no_longer(stretch, pair):
    draws = pair[0].assign_coords(x=pair[0]["x"] * stretch[0], y=pair[0]["y"] * stretch[1])
    [panel] = plot.factor_map(draws)
    panel.figure.canvas.draw()
    assert panel.bbox.size.prod() > 0.4 * panel.figure.bbox.size.prod()
    assert (bar(panel).ax.bbox.size <= panel.bbox.size + 1).all()
    assert panel.figure.bbox.padded(1).count_contains(panel.get_tightbbox().corners()) == 4


def test_a_bar_keeps_clear_of_the_next_axes_without_a_layout_engine(pair):
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4))
    plot.factor_map(pair[0], ax=left)
    figure.canvas.draw()
    assert left.get_tightbbox().x1 < right.get_tightbbox().x0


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
    assert [label(each).split()[3] for each in panels] == ["probability", "expected", "probability"]
    panels[0].figure.canvas.draw()
    each = graded().predict_items(levels=True)
    panels = plot.factor_map(each.sel(level=1), n_show=2)
    assert list(map(scale, panels)) == [(0, 1)] * 2
    assert " = 1" in panels[0].get_title()
    assert [bar(each) is not None for each in panels] == [False, True]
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
    prediction = model.predict(make_grid(degrees, 4))
    prediction.attrs = {}  # As after arithmetic, in older versions of xarray.
    [panel] = plot.factor_map(prediction, sites=degrees.to_crs(32632))
    assert_allclose(
        panel.collections[1].get_offsets(), np.unique(degrees.get_coordinates(), axis=0)
    )


def test_what_a_prediction_cannot_give_is_refused():
    summary = graded().predict_items(summary=True)
    with pytest.raises(ValueError, match="is a summary, with no draws"):
        plot.factor_map(summary, np.max)
    with pytest.raises(ValueError, match="statistic must be"):
        plot.factor_map(summary, "mode")
    for altered in summary - summary.shift(site=1), 1 - summary, summary.sum("item"):
        with pytest.raises(ValueError, match="does not follow from summaries"):
            plot.factor_map(altered, "q2.5")
    assert label(plot.factor_map(100 * summary, "sd")[0]) == "sd"
    with pytest.raises(ValueError, match="has no draws"):
        plot.factor_map(graded().predict().mean(SAMPLE), "sd")
    with pytest.raises(ValueError, match="Choose one quantile"):
        plot.factor_map(graded().predict().quantile([0.1, 0.9], SAMPLE))
    with pytest.raises(ValueError, match="center must be a number"):
        plot.factor_map(summary, center=1, limits=(0, 2))
    with pytest.raises(TypeError, match="total effects"):
        plot.effects(graded(), None)
    with pytest.raises(ValueError, match="fade needs"):
        plot.factor_map(graded().predict(), fade=True)
