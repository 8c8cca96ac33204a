"""The curves that `plot.survival` draws."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leanfit import Formula, FSACox, FSARegressor, plot
from tests.annealing.cox_oracles import draw_cohort

X, Y, STRATA = draw_cohort(late_entry=False)


def test_each_row_s_curve_ends_with_its_stratum():
    model = FSACox(2).fit(X, Y, strata=STRATA)
    lines = plot.survival(model, X[:5], strata=STRATA[:5]).lines
    assert len(lines) == 5
    for row, line in enumerate(lines):
        times, values = line.get_data()
        assert_allclose(values, model.predict_survival(X[[row]], times, strata=STRATA[[row]])[0])
        assert times.max() == Y[STRATA[row] == STRATA, 0].max()
    with pytest.raises(ValueError, match="300 curves"):
        plot.survival(model, X, strata=STRATA)
    with pytest.raises(TypeError, match="needs an FSACox"):
        plot.survival(FSARegressor(2).fit(X, Y[:, 0]), X)


def test_a_group_s_curve_is_the_mean_of_its_rows():
    frame = pd.DataFrame({"x": X[:, 3], "days": Y[:, 0], "died": Y[:, 1], "site": STRATA})
    model = Formula(FSACox(1), "Surv(days, died) ~ x + strata(site)").fit(frame)
    ax = plot.survival(model, frame, by="site")
    times, values = ax.lines[1].get_data()
    assert_allclose(values, model.predict_survival(frame[STRATA == "s1"], times).mean(axis=0))
    assert (ax.get_xlabel(), ax.get_legend().get_texts()[1].get_text()) == ("days", "site = s1")
