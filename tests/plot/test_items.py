"""What the plots of items draw, and that no plot leaves entries out without saying so."""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from leanfit import LDA, Formula, SpatialIFA, plot
from tests.spatial import questionnaires as planted

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SAMPLE = ("chain", "draw")


@cache
def graded():
    rng = np.random.default_rng(0)
    items, _ = planted.questionnaire(rng, 101, planted.simple_pattern(rng, [4]), np.eye(1))
    items["q2"] = pd.cut(items["q2"], 3, labels=["$^never", "sometimes", "always"])
    estimator = SpatialIFA(1, n_chains=1, n_warmup=50, n_draws=40)
    return Formula(estimator, "starts_with('q') ~ 1").fit(items)


def level_probabilities(j, x):
    """Return (draw, level, x) values."""
    draws = graded().posterior_.isel(chain=0, item=j, factor=0).dropna("threshold")
    edges = np.pad(draws["thresholds"], [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
    predictors = np.outer(draws["discrimination"], x)[:, None]
    return np.diff(stats.norm.cdf(edges[..., None] - predictors), axis=1)


def information(j, x):
    slopes = (level_probabilities(j, x + 1e-4) - level_probabilities(j, x - 1e-4)) / 2e-4
    return (slopes**2 / np.maximum(level_probabilities(j, x), 1e-12)).sum(axis=1).mean(axis=0)


def test_loadings_are_those_of_the_summary_and_grouped_by_factor(fitted_survey):
    panels, pattern = plot.loadings(fitted_survey), fitted_survey.summary()["pattern"]
    names = [label.get_text() for label in panels[0].get_yticklabels()]
    drawn = np.transpose([panel.collections[1].get_offsets()[:, 0] for panel in panels])
    assert_allclose(drawn, pattern.loc[names].iloc[:, :3])
    assert sorted(names) == sorted(pattern.index)
    assert (np.diff(np.abs(drawn).argmax(axis=1)) >= 0).all()
    unsorted = plot.loadings(fitted_survey, sort=False)[0].get_yticklabels()
    assert [label.get_text() for label in unsorted] == pattern.index.tolist()


def test_item_curves_hold_the_covariates_of_item_effects_at_their_means(survey):
    wealth, short = survey.covariates + 2, {"n_chains": 1, "n_warmup": 30, "n_draws": 20}
    model = SpatialIFA(1, item_effects=True, center=False, **short)
    draws = model.fit(survey.items, covariates=wealth).posterior_.isel(item=0).squeeze()
    x, heights = plot.item_curves(model, "skipped_meals")[0].lines[1].get_data()
    intercepts = (draws["easiness"] + 2 * draws["item_effects"]).to_numpy()
    expected = stats.norm.cdf(np.outer(x, draws["discrimination"]) + intercepts).mean(axis=1)
    assert_allclose(heights, expected, atol=1e-6)
    assert len(plot.interval(model, "item_effects").get_yticklabels()) == 12


def test_item_curves_are_the_probabilities_of_the_levels_over_their_information():
    panels = plot.item_curves(graded())
    panels[0].figure.canvas.draw()
    for j, panel in enumerate(panels):
        x = panel.lines[0].get_xdata()
        expected = level_probabilities(j, x).mean(axis=0)
        assert_allclose([line.get_ydata() for line in panel.lines], expected, atol=1e-9)
        [scale], [shade] = panel.child_axes, panel.collections
        peak = shade.get_paths()[0].vertices[:, 1].max() / panel.get_ylim()[1] * scale.get_ylim()[1]
        assert peak == pytest.approx(information(j, x).max(), rel=1e-4)
    assert [text.get_text().strip() for text in panels[2].texts][1:] == ["sometimes", "always"]


def test_the_information_of_a_test_is_the_sum_of_its_items():
    x, total = plot.information(graded())[0].lines[-1].get_data()
    assert_allclose(total, sum(information(j, x) for j in range(4)), atol=1e-4)


def test_an_item_is_drawn_along_its_main_factor_or_a_chosen_one(fitted_survey):
    panels = plot.item_curves(fitted_survey, ["crowded", "dry_tap"])
    assert [panel.get_xlabel() for panel in panels] == ["factor housing", "factor water"]
    [flat] = plot.item_curves(fitted_survey, "crowded", factor="food")
    assert np.ptp(flat.lines[0].get_ydata()) == 0
    with pytest.raises(ValueError, match=r"items has 'tap'\. Choose from"):
        plot.item_curves(fitted_survey, "tap")


def test_intervals_show_every_respondent_and_can_be_sorted():
    ax, means = plot.interval(graded(), "theta", sort=True), graded().summary("theta").table["mean"]
    assert [label.get_text() for label in ax.get_yticklabels()] == list(means.sort_values().index)
    assert_allclose(ax.lines[0].get_xdata(), means.sort_values(), atol=1e-6)
    assert (len(means), ax.figure.get_suptitle()) == (101, "")


def test_many_intervals_are_all_drawn_by_factor_and_a_few_are_named(fitted_survey):
    ax = plot.interval(fitted_survey, "theta", sort=True, thin=10)
    means = fitted_survey.posterior_["theta"][:, ::10].mean(SAMPLE).to_numpy()
    assert_allclose(ax.lines[0].get_xdata(), np.sort(means.T).ravel(), atol=1e-5)
    assert ax.figure.get_suptitle() == "50 of 360 names shown"


@pytest.mark.parametrize(
    "draw", [plot.overview, plot.trace, plot.density, plot.interval, plot.item_curves]
)
def test_a_plot_says_how_many_it_leaves_out(draw):
    select = None if draw is plot.item_curves else "c"
    some, every = (np.ravel(draw(graded(), select, n_show=count))[0] for count in (2, 4))
    assert some.figure.get_suptitle().startswith("2 of 4 ")
    assert every.figure.get_suptitle() == ""


def test_the_note_leaves_the_title_of_a_users_figure_alone(iris):
    figure, ax = plt.subplots()
    plot.biplot(LDA().fit(*iris), *iris, n_arrows=3, ax=ax)
    assert ax.get_title("right") == "3 of 4 variables shown; see n_arrows"
    assert figure.get_suptitle() == ""
