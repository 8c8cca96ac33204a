"""Reading tables of numbers, in any form that pandas takes."""

from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.table import Table, read_table


def read_numbers(name: str, given: Any) -> Table:
    """Read a table of numbers, in which missing values become NaN."""
    if np.ndim(given) not in (1, 2) or not np.size(given):
        raise ValueError(f"{name} must be a table with a row for each respondent or site.")
    if isinstance(given, pd.Series | np.ndarray | list | tuple):
        # pandas knows every spelling of a missing value.
        given = pd.DataFrame(given)
    return read_table(given, name=name)


def read_complete(name: str, given: Any) -> Table:
    """Read a table of numbers with no missing values."""
    table = read_numbers(name, given)
    table.check_finite()
    return table
