"""New rows are read as the training rows were, whatever their types and their neighbours."""

import datetime
import tempfile
from functools import cache
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from leanfit import LDA, Formula, FSACox, FSARegressor, load, save
from leanfit._core.labels import as_pandas
from leanfit.formula.usage import kinds_needed

pytestmark = pytest.mark.filterwarnings("ignore:k=.* is more than")
DATES = pd.to_datetime(["2020-01-01", "2020-03-15", "2021-07-04"]).tolist()
GRADES = ["low", "mid", "high"]
CELLS = {
    "x": [0.5, 1.25, 2.0, 3.5, 7.0, 11.0],
    "k": [0, 1, 2, 10],
    "flag": [False, True],
    "stage": ["1", "2", "3a"],
    "code": ["2", "10", "33"],
    "grade": GRADES,
    "start": DATES,
    "end": [date + pd.Timedelta(days=500) for date in DATES],
}
rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        name: pd.Series(cells).iloc[rng.integers(len(cells), size=90)].tolist()
        for name, cells in CELLS.items()
    }
)
TABLE = TABLE.assign(
    grade=pd.Categorical(TABLE["grade"], GRADES, ordered=True), y=rng.normal(size=90)
)
RIGHT_SIDES = [
    "x * flag + C(stage) + grade + I(end - start)",
    "scale(x) + poly(k, 2) + I(stage == '1') + I(grade > 'low') + C(start) + C(code, ref='10')",
    "ns(x, 2):flag + cut(k, 3) + I(code %in% c('2', '33') & k) + I(start >= '2020-03-15')",
    "bs(x, df=4) + C(k):C(flag) + I(x * flag) + relevel(grade, 'mid') + pmin(k, x)",
]


def fit(right, table=TABLE, **options):
    return Formula(FSARegressor(99, ridge=0.1), f"y ~ {right}", **options).fit(table)


def as_written(table):
    """Return a table as the command line reads it: all but numbers as text."""
    others = table.select_dtypes(exclude="number")
    return table.assign(
        **{name: others[name].astype(str).where(others[name].notna()) for name in others}
    )


@cache
def fitted_and_loaded(right, has_gaps):
    table = TABLE.astype({"flag": "boolean"})
    model = fit(
        right,
        table.mask(np.eye(90, 9, dtype=bool) & (table.columns != "y") & has_gaps),
        missing="impute",
        unseen="impute",
    )
    with tempfile.TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model"))
        return model, load(path)


def cell_of(name):
    """Draw a cell, at times a missing or an unseen one."""
    unseen = {"x": [-4.0, 99.0], "k": [7], "stage": ["4"], "code": ["5"]}.get(name, [])
    return st.sampled_from([*CELLS[name], *unseen, None])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(RIGHT_SIDES),
    st.booleans(),
    st.lists(
        st.fixed_dictionaries({name: cell_of(name) for name in CELLS}), min_size=2, max_size=4
    ),
)
def test_a_prediction_never_depends_on_the_other_rows(right, has_gaps, rows):
    model, loaded = fitted_and_loaded(right, has_gaps)
    # pandas infers each column's type from the rows at hand, as a reader of files does.
    alone = np.concatenate([model.predict(pd.DataFrame([row])) for row in rows])
    together = pd.DataFrame(rows)
    assert_allclose(model.predict(together), alone, rtol=1e-12, atol=1e-12)
    assert_allclose(loaded.predict(as_written(together)[::-1]), alone[::-1], rtol=1e-12, atol=1e-12)


def test_the_schema_gives_each_kind_and_role():
    table = TABLE.assign(w=1.0)
    model = Formula(
        FSARegressor("all"), "y ~ flag + C(code) + grade + C(start) + k + offset(log(x))"
    )
    schema = model.fit(table, sample_weight="w").schema()
    assert [(each.name, each.kind, each.role, each.levels) for each in schema] == [
        ("flag", "boolean", "predictor", None),
        ("code", "text", "predictor", ("2", "10", "33")),
        ("grade", "ordered", "predictor", ("low", "mid", "high")),
        ("start", "date", "predictor", None),
        ("k", "number", "predictor", None),
        ("x", "number", "offset", None),
        ("w", "number", "weight", None),
        ("y", "number", "response", None),
    ]
    assert model.feature_names_in_.tolist() == [each.name for each in schema.inputs]
    assert "grade ordered predictor 'low', 'mid', 'high'" in " ".join(repr(schema).split())


@pytest.mark.parametrize("right", RIGHT_SIDES)
@pytest.mark.parametrize(
    "other",
    [pl.from_pandas(TABLE).cast({"grade": pl.Enum(GRADES)}), pa.Table.from_pandas(TABLE)],
    ids=["polars", "arrow"],
)
def test_polars_and_arrow_tables_are_read_like_any_other(right, other):
    expected = fit(right).predict(TABLE)
    assert_array_equal(fit(right).predict(other), expected)
    assert_array_equal(fit(right, other).predict(TABLE), expected)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(GRADES)], ids=str)
def test_polars_labels_keep_their_rows_and_gaps(kind):
    labels = ["mid", None, "low", "mid", "high", None]
    column = as_pandas(pl.Series(labels, dtype=kind))
    assert [None if pd.isna(each) else each for each in column] == labels


def test_chunks_of_a_dask_frame_are_read_through_the_schema():
    model = fit(RIGHT_SIDES[1])
    chunks = dd.from_pandas(as_written(TABLE[:6]), chunksize=2)
    assert_allclose(model.predict(chunks).compute(), model.predict(TABLE[:6]))


def test_numbers_stand_for_the_numerals_of_a_text_column():
    model = fit("I(stage == '1') + C(code)")
    expected = model.design({"stage": ["1", "2", "4"], "code": ["10", "2", "33"]})
    assert_array_equal(model.design({"stage": [1, 2, 4], "code": [10.0, 2.0, 33.0]}), expected)
    assert_array_equal(expected, [[1, 1, 0], [0, 0, 0], [0, 0, 1]])


def test_numerals_that_differ_are_different_levels():
    model = fit("C(code)", TABLE.assign(code=["250.1", "250.10", "3"] * 30))
    assert model.schema()["code"].levels == ("3", "250.1", "250.10")
    with pytest.raises(ValueError, match=r"could be any of the levels '250\.1', '250\.10'"):
        model.predict({"code": 250.1})
    with pytest.raises(ValueError, match=r"has the level '3\.0'"):
        model.predict({"code": "3.0"})


@pytest.mark.parametrize("cells", [["TRUE", "false"], ["True", "FALSE"], [1, 0], [True, False]])
def test_booleans_in_any_spelling(cells):
    assert_array_equal(fit("flag").design({"flag": cells}), [[1], [0]])
    as_text = TABLE.assign(flag=np.where(TABLE["flag"], "TRUE", "FALSE"))
    assert_array_equal(fit("C(flag)", as_text).design({"flag": cells}), [[1], [0]])


@pytest.mark.parametrize("training", [TABLE, as_written(TABLE)], ids=["dates", "text"])
@pytest.mark.parametrize(
    "cell",
    [
        "2020-03-15",
        "2020-03-15 00:00:00",
        "2020-03-15T01:00+01:00",
        datetime.date(2020, 3, 15),
        pd.Timestamp("2020-03-15", tz="UTC"),
    ],
)
def test_a_date_in_any_spelling(training, cell):
    assert_array_equal(fit("C(start)", training).design({"start": cell}), [[1, 0]])
    model = fit("I(end - start) + I(start > '2020-03-14') + I(start - '2020-01-01')", training)
    assert_array_equal(model.design({"start": cell, "end": "2020-04-01 12:00"}), [[17.5, 1, 74]])


def test_survival_times_can_be_differences_of_dates():
    table = TABLE.assign(end=TABLE["end"] + pd.Timedelta(days=99))
    days = (table["end"] - table["start"]).dt.days
    model = Formula(FSACox(1), "Surv(end - start, flag) ~ x").fit(table)
    assert_array_equal(model.coef_, FSACox(1).fit(table[["x"]], np.c_[days, table["flag"]]).coef_)
    assert model.score(as_written(table)) == model.score(table)


def test_a_score_reads_the_response_through_the_schema():
    for response, new in ("flag", as_written(TABLE)), ("code", TABLE.astype({"code": int})):
        model = Formula(LDA(), f"{response} ~ x + y").fit(TABLE)
        assert model.score(new) == model.score(TABLE)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"flag": "yes"}, "'flag' must hold True or False, but has 'yes', first in row 0"),
        ({"flag": 2}, "'flag' must hold True or False, but has 2"),
        ({"start": "15/03/2020"}, "'start' must hold dates such as 2024-01-31, but has '15/03"),
        ({"start": 43905}, "'start' must hold dates"),
        ({"x": DATES[0]}, "'x' must hold numbers"),
        ({"x": 0}, r"log\(x\) is infinite or undefined in the row 0"),
        ({"grade": 1}, "'grade' has 1, first in row 0, but in the training rows it held text"),
        ({"grade": "top"}, "'top' has no place among the levels of 'grade'"),
    ],
)
def test_cells_of_another_kind_are_refused_by_name(cells, message):
    model = fit("flag + I(end - start) + log(x) + I(grade > 'low')", unseen="impute")
    with pytest.raises(ValueError, match=message):
        model.predict(TABLE.iloc[0].to_dict() | cells)


@pytest.mark.parametrize(
    ("formula", "numbers", "texts"),
    [
        ("y ~ . + a * b", "", ""),
        ("C(y) ~ factor(a) + as.factor(b) + relevel(c, 'x') + C(d, ref=1)", "", "y a b c d"),
        ("log(y) ~ I(a + b) + poly(c, 2) + I(d - 1) + offset(e) + cut(f, 3)", "y a b c d e f", ""),
        ("y ~ I(a == '1') + I(2 < b) + I(c %in% c('x')) + I(d %in% 1:3)", "b d", "a c"),
        ("y ~ C(a) + log(a) + C(b > 1)", "a b", ""),
        ("y ~ I((end - start) / 7) + I(start > '2020-01-01') + I(a & !b) + I(c == TRUE)", "", ""),
        ("Surv(t, s == 'dead') ~ a", "t", "s"),
        ("Surv(end - start, s) ~ a", "", ""),
    ],
)
def test_the_use_of_a_column_tells_its_kind(formula, numbers, texts):
    expected = dict.fromkeys(numbers.split(), "number") | dict.fromkeys(texts.split(), "text")
    assert kinds_needed(formula) == expected
    assert kinds_needed(formula, "site != '7' & n > 1") == expected | {
        "site": "text",
        "n": "number",
    }
