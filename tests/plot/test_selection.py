"""What the plots of feature selection draw, read back from their artists."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

from leanfit import FSACV, FSARegressor, fsa_path, plot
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
