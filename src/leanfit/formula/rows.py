"""Choosing the training rows: the subset, and those with no missing value."""

from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools
from leanfit._core.chunks import is_chunked
from leanfit._core.errors import InputTypeError, listed
from leanfit._core.options import check_choice
from leanfit.formula.design import select
from leanfit.formula.expressions import Expression

_REMEDIES = {"raise": "Fill them in, or set missing to 'drop'.", "drop": None}


def read_frame(frame: Any) -> pd.DataFrame:
    """Return a plain data frame whose column names are text. A dict of scalars is one row."""
    if is_chunked(frame):
        raise InputTypeError(
            "A formula only predicts from Dask's data frames. Pass frame.compute() or a sample of "
            "it, or give columns of numbers to the estimator itself."
        )
    if not isinstance(frame, pd.DataFrame | dict):
        raise InputTypeError(f"A formula needs a pandas DataFrame; got {type(frame).__name__}.")
    is_one_row = isinstance(frame, dict) and all(map(pd.api.types.is_scalar, frame.values()))
    table = pd.DataFrame([frame] if is_one_row else frame, copy=False)
    if not len(table):
        raise ValueError("The table has no rows.")
    # Python iterates over objects many times faster than over pandas' own strings.
    table.columns = pd.Index(list(map(str, table.columns.tolist())), dtype=object)
    return table


def subset_columns(subset: Any) -> list[str]:
    """Return the columns that a subset is known to read."""
    return Expression(subset).columns if isinstance(subset, str) else []


def training_rows(
    frame: pd.DataFrame, columns: list[str], subset: Any, missing: str
) -> tuple[Bools, int]:
    """Return a mask of the rows to fit, and how many of the subset's lack one of `columns`."""
    remedy, conditions = (
        _REMEDIES[check_choice("missing", missing, _REMEDIES)],
        subset_columns(subset),
    )
    used = select(frame, list(dict.fromkeys(columns + conditions)))
    # A row that the subset cannot judge counts as incomplete.
    kept = _in_subset(subset, frame) | used[conditions].isna().to_numpy(bool).any(axis=1)
    complete = complete_rows(take(used, kept, "the table"), remedy)
    kept[kept] = complete
    return kept, int((~complete).sum())


def _in_subset(subset: Any, frame: pd.DataFrame) -> Bools:
    if subset is None:
        return np.ones(len(frame), dtype=bool)
    if isinstance(subset, str):
        subset = Expression(subset).evaluate(frame)
    elif callable(subset):
        subset = subset(frame)
    if isinstance(subset, pd.Series) and subset.dtype == "boolean":
        subset = subset.fillna(False).astype(bool)
    if isinstance(subset, pd.Series) and not subset.index.equals(frame.index):
        subset = subset.reindex(frame.index)
    mask = np.asarray(subset)
    if mask.dtype != bool or mask.shape != (len(frame),):
        raise ValueError(
            "subset must give True or False for each row, as does the text \"Species != 'setosa'\"."
        )
    if not mask.any():
        raise ValueError("subset leaves no row. Check its spelling and letter case.")
    return mask


def complete_rows(frame: pd.DataFrame, remedy: str | None) -> Bools:
    """Return a mask of the rows with no missing value. With a `remedy`, refuse any other."""
    gaps = frame.isna().to_numpy()
    if not gaps.any():
        return np.ones(len(frame), dtype=bool)
    if len(frame) > 1 and len(empty := frame.columns[gaps.sum(axis=0) == len(frame)]):
        raise ValueError(
            f"The column {listed(empty)} is empty. Fill it, or take it out of the formula."
        )
    incomplete = np.asarray(gaps.any(axis=1))
    if remedy is None and not incomplete.all():
        return ~incomplete
    rows, columns = listed(frame.index[incomplete]), listed(frame.columns[gaps.sum(axis=0) > 0])
    raise ValueError(
        f"Values are missing from {incomplete.sum():,} of {len(frame):,} rows: the rows {rows}, in "
        f"the columns {columns}. {remedy or 'Dropping them would leave none.'}"
    )


def take(values: Any, mask: Bools, name: str) -> Any:
    """Return the chosen rows of something that has one for each row of the table."""
    if np.ndim(values) == 0:
        return values
    if len(values) != len(mask):
        raise ValueError(f"The table has {len(mask)} rows but {name} has {len(values)}.")
    if mask.all():
        return values
    return (values if isinstance(values, pd.Series | pd.DataFrame) else np.asarray(values))[mask]
