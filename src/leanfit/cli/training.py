"""The formula and the table that `fit` and `compare` are given."""

import re
from argparse import Namespace

import pandas as pd

from leanfit._core.errors import listed, quoted
from leanfit.cli.delimited import spelling_key
from leanfit.cli.reading import read_data
from leanfit.formula.identifiers import check_not_identifier, might_number_rows
from leanfit.formula.parsing import column_of, columns_read, parse, variable_for
from leanfit.formula.rows import subset_columns


def read_training(options: Namespace, has_classes: bool) -> tuple[str, pd.DataFrame]:
    """Return the whole formula, and a table in which no column would silently mislead it."""
    formula = _formula(options.target, options.formula or ".")
    outright, conditions = parse(formula, []), subset_columns(options.subset)
    labels = [name for text in outright.responses if has_classes and (name := column_of(text))]
    names = columns_read([*outright.responses, *outright.written]) + conditions
    frame = read_data(options, dict.fromkeys(names), set(labels) - set(conditions))
    used, named = parse(formula, frame.columns.tolist()).inputs, outright.inputs
    if len(used) + len(labels) < 2 and frame.shape[1] == 1:
        raise ValueError(f"{options.data} has only one column. If it has more, pass --separator.")
    for label, values in frame[used + labels].select_dtypes(exclude=["number", "bool"]).items():
        _check_spellings(values, str(label))
    for label, values in might_number_rows(frame[[n for n in used if n not in named]]).items():
        remedy = f"Leave it out with --formula '. - `{label}`', or keep it with + in place of -."
        check_not_identifier(values, str(label), remedy)
    return formula, frame


def _formula(targets: list[str], given: str) -> str:
    left, _, right = given.rpartition("~")
    if not targets and not left.strip():
        raise ValueError("Name the column to predict, with --target or on the left of --formula.")
    if not left.strip():
        shown = [
            name if re.fullmatch(r"[^\W\d]\w*", name) else variable_for(name) for name in targets
        ]
        return f"{' + '.join(shown)} ~ {right.strip()}"
    if targets and columns_read(parse(given, []).responses) != targets:
        raise ValueError("--target and the left side of --formula differ. Leave one out.")
    return given


def _check_spellings(values: "pd.Series[str]", name: str) -> None:
    words = pd.Series(values.dropna().unique()).astype(str)
    keys = words.map(spelling_key).str.rstrip(".")
    if keys.duplicated().any():
        alike = words[keys == keys[keys.duplicated()].iloc[0]]
        raise ValueError(
            f"{quoted(name)} has the values {listed(alike)}, which differ only in letter case, "
            "spacing or a full stop. Use one spelling, or rename one level."
        )
