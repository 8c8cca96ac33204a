"""`compare` on survival times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leanfit import FSACV, Formula, FSACox, compare
from tests.annealing.cox_oracles import draw_cohort

X, Y, STRATA = draw_cohort(n_columns=20)
FRAME = pd.DataFrame(X).add_prefix("x").assign(a=Y[:, 0], b=Y[:, 1], died=Y[:, 2], site=STRATA)
ROWS = np.arange(len(X))
FOLDS = [(ROWS[at != ROWS % 3], ROWS[at::3]) for at in range(3)]
LEFT = "Surv(a, b, died) ~ "


@pytest.mark.parametrize("weights", [None, ROWS % 4])
def test_scores_are_those_of_cross_validation(weights):
    extras = {"sample_weight": weights, "strata": STRATA}
    scores = compare(X, Y, {"two": FSACox(2)}, FOLDS, **extras)
    deviance, concordance = (
        FSACV(FSACox(), k=2, ridge=0, cv=FOLDS, scoring=scoring).fit(X, Y, **extras).cv_results_
        for scoring in (None, "concordance")
    )
    assert_allclose(scores["concordance"], concordance["mean_test_score"])
    means = deviance["mean_test_score"]
    assert_allclose(scores["deviance_gain"], means - means.iloc[-1], rtol=1e-6)
    assert_allclose(scores["deviance_gain_se"], deviance["sem_test_score"], rtol=1e-6)
    assert scores["beats_base_rate"].to_dict() == {"two": True, "base-rate": False}


def test_formulas_bring_their_strata():
    expected = compare(X, Y, [FSACox(2)], FOLDS, strata=STRATA).iloc[0, :4]
    noise = Formula(FSACox(2), LEFT + "x0 + x1 + strata(site)")
    scores, risks = compare(FRAME, models=[noise, FSACox(2)], cv=FOLDS, return_predictions=True)
    named = compare(FRAME, LEFT + ".", [FSACox(2)], FOLDS, strata="site")
    for table in scores, named:
        assert_allclose(table.iloc[0, :4].astype(float), expected.astype(float))
    assert scores["beats_base_rate"].sum() == 1
    train, test = FOLDS[1]
    alone = FSACox(2).fit(X[train], Y[train], strata=STRATA[train])
    assert_allclose(risks.loc["fsa-cox k=2", "prediction"][test], alone.predict(X[test]))
    with pytest.raises(ValueError, match="different strata"):
        compare(FRAME, models=[noise, Formula(FSACox(1), LEFT + "x3")])
    with pytest.raises(ValueError, match="both classifiers and survival"):
        compare(FRAME, models=[noise, "lda"])
