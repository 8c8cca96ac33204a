"""The blocks of parameters: their names and axes, and reading values that are given for them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from leanfit._core.arrays import Floats
from leanfit._core.errors import InputTypeError, listed

AXES = {
    "easiness": ("item",),
    "discrimination": ("item", "factor"),
    "effects": ("factor", "covariate"),
    "loadings": ("factor", "process"),
    "range": ("process",),
    "correlation": ("factor", "other_factor"),
    "theta": ("respondent", "factor"),
}
_LETTERS = dict(zip(("c", "A", "B", "T", "phi", "Corr"), AXES, strict=False))

# The labels along each axis.
Labels: TypeAlias = Mapping[str, "pd.Index[Any]"]


def block_named(option: str, name: object) -> str:
    """Return the block that a name, or its letter in the literature, stands for."""
    block = _LETTERS.get(name, name) if isinstance(name, str) else None
    if block not in AXES:
        raise ValueError(
            f"{option} has the name {name!r}. Use {', '.join(AXES)}, or {', '.join(_LETTERS)}."
        )
    return str(block)


def as_numbers(what: str, value: Any, positive: bool = False) -> Floats:
    """Return an array of finite numbers."""
    try:
        numbers = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"{what} must hold numbers ({error}).") from None
    is_valid = np.isfinite(numbers) & ((numbers > 0) | (not positive))
    if not is_valid.all():
        wanted = "finite and above 0" if positive else "finite"
        raise ValueError(f"{what} must be {wanted}; got {listed(numbers[~is_valid])}.")
    return numbers


def spread(what: str, value: Any, axes: tuple[str, ...], labels: Labels) -> Floats:
    """Broadcast a value over some axes, matching any labels that it has."""
    shape = tuple(len(labels[axis]) for axis in axes)
    numbers = as_numbers(what, value)
    # A single factor's values may come as a plain list.
    is_column = numbers.ndim == 1 and shape[1:] == (1,)
    covered = axes[:1] if is_column else axes[len(axes) - numbers.ndim :]
    if isinstance(value, pd.Series | pd.DataFrame) and numbers.ndim <= len(axes):
        for position, (axis, given) in enumerate(zip(covered, value.axes, strict=True)):
            numbers = numbers.take(_matched(what, axis, given, labels[axis]), position)
    try:
        return np.broadcast_to(numbers[:, None] if is_column else numbers, shape).copy()
    except ValueError:
        raise ValueError(
            f"{what} has shape {numbers.shape}, but needs {shape}: {' by '.join(axes)}."
        ) from None


def _matched(what: str, axis: str, given: "pd.Index[Any]", wanted: "pd.Index[Any]") -> Any:
    if isinstance(given, pd.RangeIndex) or isinstance(wanted, pd.RangeIndex):
        return np.arange(len(given))
    if len(given) != len(wanted) or set(given) != set(wanted):
        raise ValueError(
            f"{what} is labelled {listed(given)}, but each {axis} must appear once: "
            f"{listed(wanted)}."
        )
    return given.get_indexer(wanted)
