"""A column's type follows from its use and its own cells, and each row is read as written."""

import datetime
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from leanfit.cli.arguments import make_parser
from leanfit.cli.reading import read_cells


@pytest.fixture
def read(tmp_path):
    """Return a function that reads some text, or the rows of a workbook, for some uses."""

    def run(contents, *options, **uses):
        path = tmp_path / "d"
        if isinstance(contents, list):
            pd.DataFrame(contents).to_excel(path, header=False, index=False, engine="openpyxl")
        else:
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        arguments = make_parser().parse_args(["predict", "m", str(path), *options])
        texts = {name for name, use in uses.items() if use == "text"}
        return read_cells(arguments, uses, texts).read(uses)

    return run


def values(column):
    return [None if pd.isna(cell) else cell for cell in column]


def lines(cells, separator):
    return f"a{separator}b\n" + "".join(f'"{cell}"{separator}1\n' for cell in cells)


@pytest.mark.parametrize("separator", ";,\t")
@pytest.mark.parametrize(
    ("cells", "option", "expected"),
    [
        (["1,234.5", "987"], "", [1234.5, 987]),
        (["1.234,5", "987", "2.500"], "", [1234.5, 987, 2500]),
        (["1\u00a0234,5", "\u22120,5"], "", [1234.5, -0.5]),
        (["1,234,567", "1,234"], "", [1234567, 1234]),
        (["1.234", "0.5"], "", [1.234, 0.5]),
        (["1,234", "0,5", "NA"], "", [1.234, 0.5, None]),
        (["1,234"] * 30 + ["0,5"], "", [1.234] * 30 + [0.5]),
        (["1,5e-03", "1e+05"], "", [0.0015, 1e5]),
        (["1,234", "987"], ".", [1234, 987]),
        (["1,234", "987"], ",", [1.234, 987]),
        (["1.234", "987"], ",", [1234, 987]),
        (["1,2", "1,3"], ",", [1.2, 1.3]),
        (["1", ".", " . ", "2"], "", [1, None, None, 2]),
        (["TRUE", "FALSE", "NA"], "", [True, False, None]),
        (["true ", "False"], "", [True, False]),
        (["2020-01-31", ""], "", [pd.Timestamp(2020, 1, 31), None]),
        (["2020-01-31", "2020-02-31"], "", ["2020-01-31", "2020-02-31"]),
        (["1,2", "a", "b"], "", ["1,2", "a", "b"]),
        (["1st", "2nd", "36 months"], "", ["1st", "2nd", "36 months"]),
    ],
)
def test_a_bare_column_is_read_by_its_own_cells(read, separator, cells, option, expected):
    options = ["--decimal", option] if option else []
    assert values(read(lines(cells, separator), *options, a="any")["a"]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1.234;1\n987;2\n", r"1\.234 may separate decimals or thousands, in row 2 of 'a'"),
        ("a;b\n2.500;5,13\n", "--decimal"),
        ("a;b\n2.500;0.5\n", "--decimal"),
        ("a\tb\n2.500\t5,13\n", "--decimal"),
        ("a;b\n5,13;1\n2.500;2\n", "--decimal"),
        ("a;b\n5,13;1\n2.5;2\n", "Use one decimal mark"),
        ("a;b\n" + "7;0,5\n" * 30 + "1,000;0,5\n", "in row 32 of 'a'.*--decimal"),
        ('a,b\n"1,2",1\n3,2\n', r"or a list of codes.*--decimal.*C\(`a`\)"),
        ("a;b\n1,5;1\nlots;2\n2,5;3\n", "must hold numbers, but has 'lots', first in row 3"),
    ],
)
def test_numbers_are_not_guessed(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, a="any")


@pytest.mark.parametrize("unit", ["${}", "₹{}", "{} kr", "{} €", "{}%"])
def test_amounts_with_a_unit_do_not_become_categories(refused, unit):
    Path("d.csv").write_text(lines([unit.format(12), unit.format(15)] * 4, ","), "utf-8")
    assert "'a' must hold numbers" in refused("fit d.csv --target b --model fsa-regressor -o m")


def test_a_stated_mark_settles_every_column(read):
    table = read("a;b\n2.500;5,13\n", "--decimal", ",", a="any", b="any")
    assert table.to_numpy().tolist() == [[2500, 5.13]]


def test_text_stays_as_written(read):
    cells = ["250.1", "250.10", "007", "1,2", "TRUE", "1e3", "2020-01-31"]
    assert read(lines(cells, ","), a="text")["a"].tolist() == cells


@pytest.mark.parametrize("cell", ["1,2", "0,5", "1,234", "word"])
def test_one_cell_does_not_decide_how_another_column_is_read(read, cell):
    assert read(f'a,b\n1.234,"{cell}"\n2.5,x\n', a="any")["a"].tolist() == [1.234, 2.5]


def test_a_workbook_s_text_is_read_as_in_a_csv_file(read):
    rows = [["a", "b"], ["1,234", 0.5], [1.125, 1.125]]
    with pytest.raises(ValueError, match="1,234 may separate decimals or thousands"):
        read(rows, a="any")
    for mark, first in [(".", 1234), (",", 1.234)]:
        table = read(rows, "--decimal", mark, a="any", b="any")
        assert table.to_numpy().tolist() == [[first, 0.5], [1.125, 1.125]]
    rows = [["a"], ["é"], [unicodedata.normalize("NFD", "é")], [datetime.date(2020, 1, 31)], [2]]
    assert read(rows, a="text")["a"].tolist() == ["é", "é", "2020-01-31", "2"]


def test_a_line_break_in_a_quoted_cell_is_read_whole(read):
    table = read('"weight\n(kg)",a\n1,"x\ny"\n\n2,\n', a="text")
    assert table.columns.tolist() == ["weight (kg)", "a"]
    assert (table.index.tolist(), values(table["a"])) == ([2, 4], ["x\ny", None])


@pytest.mark.parametrize("separator", " \t,;")
def test_the_layout_of_r_s_write_table(read, separator):
    text = '"a"|"b c"\n"1"|1.5|"x y, z"\n"2"|NA|NA\n"5"|3|"w"\n'.replace("|", separator)
    with pytest.warns(UserWarning, match="taken for row labels"):
        table = read(text, **{"a": "any", "b c": "any"})
    assert (values(table["a"]), values(table["b c"])) == ([1.5, None, 3], ["x y, z", None, "w"])


@pytest.mark.parametrize(
    ("written", "stated"),
    [("utf-8-sig", "utf-8-sig"), ("utf-8-sig", "utf-8"), ("cp1250", "cp1250"), ("utf-16",) * 2],
)
def test_a_stated_encoding_is_used(read, written, stated):
    table = read("a,b\nŁódź,1\n".encode(written), "--encoding", stated, a="any")
    assert table["a"].tolist() == ["Łódź"]


@pytest.mark.parametrize(("written", "stated"), [("\t", r"\t"), (":", ":")])
def test_a_stated_separator_is_used(read, written, stated):
    assert read(lines(["1.5"], written), "--separator", stated, a="any")["a"].tolist() == [1.5]


def test_the_spellings_of_a_missing_value_can_be_named(read):
    text = "a,b,c\nNA,-99,-99.0\n?,1,1 000\n,-99.0,2\n"
    table = read(text, "--na", "?", "--na", "-99", "--na", "", a="any", b="any", c="any")
    assert [values(table[name]) for name in "abc"] == [
        ["NA", None, None],
        [None, 1, None],
        [None, 1000, 2],
    ]
    assert values(read(text, "--na", "?", a="any")["a"]) == [None] * 3


def test_a_row_of_missing_values_is_a_row_and_an_empty_one_is_not(read):
    table = read("a,b\n1,2\nNA,NA\n\n , \n,\n3,4\n\n", a="any", b="any")
    assert (table.index.tolist(), values(table["b"])) == ([2, 3, 7], [2, None, 4])
    assert values(read('a\n1\n\n2\n""\n\n', a="any")["a"]) == [1, None, 2, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,\n", "The rows 3 end early"),
        ('a,b,c\n1,2,x\n3,4,"\n5,6,"\n7,8,y\n', "row 3 seems to hold other rows"),
    ],
)
def test_a_row_that_is_not_whole_is_named(read, text, message):
    with pytest.warns(UserWarning, match=message):
        read(text, a="any")


def test_a_fault_below_a_line_break_has_the_spreadsheet_s_row_number(read):
    with pytest.raises(ValueError, match="In row 4, a row has more cells"):
        read('title\na,b\n1,"x\ny"\n2,3,4\n', a="any")


def test_a_misspelt_target_in_parquet_gives_one_line(refused, flowers):
    flowers.to_parquet("d.parquet")
    assert "Did you mean 'Species'?" in refused("fit d.parquet --target Specie --model lda -o m")


def test_codes_that_are_one_number_stay_two_levels(leanfit):
    Path("d.csv").write_text("code,y\n" + "250.1,1\n250.10,5\n" * 5)
    leanfit("fit d.csv --formula 'y ~ C(code)' --model fsa-regressor --set k=1 -o m")
    predictions = leanfit("predict m d.csv")[1].split()[1:]
    np.testing.assert_allclose(np.array(predictions, float), [1, 5] * 5)


def test_the_class_na_is_named_and_can_be_kept(leanfit, refused, flowers):
    flowers.replace("setosa", "NA").to_csv("iris.csv", index=False)
    fit = "fit iris.csv --target Species --model lda -o m"
    assert "If it is a class, pass --na ''" in refused(fit)
    assert "If it is a class, pass --na ''" in leanfit(f"{fit} --missing drop")[2]
    assert leanfit(f"{fit} --na ''")[::2] == (0, "")
    assert leanfit("predict m iris.csv")[1].count("\nNA,") == 50
    assert "150 of 150 rows" in leanfit("score m iris.csv")[1]
