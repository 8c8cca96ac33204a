"""Polars tables and columns as pandas', without the pyarrow that their own `to_pandas` needs."""

from typing import Any

import narwhals.stable.v1 as nw
import pandas as pd

from leanfit._core.errors import InputTypeError


def from_polars(data: Any) -> Any:
    """Convert a DataFrame or a Series, and leave anything else as it is."""
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise InputTypeError("A Polars LazyFrame holds no rows yet. Call its collect() first.")
    if isinstance(wrapped, nw.Series):
        return _column(wrapped)
    if not isinstance(wrapped, nw.DataFrame):
        return data
    kinds = set(wrapped.schema.values())
    if len(kinds) == 1 and (kind := kinds.pop()).is_numeric() and kind != nw.Decimal:
        # One block converts far faster than thousands of columns.
        return pd.DataFrame(wrapped.to_numpy(), columns=wrapped.columns, copy=False)
    return pd.DataFrame({name: _column(wrapped[name]) for name in wrapped.columns})


def _column(series: Any) -> "pd.Series[Any]":
    kind, name = series.dtype, series.name or None
    if kind == nw.Enum:
        levels = series.to_native().dtype.categories.to_list()
        return pd.Series(pd.Categorical(series.to_list(), levels, ordered=True), name=name)
    if kind == nw.Categorical:
        return pd.Series(series.to_list(), dtype="category", name=name)
    values = series.to_numpy()
    column = pd.Series(values if values.ndim == 1 else list(values), name=name)
    if kind == nw.Datetime and kind.time_zone:
        return column.dt.tz_localize("UTC").dt.tz_convert(kind.time_zone)
    return column
