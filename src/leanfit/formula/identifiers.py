"""Recognising a column that names the rows. In a sorted table it would predict all too well."""

import re
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.errors import quoted

_IDENTIFIER_NAME = re.compile(r"(?i)(.*[ _.-])?(id|index)")
# With fewer values, distinct ones say nothing.
_FEWEST_VALUES = 10


def check_not_identifier(values: "pd.Series[Any]", name: str, remedy: str) -> None:
    """Refuse text that differs in most rows, or whole numbers that number the rows."""
    reason = _of_numbers(values, name) if values.dtype.kind in "iuf" else _of_text(values)
    if reason:
        raise ValueError(f"{quoted(name)} {reason}, so it looks like an identifier. {remedy}")


def might_number_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the numeric columns that start with whole numbers, which is quick for a wide table."""
    numbers = frame.select_dtypes("number")
    head = numbers.iloc[:_FEWEST_VALUES].to_numpy(float)
    return numbers.loc[:, (head == head.round()).all(axis=0)]


def _of_numbers(values: "pd.Series[Any]", name: str) -> str | None:
    if len(values) < _FEWEST_VALUES:
        return None
    is_suspect = np.ptp(values) == len(values) - 1 or _IDENTIFIER_NAME.fullmatch(name)
    return "gives each row its own number" if is_suspect and values.is_unique else None


def _of_text(values: "pd.Series[Any]") -> str | None:
    count = values.astype(str).nunique()
    if count <= max(_FEWEST_VALUES, len(values) / 2):
        return None
    example = quoted(values.iloc[0])
    return f"has {count:,} different values in {len(values):,} rows, such as {example}"
