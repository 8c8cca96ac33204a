"""Survival curves and concordance, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from leanfit import FSACV, FSACox, load, save
from leanfit.annealing.concordance import concordance
from tests.annealing.cases import make_case

small, bit = st.integers(0, 3), st.integers(0, 1)


@given(st.lists(st.tuples(small, bit, small, small, small, bit), min_size=1, max_size=14))
def test_concordance_counts_every_comparable_pair(rows):
    times, events, risks, weights, lengths, strata = np.array(rows, dtype=float).T
    starts = times - 1 - lengths**2
    pairs = [
        (weights[i] * weights[j], (1 + np.sign(risks[i] - risks[j])) / 2)
        for i in events.nonzero()[0]
        for j in np.flatnonzero((strata == strata[i]) & (starts < times[i]))
        if times[j] > times[i] or (times[j] == times[i] and not events[j])
    ]
    total = sum(weight for weight, _ in pairs)
    expected = sum(weight * credit for weight, credit in pairs) / total if total else np.nan
    assert_allclose(concordance(times, events, risks, weights, starts, strata), expected)


@pytest.mark.parametrize("has_offset", [False, True])
def test_survival_curves_are_breslows(has_offset):
    case = make_case("cox")
    (times, events), offset = case.y.T, case.offset() if has_offset else None
    assert times.min() == 0
    model = case.model(ties="breslow").fit(case.X + 5, case.y, offset=offset)
    risks = np.exp((case.X + 5) @ model.coef_ + has_offset * case.offset())
    jumps = np.array([event / risks[times >= time].sum() for time, event in case.y])
    asked = [0, 0.25, 1, times.max()]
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


def visits(dtype=np.float64):
    """Return X, times as exit age less entry age, the same without rounding, and events."""
    i = np.arange(120)
    entry, visit = 40 + i * 37 % 301 / 10, (1 + i * 7 % 11 // 2 + i % 2) * 0.3
    X = np.column_stack([i % 2 + i * 13 % 7 / 7, i * 7 % 11 + i * 5 % 9])
    return X, (entry + visit).astype(dtype) - entry.astype(dtype), visit, i % 5 > 0


# From R 4.5.3 with survival 3.8-12, on the rows of `visits()`:
#   fit <- coxph(Surv(time, event) ~ a + b, ties = "breslow", control = coxph.control(eps = 1e-11))
#   coef(fit); concordance(fit)$concordance; survfit(fit, data.frame(a = 1, b = 8))$surv
R_COEFS, R_CONCORDANCE = [-0.582874437827, -0.223499035751], 0.817172897196
R_SURVIVAL = [
    0.946570361,
    0.820813688,
    0.652405305,
    0.407853092,
    0.170457195,
    0.028962355,
    0.000493089,
]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("unit", [1, 1e-12, 31_557.6])
def test_times_that_differ_by_rounding_are_tied_as_in_r(dtype, unit, solver, tmp_path):
    X, times, exact, events = visits(dtype)
    y = pd.DataFrame({"time": times * dtype(unit), "event": events})
    assert y["time"].nunique() > len(np.unique(exact))
    save(FSACox(2, ties="breslow", solver=solver).fit(X, y), tmp_path / "model")
    model = load(tmp_path / "model")
    assert_allclose(model.coef_, R_COEFS, rtol=1e-8)
    assert model.score(X, y) == pytest.approx(R_CONCORDANCE, rel=1e-10)
    expected = np.array(R_SURVIVAL)[np.unique(exact, return_inverse=True)[1]]
    for asked in y["time"], exact * unit, np.float32(exact * unit), exact * unit * (1 - 1e-14):
        assert_allclose(model.predict_survival([[1, 8]], asked)[0], expected, atol=1e-8)
    assert model.predict_survival([[1, 8]], 0.299 * unit) == 1


@pytest.mark.parametrize("scoring", [None, "concordance"])
def test_cross_validation_ties_them_too(scoring):
    X, times, exact, events = visits()
    rounded, expected = (
        FSACV(FSACox(), scoring=scoring).fit(X, np.column_stack([each, events])).cv_results_
        for each in (times, exact)
    )
    pd.testing.assert_frame_equal(rounded, expected, rtol=1e-9)


@pytest.mark.parametrize("n_rows", [1000, 100_000])
def test_continuous_single_precision_times_are_not_tied(n_rows):
    rng = np.random.default_rng(0)
    times = rng.uniform(1, 2, n_rows).astype(np.float32)
    model = FSACox(1).fit(rng.normal(size=(n_rows, 1)), np.column_stack([times, np.ones(n_rows)]))
    assert_array_equal(model.event_times_, np.unique(times))
