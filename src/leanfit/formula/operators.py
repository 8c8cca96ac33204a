"""Arithmetic, comparisons and logic on columns and constants.

A result with one value stands for a constant. A missing or undefined operand gives a missing
result, by the three-valued logic of R.
"""

import operator
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import InputTypeError, listed, quoted
from leanfit.formula.levels import MISSING, check_spelling, find_levels, is_date
from leanfit.formula.values import (
    DAY,
    Values,
    as_dates,
    as_numbers,
    factorized,
    kind_of,
    recoded,
)

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_LOGIC = {"&": operator.and_, "|": operator.or_}
_EQUALITY = {"==": operator.eq, "!=": operator.ne}
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LONGEST_RANGE = 100_000


def apply_unary(sign: str, operand: Any) -> Any:
    """Apply an operator that stands before its operand."""
    if sign == "!":
        return ~_truth(operand)
    if sign == "~":
        raise ValueError("~ may only part the two sides of the formula")
    return -as_numbers(operand) if sign == "-" else as_numbers(operand)


def apply_binary(sign: str, left: Any, right: Any) -> Any:
    """Apply an operator that stands between its operands."""
    if sign in ("+", "-") and "date" in (kind_of(left), kind_of(right)):
        return _date_arithmetic(sign, left, right)
    if sign in _ARITHMETIC:
        return _ARITHMETIC[sign](as_numbers(left), as_numbers(right))
    if sign in _LOGIC:
        first, second = np.broadcast_arrays(as_numbers(left), as_numbers(right))
        return _LOGIC[sign](_is_nonzero(first), _is_nonzero(second))
    if sign in _EQUALITY or sign in _ORDER:
        return _compare(sign, left, right)
    if sign in ("%in%", "in", "not in"):
        return ~_is_in(left, right) if sign == "not in" else _is_in(left, right)
    return _range(left, right) if sign == ":" else apply_unary(sign, right)


def check_constants(left: Any, right: Any) -> None:
    """Refuse a constant that misspells a level of the other operand, and so never equals it."""
    for column, constants in (left, right), (right, left):
        is_constant = isinstance(constants, str | list)
        if is_constant and isinstance(column, pd.Series) and kind_of(column) in ("text", "ordered"):
            check_spelling(pd.Series(constants), column.unique(), str(column.name))


def _truth(operand: Any) -> pd.arrays.BooleanArray:
    return _is_nonzero(as_numbers(operand))


def _is_nonzero(numbers: Floats) -> pd.arrays.BooleanArray:
    return pd.arrays.BooleanArray(numbers != 0, np.isnan(numbers))


def _range(first: Any, last: Any) -> list[int]:
    ends = [each for each in (first, last) if isinstance(each, int | float) and each % 1 == 0]
    if len(ends) < 2 or not 0 <= last - first < _LONGEST_RANGE:
        raise ValueError("inside a function, a colon only makes a range such as 1:5. Multiply by *")
    return list(range(int(first), int(last) + 1))


def _date_arithmetic(sign: str, left: Any, right: Any) -> Array:
    """Return the days between two dates, or a date moved by some days."""
    if sign == "-" and kind_of(right) != "number":
        return (as_dates(left) - as_dates(right)) / DAY
    dates, days = (left, right) if kind_of(left) == "date" else (right, left)
    microseconds = (as_numbers(days) * (DAY / np.timedelta64(1, "us"))).round()
    return _ARITHMETIC[sign](as_dates(dates), microseconds.astype("timedelta64[us]"))


def _compare(sign: str, left: Any, right: Any) -> pd.arrays.BooleanArray:
    ordered = [each for each in (left, right) if kind_of(each) == "ordered"]
    if ordered and sign in _ORDER:
        pair = [_ranks(each, ordered[0]) for each in (left, right)]
    else:
        pair = _comparable(left, right)
    first, second = np.broadcast_arrays(*pair)
    known = ~(pd.isna(first) | pd.isna(second))
    result = np.zeros(len(known), dtype=bool)
    result[known] = (_EQUALITY | _ORDER)[sign](first[known], second[known])
    return pd.arrays.BooleanArray(result, ~known)


def _is_in(values: Any, choices: Any) -> pd.arrays.BooleanArray:
    if isinstance(choices, pd.Series | pd.DataFrame) or choices == []:
        raise ValueError('the right of %in% must list constants, as in c("a", "b")')
    choices = choices if isinstance(choices, list) else [choices]
    if len({isinstance(each, str) for each in choices}) > 1:
        raise InputTypeError(f"the list {listed(choices)} mixes text with numbers")
    cells, wanted = _comparable(values, pd.Series(choices))
    return pd.arrays.BooleanArray(pd.Index(cells).isin(wanted), pd.isna(cells))


def _comparable(left: Any, right: Any) -> list[Array]:
    """Return both sides as dates, as numbers or as text."""
    sides = [left, right]
    kinds = list(map(_kind_of_labels, sides))
    if "date" in kinds:
        return list(map(as_dates, sides))
    if "text" not in kinds:
        return list(map(_exact_numbers, sides))
    if kinds == ["text", "text"]:
        return list(map(_texts, sides))
    text, number = map(_described, sides if kinds[0] == "text" else sides[::-1])
    raise InputTypeError(
        f"it compares the text {text} with the number {number}, and they are never equal. Put "
        "quotes around text, and none around numbers, TRUE or FALSE"
    )


def _kind_of_labels(side: Any) -> str:
    """Return the kind of one side of a comparison. Categories have that of their labels."""
    if not isinstance(getattr(side, "dtype", None), pd.CategoricalDtype):
        return kind_of(side)
    labels = [label for label in side.cat.categories if label != MISSING]
    # The training rows' levels come first, so the new rows cannot change the answer.
    if labels and not isinstance(labels[0], str):
        return "date" if is_date(labels[0]) else kind_of(labels[0])
    return "text"


def _exact_numbers(side: Any) -> Array:
    """Keep whole numbers as they are, since doubles cannot tell long codes apart."""
    values = side if isinstance(side, pd.Series) else pd.Series([side])
    if isinstance(values.dtype, pd.CategoricalDtype):
        # The level of missing values equals no number.
        values = values.astype(object).where(values != MISSING, np.inf)
    return values.to_numpy() if values.dtype.kind in "iu" else as_numbers(values)


def _texts(side: Any) -> Array:
    codes, labels = factorized(side if isinstance(side, pd.Series) else pd.Series([side]))
    return np.array([*map(str, labels), None], dtype=object)[codes]


def _ranks(side: Any, ordered: Values) -> Floats:
    """Return positions among the levels of an ordered column."""
    levels = list(takewhile(lambda level: level != MISSING, ordered.cat.categories))
    codes, labels = factorized(side if isinstance(side, pd.Series) else pd.Series([side]))
    positions = find_levels(labels, levels, str(ordered.name))
    if unknown := [label for label, at in zip(labels, positions, strict=True) if at < 0]:
        raise ValueError(
            f"{listed(unknown)} has no place among the levels of {quoted(ordered.name)}, "
            f"{listed(levels)}"
        )
    return np.where(codes < 0, np.nan, recoded(codes, positions))


def _described(side: Any) -> str:
    if not isinstance(side, pd.Series):
        return quoted(side)
    return listed(side) if side.name is None else f"in {side.name}"
