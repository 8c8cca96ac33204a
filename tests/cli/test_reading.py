"""A file as people save it gives the result of a clean one, or a message that names the cause."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FIT = "fit iris.csv --target Species --model lda -o m"


def european(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";"))


VARIANTS = {
    "tabs": lambda text: text.replace(",", "\t").encode(),
    "decimal commas": lambda text: european(text).encode(),
    "quoted decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r'"\1,\2"', text).encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Windows": lambda text: european(text).replace("\n", "\r\n").encode("cp1252"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "titles": lambda text: f'Species,,,,\n"Of Gaspé", 1935\n\n{text}'.encode(),
    "empty rows": lambda text: (text.replace("\n", "\n\n", 3) + ",,,,\n  \n").encode(),
    "padding": lambda text: text.replace(",", " , ").replace("\n", "\u00a0\n").encode(),
    "margins": lambda text: re.sub("(?m)^(.+)$", r",\1,,", text).encode(),
    "letter case": lambda text: text.replace("Species", "SPECIES").encode(),
    "decomposed accents": lambda text: text.replace("é", "e\u0301", 1).encode(),
    "semicolons with points": lambda text: text.replace(",", ";").encode(),
    "line break in the header": lambda text: text.replace("Species", '"Species\r\n"').encode(),
    "a separator ends each row": lambda text: re.sub(r"(?m)(?<=[ar])$", ",", text).encode(),
    "spaces": lambda text: text.replace(",", " ").encode(),
    "Excel's hint": lambda text: f"sep=;\n{european(text)}".encode(),
    "all quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text).encode(),
}


@pytest.fixture
def clean(leanfit):
    """Return a clean file's text, with an accent, and a function that gives a file's results."""
    text = Path("iris.csv").read_text().replace("setosa", "sétosa")

    def results(contents):
        Path("iris.csv").write_bytes(contents)
        return leanfit(FIT), leanfit("predict m iris.csv")

    return text, results


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_same_fit_and_predictions(clean, name):
    text, results = clean
    expected = results(text.encode())
    assert expected[1][1].count("sétosa") == 51
    assert results(VARIANTS[name](text)) == expected


def test_parquet_and_workbooks_are_read_alike(leanfit, refused, flowers):
    expected = leanfit(FIT)
    flowers.to_parquet("iris.csv")
    assert leanfit(FIT) == expected
    with pd.ExcelWriter("iris.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="about")
        flowers.to_excel(book, sheet_name="all", index=False, startrow=2, startcol=1)
    assert leanfit(FIT.replace(".csv", ".xlsx")) == expected
    with pd.ExcelWriter("iris.xlsx", mode="a") as book:
        flowers[::2].to_excel(book, sheet_name="half", index=False)
    assert "The sheets 'all', 'half' all fit" in refused(FIT.replace(".csv", ".xlsx"))
    assert "75 rows" in leanfit(FIT.replace(".csv", ".xlsx --sheet half"))[1]


def test_row_labels_without_a_name_are_set_aside_with_a_warning(leanfit, flowers):
    expected = leanfit(FIT)[1]
    flowers.to_csv("iris.csv")
    assert leanfit(FIT) == (
        0,
        expected,
        "leanfit: warning: The first column has no name, so it is taken for row labels.\n",
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4.7,3.2", "4.7,wide", "'Sepal.Width' must hold numbers, but has 'wide', first in row 4"),
        ("4.7,3.2", "4,7,3.2", "In row 4, a row has more cells than the header"),
        ("5.1,3.5", "5,1,3.5", "In row 2, a row has more cells than the header"),
        ("4.7,3.2", '"4.7,3.2', "In row 4, a quote is never closed"),
        ("4.7,3.2", '"4,700",3.2', "The mark in 4,700 may separate decimals or thousands"),
        ("Petal.Width", "Petal.Length", "The header repeats the name 'Petal.Length'"),
        ("Petal.Width", "", "Column 4 has values but no name"),
        ("setosa", "setosa.", "'setosa.', 'setosa', which differ only in"),
        ("setosa", "Setosa", "'Setosa', 'setosa', which differ only in letter case"),
    ],
)
def test_what_is_ambiguous_is_named(leanfit, refused, old, new, message):
    Path("iris.csv").write_text(Path("iris.csv").read_text().replace(old, new, 1))
    assert message in refused(FIT)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(150)),
        ("plant_id", np.arange(150) * 7),
        ("tag", [f"p{n}" for n in range(150)]),
    ],
)
def test_an_identifier_is_named_and_can_be_left_out(leanfit, refused, flowers, name, values):
    expected = leanfit(FIT) and leanfit("predict m iris.csv")
    flowers.assign(**{name: values}).to_csv("iris.csv", index=False)
    assert re.search(f"'{name}' .* looks like an identifier", refused(FIT))
    assert leanfit(f"{FIT} --formula '. - `{name}`'")[0] == 0
    assert leanfit("predict m iris.csv") == expected


def test_a_level_that_looks_like_a_number_stays_a_level_in_a_new_file(leanfit, flowers):
    flowers = flowers.assign(ward=["01", "east", "west"] * 50)
    flowers.to_csv("iris.csv", index=False)
    flowers[:1].to_csv("one.csv", index=False)
    leanfit(FIT)
    assert leanfit("predict m one.csv")[1].splitlines()[1].startswith("setosa,")


def test_valid_utf_8_is_never_taken_for_windows_text(leanfit, flowers):
    flowers = flowers.rename(columns={"Petal.Width": "Größe"}).replace("setosa", "肯敖狼哄")
    flowers[::4].to_csv("iris.csv", index=False)
    assert {"Größe", "肯敖狼哄"} <= set(leanfit(FIT)[1].split())
