"""Options that point at columns."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Ints
from leanfit._core.errors import listed, quoted
from leanfit._core.labels import as_pandas, label_index, label_order


def column_positions(name: str, columns: Any, labels: Any) -> Ints:
    """Return the sorted positions of columns given by position, by name or as a mask.

    Whole numbers may be either positions or names, and are refused if that makes a difference.
    """
    if columns is None:
        return np.empty(0, dtype=np.intp)
    columns = pd.Series(columns) if isinstance(columns, Mapping) else as_pandas(columns)
    given = [columns] if isinstance(columns, str) or not np.iterable(columns) else list(columns)
    if given and all(isinstance(each, bool | np.bool_) for each in given):
        return _masked(name, columns if isinstance(columns, pd.Series) else given, labels)
    by_name: dict[Any, list[int]] = {}
    for position, label in enumerate(labels):
        by_name.setdefault(label, []).append(position)
    numbers = [int(each) for each in given if _is_whole(each)]
    names = [each for each in given if not _is_whole(each)]
    if others := [each for each in names if not _is_name(each, by_name)]:
        raise _not_a_column(name, others[0], len(labels))
    positions = {_named(name, each, by_name) for each in names}
    positions |= _numbered(name, numbers, by_name, len(labels))
    return np.array(sorted(positions), dtype=np.intp)


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _masked(name: str, mask: Any, labels: Any) -> Ints:
    if len(mask) != len(labels):
        raise ValueError(
            f"{name} is a mask of length {len(mask)}, but X has {len(labels)} columns."
        )
    if isinstance(mask, pd.Series):
        mask = mask.iloc[label_order(name, mask.index, label_index(labels), "column of X")]
    return np.flatnonzero(list(mask))


def _is_name(column: Any, by_name: dict[Any, list[int]]) -> bool:
    """Tell whether `column` is text, or a label of another type, such as a date or a wavelength."""
    is_label = not isinstance(column, bool | np.bool_) and pd.api.types.is_hashable(column)
    return isinstance(column, str) or (is_label and column in by_name)


def _named(name: str, column: Any, by_name: dict[Any, list[int]]) -> int:
    if len(matches := by_name.get(column, [])) != 1:
        raise ValueError(
            f"{name} lists {quoted(column)}, but X has {len(matches) or 'no'} columns of that "
            f"name. Its columns are {listed(by_name)}."
        )
    return matches[0]


def _numbered(
    name: str, numbers: list[int], by_name: dict[Any, list[int]], n_columns: int
) -> set[int]:
    distinct = set(numbers)
    if len(distinct) < len(numbers) == n_columns and distinct <= {0, 1}:
        raise ValueError(
            f"{name} has a 0 or a 1 for each column, which may be a mask or positions. "
            "Write a mask with True and False, or list each position once."
        )
    outside = [each for each in numbers if not 0 <= each < n_columns]
    if not distinct <= by_name.keys():
        if outside:
            raise _not_a_column(name, outside[0], n_columns)
        return distinct
    named = {_named(name, each, by_name) for each in distinct}
    if not outside and named != distinct:
        raise ValueError(
            f"{name} lists {listed(numbers)}, which may be positions or names, as X has the "
            f"columns {listed(by_name)}. Pass a mask, such as X.columns.isin(names)."
        )
    return named


def _not_a_column(name: str, column: Any, n_columns: int) -> ValueError:
    return ValueError(
        f"{name} lists {quoted(column)}. Give column names, or positions from 0 to {n_columns - 1}."
    )
