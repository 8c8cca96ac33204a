"""The one rule for anything that has row or column labels: labels are never contradicted.

Rows are paired by position, as in scikit-learn, and refused if their labels show the same rows in
another order. Other labels prove nothing, since a y that was built afresh counts from 0 beside any
X. Values for columns, classes, items and factors are matched by their labels.
"""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from leanfit._core.arrays import Ints
from leanfit._core.errors import listed, quoted

Index: TypeAlias = "pd.Index[Any]"


def as_pandas(data: Any) -> Any:
    """Return a Polars or Arrow table or column as pandas', and anything else as it is."""
    library = _library_of(data)
    if library == "pyarrow" and hasattr(data, "to_pandas"):
        return data.to_pandas(date_as_object=False)
    if library == "polars":
        from leanfit._core.polars_frames import from_polars

        return from_polars(data)
    return data


def row_labels(data: Any, converted: Any = None) -> "Index | None":
    """Return the labels of the rows of `data`, if it has any.

    Polars has none, and an Arrow table only an index that pandas stored in it. A caller that has
    `converted` the data by `as_pandas` can pass that too.
    """
    if _library_of(data) == "polars":
        return None
    converted = as_pandas(data) if converted is None else converted
    if not isinstance(converted, pd.DataFrame | pd.Series):
        return None
    return None if converted is not data and are_positions(converted.index) else converted.index


def are_positions(labels: Index) -> bool:
    """Tell whether these are the labels that pandas makes up: 0, 1, 2 and so on.

    Its type does not tell, as pandas 3 also stores the keys of ``{1: a, 0: b}`` as a range.
    """
    return isinstance(labels, pd.RangeIndex) and labels.equals(pd.RangeIndex(len(labels)))


def have_same_labels(first: Index, second: Index) -> bool:
    """Tell whether two indexes are equally long and hold the same labels, in any order."""
    return _shared_codes(first, second) is not None


def check_same_rows(name: str, given: Any, index: Any, owner: str = "X") -> None:
    """Refuse `given` if it has the row labels in `index`, but in another order.

    `index` is None if the rows of `owner` have no labels.
    """
    own = None if index is None else row_labels(given)
    if own is None or (at := _first_out_of_order(own, index)) is None:
        return
    remedy = "Reorder it by that index" if own.is_unique else "Take both from one table"
    raise ValueError(
        f"{name} has the row labels of {owner} in another order: {quoted(own[at])} where the index "
        f"of {owner} has {quoted(index[at])}. {remedy}, or give it that index with set_axis to "
        "pair the rows by position."
    )


def check_same_columns(name: str, given: Any, labels: Any) -> None:
    """Refuse a table that has a model's classes or responses as columns, but in another order."""
    frame = None if labels is None else as_pandas(given)
    if not isinstance(frame, pd.DataFrame):
        return
    if _first_out_of_order(frame.columns, label_index(labels)) is not None:
        raise ValueError(
            f"{name} has the columns {listed(frame.columns)}, but the model's order is "
            f"{listed(labels)}. Reorder them."
        )


def label_order(name: str, given: Index, wanted: Index, kind: str) -> Ints:
    """Return where each `wanted` label is among those `given`. Each is a `kind`, such as "item".

    If they differ and one side has only positions, the order stays as it is.
    """
    if given.equals(wanted):
        return np.arange(len(given))
    if given.is_unique and (codes := _shared_codes(given, wanted)) is not None:
        return codes[1]
    if are_positions(given) or are_positions(wanted):
        return np.arange(len(given))
    raise ValueError(
        f"{name} is labelled {listed(given)}, but each {kind} must appear once: {listed(wanted)}."
    )


def label_index(labels: Any) -> Index:
    """Return some labels as an index, which `are_positions` if they count from 0."""
    index = pd.Index(list(labels), tupleize_cols=False)
    is_count = index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
    return pd.RangeIndex(len(index)) if is_count else index


def _library_of(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


def _first_out_of_order(own: Index, wanted: Index) -> int | None:
    """Return the first position at which two orders of the same labels differ, if they are such."""
    if own.equals(wanted) or (codes := _shared_codes(own, wanted)) is None:
        return None
    differs = codes[0] != codes[1]
    return int(differs.argmax()) if differs.any() else None


def _shared_codes(first: Index, second: Index) -> Ints | None:
    """Code the labels of both indexes as they appear, or return None if they are not the same."""
    if len(first) != len(second):
        return None
    first, second = first.to_flat_index(), second.to_flat_index()
    if first.dtype != second.dtype:
        first, second = first.astype(object), second.astype(object)
    both = pd.concat([each.to_series() for each in (first, second)], ignore_index=True)
    codes, labels = both.factorize(use_na_sentinel=False)
    counts = [np.bincount(each, minlength=len(labels)) for each in np.split(codes, 2)]
    return np.reshape(codes, (2, -1)) if np.all(counts) else None
