from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text

from leanfit import LDA, QDA, FSARegressor, SpatialIFA, fsa_path, plot
from leanfit.plot.labels import literals

NAMES = [f"mean concentration of compound {number} in plasma (mg/L)" for number in range(12)]
RNG = np.random.default_rng(0)
Y = np.repeat([f"acute myeloid leukaemia, subtype {k}, untreated so far" for k in range(25)], 9)
X = pd.DataFrame(RNG.normal(size=(225, 12)) + RNG.normal(size=(25, 12)).repeat(9, 0), columns=NAMES)


@given(st.lists(st.text("ab ", max_size=40), unique=True), st.integers(4, 12))
def test_short_labels_still_differ(texts, longest):
    labels = literals(texts, longest)
    assert len(set(labels)) == len(texts)
    assert all(len(label) <= longest + 6 for label in labels)


def test_a_label_keeps_the_part_that_tells_it_apart():
    assert all(f"d {number} " in label for number, label in enumerate(literals(NAMES, 20)))


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plot.biplot(LDA().fit(X, Y), X, Y),
        lambda: plot.path(fsa_path(FSARegressor(), X, X.sum(axis=1), [12, 5, 1])),
        lambda: plot.annealing_trace(FSARegressor(keep_trace=True).fit(X, X.sum(axis=1))),
    ],
    ids=["biplot", "path", "annealing_trace"],
)
def test_long_names_lie_apart_and_inside_the_axes(draw):
    ax = draw()
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts if text.get_text()]
    assert len(boxes) == 10
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(ax.bbox.x0 <= box.x0 and box.x1 <= ax.bbox.x1 for box in boxes)


def test_a_key_to_many_classes_takes_no_room_from_the_plot():
    widths = []
    for rows in (slice(27), slice(None)):
        ax = plot.discriminants(LDA().fit(X[rows], Y[rows]), X[rows], Y[rows])
        ax.figure.draw_without_rendering()
        widths.append(ax.bbox.width)
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


def test_a_plot_of_some_classes_says_so():
    assert "6 of 25 shown" in plot.covariance(QDA().fit(X, Y))[0, 0].get_title()


@pytest.mark.filterwarnings("ignore:These draws")
def test_parameters_with_like_names_are_all_drawn():
    model = SpatialIFA(1, n_warmup=10, n_draws=10, n_chains=1).fit(X > 0)
    assert len(plot.interval(model, "A").get_yticklabels()) == len(NAMES)
