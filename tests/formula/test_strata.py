"""`strata()` and `Surv(start, stop, event)` in formulas."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leanfit import FSACV, Formula, FSACox, FSARegressor, load, save
from tests.annealing.cox_oracles import draw_cohort

X, Y, STRATA = draw_cohort()
X = X[:, [3, 17]]
FRAME = pd.DataFrame(np.hstack([X, Y]), columns=["a", "b", "start", "stop", "died"])
FRAME = FRAME.assign(site=STRATA, arm=np.arange(len(X)) % 2)
LEFT, TIMES = "Surv(start, stop, died) ~ ", [5, 20, 90]
BOTH = np.char.add(STRATA, FRAME["arm"].to_numpy(str))


@pytest.mark.parametrize(
    ("formula", "named", "strata"),
    [
        (LEFT + "a + b + strata(site)", None, STRATA),
        (LEFT + ". - arm", "site", STRATA),
        (LEFT + ". + strata(site, arm)", None, BOTH),
        (
            "Surv(start, event=died, time2=stop) ~ . + strata(site) + strata(arm > 0)-arm",
            None,
            BOTH,
        ),
        (LEFT + "a + b + strata(cut(a, 2))", None, pd.cut(X[:, 0], 2).codes),
    ],
)
def test_strata_are_those_of_the_estimator(formula, named, strata, tmp_path):
    save(Formula(FSACox(2), formula).fit(FRAME, strata=named), tmp_path / "model")
    model, expected = load(tmp_path / "model"), FSACox(2).fit(X, Y, strata=strata)
    assert_allclose(model.coef_, expected.coef_)
    assert model.score(FRAME, strata=named) == expected.score(X, Y, strata=strata)
    curves, new = expected.predict_survival(X, TIMES, strata=strata), FRAME.astype({"arm": float})
    assert_allclose(model.predict_survival(new[7:9], TIMES, strata=named), curves[7:9])
    lazy = model.predict_survival(dd.from_pandas(FRAME, 2), TIMES, strata=named)
    assert_allclose(lazy.compute(), curves)


def test_strata_may_be_an_array_and_are_never_imputed():
    gaps = FRAME.assign(site=FRAME["site"].mask(FRAME.index < 4))
    with pytest.warns(UserWarning, match="Dropped 4"):
        model = Formula(FSACox(2), LEFT + "a + b + strata(site)", missing="impute").fit(gaps)
    assert model.schema()["site"].role == "stratum"
    other = Formula(FSACox(2), LEFT + "a + b", subset=FRAME.index >= 4).fit(FRAME, strata=STRATA)
    assert_allclose(model.predict_survival(FRAME), other.predict_survival(FRAME, strata="site"))


def test_cross_validation_takes_strata_and_subjects():
    search = Formula(FSACV(FSACox(), ridge=0), LEFT + ". - arm + strata(site)")
    search.fit(FRAME.assign(id=FRAME.index // 2), groups="id")
    assert_allclose(search.coef_, FSACox(2).fit(X, Y, strata=STRATA).coef_)


@pytest.mark.parametrize(
    ("estimator", "formula", "named", "message"),
    [
        (FSACox(1), LEFT + "a * strata(site)", None, "multiplies strata"),
        (FSACox(1), LEFT + "a + strata(site, sep='-')", None, "must list only columns"),
        (FSACox(1), LEFT + "a + strata(site)", "arm", "already has strata"),
        (FSACox(1), "Surv(start, stop, site) ~ a", None, r"Surv\(start, stop, site =="),
        (FSARegressor(1), "b ~ a + strata(site)", None, "takes no strata"),
    ],
)
def test_misuse_is_refused(estimator, formula, named, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Formula(estimator, formula).fit(FRAME, strata=named)
