"""Reading the answers and the covariates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Floats, allow_overflow
from leanfit._core.errors import listed, quoted
from leanfit._core.table import Table, read_table

# A deviation this far below the mean is rounding.
_CONSTANT = 1e-12
# With 0 this many deviations from a covariate's mean, its origin changes the fit materially.
_FAR_ORIGIN = 3


@dataclass(frozen=True, eq=False)
class Answers:
    """`signs` is (items, respondents): 1 for a yes, -1 for a no, and 0 for no answer."""

    signs: Array
    items: "pd.Index[Any]"
    respondents: "pd.Index[Any]"


@dataclass(frozen=True, eq=False)
class Covariates:
    """The covariates' names, and the values that count as 0 and as one unit in the sampler."""

    names: "pd.Index[Any]"
    centres: Floats
    scales: Floats

    @classmethod
    @allow_overflow
    def of(cls, table: Table, center: bool | None) -> Self:
        """Describe the training values; a `center` of None leaves them as given if that is safe."""
        values = table.values.astype(np.float64)
        names, means, scales = _column_labels(table), values.mean(axis=0), values.std(axis=0)
        if (faulty := ~np.isfinite(scales)).any():
            raise ValueError(f"The covariates {listed(names[faulty])} are too large. Rescale them.")
        if (constant := scales <= _CONSTANT * np.abs(means)).any():
            raise ValueError(
                f"The covariates {listed(names[constant])} are constant, and the easiness already "
                "acts as an intercept. Leave them out."
            )
        if center is None and (far := np.abs(means) > _FAR_ORIGIN * scales).any():
            raise ValueError(
                f"The covariates {listed(names[far])} lie far from 0, where the prior on easiness "
                "would hold their effects down. Pass center=True, or center=False to allow it."
            )
        return cls(names, means * bool(center), scales)

    def read(self, given: Any) -> Floats:
        """Return new rows less the centres. One row may come as a mapping or a list."""
        if isinstance(given, pd.Series) and set(self.names) <= set(given.index):
            given = given.to_dict() if given.name not in self.names else given
        if isinstance(given, Mapping):
            given = pd.DataFrame(dict(given), None if any(map(np.ndim, given.values())) else [0])
        elif np.ndim(given) == 0 or (np.ndim(given) == 1 and len(self.names) > 1):
            given = np.reshape(given, (1, -1))
        if isinstance(given, pd.DataFrame) and not isinstance(self.names, pd.RangeIndex):
            if absent := [name for name in self.names if name not in given]:
                raise ValueError(f"covariates lacks {listed(absent)}, which the model uses.")
            given = given[self.names]
        values = read_complete("covariates", given).values
        if values.shape[1] != len(self.names):
            raise ValueError(
                f"covariates has {values.shape[1]} columns, but the model uses "
                f"{listed(self.names)}."
            )
        return values - self.centres


def read_answers(items: Any) -> Answers:
    """Read a table of 0, 1 and missing values."""
    table = _read("items", items)
    values = table.values.astype(np.float64)
    is_valid = (values == 0) | (values == 1) | np.isnan(values)
    if not is_valid.all():
        row, column = np.argwhere(~is_valid)[0]
        raise ValueError(
            f"items has {values[row, column]:g} in row {table.row_label(row)}, column "
            f"{quoted(table.column_labels[column])}. Write 1 for yes, 0 for no, and NaN for no "
            "answer."
        )
    signs = np.nan_to_num(2 * values.T - 1).astype(np.int8, order="C")
    rows = pd.RangeIndex(table.n_rows) if table.index is None else table.index.to_flat_index()
    return Answers(signs, _column_labels(table), rows)


def read_complete(name: str, given: Any) -> Table:
    """Read a table of numbers with no gaps."""
    table = _read(name, given)
    table.check_finite()
    return table


def check_rows(name: str, n_rows: int, given: Any, like: Any, like_name: str = "items") -> None:
    """Refuse a table unless it has the rows of `like`, in their order."""
    if n_rows != len(like):
        raise ValueError(f"{name} has {n_rows} rows, and needs the {len(like)} of {like_name}.")
    if all(isinstance(each, pd.Series | pd.DataFrame) for each in (given, like)):
        ours, theirs = like.index, given.index
        if not ours.equals(theirs) and set(ours) == set(theirs):
            raise ValueError(
                f"{name} has the row labels of {like_name}, in another order. Rows are matched by "
                "position, so sort both by their labels."
            )


def _read(name: str, given: Any) -> Table:
    if np.ndim(given) not in (1, 2) or not np.size(given):
        raise ValueError(f"{name} must be a table with a row for each respondent or site.")
    if isinstance(given, pd.Series | np.ndarray | list | tuple):
        # pandas knows every spelling of a missing value.
        given = pd.DataFrame(given)
    return read_table(given, name=name)


def _column_labels(table: Table) -> "pd.Index[Any]":
    labels = pd.Index(table.column_labels.tolist(), tupleize_cols=False)
    if labels.has_duplicates:
        repeated = labels[labels.duplicated()]
        raise ValueError(f"{table.name} repeats the columns {listed(repeated)}. Rename them.")
    positions = pd.RangeIndex(len(labels))
    return positions if labels.equals(positions) else labels
