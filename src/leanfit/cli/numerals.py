"""Numbers as different countries write them."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

_SWAP_MARKS = str.maketrans(",.", ".,")
# These patterns are for a decimal point. Text with a decimal comma has its marks swapped first.
_SEPARATOR = "[, '\u00a0\u202f\u2019]"
_GROUPED = rf"[-+]?[1-9]\d{{0,2}}(?:{_SEPARATOR}\d{{3}})+(?:\.\d+)?"
_DECIMAL = re.compile(
    rf"[-+\u2212]?(?:\d*|\d{{1,3}}(?:{_SEPARATOR}\d{{3}})+)\.\d+(?:[eE][-+]?\d+)?"
)
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def decimal_mark(cells: Collection[str], separator: str) -> str:
    """Choose the mark that some cell shows clearly, and refuse to guess where none does."""
    unclear = sorted(filter(_AMBIGUOUS.fullmatch, cells))
    clear = set(cells).difference(unclear)
    if any(_DECIMAL.fullmatch(cell.translate(_SWAP_MARKS)) for cell in clear if "," in cell):
        return ","
    if any(re.fullmatch(_GROUPED, cell) for cell in clear if "," in cell):
        return "."
    # Semicolons come from countries that put points between thousands.
    doubts_points = separator == ";" and not any(map(_DECIMAL.fullmatch, clear))
    if doubtful := [cell for cell in unclear if "," in cell or doubts_points]:
        raise ValueError(
            f"The mark in {doubtful[0]} may separate decimals or thousands. Name the decimal mark "
            "with --decimal , or --decimal ."
        )
    return "."


def as_numbers_if_all_are(
    words: "pd.Series[Any]", decimal: str, is_stated: bool
) -> "pd.Series[Any]":
    """Convert a column's words. Thousands count only if one is clear, or the mark was stated."""
    spelt = words.fillna("").str.replace("\u2212", "-")
    spelt = spelt.str.translate(_SWAP_MARKS) if decimal == "," else spelt
    is_grouped = spelt.str.fullmatch(_GROUPED)
    if is_stated or (is_grouped & ~spelt.str.fullmatch(_AMBIGUOUS)).any():
        spelt = spelt.mask(is_grouped, spelt.str.replace(_SEPARATOR, "", regex=True))
    numbers = pd.to_numeric(spelt, errors="coerce")
    return numbers if numbers.count() == words.count() else words
