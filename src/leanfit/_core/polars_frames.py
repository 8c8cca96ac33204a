"""Polars tables and columns as pandas', without the pyarrow that their own `to_pandas` needs."""

from collections import defaultdict
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd

from leanfit._core.errors import InputTypeError


def from_polars(data: Any) -> Any:
    """Convert a DataFrame or a Series, and leave anything else as it is."""
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise InputTypeError("A Polars LazyFrame holds no rows yet. Call its collect() first.")
    if isinstance(wrapped, nw.Series):
        return pd.Series(_values(wrapped, wrapped.dtype), name=wrapped.name or None)
    if not isinstance(wrapped, nw.DataFrame):
        return data
    names_by_kind = defaultdict(list)
    for name, kind in wrapped.schema.items():
        names_by_kind[kind].append(name)
    parts = [_of_one_kind(wrapped, names, kind) for kind, names in names_by_kind.items()]
    if len(parts) < 2:
        return parts[0] if parts else pd.DataFrame()
    return pd.concat(parts, axis=1)[wrapped.columns]


def _of_one_kind(frame: Any, names: list[str], kind: Any) -> pd.DataFrame:
    if kind.is_numeric() and kind != nw.Decimal:
        # One block converts far faster than thousands of columns.
        table = frame.to_native()
        block = (table if len(names) == table.width else table[names]).to_numpy()
        # A gap turns whole numbers into floats, which must not spread to the other columns.
        if kind.is_float() or block.dtype.kind != "f":
            return pd.DataFrame(block, columns=names, copy=False)
    return pd.DataFrame({name: _values(frame[name], kind) for name in names})


def _values(series: Any, kind: Any) -> Any:
    if kind.is_numeric():
        return series.to_numpy()
    if kind in (nw.String, nw.Categorical, nw.Enum):
        return _labels(series, kind)
    values = series.to_numpy()
    column = pd.Series(values if values.ndim == 1 else list(values))
    if kind == nw.Datetime and kind.time_zone:
        return column.dt.tz_localize("UTC").dt.tz_convert(kind.time_zone)
    return column


def _labels(series: Any, kind: Any) -> "pd.Series[Any]":
    """Convert text or categories. Each distinct label becomes a Python string only once."""
    text = series.cast(nw.String).to_native()
    distinct = text.unique()
    codes = text.replace_strict(distinct, type(text)(np.arange(len(distinct)))).to_numpy()
    if kind == nw.Enum:
        levels = series.to_native().dtype.categories.to_list()
        labels = pd.Series(pd.Categorical(distinct.to_list(), levels, ordered=True))
    elif kind == nw.Categorical:
        labels = pd.Series(distinct.to_list(), dtype="category")
    else:
        labels = pd.Series(distinct.to_numpy())
    return labels.take(codes.astype(np.intp)).reset_index(drop=True)
