"""The formula and the table that `fit` and `compare` are given."""

import re
from argparse import Namespace

import numpy as np
import pandas as pd

from leanfit._core.errors import listed, quoted
from leanfit.cli.delimited import spelling_key
from leanfit.cli.reading import read_data
from leanfit.formula.parsing import column_of, columns_read, parse, variable_for
from leanfit.formula.rows import subset_columns

_IDENTIFIER_NAME = re.compile(r"(?i)(.*[ _.-])?(id|index)")
_FEWEST_NUMBERED_ROWS = 10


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
    _check_no_row_numbers(frame[[name for name in used if name not in named]])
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
            "spacing or a full stop. Spell them alike, or more differently."
        )


def _check_no_row_numbers(frame: pd.DataFrame) -> None:
    """Refuse a number for each row, which predicts the classes of a sorted table all too well."""
    numbers = frame.select_dtypes("number")
    if len(frame) < _FEWEST_NUMBERED_ROWS:
        return
    head = numbers.iloc[:_FEWEST_NUMBERED_ROWS].to_numpy(float)
    for name in numbers.columns[(head == head.round()).all(axis=0)]:
        values = numbers[name]
        is_consecutive = np.ptp(values) == len(values) - 1
        if (is_consecutive or _IDENTIFIER_NAME.fullmatch(name)) and values.is_unique:
            raise ValueError(
                f"{quoted(name)} gives each row its own number, so it looks like an identifier. "
                f"Leave it out with --formula '. - `{name}`', or keep it with + in place of -."
            )
