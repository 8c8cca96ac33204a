"""Learning a schema from the training rows, and reading any rows through it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.errors import InputTypeError, listed, quoted
from leanfit._core.schema import Column, Kind, Role, Schema
from leanfit.formula.frames import plain_columns, select
from leanfit.formula.levels import MISSING, find_levels, is_date, meaning
from leanfit.formula.values import (
    Values,
    as_booleans,
    as_dates,
    as_factor,
    as_numbers,
    factor,
    factorized,
    first_row,
    kind_of,
    recoded,
    without_unused_levels,
)

# Missing values need doubles, which hold whole numbers exactly up to here.
_LARGEST_EXACT = 2**53


def learn_schema(
    table: pd.DataFrame, roles: Mapping[str, Role], uses: Mapping[str, Kind]
) -> Schema:
    """Return the kind and levels of each column in `roles`, given the formula's `uses` of them."""
    plain = plain_columns(table)
    columns = [
        Column(name, "number", role)
        if name in plain
        else _learn_column(table[name], role, uses.get(name))
        for name, role in roles.items()
    ]
    return Schema(tuple(columns))


def with_fills(schema: Schema, table: pd.DataFrame, imputed: Collection[str]) -> Schema:
    """Learn what stands for a missing value in the `imputed` columns of the training rows."""
    numbers = [name for name in imputed if schema[name].kind == "number"]
    typed = read_columns(table, schema, list(imputed))
    counts = typed.count()
    if empty := [name for name in counts.index[counts == 0] if schema[name].kind != "text"]:
        raise ValueError(
            f"The column {listed(empty)} is empty in the training rows, so nothing can be "
            "imputed. Take it out of the formula."
        )
    fills = select(typed, numbers).astype(float).median().to_dict()
    fills |= {name: _fill(typed[name], schema[name].kind) for name in imputed if name not in fills}
    columns = (
        replace(each, is_imputed=True, fill=fills[each.name]) if each.name in fills else each
        for each in schema
    )
    return Schema(tuple(columns))


def read_columns(frame: pd.DataFrame, schema: Schema, names: list[str]) -> pd.DataFrame:
    """Return the named columns, each converted to its kind in `schema`, in any order.

    Numbers come as NumPy's, booleans as pandas' nullable ones, dates without a zone, and text as
    categories: the training levels, and then any others.
    """
    table = select(frame, names)
    plain = plain_columns(table)
    converted = {
        name: _read_column(table[name], schema.get(name))
        for name in names
        if name not in plain or (name in schema and schema[name].kind != "number")
    }
    if not converted:
        return table
    others = select(table, [name for name in names if name not in converted])
    return pd.concat([others, pd.DataFrame(converted, table.index)], axis=1)


def read_numbers(values: Values) -> Any:
    """Return the numbers of a column. Whole ones stay whole, as labels and long codes must."""
    if values.dtype.kind not in "iu":
        return as_numbers(values)
    if not values.hasnans:
        return values.to_numpy(getattr(values.dtype, "numpy_dtype", None))
    if (values.dropna().abs() > _LARGEST_EXACT).any():
        raise InputTypeError(
            f"{quoted(values.name)} has missing values beside whole numbers that are too long "
            "to keep exactly. Convert it to text if they are codes, and else to floats."
        )
    return as_numbers(values)


def _learn_column(values: Values, role: Role, use: Kind | None) -> Column:
    name = str(values.name)
    kind = "number" if role in ("coordinate", "offset", "weight") and not use else kind_of(values)
    if kind not in ("text", "ordered"):
        return Column(name, kind, role)
    categories = as_factor(values)
    # Ordered levels that no row has can still be compared with.
    levels = (without_unused_levels(categories) if kind == "text" else categories).categories
    is_declared = isinstance(values.dtype, pd.CategoricalDtype)
    if use == "date" and not is_declared and len(levels) and all(map(is_date, levels)):
        return Column(name, "date", role)
    return Column(name, kind, role, tuple(levels.tolist()))


def _fill(values: Values, kind: Kind) -> Any:
    """Return the median, or the lower of the two middle values. Text has no order."""
    if kind == "text":
        return MISSING
    known = values.dropna().sort_values()
    [middle] = known.iloc[[(len(known) - 1) // 2]].tolist()
    return middle


def _read_column(values: Values, column: Column | None) -> Any:
    if column is None or column.is_guessed:
        column = _learn_column(values, "predictor", None)
    if column.kind == "number":
        return read_numbers(values)
    if column.kind == "boolean":
        return as_booleans(values)
    return as_dates(values) if column.kind == "date" else _read_categories(values, column)


def _read_categories(values: Values, column: Column) -> pd.Categorical:
    known = list(column.levels or ())
    codes, labels = factorized(values)
    positions = find_levels(labels, known, column.name)
    # Blank text that is no level is missing, as it is in a file.
    unseen = [at for at in np.flatnonzero(positions < 0).tolist() if str(labels[at]).strip()]
    # Unseen levels follow that of missing values, which marks the end of the known order.
    levels = {level: at for at, level in enumerate(dict.fromkeys([*known, MISSING]))}
    if unseen:
        sorts = {_sort_of(level) for level in known}
        if alien := [at for at in unseen if not _suits(labels[at], sorts)]:
            raise InputTypeError(
                f"{quoted(column.name)} has {listed(labels[at] for at in alien)}, "
                f"{first_row(values, np.isin(codes, alien))}, but in the training rows it held "
                f"text such as {listed(known)}. Pass it as it was written there."
            )
        is_text = not known or isinstance(known[0], str)
        for at in unseen:
            label = _as_text(labels[at]) if is_text else meaning(labels[at])
            positions[at] = levels.setdefault(label, len(levels))
    ordered = column.kind == "ordered"
    return factor(recoded(codes, positions), list(levels) if unseen else known, ordered=ordered)


def _sort_of(label: Any) -> type:
    """Return str, Timestamp or float, by what a label means."""
    value = meaning(label)
    return type(value) if isinstance(value, str | pd.Timestamp) else float


def _suits(label: Any, sorts: set[type]) -> bool:
    """Tell whether a label can be a new level: a number only where some level is a numeral."""
    return isinstance(label, str) or not sorts or _sort_of(label) in sorts


def _as_text(label: Any) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
