"""The options of `leanfit fit` reach the model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import leanfit as library

FIT = "fit d.csv --target y --model fsa-regressor -o m"


@pytest.fixture
def frame(leanfit):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 4)), columns=list("abcd"))
    frame["y"] = frame["a"] + rng.normal(size=60)
    frame["w"] = rng.integers(1, 4, 60)
    frame.to_csv("d.csv", index=False)
    return frame


def assert_same_search(expected):
    model = library.load("m")
    assert model.estimator_.feature_names_in_.tolist() == list("abcd")
    assert_allclose(model.cv_results_, expected.cv_results_)
    assert_allclose(model.coef_, expected.coef_)


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("", {}),
        ("--cv 3 --select 1se", {"cv": 3, "select": "1se"}),
        ("--set k=auto --set ridge=0", {"ridge": 0}),
        ("--set k=2 --set ridge=0.1,1 --cv 4", {"k": 2, "ridge": [0.1, 1], "cv": 4}),
    ],
)
def test_k_is_tuned_unless_it_is_given(leanfit, frame, options, arguments):
    assert leanfit(f"{FIT} --weights w {options}")[::2] == (0, "")
    search = library.FSACV(library.FSARegressor(), **arguments)
    assert_same_search(search.fit(frame[list("abcd")], frame["y"], frame["w"]))
    assert np.array_equal(library.load("m").estimator_.ridge, arguments.get("ridge"))


def test_a_column_of_groups_makes_the_folds_and_is_no_predictor(leanfit, frame):
    groups = [f"site {number // 6}" for number in range(60)]
    frame.assign(w=groups).to_csv("d.csv", index=False)
    assert leanfit(f"{FIT} --groups w --cv 3")[::2] == (0, "")
    search = library.FSACV(library.FSARegressor(), cv=3)
    assert_same_search(search.fit(frame[list("abcd")], frame["y"], groups=groups))


def test_weights_count_as_repeated_rows(leanfit, frame):
    leanfit(f"{FIT} --set k=4 --weights w")
    repeated = frame.loc[frame.index.repeat(frame["w"])]
    X = repeated[list("abcd")].assign(one=1)
    assert_allclose(library.load("m").coef_, np.linalg.lstsq(X, repeated["y"])[0][:4])


@pytest.mark.parametrize("option", ["--weights", "--groups"])
def test_a_row_without_a_weight_or_a_group_is_named(refused, frame, option):
    frame.assign(w=frame["w"].mask(frame.index == 3)).to_csv("d.csv", index=False)
    assert "the rows 5, in the columns 'w'" in refused(f"{FIT} {option} w")


def test_a_negative_weight_is_named_by_its_column(refused, frame):
    assert "'a' must hold weights, but is negative in the rows" in refused(f"{FIT} --weights a")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_model_remembers_the_number_that_stands_for_missing(leanfit, kind):
    doses = np.array([1.0, 2, 3, 4, -99, 8])
    pd.DataFrame({"dose": doses, "y": [2.0, 4, 6, 8, 6, 16]}).to_csv("d.csv", index=False)
    getattr(pd.DataFrame({"dose": [-99, 5]}), f"to_{kind}")(f"new.{kind}", index=False)
    leanfit(f"{FIT} --set k=1 --na -99 --missing impute")
    predictions = leanfit(f"predict m new.{kind}")[1].split()[1:]
    assert list(map(float, predictions)) == pytest.approx([6, 10])


def test_predict_counts_what_it_imputed_and_reads_a_blank_level(leanfit):
    frame = pd.DataFrame({"x": np.arange(12.0) ** 2, "g": ["a", "b", ""] * 4, "y": [1.0, 2, 9] * 4})
    model = library.Formula(library.FSARegressor(2), "y ~ .", missing="impute", unseen="impute")
    library.save(model.fit(frame), "m")
    pd.DataFrame({"x": [1, None, 2], "g": ["", "b", "new"]}).to_csv("new.csv", index=False)
    _, output, warnings = leanfit("predict m new.csv")
    assert_allclose(list(map(float, output.split()[1:])), [9, 2, 4])
    assert "Imputed 1 missing value in these rows: 1 in x." in warnings
    assert "average level of g in 1 new row, for 'new'" in warnings
