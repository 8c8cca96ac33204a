import numpy as np
import pytest
from numpy.testing import assert_allclose

from leanfit import plot

SECOND = np.array([0.1, 0.2, 0.3, 0.8, 0.9, 0.7, 1.0])
BOTH, LABELS = np.column_stack([1 - SECOND, SECOND]), list("nnynyyy")


def points(ax):
    return [each.get_offsets() for each in ax.collections[1::2]]


def test_two_classes_show_the_second():
    ax = plot.reliability(LABELS, {"_$a$": BOTH, "reversed": BOTH[:, ::-1]}, n_bins=2)
    assert_allclose(points(ax), [[[0.2, 1 / 3], [0.85, 0.75]], [[0.15, 0.75], [0.8, 1 / 3]]])
    assert ax.get_xlabel() == "predicted probability of y"
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"_\$a\$", "reversed"]


def test_one_value_a_row_is_that_of_the_second_class():
    assert_allclose(
        points(plot.reliability(LABELS, SECOND)), points(plot.reliability(LABELS, BOTH))
    )


def test_more_classes_show_the_most_probable():
    probabilities = [[0.9, 0.1, 0], [0.1, 0.1, 0.8], [0.3, 0.4, 0.3]]
    ax = plot.reliability(list("aab"), probabilities, classes=list("abc"), n_bins=2)
    assert_allclose(points(ax), [[[0.4, 1], [0.85, 0.5]]])


@pytest.mark.parametrize(
    ("y", "probabilities", "message"),
    [
        (LABELS, BOTH * 2, "must add up to 1"),
        (["n"] * 7, BOTH, "as classes=model.classes_"),
        (LABELS[1:], BOTH, "7 rows but y has 6"),
        (LABELS, {}, "is empty"),
    ],
)
def test_probabilities_that_do_not_match_are_refused(y, probabilities, message):
    with pytest.raises(ValueError, match=message):
        plot.reliability(y, probabilities)
