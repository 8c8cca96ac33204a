"""Options that point at columns."""

from numbers import Integral
from typing import Any

import numpy as np

from leanfit._core.arrays import Ints
from leanfit._core.errors import listed, quoted


def column_positions(name: str, columns: Any, labels: Any) -> Ints:
    """Return the sorted positions of columns given by position, by name or as a mask."""
    if columns is None:
        return np.empty(0, dtype=np.intp)
    given = [columns] if isinstance(columns, str) or not np.iterable(columns) else list(columns)
    if given and all(isinstance(each, bool | np.bool_) for each in given):
        if len(given) != len(labels):
            raise ValueError(
                f"{name} is a mask of length {len(given)}, but X has {len(labels)} columns."
            )
        return np.flatnonzero(given)
    by_name: dict[Any, list[int]] = {}
    if any(isinstance(each, str) for each in given):
        for position, label in enumerate(labels):
            by_name.setdefault(label, []).append(position)
    positions = {_position(name, each, by_name, len(labels)) for each in given}
    return np.array(sorted(positions), dtype=np.intp)


def _position(name: str, column: Any, by_name: dict[Any, list[int]], n_columns: int) -> int:
    if isinstance(column, str):
        matches = by_name.get(column, [])
        if len(matches) != 1:
            raise ValueError(
                f"{name} lists {quoted(column)}, but X has {len(matches) or 'no'} columns of that "
                f"name. Its columns are {listed(by_name)}."
            )
        return matches[0]
    if (
        isinstance(column, bool)
        or not isinstance(column, Integral)
        or not 0 <= int(column) < n_columns
    ):
        raise ValueError(
            f"{name} lists {quoted(column)}. Give column names, or positions from 0 to "
            f"{n_columns - 1}."
        )
    return int(column)
