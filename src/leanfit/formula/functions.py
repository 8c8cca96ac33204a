"""The functions that a formula may call. Their parameters have R's names, with _ for a dot."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import InputTypeError
from leanfit.formula.bases import b_splines, natural_splines, polynomials
from leanfit.formula.factors import categories, cut, relevel
from leanfit.formula.values import DAY, Values, as_dates, as_finite_numbers, as_numbers, kind_of


def _elementwise(function: np.ufunc) -> Callable[[Any], Floats]:
    return lambda x: function(as_numbers(x))


def _log(x: Any, base: Any = None) -> Floats:
    logs = np.log(as_numbers(x))
    return logs if base is None else logs / np.log(as_numbers(base))


def _extreme(function: np.ufunc) -> Callable[..., Array]:
    def extreme(x: Any, *others: Any) -> Array:
        read = as_dates if "date" in map(kind_of, (x, *others)) else as_numbers
        return reduce(function, map(read, (x, *others)))

    return extreme


def _bitwise(function: np.ufunc) -> Callable[[Any, Any], Array]:
    def bitwise(a: Any, b: Any) -> Array:
        first, second = as_finite_numbers(a), as_finite_numbers(b)
        if (first % 1).any() or (second % 1).any():
            raise InputTypeError("it needs whole numbers")
        bits = function(first.astype(np.int64), second.astype(np.int64))
        return bits != 0 if "boolean" in (kind_of(a), kind_of(b)) else bits

    return bitwise


def _as_numeric(x: Any) -> Floats:
    """Return numbers; for dates, the days since 1970."""
    return (as_dates(x) - np.datetime64(0, "D")) / DAY if kind_of(x) == "date" else as_numbers(x)


def _constants(*items: Any) -> list[Any]:
    if any(isinstance(item, pd.Series | pd.DataFrame) for item in items):
        raise ValueError("a list holds only constants. Put quotes around text")
    return [each for item in items for each in (item if isinstance(item, list) else [item])]


def _center(x: Values, *, memory: dict[str, Any]) -> Floats:
    numbers = as_finite_numbers(x)
    if not memory:
        memory.update(centre=float(numbers.mean()), scale=1.0)
    return (numbers - memory["centre"]) / memory["scale"]


def _scale(x: Values, *, memory: dict[str, Any]) -> Floats:
    if not memory:
        numbers = as_finite_numbers(x)
        if not np.ptp(numbers):
            raise ValueError(f"{x.name} is constant in the training rows. Leave it out")
        memory.update(centre=float(numbers.mean()), scale=float(numbers.std(ddof=1)))
    return _center(x, memory=memory)


_ELEMENTWISE = ["abs", "cos", "exp", "log10", "log1p", "log2", "sin", "sqrt", "tanh"]
PLAIN: dict[str, Callable[..., Any]] = {
    **{name: _elementwise(getattr(np, name)) for name in _ELEMENTWISE},
    "C": categories,
    "I": lambda x: x,
    "as.Date": lambda x: as_dates(x).astype("datetime64[D]").astype("datetime64[us]"),
    "as.factor": categories,
    "as.numeric": _as_numeric,
    "bitwAnd": _bitwise(np.bitwise_and),
    "bitwOr": _bitwise(np.bitwise_or),
    "c": _constants,
    "factor": categories,
    "log": _log,
    "pmax": _extreme(np.maximum),
    "pmin": _extreme(np.minimum),
}
# These learn from the training rows, and keep what they learn in `memory`.
LEARNING: dict[str, Callable[..., Any]] = {
    "bs": b_splines,
    "center": _center,
    "cut": cut,
    "ns": natural_splines,
    "poly": polynomials,
    "relevel": relevel,
    "scale": _scale,
}
# These take their first argument as categories.
FACTORS = frozenset(["C", "as.factor", "factor", "relevel"])
