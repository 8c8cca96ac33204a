"""Survival curves and concordance, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from leanfit.annealing.concordance import concordance
from tests.annealing.cases import make_case

small = st.integers(0, 3)


@given(st.lists(st.tuples(small, st.integers(0, 1), small, small), min_size=1, max_size=12))
def test_concordance_counts_every_comparable_pair(rows):
    pairs = [
        (weight * other_weight, (1 + np.sign(risk - other_risk)) / 2)
        for time, event, risk, weight in rows
        for other_time, other_event, other_risk, other_weight in rows
        if event and (other_time > time or (other_time == time and not other_event))
    ]
    total = sum(weight for weight, _ in pairs)
    expected = sum(weight * credit for weight, credit in pairs) / total if total else np.nan
    assert_allclose(concordance(*np.array(rows, dtype=float).T), expected)


@pytest.mark.parametrize("has_offset", [False, True])
def test_survival_curves_are_breslows(has_offset):
    case = make_case("cox")
    (times, events), offset = case.y.T, case.offset() if has_offset else None
    assert times.min() == 0
    model = case.model().fit(case.X + 5, case.y, offset=offset)
    risks = np.exp((case.X + 5) @ model.coef_ + has_offset * case.offset())
    jumps = np.array([event / risks[times >= time].sum() for time, event in case.y])
    asked = [0, 0.25, 1, 1000]
    hazards = [jumps[times <= time].sum() for time in asked]
    curves = model.predict_survival(case.X + 5, asked, offset)
    assert_allclose(curves, np.exp(-np.outer(risks, hazards)))
    assert_array_equal(model.event_times_, np.unique(times[events == 1]))


def test_frames_and_structured_arrays_are_read_like_two_columns():
    case = make_case("cox")
    times, events = case.y[:, 0], case.y[:, 1] > 0
    expected = case.model().fit(case.X, case.y)
    for y in np.rec.fromarrays([events, times]), pd.DataFrame({"time": times, "died": events}):
        model = case.model().fit(case.X, y)
        assert_array_equal(model.coef_, expected.coef_)
        assert model.score(case.X, y) == expected.score(case.X, case.y) > 0.75
