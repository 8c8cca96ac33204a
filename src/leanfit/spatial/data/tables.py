"""Reading tables, in any form that pandas takes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.errors import listed
from leanfit._core.labels import as_pandas, label_index, row_labels
from leanfit._core.table import Table, read_table

# pandas knows every spelling of a missing value.
_PANDAS_READS = (pd.DataFrame, pd.Series, np.ndarray, list, tuple)


def read_frame(name: str, given: Any) -> tuple[pd.DataFrame, "pd.Index[Any] | None"]:
    """Return a table as a DataFrame, and the labels of its rows if it had any."""
    table = _checked(name, given)
    if isinstance(table, _PANDAS_READS):
        frame = pd.DataFrame(table)
    else:
        numbers = read_table(table, name=name)
        frame = pd.DataFrame(numbers.values, columns=numbers.columns)
    return frame.set_axis(unique_labels(name, frame.columns), axis=1), row_labels(given, table)


def read_numbers(name: str, given: Any) -> Table:
    """Read a table of numbers, in which missing values become NaN."""
    table = _checked(name, given)
    index = row_labels(given, table)
    if isinstance(table, _PANDAS_READS):
        table = pd.DataFrame(table)
    numbers = read_table(table, name=name)
    # The order in memory changes how sums round, and chains magnify the smallest difference.
    return replace(numbers, values=np.ascontiguousarray(numbers.values), index=index)


def read_complete(name: str, given: Any) -> Table:
    """Read a table of numbers with no missing values."""
    table = read_numbers(name, given)
    table.check_finite()
    return table


def unique_labels(name: str, columns: Any) -> "pd.Index[Any]":
    """Return the labels of some columns, unless they repeat."""
    labels = label_index(columns)
    if labels.has_duplicates:
        repeated = labels[labels.duplicated()]
        raise ValueError(f"{name} repeats the columns {listed(repeated)}. Rename them.")
    return labels


def _checked(name: str, given: Any) -> Any:
    table = as_pandas(given)
    if np.ndim(table) not in (1, 2) or not np.size(table):
        raise ValueError(f"{name} must be a table with a row for each respondent or site.")
    return table
