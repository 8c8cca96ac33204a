"""Recognising a column that would mislead a model: one that names the rows, or numbers as text."""

import re
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.errors import InputTypeError, quoted
from leanfit.formula.values import as_numbers

_IDENTIFIER_NAME = re.compile(r"(?i)(.*[ _.-])?(id|index)")
# With fewer values, distinct ones say nothing.
_FEWEST_VALUES = 10
# Also numbers with a currency or percent sign, or with separators between their digits.
_CURRENCY = r"(?:[$\u00a2-\u00a5\u20a0-\u20c0]|kr\.?|zł|Kč|Rs\.?|R\$|CHF|EUR|GBP|USD)"
_NUMBER_LIKE = re.compile(
    rf"\s*[-+\u2212(]?\s*{_CURRENCY}?\s*[-+]?[.,]?\d[\d\s.,'\u2019]*(?:[eE][-+]?\d+)?"
    rf"\s*(?:[%)]|{_CURRENCY})?\s*"
)


def check_categories(values: "pd.Series[Any]", name: str) -> None:
    """Refuse text that one-hot encoding would silently make nonsense of."""
    declare = f"If it does hold categories, write C(`{name}`) in the formula."
    known = values.dropna()
    counts = known.value_counts()
    if sum(n for text, n in counts.items() if _NUMBER_LIKE.fullmatch(str(text))) * 2 > len(known):
        try:
            as_numbers(values)
        except InputTypeError as error:
            raise InputTypeError(f"{error} {declare}") from None
        raise InputTypeError(
            f"{quoted(name)} holds its numbers as {values.dtype}. Convert it. {declare}"
        )
    check_not_identifier(known, name, f"Leave it out with - `{name}` in the formula. {declare}")


def check_not_identifier(values: "pd.Series[Any]", name: str, remedy: str) -> None:
    """Refuse text that differs in most rows, or whole numbers that number the rows.

    In a sorted table such a column would predict all too well.
    """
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
    count = pd.Series(values.unique()).astype(str).nunique()
    if count <= max(_FEWEST_VALUES, len(values) / 2):
        return None
    example = quoted(values.iloc[0])
    return f"has {count:,} different values in {len(values):,} rows, such as {example}"
