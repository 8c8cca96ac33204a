"""The one rule for anything that has row or column labels."""

from typing import Any

import narwhals.stable.v1 as nw
import pandas as pd

from leanfit._core.chunks import is_chunked


def as_pandas(data: Any) -> Any:
    """Return a Polars or Arrow table or column as pandas', and anything else as it is."""
    if isinstance(data, pd.DataFrame | pd.Series) or is_chunked(data):
        return data
    wrapped = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    return data if wrapped is data else wrapped.to_pandas()


def check_same_rows(name: str, given: Any, index: Any, owner: str = "X") -> None:
    """Refuse `given` if it has the row labels in `index`, but in another order."""
    own = given.index if isinstance(given, pd.DataFrame | pd.Series) else None
    if own is None or index is None or own.equals(index) or set(own) != set(index):
        return
    raise ValueError(
        f"{name} has the row labels of {owner} in another order. Align them, as with "
        f"{name}.loc[{owner}.index], or pass {name}.to_numpy() to pair rows by position."
    )
