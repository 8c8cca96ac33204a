"""What a forest plot draws and writes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leanfit import FSACV, LDA, Formula, FSAClassifier, FSARegressor, plot

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"dose": rng.normal(0, 300, 300), "site": rng.choice(list("abc"), 300)})
TABLE["noise"] = rng.normal(size=300)
TABLE["ill"] = TABLE["dose"] / 300 + (TABLE["site"] == "c") + rng.logistic(size=300) > 0
X, y = TABLE[["dose", "noise"]], TABLE["ill"]


def written(ax):
    """Return the texts at each height, from the top."""
    lines = {}
    for text in ax.texts:
        lines.setdefault(text.xy[1], []).append(text.get_text())
    return [lines[height] for height in sorted(lines)]


def points(ax):
    values = np.asarray(ax.lines[1].get_xdata())
    return values[~np.isnan(values)]


def test_a_formula_has_levels_under_their_term_and_the_summarys_numbers():
    model = Formula(FSAClassifier("all"), "ill ~ dose + site").fit(TABLE)
    ax = plot.forest(model, level=0.9, labels={"dose": "Dose ($)"})
    table, (headings, *lines) = model.summary(0.9)["features"], written(ax)
    assert headings == ["Odds ratio", "90% CI", "p"]
    assert [line[0] for line in lines] == [r"Dose (\$)", "site", "a", "b", "c"]
    assert lines[2] == ["a", "reference"]
    assert lines[0][1::2] == [f"{table['odds_ratio'].iloc[0]:.4f}", "<0.001"]
    limits = table[["ratio_lower", "ratio_upper"]].to_numpy()
    assert_allclose(list(map(float, lines[4][2].split(" to "))), limits[2], atol=0.005, rtol=0)
    assert float(lines[1][1].lstrip("<")) == pytest.approx(
        max(model.summary()["terms"]["p_value"]["site"], 0.001), abs=0.005
    )
    assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], limits)
    assert_allclose(points(ax), table["odds_ratio"])
    assert (ax.get_xscale(), ax.get_xlabel()) == (
        "log",
        "Odds ratio of True against False (log scale)",
    )


def test_per_sd_rescales_numbers_and_not_levels():
    model = Formula(FSAClassifier("all"), "ill ~ dose + site").fit(TABLE)
    units = [TABLE["dose"].std(ddof=0), 1, 1]
    assert_allclose(np.log(points(plot.forest(model, per_sd=True))), model.coef_[0] * units)


@pytest.mark.parametrize("model", [FSAClassifier(1), FSACV(FSAClassifier(), k=[2], ridge=0)])
def test_after_selection_there_are_no_intervals(model):
    ax = plot.forest(model.fit(X, y), n_terms=1)
    assert [line[0] for line in written(ax)] == ["Odds ratio", "dose"]
    assert not ax.collections[0].get_segments()
    assert "No intervals, since the same rows chose the features." in ax.get_xlabel()
    assert ("largest effects of 2 terms" in ax.get_xlabel()) == isinstance(model, FSACV)


def test_each_class_is_drawn_against_the_first():
    model = FSAClassifier(2).fit(X, TABLE["site"])
    ax = plot.forest(model)
    labels = [line[0] for line in written(ax)[1:]]
    assert labels == ["b against a", "dose", "noise", "c against a", "dose", "noise"]
    assert_allclose(np.log(points(ax)), (model.coef_[1:] - model.coef_[0]).ravel())


def test_a_linear_model_has_coefficients_on_a_linear_axis():
    model = FSARegressor(2).fit(X, y * 1.0)
    ax = plot.forest(model)
    assert ax.get_xscale() == "linear"
    assert_allclose(points(ax), model.coef_)


@pytest.mark.parametrize("model", [FSAClassifier(2), FSARegressor(2)])
@pytest.mark.parametrize("unit", [0.02, 0.3, 1, 30])
def test_a_lines_numbers_have_the_same_decimals_and_differ(model, unit):
    ax = plot.forest(model.fit(X * unit, y * 1.0))
    for (_, estimate, interval, _), value in zip(written(ax)[1:], points(ax), strict=True):
        texts = [estimate, *interval.split(" to ")]
        assert len({len(text.partition(".")[2]) for text in texts if "e" not in text}) == 1
        assert texts[1] != texts[2]
        assert float(estimate.replace("\N{MINUS SIGN}", "-")) == pytest.approx(value, rel=0.05)


def test_the_headings_of_one_line_are_in_the_figure():
    ax = plot.forest(FSAClassifier(1).fit(X, y))
    ax.figure.canvas.draw()
    assert max(text.get_window_extent().y1 for text in ax.texts) < ax.figure.bbox.y1


def test_a_ratio_that_overflows_is_still_drawn():
    plot.forest(FSAClassifier(2).fit(X * 1e-9, y)).figure.canvas.draw()


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(TypeError, match="forest needs a fitted FSA model"):
        plot.forest(LDA().fit(X, y))
    with pytest.raises(ValueError, match="no features"):
        plot.forest(FSAClassifier(0).fit(X, y))
    with pytest.raises(ValueError, match="labels has 'does', but the plot's are 'dose', 'noise'"):
        plot.forest(FSAClassifier(2).fit(X, y), labels={"does": "Dose"})


def test_a_spline_has_one_line_with_the_test_of_the_whole_term():
    model = Formula(FSAClassifier("all"), "ill ~ ns(noise, 3) + dose").fit(TABLE)
    ax, p_value = plot.forest(model), model.summary()["terms"]["p_value"].iloc[0]
    _, (name, word, written_p), _ = written(ax)
    assert (name, word) == ("ns(noise, 3)", "curve")
    assert float(written_p) == pytest.approx(p_value, abs=0.005)
    assert_allclose(np.log(points(ax)), model.coef_[0, -1:])


def test_an_arrays_columns_stand_under_their_term():
    columns = pd.get_dummies(TABLE["site"], dtype=float).assign(a=TABLE["dose"])[["b", "a", "c"]]
    model = FSAClassifier("all", terms=["site", "dose", "site"]).fit(columns, y)
    ax = plot.forest(model, per_sd=True)
    assert [line[0] for line in written(ax)[1:]] == ["site", "b", "c", "a"]
    assert_allclose(np.log(points(ax)), model.coef_[0, [0, 2, 1]] * [1, 1, X["dose"].std(ddof=0)])
