"""The functions that a formula may call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.options import check_count

_MOST_BASIS_COLUMNS = 100


def _categorical(values: "pd.Series[Any]") -> "pd.Series[Any]":
    return values.astype("category")


def _standardised(values: Any, *, memory: dict[str, Any], scale: bool) -> Any:
    centre = memory.setdefault("centre", float(values.mean()))
    return (values - centre) / memory.setdefault("scale", float(values.std()) if scale else 1.0)


def _polynomials(values: Any, degree: int = 1, raw: bool = False, *, memory: dict[str, Any]) -> Any:
    from formulaic.transforms import poly

    _check_size("degree", degree)
    return pd.DataFrame(
        np.asarray(poly(values.to_numpy(float), degree, raw, _state=memory)), values.index
    )


def _splines(values: Any, df: int = 3, degree: int = 3, *, memory: dict[str, Any]) -> Any:
    from formulaic.transforms import basis_spline

    _check_size("df", df)
    basis = basis_spline(
        values.to_numpy(float), df, degree=degree, extrapolation="extend", _state=memory
    )
    return pd.DataFrame(np.column_stack(list(basis.values())), values.index)


def _check_size(name: str, value: int) -> None:
    if check_count(name, value) > _MOST_BASIS_COLUMNS:
        raise ValueError(f"{name} is {value}, and the limit is {_MOST_BASIS_COLUMNS}")


def _of_one(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Refuse a second argument, which NumPy would take for a place to write the result."""
    return lambda values: function(values)


_ELEMENTWISE = ["abs", "cos", "exp", "log", "log10", "log1p", "log2", "sin", "sqrt", "tanh"]
PLAIN: dict[str, Callable[..., Any]] = {
    name: _of_one(getattr(np, name)) for name in _ELEMENTWISE
} | {
    "I": lambda values: values,
    "C": _categorical,
    "factor": _categorical,
    "c": lambda *values: list(values),
}
# These learn from the training rows, and keep what they learn in `memory`.
LEARNING: dict[str, Callable[..., Any]] = {
    "bs": _splines,
    "center": partial(_standardised, scale=False),
    "poly": _polynomials,
    "scale": partial(_standardised, scale=True),
}
