"""Cox's model on the command line, and exported."""

import io

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from leanfit import FSACox, save
from tests.annealing.cox_oracles import draw_cohort

X, Y, STRATA = draw_cohort()
X = X[:, [3, 17]]
FRAME = pd.DataFrame(np.hstack([X, Y]), columns=["a", "b", "start", "stop", "died"])
TARGETS = "--target start --target stop --target died"


@pytest.mark.parametrize("labels", [STRATA, np.unique(STRATA, return_inverse=True)[1]])
@pytest.mark.parametrize(
    "fit",
    [f"{TARGETS} --strata site", "--formula 'Surv(start, stop, died) ~ . + strata(site)'", None],
)
def test_survival_at_given_times(fit, labels, leanfit):
    FRAME.assign(site=labels).to_csv("rows.csv", index=False)
    model = FSACox(2).fit(FRAME[["a", "b"]], Y, strata=labels)
    if fit:
        assert leanfit(f"fit rows.csv --model fsa-cox --set k=2 {fit} -o model")[0] == 0
    else:
        save(model, "model")
    strata, late = "" if fit else "--strata site", np.median(model.last_times_)
    _, output, errors = leanfit(f"predict model rows.csv --times 7.5,{late:g} {strata}")
    written = pd.read_csv(io.StringIO(output))
    assert list(written) == ["prediction", "survival_7.5", f"survival_{late:g}"]
    curves = model.predict_survival(FRAME[["a", "b"]], [7.5, late], strata=labels)
    assert_allclose(written, np.column_stack([X @ model.coef_, curves]), rtol=1e-7)
    assert f"survival at {late:g} empty" in errors
    scored = leanfit("score model rows.csv" + f" {TARGETS} {strata}" * (not fit))[1]
    assert f"{model.score(FRAME[['a', 'b']], Y, strata=labels):.4g}" in scored
    assert leanfit("export model model.onnx")[0] == 0
    [risks] = onnxruntime.InferenceSession("model.onnx").run(None, {"X": X})
    assert_allclose(risks, written["prediction"])


def test_compare_takes_survival_times(leanfit):
    FRAME.assign(site=STRATA, id=FRAME.index // 2).to_csv("rows.csv", index=False)
    line = "compare rows.csv --formula 'Surv(start, stop, died) ~ .' --strata site --groups id"
    status, output, errors = leanfit(line)
    assert (status, errors) == (0, "")
    assert [row.split()[0] for row in output.splitlines()] == [
        "concordance",
        "fsa-cox",
        "base-rate",
    ]


def test_options_that_do_not_apply_are_refused(leanfit, refused):
    FRAME.assign(site=STRATA).to_csv("rows.csv", index=False)
    save(FSACox(2).fit(FRAME[["a", "b"]], Y, strata=STRATA), "cox")
    leanfit("fit iris.csv --target Species --model lda -o lda")
    assert "with --strata" in refused("predict cox rows.csv --times 5")
    assert "0 or more" in refused("predict cox rows.csv --times 5,x")
    assert "for survival models" in refused("predict lda iris.csv --times 5")
    assert "has no strata" in refused("predict lda iris.csv --strata Species")
    assert "takes no strata" in refused("fit rows.csv --target died --strata site --model lda -o m")
    assert "for survival models" in refused("compare rows.csv --target died --strata site")
