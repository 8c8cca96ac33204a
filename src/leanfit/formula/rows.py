"""Choosing the training rows: the subset, and those with no missing value."""

from collections.abc import Sized
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools
from leanfit._core.errors import listed
from leanfit.formula.arguments import aligned
from leanfit.formula.columns import learn_schema, read_columns
from leanfit.formula.expressions import Expression
from leanfit.formula.frames import select
from leanfit.formula.usage import kinds_used
from leanfit.formula.values import check_defined

# For each column or argument that has missing values, a mask of their rows.
Gaps: TypeAlias = dict[str, Bools]


def subset_columns(subset: Any) -> list[str]:
    """Return the columns that a subset is known to read."""
    return Expression(subset).columns if isinstance(subset, str) else []


def subset_rows(subset: Any, frame: Any, table: pd.DataFrame) -> tuple[Bools, Gaps]:
    """Return a mask of the subset's rows. It includes those that it cannot judge, as gaps."""
    if subset is None:
        return np.ones(len(table), dtype=bool), {}
    chosen = _condition(subset, table) if isinstance(subset, str) else _mask(subset, frame, table)
    if chosen.shape != (len(table),) or chosen.dtype.kind != "b":
        raise ValueError(
            "subset must give True or False for each row, as does the text \"Species != 'setosa'\"."
        )
    unknown = np.asarray(pd.isna(chosen))
    gaps = within(gaps_in(select(table, subset_columns(subset))), unknown)
    if unknown.any():
        check_defined(chosen, ~unknown | incomplete_rows(gaps, len(table)))
    if not chosen.any():
        raise ValueError("subset leaves no row. Check its spelling and letter case.")
    return pd.Series(chosen).to_numpy(bool, na_value=True), gaps


def gaps_in(table: pd.DataFrame) -> Gaps:
    """Find the missing values of a table."""
    cells = table.isna().to_numpy(bool)
    return {table.columns[at]: cells[:, at] for at in np.flatnonzero(cells.any(axis=0)).tolist()}


def gaps_in_arguments(arguments: dict[str, Any]) -> Gaps:
    """Find the missing values of arguments that have a value, or several, for each row."""
    gaps: Gaps = {}
    for name, values in arguments.items():
        if values is None or np.isscalar(values):
            continue
        cells = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if not cells.dtype.names and (is_missing := pd.isna(cells)).any():
            gaps[name] = np.asarray(is_missing.reshape(len(cells), -1).any(axis=1))
    return gaps


def within(gaps: Gaps, rows: Bools) -> Gaps:
    """Return the gaps that are in some rows."""
    return {name: mask & rows for name, mask in gaps.items() if (mask & rows).any()}


def incomplete_rows(gaps: Gaps, n_rows: int) -> Bools:
    """Return a mask of the rows that have a gap."""
    return np.any([np.zeros(n_rows, dtype=bool), *gaps.values()], axis=0)


def refuse_gaps(gaps: Gaps, index: pd.Index, n_rows: int, remedy: str) -> None:
    """Name the rows and columns of any gaps, which were sought in `n_rows` of the rows."""
    if not gaps:
        return
    if n_rows > 1 and (empty := [name for name, mask in gaps.items() if mask.sum() == n_rows]):
        raise ValueError(
            f"The column {listed(empty)} is empty. Fill it, or take it out of the formula."
        )
    rows = index[incomplete_rows(gaps, len(index))]
    raise ValueError(
        f"Values are missing from {len(rows):,} of {n_rows:,} rows: the rows {listed(rows)}, in "
        f"the columns {listed(gaps)}. {remedy}"
    )


def _condition(subset: str, table: pd.DataFrame) -> Any:
    expression = Expression(subset)
    columns = select(table, expression.columns)
    schema = learn_schema(
        columns, dict.fromkeys(expression.columns, "predictor"), kinds_used([subset])
    )
    return expression.evaluate(read_columns(columns, schema, expression.columns), is_training=True)


def _mask(subset: Any, frame: Any, table: pd.DataFrame) -> Any:
    mask = subset(table) if callable(subset) else subset
    if isinstance(mask, pd.Series) and len(mask) > len(table) and mask.index.is_unique:
        # In cross-validation the table is some of the rows that the mask was made for.
        mask = mask.reindex(table.index)
    if isinstance(mask, Sized):
        mask = aligned("subset", mask, frame, table)
    if isinstance(mask, pd.Series) and mask.dtype == "boolean":
        mask = mask.fillna(False).astype(bool)
    return np.asarray(mask)
