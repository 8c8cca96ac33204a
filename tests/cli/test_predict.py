"""Prediction reads a file as the model's schema says, and gives one row for each."""

import contextlib
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import leanfit as library
from leanfit.cli.main import main

FIT = "fit iris.csv --target Species --model lda -o m"
REGRESS = "--model fsa-regressor -o m --set k="
CELLS = {
    "stage": ["1", "2", "3a"],
    "code": ["250.1", "250.10", "7"],
    "ward": ["01", "east", "west", ""],
    "flag": ["TRUE", "FALSE"],
    "day": ["2020-01-31", "2021-06-01"],
    "dose": ["0.5", "2", "1.125", "NA"],
    "note": ["1,2", "0,5", "a\nb", ""],
}


def table(output):
    return pd.read_csv(io.StringIO(output), dtype=str, na_filter=False, skip_blank_lines=False)


@pytest.fixture(scope="module")
def predict_rows(tmp_path_factory):
    """Return a function from rows of `CELLS`, through files, to one model's predictions."""
    data, model, out = (str(tmp_path_factory.mktemp("rows") / name) for name in "dmo")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(cells, 80) for name, cells in CELLS.items()})
    frame.assign(y=rng.normal(size=80)).to_csv(data, index=False)
    formula = 'y ~ I(stage == "1") + C(code) + ward + flag + C(day) + dose'
    options = ["--model=fsa-regressor", "--set=k=9", "--missing=impute", f"--formula={formula}"]
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(["fit", data, "-o", model, *options]) == 0

    def run(rows):
        pd.DataFrame(rows).to_csv(data, index=False)
        assert main(["predict", model, data, "-o", out]) == 0
        return pd.read_csv(out)["prediction"].to_numpy()

    return run


ROWS = st.fixed_dictionaries({name: st.sampled_from(cells) for name, cells in CELLS.items()})


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=20)
@given(rows=st.lists(ROWS, min_size=2, max_size=4))
def test_a_row_s_prediction_does_not_depend_on_the_rows_beside_it(predict_rows, rows):
    alone = np.concatenate([predict_rows([row]) for row in rows])
    assert np.isfinite(alone).all()
    assert_allclose(predict_rows(rows), alone, atol=1e-12)


def test_text_that_looks_like_numbers_in_a_new_file_is_still_text(leanfit):
    Path("d.csv").write_text("stage,y\n" + "1,10\n2,0\n3a,0\n" * 4)
    Path("new.csv").write_text("stage\n1\n2\n")
    leanfit(f"""fit d.csv --formula 'y ~ I(stage == "1")' {REGRESS}1""")
    assert_allclose(table(leanfit("predict m new.csv")[1]).astype(float), [[10], [0]], atol=1e-9)


@pytest.mark.parametrize("term", ['I(day - "2000-01-01")', "C(day)"])
def test_a_date_from_a_workbook_is_the_same_in_csv(leanfit, term):
    days = pd.to_datetime(["2020-01-31", "2021-06-01"] * 4)
    pd.DataFrame({"day": days, "y": [1, 5] * 4}).to_excel("d.xlsx", index=False)
    Path("new.csv").write_text("day\n2021-06-01\n2020-01-31\n")
    status, _, errors = leanfit(f"fit d.xlsx --formula 'y ~ {term}' {REGRESS}1")
    assert status == 0, errors
    assert_allclose(table(leanfit("predict m new.csv")[1]).astype(float), [[5], [1]])


def test_a_level_that_the_model_knows_is_never_missing(leanfit):
    frame = pd.DataFrame({"region": ["NA", "EU ", "AS"] * 3, "y": [1, 2, 3] * 3})
    library.save(library.Formula(library.FSARegressor(1), "y ~ region").fit(frame), "m")
    frame.to_csv("d.csv", index=False)
    assert_allclose(table(leanfit("predict m d.csv")[1]).astype(float), frame[["y"]])


def test_a_level_is_found_as_another_program_writes_its_number(leanfit, refused):
    Path("d.csv").write_text("dose,y\n" + "4.0,1\n0.5,2\n2,3\n" * 3)
    leanfit(f"fit d.csv --formula 'y ~ C(dose)' {REGRESS}2")
    Path("new.csv").write_text("id;dose\na;4\nb;0,5\nc;2.0\n")
    assert_allclose(table(leanfit("predict m new.csv")[1]).astype(float), [[1], [2], [3]])
    Path("new.csv").write_text("dose\n0.50\n")
    assert "has the level '0.50'" in refused("predict m new.csv")


def test_imputation_is_learnt_by_fit_and_applied_by_predict(leanfit, refused):
    x, effects = np.array([1.0, 2, 4, 9, 30, 4]), {"a": 0, "b": 10}
    frame = pd.DataFrame({"x": x, "g": list("ababab")})
    frame["y"] = 2 * x + frame["g"].map(effects)
    frame.loc[5, "x"] = np.nan  # it was the median
    frame.to_csv("d.csv", index=False)
    Path("new.csv").write_text("x,g\nNA,a\n1,c\n")
    leanfit(f"fit d.csv --target y --missing impute {REGRESS}2")
    assert "unseen" in refused("predict m new.csv")
    leanfit(f"fit d.csv --target y --missing impute --unseen impute {REGRESS}2")
    assert_allclose(table(leanfit("predict m new.csv")[1]).astype(float), [[8], [7]])


def test_incomplete_rows_can_be_left_empty_in_their_places(leanfit, refused, flowers):
    flowers.assign(Species=np.arange(150) // 50).to_csv("iris.csv", index=False)
    library.save(library.LDA().fit(flowers.iloc[:, :2], np.arange(150) // 50), "m")
    whole = table(leanfit("predict m iris.csv")[1])
    Path("new.csv").write_text("Sepal.Length,Sepal.Width\n5.1,3.5\nNA,NA\n,\n5,\n4.9,3\n,\n")
    assert "the rows 3, 5, in the columns" in refused("predict m new.csv")
    _, output, errors = leanfit("predict m new.csv --missing empty")
    assert "empty for 4 of 6 rows with missing values: 3, 4, 5, 7." in errors
    assert table(output)["prediction"].tolist() == ["0", "", "", "", "0", ""]
    assert_allclose(table(output).iloc[[0, 4]].astype(float), whole[:2].astype(float))


def test_a_table_of_only_incomplete_rows_is_left_empty(leanfit, flowers):
    leanfit(FIT)
    flowers[:2].assign(**{"Petal.Width": np.nan}).to_csv("new.csv", index=False)
    assert leanfit("predict m new.csv --missing empty")[1].splitlines()[1:] == [",,,"] * 2


def test_a_row_of_empty_cells_does_not_shift_the_rows_below(leanfit):
    leanfit(FIT)
    expected = leanfit("predict m iris.csv")[1].splitlines()
    Path("iris.csv").write_text(Path("iris.csv").read_text().replace("\n4.9", "\n,,,,\n4.9", 1))
    assert leanfit("predict m iris.csv")[1].splitlines() == [*expected[:2], ",,,", *expected[2:]]


def test_kept_columns_come_first_and_as_written(leanfit, flowers):
    leanfit(FIT)
    expected = table(leanfit("predict m iris.csv")[1])
    names = ["007", "NA", "", "=1+1", "12345678901234567890123"] * 30
    flowers.assign(**{"@id": names}).to_csv("iris.csv", index=False, float_format="%.2f")
    output = table(leanfit("predict m iris.csv --keep @id --keep Petal.Width")[1])
    assert output.pop("'@id").tolist() == [name.replace("=", "'=") for name in names]
    assert output.pop("Petal.Width")[0] == "0.20"
    pd.testing.assert_frame_equal(output, expected)
