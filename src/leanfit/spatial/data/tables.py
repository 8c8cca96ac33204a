"""Reading tables of numbers, in any form that pandas takes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.labels import as_pandas, row_labels
from leanfit._core.table import Table, read_table


def read_numbers(name: str, given: Any) -> Table:
    """Read a table of numbers, in which missing values become NaN."""
    table = as_pandas(given)
    if np.ndim(table) not in (1, 2) or not np.size(table):
        raise ValueError(f"{name} must be a table with a row for each respondent or site.")
    index = row_labels(given, table)
    if isinstance(table, pd.Series | np.ndarray | list | tuple):
        # pandas knows every spelling of a missing value.
        table = pd.DataFrame(table)
    numbers = read_table(table, name=name)
    # The order in memory changes how sums round, and chains magnify the smallest difference.
    return replace(numbers, values=np.ascontiguousarray(numbers.values), index=index)


def read_complete(name: str, given: Any) -> Table:
    """Read a table of numbers with no missing values."""
    table = read_numbers(name, given)
    table.check_finite()
    return table
