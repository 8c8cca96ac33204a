"""Reading a column, or a constant, as numbers, booleans, dates or categories.

Each cell is read by itself, so that no row can change how another is read. Missing cells stay
missing. Errors use the name and the row labels of the Series.
"""

import datetime
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Bools, Floats, Ints
from leanfit._core.errors import InputTypeError, listed, quoted
from leanfit._core.schema import Kind
from leanfit._core.table import holds_numbers
from leanfit.formula.levels import date_label, meaning, sorted_levels

Values: TypeAlias = "pd.Series[Any]"

DAY = np.timedelta64(1, "D")
_TIME = "datetime64[us]"
_KINDS_OF_DTYPES: dict[str, Kind] = {"b": "boolean", "M": "date", "m": "number"}
_KINDS_OF_DTYPES |= {"i": "number", "u": "number", "f": "number"}
_KINDS_OF_OBJECTS: dict[str, Kind] = {"boolean": "boolean", "timedelta": "number"}
_KINDS_OF_OBJECTS |= {"date": "date", "datetime": "date", "datetime64": "date"}


def kind_of(values: Any) -> Kind:
    """Return the kind of a column or a constant."""
    values = _as_series(values)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "ordered" if values.dtype.ordered else "text"
    if values.dtype.kind == "c":
        raise InputTypeError(f"{quoted(values.name)} holds complex numbers. Convert it.")
    kind = _KINDS_OF_DTYPES.get(values.dtype.kind)
    kind = kind or _KINDS_OF_OBJECTS.get(pd.api.types.infer_dtype(values))
    return kind or ("number" if holds_numbers(values) else "text")


def as_numbers(values: Any) -> Floats:
    """Return doubles. Booleans count as 0 and 1, and durations are in days."""
    if type(values) in (int, float):
        return np.array([values], dtype=float)
    values = _as_series(values)
    if values.dtype.kind in "biuf":
        return values.to_numpy(float, na_value=np.nan)
    if values.dtype.kind == "m":
        return values.astype("timedelta64[us]").to_numpy() / DAY
    return _cell_by_cell(values, _number, "numbers", float)


def as_finite_numbers(values: Any) -> Floats:
    """Return doubles, and refuse any that a function or a division left undefined or infinite."""
    numbers = as_numbers(values)
    check_defined(_as_series(values), np.isfinite(numbers))
    return numbers


def as_booleans(values: Any) -> pd.arrays.BooleanArray:
    """Return the booleans of a column that has True and False, TRUE and FALSE, or 1 and 0."""
    values = _as_series(values)
    numbers = (
        as_numbers(values)
        if values.dtype.kind == "b"
        else _cell_by_cell(values, _boolean, "True or False", float)
    )
    return pd.arrays.BooleanArray(numbers == 1, np.isnan(numbers))


def as_dates(values: Any) -> Array:
    """Return times without a zone. Those that have one are turned into UTC."""
    values = _as_series(values)
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = values.dt.tz_convert(None)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "M":
        return values.to_numpy().astype(_TIME)
    return _cell_by_cell(values, _date, "dates such as 2024-01-31", _TIME)


def as_factor(values: Values) -> pd.Categorical:
    """Return categories: those of a categorical column, or else the sorted values."""
    if isinstance(values.array, pd.Categorical):
        return values.array
    codes, labels = factorized(values)
    levels = sorted_levels(labels)
    positions = {level: at for at, level in enumerate(levels)}
    return factor(recoded(codes, [positions[label] for label in labels]), levels)


def factor(codes: Ints, levels: Sequence[Any], *, ordered: bool = False) -> pd.Categorical:
    """Return categories whose labels keep their types. The code -1 is a missing value."""
    categories = pd.Index(list(levels), dtype=object, tupleize_cols=False)
    return cast(
        Any, pd.Categorical.from_codes(codes, dtype=pd.CategoricalDtype(categories, ordered))
    )


def without_unused_levels(categories: pd.Categorical) -> pd.Categorical:
    """Drop the levels that no row has. Counting first spares pandas a sort of all rows."""
    codes = categories.codes
    counts = np.bincount(codes[codes >= 0], minlength=len(categories.categories))
    return categories if counts.all() else categories.remove_unused_categories()


def factorized(values: Values) -> tuple[Ints, list[Any]]:
    """Return a code for each row, -1 if it is missing, and the labels that occur."""
    try:
        codes, uniques = pd.factorize(values)
    except TypeError:
        raise InputTypeError(
            f"{quoted(values.name)} holds lists or other objects. Give each cell one value."
        ) from None
    labels = uniques.tolist()
    return codes, list(map(date_label, labels)) if values.dtype == _TIME else labels


def recoded(codes: Array, new_codes: Any) -> Ints:
    """Replace each code by its entry in `new_codes`, and keep -1."""
    return np.append(np.asarray(new_codes, dtype=np.intp), -1)[codes]


def check_defined(values: Values, is_defined: Bools) -> None:
    """Refuse the rows for which an expression has no finite value."""
    if not is_defined.all():
        rows = values.index[~is_defined]
        raise ValueError(
            f"{values.name} is infinite or undefined in the "
            f"row{'s' * (len(rows) > 1)} {listed(rows)}, as is the logarithm of 0, the root of a "
            "negative number or a division by 0. Correct those rows or change the term: for a "
            "column with zeros, log1p can replace log."
        )


def first_row(values: Values, mask: Bools) -> str:
    """Name the first of some rows, for a message."""
    return f"first in row {quoted(values.index[int(mask.argmax())])}"


def _as_series(values: Any) -> Values:
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pd.DataFrame | list):
        raise InputTypeError("a list or a basis stands where one value for each row is needed")
    return pd.Series([values])


def _cell_by_cell(values: Values, read: Callable[[Any], Any], wanted: str, dtype: Any) -> Array:
    """Apply `read` to each distinct cell. It returns None for one that it cannot read."""
    codes, labels = factorized(values)
    cells = list(map(read, labels))
    if unread := [at for at, cell in enumerate(cells) if cell is None]:
        shown = listed(str(labels[at]) if values.dtype.kind == "M" else labels[at] for at in unread)
        if values.name is None:
            raise InputTypeError(f"it has {shown} in place of {wanted}")
        raise InputTypeError(
            f"{quoted(values.name)} must hold {wanted}, but has {shown}, "
            f"{first_row(values, np.isin(codes, unread))}. Correct those cells, or leave them "
            "empty."
        )
    return np.array([*cells, None], dtype=dtype)[codes]


def _number(label: Any) -> float | None:
    if isinstance(label, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(label) / DAY
    value = meaning(label)
    return None if isinstance(value, str | pd.Timestamp | complex) else float(value)


def _boolean(label: Any) -> float | None:
    return number if (number := _number(label)) in (0, 1) else None


def _date(label: Any) -> np.datetime64 | None:
    value = meaning(label)
    return value.to_datetime64() if isinstance(value, pd.Timestamp) else None
