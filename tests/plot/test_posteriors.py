"""What the plots of a posterior and its predictions draw, read back from their artists."""

import geopandas
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import PatchCollection, PathCollection
from numpy.testing import assert_allclose, assert_array_equal

from leanfit import LDA, SpatialIFA, plot
from leanfit.spatial import buffered_hull, make_grid


def test_a_map_names_the_factors_without_a_spatial_pattern(fitted_survey):
    prediction = fitted_survey.predict(thin=100).assign_attrs(no_pattern=["housing"])
    titles = [panel.get_title() for panel in plot.factor_map(prediction)]
    assert titles == ["food", "water", "housing\n(no spatial pattern found)"]


def test_an_overview_has_a_trace_and_a_density_for_each_chain(fitted_survey):
    grid = plot.overview(fitted_survey, "c", n_show=5, burnin=100, thin=3)
    assert grid.shape == (5, 2)
    draws = fitted_survey.posterior_["easiness"][:, 100::3, -1]
    assert_array_equal([line.get_ydata() for line in grid[-1, 0].lines], draws)
    for line, chain in zip(grid[-1, 1].lines, draws, strict=True):
        x, height = line.get_data()
        assert np.trapezoid(x * height, x) == pytest.approx(chain.mean().item(), abs=0.03)


@pytest.mark.parametrize("draw", [plot.trace, plot.density])
def test_parameters_are_overlaid_or_faceted_on_shared_or_free_scales(fitted_survey, draw):
    legend = draw(fitted_survey, "phi", facet=False).get_legend()
    assert [text.get_text() for text in legend.texts][:2] == ["range[food]", "range[water]"]
    for scales, count in {"shared": 1, "free": 3}.items():
        panels = draw(fitted_survey, "phi", facet=True, scales=scales)
        assert len({(panel.get_xlim(), panel.get_ylim()) for panel in panels}) == count


@pytest.mark.parametrize(("point", "horizontal"), [("mean", True), ("median", False)])
def test_intervals_are_those_of_the_summary(fitted_survey, point, horizontal):
    ax, table = (
        plot.interval(fitted_survey, "A", point=point, horizontal=horizontal),
        fitted_survey.summary("A").table,
    )
    along = 0 if horizontal else 1
    assert_allclose(
        np.array(ax.collections[0].get_segments())[..., along], table[["q2.5", "q97.5"]]
    )
    assert_allclose(ax.lines[0].get_xydata()[:, along], table[point])


def test_a_map_draws_cells_on_a_grid_and_points_elsewhere(fitted_survey, survey):
    prediction = fitted_survey.predict(make_grid(survey.coords, 12), 0, thin=10)
    given = plt.subplots(1, 3)[1]
    panels = plot.factor_map(
        prediction, lambda v: (v > 1).mean(), boundary=buffered_hull(survey.coords), ax=given
    )
    [cells] = panels[1].collections
    assert isinstance(cells, PatchCollection)
    assert_allclose(cells.get_array(), (prediction.sel(factor="water") > 1).mean(["chain", "draw"]))
    assert len(panels[1].lines) == 1
    [points] = plot.factor_map(fitted_survey.predict(), "sd")[2].collections
    assert isinstance(points, PathCollection)
    assert_allclose(points.get_offsets(), survey.coords)
    assert_allclose(
        points.get_array(), fitted_survey.predict()[..., 2].std(["chain", "draw"]), rtol=1e-4
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_geographic_maps_keep_their_shape_and_names_stay_text(survey):
    degrees = geopandas.GeoSeries.from_xy(*(survey.coords.to_numpy() / 1e5 + [9, 60]).T, crs=4326)
    items, mask = (
        survey.items.add_prefix("$^"),
        survey.mask.add_prefix("$^", axis=0).add_prefix("$^"),
    )
    model = SpatialIFA(3, discrimination=mask, n_draws=20, n_warmup=20).fit(items, coords=degrees)
    panel = plot.factor_map(model.predict(make_grid(degrees, 5)))[0]
    assert panel.get_aspect() == pytest.approx(2, rel=0.01)
    for ax in panel, plot.interval(model, "A"), plot.density(model, "A"):
        ax.figure.canvas.draw()


def test_the_wrong_input_is_refused(fitted_survey):
    with pytest.raises(ValueError, match="needs a fitted SpatialIFA"):
        plot.trace(LDA())
    with pytest.raises(ValueError, match="needs the result of predict"):
        plot.factor_map(fitted_survey)
    with pytest.raises(ValueError, match="neither polygons nor a regular grid"):
        plot.factor_map(fitted_survey.predict(), kind="cells")
