"""Taking a user's table as a pandas data frame, and columns from it by name."""

from itertools import compress
from typing import Any

import pandas as pd

from leanfit._core.chunks import is_chunked
from leanfit._core.errors import InputTypeError, listed, suggestion
from leanfit._core.labels import as_pandas
from leanfit._core.table import has_plain_numbers


def read_frame(frame: Any) -> pd.DataFrame:
    """Return a plain data frame whose column names are text. A dict of scalars is one row."""
    if is_chunked(frame):
        raise InputTypeError(
            "A formula only predicts from Dask's data frames. Pass frame.compute() or a sample of "
            "it, or give columns of numbers to the estimator itself."
        )
    data = frame if isinstance(frame, dict) else as_pandas(frame)
    if not isinstance(data, pd.DataFrame | dict):
        raise InputTypeError(
            "A formula needs a pandas DataFrame, a Polars DataFrame or an Arrow table; got "
            f"{type(frame).__name__}."
        )
    is_one_row = isinstance(data, dict) and all(map(pd.api.types.is_scalar, data.values()))
    table = pd.DataFrame([data] if is_one_row else data, copy=False)
    if not len(table):
        raise ValueError("The table has no rows.")
    # Python iterates over objects many times faster than over pandas' own strings.
    table.columns = pd.Index(list(map(str, table.columns.tolist())), dtype=object)
    return table


def select(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Return the named columns, each of which must be there once."""
    labels = frame.columns.tolist()
    present = set(labels)
    if not present.issuperset(columns):
        absent = [column for column in columns if column not in present]
        hint = suggestion(absent[0], labels) or f"It has {listed(labels)}."
        raise ValueError(f"The table has no column {listed(absent)}. {hint}")
    if len(present) < len(labels) and (
        repeated := set(frame.columns[frame.columns.duplicated()]) & set(columns)
    ):
        raise ValueError(f"The table repeats the column {listed(sorted(repeated))}. Rename one.")
    if labels == columns:
        return frame
    return frame.take(frame.columns.get_indexer_for(pd.Index(columns, dtype=object)), axis=1)


def plain_columns(frame: pd.DataFrame) -> set[str]:
    """Return the names of the columns that hold NumPy's numbers, and need no conversion."""
    dtypes = frame.dtypes.tolist()
    plain = set(filter(has_plain_numbers, set(dtypes)))
    return set(compress(frame.columns.tolist(), map(plain.__contains__, dtypes)))


def has_geometry(frame: Any) -> bool:
    """Tell whether `frame` is a GeoDataFrame, without importing GeoPandas."""
    return hasattr(type(frame), "crs")
