"""The formula and the table that `fit` and `compare` are given."""

import re
import warnings
from argparse import Namespace
from typing import Any, NamedTuple

import pandas as pd

from leanfit._core.errors import listed, quoted
from leanfit.cli.cells import Cells, Use
from leanfit.cli.reading import read_cells
from leanfit.formula.identifiers import check_not_identifier, might_number_rows
from leanfit.formula.levels import spelling_key
from leanfit.formula.parsing import column_of, columns_read, parse, variable_for
from leanfit.formula.rows import subset_columns
from leanfit.formula.usage import kinds_needed
from leanfit.formula.values import as_numbers


class TrainingTable(NamedTuple):
    """The arguments of a `Formula` and of its `fit`.

    Attributes
    ----------
    formula : str
    frame : DataFrame
    extras : dict of str to str
        The names of the columns for `sample_weight`, `groups` and `strata`, where there are any.
    """

    formula: str
    frame: pd.DataFrame
    extras: dict[str, str]


def read_training(options: Namespace, has_classes: bool | None) -> TrainingTable:
    """Return the whole formula, and a table in which no column would silently mislead it.

    If `has_classes` is None, the response holds classes unless it is `Surv`.
    """
    formula = _formula(options.target, options.formula or ".")
    outright = parse(formula, [])
    has_classes = not outright.is_survival if has_classes is None else has_classes
    labels = [name for text in outright.responses if has_classes and (name := column_of(text))]
    uses = _named_uses(formula, labels, options)
    cells = read_cells(options, uses, {name for name, use in uses.items() if use == "text"})

    given = {"sample_weight": options.weights, "groups": options.groups, "strata": options.strata}
    extras = {argument: name for argument, name in given.items() if name is not None}
    parsed = parse(formula, [name for name in cells.frame.columns if name not in extras.values()])
    if not parsed.inputs and cells.frame.shape[1] == 1:
        raise ValueError(f"{options.data} has only one column. If it has more, pass --separator.")
    needed = [*parsed.inputs, *columns_read(parsed.responses), *subset_columns(options.subset)]
    frame = cells.read({name: uses.get(name, "any") for name in [*needed, *extras.values()]})

    for name in labels:
        report_missing_labels(cells, name, options.missing == "raise" and not options.subset)
    if options.weights is not None:
        check_not_negative(frame[options.weights], "weights")
    strata = [] if options.strata is None else [options.strata]
    _check_spellings(frame[list(dict.fromkeys(parsed.inputs + labels + strata))])
    named = set(outright.inputs)
    _check_no_identifier(frame[[name for name in parsed.inputs if name not in named]])
    return TrainingTable(formula, frame, extras)


def report_missing_labels(cells: Cells, name: str, is_refused: bool) -> None:
    """Say that a label such as NA is taken as missing, since it may be a class."""
    spelt = cells.spelt_missing(name)
    if spelt.empty:
        return
    message = (
        f"{quoted(name)} has {listed(spelt.unique())} in the rows {listed(spelt.index)}, which is "
        "read as missing. If it is a class, pass --na '' so that only empty cells are missing."
    )
    if is_refused:
        raise ValueError(f"{message} If not, pass --missing drop.")
    warnings.warn(message, stacklevel=1)


def check_not_negative(values: "pd.Series[Any]", meaning: str) -> None:
    """Refuse a negative number in a column of weights or counts, by the column's own name."""
    if len(rows := values.index[as_numbers(values) < 0]):
        raise ValueError(
            f"{quoted(values.name)} must hold {meaning}, but is negative in the rows "
            f"{listed(rows)}. Correct them."
        )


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


def _named_uses(formula: str, labels: list[str], options: Namespace) -> dict[str, Use]:
    """Return the use of each column that the command names. A later one takes precedence."""
    outright, conditions = parse(formula, []), subset_columns(options.subset)
    responses = columns_read(outright.responses)
    for option in ("weights", "groups", "strata"):
        if (name := getattr(options, option)) in responses:
            raise ValueError(f"--{option} names the target, {quoted(name)}. Name another column.")
    uses: dict[str, Use] = dict.fromkeys([*responses, *columns_read(outright.written)], "any")
    if options.strata is not None:
        uses[options.strata] = "any"
    if (
        options.groups is not None
        and options.groups != options.strata
        and options.groups not in outright.inputs
    ):
        uses[options.groups] = "text"
    uses |= dict.fromkeys(conditions, "any")
    uses |= dict.fromkeys((name for name in labels if name not in conditions), "text")
    for name, kind in kinds_needed(formula, options.subset).items():
        uses[name] = "number" if kind == "number" else "text"
    if options.weights is not None:
        uses[options.weights] = "number"
    return uses


def _check_spellings(frame: pd.DataFrame) -> None:
    for name, values in frame.select_dtypes(exclude=["number", "bool"]).items():
        words = values.drop_duplicates().dropna().astype(str)
        keys = words.map(spelling_key).astype(str).str.rstrip(".")
        if keys.duplicated().any():
            alike = words[keys == keys[keys.duplicated()].iloc[0]]
            raise ValueError(
                f"{quoted(name)} has the values {listed(alike)}, which differ only in letter case, "
                "spacing or a full stop. Use one spelling, or rename one level."
            )


def _check_no_identifier(frame: pd.DataFrame) -> None:
    for name, values in might_number_rows(frame).items():
        remedy = f"Leave it out with '. - `{name}`' on the right of --formula, or keep it with +."
        check_not_identifier(values, str(name), remedy)
