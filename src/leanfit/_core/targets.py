"""Reading class labels and numeric responses."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.errors import InputTypeError, check_length, non_finite_name, quoted
from leanfit._core.table import Table


def read_labels(y: Any, table: Table) -> tuple[Array, Ints]:
    """Return the sorted classes in `y`, and each row's position among them."""
    check_given(y)
    labels = np.asarray(table.paired("y", y))
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy has turned any NaN in the list into the text "nan".
        labels = np.array(y, dtype=object) if pd.isna(np.array(y, dtype=object)).any() else labels
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    check_length("y", labels, table.n_rows)
    codes, classes = pd.factorize(labels)
    if codes.min() < 0:
        row = table.row_label(int(codes.argmin()))
        raise ValueError(f"y has a missing label (NaN) in row {row}. Drop or label that row.")
    classes = _checked_classes(classes)
    order = classes.argsort()
    return classes[order], order.argsort()[codes]


def read_numbers(name: str, given: Any, table: Table) -> Floats:
    """Return one finite number, or one row of them, for each row of X."""
    given = table.paired(name, given)
    try:
        if isinstance(given, pd.Series | pd.DataFrame):
            given = given.astype("Float64").to_numpy(dtype=np.float64, na_value=np.nan)
        values = np.asarray(given)
        if values.dtype.kind in "cmM":
            raise TypeError(f"it holds {values.dtype}")
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"{name} must hold real numbers, but {error}.") from None
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(f"{name} must be a column or a table; got shape {values.shape}.")
    check_length(name, values, table.n_rows)
    if not np.isfinite(values).all():
        cell = tuple(np.argwhere(~np.isfinite(values))[0])
        raise ValueError(
            f"{name} has {non_finite_name(values[cell])} in row {table.row_label(cell[0])}. "
            "Drop that row or fill it in."
        )
    return values


def check_given(y: Any) -> None:
    """Refuse a missing `y` in the words that scikit-learn expects."""
    if y is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")


def _checked_classes(classes: Array) -> Array:
    if classes.dtype == object and not all(isinstance(label, str) for label in classes):
        if any(isinstance(label, str) for label in classes):
            raise InputTypeError("y mixes text with other labels. Convert it with y.astype(str).")
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f":
        fractional = ~np.isfinite(classes) | (classes != classes.round())
        if fractional.any():
            raise ValueError(
                f"Unknown label type: continuous. y holds {quoted(classes[fractional][0])}, "
                "but a classifier needs text or whole numbers as class labels."
            )
    return classes
