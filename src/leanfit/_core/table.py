"""Reading a table of numbers, with errors in the user's row and column names."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from leanfit._core.arrays import Array, Bools, allow_overflow
from leanfit._core.chunks import compute, is_chunked, is_frame
from leanfit._core.errors import InputTypeError, listed, non_finite_name, quoted
from leanfit._core.labels import as_pandas, check_same_rows, row_labels

_NUMERIC_KINDS = "biuf"
_ENCODE = "Drop them, or let Formula(model, 'y ~ .') encode them and find the column y."


@dataclass(frozen=True)
class Table:
    """A matrix of numbers in the caller's own memory and dtype, with its labels if it had any.

    The values are an array or, for models that take them, a CSR, CSC or Dask matrix.
    """

    values: Any
    columns: Array | None = None
    index: Any = None
    name: str = "X"

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.values.shape[0])

    @property
    def column_labels(self) -> Array:
        """The columns' names, or their positions when they have none."""
        return np.arange(self.values.shape[1]) if self.columns is None else self.columns

    def row_label(self, position: int) -> str:
        """Name a row for a message."""
        return quoted(position if self.index is None else self.index[position])

    def paired(self, name: str, given: Any) -> Any:
        """Return an argument that has a value for each row, unless its labels are out of order."""
        check_same_rows(name, given, self.index, self.name)
        given = as_pandas(given)
        if name == "y" and self._has_column(given):
            raise ValueError(
                f"y is also the column {quoted(given.name)} of {self.name}, so the model would "
                f"predict it from itself. Drop that column from {self.name}."
            )
        return given

    def _has_column(self, given: Any) -> bool:
        is_named = isinstance(given, pd.Series) and isinstance(given.name, str)
        if not (is_named and self.columns is not None and isinstance(self.values, np.ndarray)):
            return False
        namesakes = self.values[:, self.columns == given.name].T
        return any(np.array_equal(each, given.dropna()) for each in namesakes)

    def check_finite(self, rows: slice = slice(None)) -> None:
        """Refuse NaN and infinity in `rows`, naming the first such cell."""
        cell = _first_non_finite(self.values if rows == slice(None) else self.values[rows])
        if cell is None:
            return
        row, column, kind = cell[0] + (rows.start or 0), cell[1], non_finite_name(cell[2])
        raise ValueError(
            f"{self.name} has {kind} in row {self.row_label(row)}, column "
            f"{quoted(self.column_labels[column])}. Drop or fill such cells first."
            + " Formula(..., missing='impute') fills them."
            * bool(np.isnan(cell[2]))
        )

    def check_scored(self, usable: Bools, first_row: int = 0) -> None:
        """Refuse a row of finite cells whose prediction overflowed."""
        if not usable.all():
            row = self.row_label(first_row + int(usable.argmin()))
            raise ValueError(f"Row {row} of X is too large to score. Check its values and units.")


def read_table(X: Any, *, name: str = "X", accept_sparse: bool = False) -> Table:
    """View `X` as a matrix of numbers, without a copy where its layout allows.

    Cells are not checked for NaN here: callers do that in the pass they make anyway.
    """
    if isinstance(frame := as_pandas(X), pd.DataFrame):
        is_sparse = accept_sparse and _is_sparse_frame(frame)
        values = (
            _as_compressed(cast(Any, frame.sparse).to_coo())
            if is_sparse
            else _as_matrix(_frame_values(frame, name), name)
        )
        return Table(values, frame.columns.to_numpy(dtype=object), row_labels(X, frame), name)
    if accept_sparse and sparse.issparse(X):
        return Table(_as_compressed(X), name=name)
    if is_chunked(X):
        raise InputTypeError(
            f"{name} is a Dask collection, and this needs its rows in memory. "
            f"Pass {name}.compute(), or a sample of it."
        )
    columns = np.array(X.columns, dtype=object) if hasattr(X, "columns") else None
    return Table(_as_matrix(X, name), columns, name=name)


def blank_row(X: Any) -> Any:
    """Return a row of zeros that stands for the columns of a Dask collection."""
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but it has {X.ndim} dimension(s).")
    if not is_frame(X) and np.isnan(X.shape[1]):
        raise ValueError("Dask does not know the columns of X. Call X.compute_chunk_sizes() first.")
    row = np.zeros((1, X.shape[1]), None if is_frame(X) else X.dtype)
    return pd.DataFrame(row, columns=X.columns) if is_frame(X) else row


def remember_columns(estimator: Any, table: Table) -> None:
    """Record on `estimator` the columns that it was fitted on."""
    set_columns(estimator, table.values.shape[1], table.columns)


def set_columns(estimator: Any, count: int, names: Array | None) -> None:
    """Record on `estimator` how many columns it takes, and their names if they have any."""
    estimator.n_features_in_, estimator.columns_ = count, names
    if names is not None and all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = names
    else:
        vars(estimator).pop("feature_names_in_", None)


def read_matching_table(estimator: Any, X: Any, *, accept_sparse: bool = False) -> Table:
    """Read `X`, and refuse it unless it has the columns that `estimator` was fitted on."""
    if not estimator.n_features_in_ and np.shape(X)[1:] == (0,):
        return Table(np.empty(np.shape(X)), index=row_labels(X))
    table = read_table(X, accept_sparse=accept_sparse)
    fitted, given = estimator.columns_, table.columns
    if fitted is None or given is None:
        same = fitted is given and table.values.shape[1] == estimator.n_features_in_
    else:
        same = np.array_equal(fitted, given)
    if same:
        return table
    named = table.values if given is None else as_pandas(X)
    validate_data(estimator, named, skip_check_array=True, reset=False)
    # scikit-learn compares only names that are text.
    if fitted is not None and given is not None:
        raise ValueError(
            f"X has the columns {listed(given)}, but the model was fitted on {listed(fitted)}. "
            "Pass the same columns in the same order."
        )
    return table


def column_names(estimator: Any) -> list[str]:
    """Name the columns that `estimator` was fitted on; unnamed ones are x0, x1 and so on."""
    return name_columns(estimator.n_features_in_, estimator.columns_)


def name_columns(count: int, labels: Array | None) -> list[str]:
    """Do the same for a table's columns."""
    return [f"x{at}" for at in range(count)] if labels is None else list(map(str, labels))


@allow_overflow
def _first_non_finite(values: Any) -> tuple[int, int, float] | None:
    if values.dtype.kind != "f":
        return None
    # Row sums are the fastest pass, and need no mask the size of X. A finite row may overflow.
    ones, suits_blas = np.ones(values.shape[1], values.dtype), values.dtype in ("f4", "f8")
    [sums] = compute(values @ ones if suits_blas else values.sum(axis=1))
    for row in np.flatnonzero(~np.isfinite(sums)).tolist():
        [line] = compute(values[row : row + 1])
        cells = (line.toarray() if sparse.issparse(line) else line)[0]
        column = int(np.isfinite(cells).argmin())
        if not np.isfinite(cells[column]):
            return row, column, cells[column]
    return None


def _is_sparse_frame(frame: pd.DataFrame) -> bool:
    kinds = frame.dtypes
    return len(kinds) > 0 and all(
        isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in kinds
    )


def _as_compressed(X: Any) -> Any:
    values = check_array(X, accept_sparse=("csc", "csr"), ensure_all_finite=False)
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    return values


def _frame_values(frame: pd.DataFrame, name: str) -> Array:
    if all(map(has_plain_numbers, set(frame.dtypes))):
        return frame.to_numpy()
    refused = [label for label, column in frame.items() if not holds_numbers(column)]
    if refused:
        raise InputTypeError(
            f"{name} has columns that are not numbers: {listed(refused)}. {_ENCODE}"
        )
    return frame.astype("Float64").to_numpy(dtype=np.float64, na_value=np.nan)


def has_plain_numbers(dtype: object) -> bool:
    """Tell whether a column of this dtype needs no conversion."""
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def holds_numbers(column: "pd.Series[Any]") -> bool:
    """Tell whether every value that is not missing is a number or a boolean."""
    numeric = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}
    return pd.api.types.infer_dtype(column, skipna=True) in numeric


def _as_matrix(X: Any, name: str) -> Array:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in _NUMERIC_KINDS:
        return X
    if sparse.issparse(X):
        raise InputTypeError(
            f"{name} is sparse, and this model needs dense input. Pass {name}.toarray()."
        )
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(X.mask, np.nan, X.data)
    values: Array = check_array(
        np.asarray(X) if isinstance(X, np.matrix) else X, dtype=None, ensure_all_finite=False
    )
    if values.dtype.kind in _NUMERIC_KINDS:
        return values
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputTypeError(
            f"{name} has values that are not numbers ({error}). {_ENCODE}"
        ) from None
