"""The functions that a formula may call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from leanfit.formula.bases import polynomials, splines


def _categorical(values: "pd.Series[Any]") -> "pd.Series[Any]":
    return values.astype("category")


def _standardised(values: Any, *, memory: dict[str, Any], scale: bool) -> Any:
    centre = memory.setdefault("centre", float(values.mean()))
    return (values - centre) / memory.setdefault("scale", float(values.std()) if scale else 1.0)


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
    "bs": splines,
    "center": partial(_standardised, scale=False),
    "poly": polynomials,
    "scale": partial(_standardised, scale=True),
}
