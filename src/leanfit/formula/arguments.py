"""The arguments beside the table that have a value for each row, such as weights."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools
from leanfit._core.labels import as_pandas, check_same_rows
from leanfit._core.schema import Role
from leanfit.formula.columns import read_numbers
from leanfit.formula.frames import select

# For each argument that was given by name, its column or its list of columns.
Named: TypeAlias = dict[str, str | list[str]]

ROLES: dict[str, Role] = {"coords": "coordinate", "offset": "offset", "sample_weight": "weight"}


def named_arguments(arguments: dict[str, Any]) -> Named:
    """Return the arguments that name columns of the table."""
    named: Named = {name: value for name, value in arguments.items() if isinstance(value, str)}
    coords = arguments.get("coords")
    if isinstance(coords, list | tuple) and coords and isinstance(coords[0], str):
        named["coords"] = list(coords)
    return named


def columns_named(values: Iterable[str | list[str]]) -> list[str]:
    """List the columns that some of those arguments name."""
    return [name for value in values for name in ([value] if isinstance(value, str) else value)]


def read_arguments(frame: Any, table: pd.DataFrame, arguments: dict[str, Any]) -> dict[str, Any]:
    """Replace names by their columns, check the others' row labels, and leave out any None."""
    named = named_arguments(arguments)
    return {
        name: _from_table(table, name, named[name])
        if name in named
        else aligned(name, value, frame, table)
        for name, value in arguments.items()
        if value is not None
    }


def aligned(name: str, values: Any, frame: Any, table: pd.DataFrame) -> Any:
    """Check that `values` suit the rows of the user's `frame`, and label them like its `table`."""
    if values is None or np.isscalar(values):
        return values
    if isinstance(frame, pd.DataFrame):
        check_same_rows(name, values, table.index, owner="frame")
    values = as_pandas(values)
    if len(values) != len(table):
        raise ValueError(f"The table has {len(table)} rows but {name} has {len(values)}.")
    return values.set_axis(table.index) if isinstance(values, pd.Series | pd.DataFrame) else values


def take(values: Any, mask: Bools) -> Any:
    """Return the chosen rows of something that has one for each row of the table."""
    if values is None or np.isscalar(values) or mask.all():
        return values
    return (values if isinstance(values, pd.Series | pd.DataFrame) else np.asarray(values))[mask]


def _from_table(table: pd.DataFrame, argument: str, names: str | list[str]) -> Any:
    columns = select(table, columns_named([names]))
    if argument in ROLES and "geometry" not in map(str, columns.dtypes):
        columns = pd.DataFrame({name: read_numbers(columns[name]) for name in columns}, table.index)
    return columns[names]
