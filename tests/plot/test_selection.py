"""What the plots of feature selection draw, read back from their artists."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

from leanfit import FSACV, FSARegressor, fsa_path, plot, stability
from leanfit.annealing import margin_loss, schedule
from leanfit.datasets import make_sparse

DATA = make_sparse(k=4)
X = pd.DataFrame(DATA.X, columns=[f"${number}^$" for number in range(1000)])


def test_a_path_names_the_first_features_in_labels_that_stay_text_and_apart():
    path = fsa_path(FSARegressor(), X, DATA.y, k=[20, 8, 4])
    ax = plot.path(path, n_labels=4)
    ax.figure.canvas.draw()
    positions = [int(text.get_text().strip("\\$^")) for text in ax.texts]
    assert sorted(positions) == DATA.support.tolist()
    effects = (path.coefs * DATA.X.std(axis=0))[:, positions]
    assert_allclose([line.get_ydata() for line in ax.lines], effects.T)
    assert len(ax.collections[0].get_segments()) == 16
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_cv_draws_the_deviance_with_its_error_and_both_choices():
    search = FSACV(FSARegressor(), k=[8, 4, 2], ridge=0).fit(X, DATA.y)
    ax, table = plot.cv(search), search.cv_results_.iloc[::-1]
    curve, _, [bars] = ax.containers[0]
    assert_allclose(curve.get_xydata(), table[["k", "mean_test_score"]] * [1, -1])
    assert_allclose(np.ptp(bars.get_segments(), axis=1)[:, 1], 2 * table["sem_test_score"])
    assert [line.get_xdata()[0] for line in ax.lines[-2:]] == [search.k_min_, search.k_1se_]
    assert ax.lines[-3].get_ydata()[0] == -table.set_index("k").loc[0, "mean_test_score"]
    assert not ax.get_title()


def test_cv_says_when_nothing_beats_the_empty_model():
    # Every fold's training rows have the opposite slope of its test rows.
    x, folds = np.tile([-1.0, 1.0], 20), KFold(2)
    search = FSACV(FSARegressor(), cv=folds).fit(x[:, None], x * np.repeat([1, -1], 20))
    assert plot.cv(search).get_title() == "No model predicts better than the empty model."


@pytest.mark.parametrize("solver", ["swap", "gradient"])
def test_a_trace_highlights_features_and_counts_on_a_second_axis(solver):
    model = FSARegressor(4, solver=solver, keep_trace=True).fit(X, DATA.y)
    ax = plot.annealing_trace(model, highlight=["$9^$"])
    [line], [counts] = ax.lines, ax.figure.axes[1].lines
    assert_array_equal(line.get_ydata(), model.trace_.effects.toarray()[:, 9])
    assert_array_equal(counts.get_ydata(), model.trace_.counts)
    assert len(plot.annealing_trace(model).lines) == 4


def test_schedules_and_losses_are_drawn_as_computed():
    assert_array_equal(plot.schedule(mu=10).lines[0].get_ydata()[1:], schedule(1000, 10, mu=10))
    for line in plot.losses().lines:
        assert_array_equal(line.get_ydata(), margin_loss(line.get_xdata(), line.get_label()))


@pytest.mark.parametrize(
    ("draw", "message"),
    [(plot.path, "fsa_path"), (plot.cv, "FSACV"), (plot.annealing_trace, "keep_trace=True")],
)
def test_the_wrong_model_is_refused(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(FSARegressor(2).fit(X, DATA.y))


PAIRS = [f"pair {number // 2}" for number in range(40)]


def test_a_path_ends_at_its_largest_size_and_marks_the_chosen_one():
    search = FSACV(FSARegressor(), k=[11, 4], ridge=0, terms=PAIRS).fit(DATA.X[:, :40], DATA.y)
    ax = plot.path(search)
    assert ax.get_xticks().tolist() == [0, 1, 2, 5, 11]
    assert ax.spines["bottom"].get_bounds()[1] == 11
    assert ax.lines[-1].get_xdata()[0] == len(search.selected_terms_) == 4
    assert ax.get_xlabel() == plot.cv(search).get_xlabel() == "terms in the model (k)"


@pytest.mark.parametrize("solver", ["swap", "gradient"])
def test_a_trace_follows_and_counts_terms(solver):
    model = FSARegressor(4, terms=PAIRS, solver=solver, keep_trace=True).fit(DATA.X[:, :40], DATA.y)
    ax = plot.annealing_trace(model, highlight="pair 4")
    [line], [counts] = ax.lines, ax.figure.axes[1].lines
    assert_allclose(line.get_ydata(), np.hypot(*model.trace_.effects.toarray()[:, 8:10].T))
    assert_array_equal(counts.get_ydata(), model.trace_.counts / 2)
    labels = [text.get_text() for text in plot.annealing_trace(model).texts]
    assert labels == model.selected_terms_.tolist()


def test_stability_has_a_bar_for_each_frequency_and_marks_the_included():
    result = stability(FSARegressor(7, include=["$500^$"]), X, DATA.y, n_pairs=5)
    ax = plot.stability(result, threshold=0.7, n_terms=8)
    ax.figure.canvas.draw()
    names = np.array([text.get_text().replace("\\", "") for text in ax.get_yticklabels()])
    bars = [bar for container in ax.containers for bar in container]
    places = [round(bar.get_center()[1]) for bar in bars]
    assert_allclose([bar.get_width() for bar in bars], result.frequency[names[places]])
    assert [names[at] for at, bar in zip(places, bars, strict=True) if bar.get_hatch()] == [
        "$500^$"
    ]
    assert 1 + len(ax.containers[1]) == len(result.selected(0.7))
    assert ax.lines[0].get_xdata()[0] == 0.7
    assert "992 more not drawn" in ax.get_xlabel()
    with pytest.raises(TypeError, match=r"a result of leanfit\.stability"):
        plot.stability(result.frequency)
