"""Terms on the command line: in options, in the picture, and in the columns that a model needs."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from matplotlib import rc_context
from numpy.testing import assert_allclose

import leanfit as library

FIT = "fit d.csv --target y --model fsa-regressor -o m"
SPLINE = "--formula '. - age + ns(age, 3)'"


@pytest.fixture
def frame(leanfit):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 3)), columns=["age", "dose, mg", "noise"])
    frame["site"] = rng.choice(list("abc"), 80)
    frame["y"] = frame["age"] ** 2 + 3 * (frame["site"] == "b") + rng.normal(size=80) / 2
    frame.to_csv("d.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--set k=all", ["dose, mg", "noise", "site", "ns(age, 3)"]),
        ("--set k=2 --set 'include=ns(age,3), `dose, mg`'", ["dose, mg", "ns(age, 3)"]),
        ("--set k=all --set 'exclude=site,ns(age, 3)'", ["dose, mg", "noise"]),
    ],
)
def test_options_name_terms(leanfit, frame, options, expected):
    status, summary, errors = leanfit(f"{FIT} {SPLINE} {options}")
    assert (status, errors, "p_value" in summary) == (0, "", True)
    assert library.load("m").selected_terms_.tolist() == expected


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ("--set k=all", ["95% CI", "reference"]),
        ("--set k=1,2 --set ridge=0", ["reference", "cross-validated deviance"]),
        (f"{SPLINE} --set k=2, --subset 'site != \"c\"'", ["partial effect", "best: k = 2"]),
    ],
)
def test_the_picture_has_the_estimates_and_any_cross_validation(leanfit, frame, options, texts):
    with rc_context({"svg.fonttype": "none"}):
        assert leanfit(f"{FIT} {options} --plot m.svg")[::2] == (0, "")
    picture = Path("m.svg").read_text("utf-8")
    assert [text for text in texts if f">{text}<" not in picture] == []


def test_a_saved_model_needs_only_the_columns_of_its_terms(leanfit, frame):
    summary = leanfit(f"{FIT} {SPLINE} --set k=2")[1]
    frame[["age", "site", "y"]].to_csv("few.csv", index=False)
    for command in ("predict", "score"):
        assert leanfit(f"{command} m few.csv") == (0, leanfit(f"{command} m d.csv")[1], "")
    assert leanfit("show m") == (0, summary, "")
    assert leanfit("export m m.onnx")[0] == 0
    model = library.load("m")
    X = model.design(frame).iloc[:, model.selected_].to_numpy()
    [predictions] = onnxruntime.InferenceSession("m.onnx").run(None, {"X": X})
    assert_allclose(predictions, model.predict(frame))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--strata site --strata age", "--strata is repeated. For several columns"),
        ("--subset 'age > 0' --subset 'noise > 0'", "Join the conditions with &"),
        ("--output other", "--output is repeated. Give it once"),
        ("--set include=age --set include=site", "--set include is repeated"),
        ("--formula 'age + cluster(site)'", "with --groups"),
        ("--formula 'age + frailty(site)'", "frailty is not one of the functions"),
    ],
)
def test_nothing_that_was_typed_is_silently_dropped(refused, frame, options, message):
    assert message in refused(f"{FIT} {options}")


def test_a_long_list_of_features_can_be_shown_whole(leanfit):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 40))).add_prefix("gene_")
    frame.assign(y=["ill", "well"] * 29 + ["ill", "wel"]).to_csv("d.csv", index=False)
    _, summary, errors = leanfit("fit d.csv --target y --model fsa-classifier --set k=30 -o m")
    assert "leanfit show --all has them all" in summary
    assert "Only one row has the class 'wel'" in errors
    assert leanfit("show m --all")[1].count("gene_") == 30
