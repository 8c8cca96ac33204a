"""Checks of single options."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_flag(name: str, value: object) -> bool:
    """Return `value` if it is a boolean, so that the text "False" cannot pass as true."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_auto_flag(name: str, value: object) -> str | bool:
    """Return `value` if it is "auto" or a boolean."""
    if isinstance(value, str) and value == "auto":
        return value
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True, False or 'auto'; got {value!r}.")
    return bool(value)


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` if it is a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    return int(value)


def is_number(value: Any, low: float, high: float = math.inf) -> bool:
    """Tell whether `value` is a finite real number from `low` to `high`."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and math.isfinite(value) and low <= value <= high


def check_non_negative(name: str, value: Any) -> float:
    """Return `value` if it is a finite number of at least 0."""
    if not is_number(value, 0):
        raise ValueError(f"{name} must be a finite number of at least 0; got {value!r}.")
    return float(value)


def make_generator(random_state: Seed) -> np.random.Generator:
    """Turn any of the seeds that scikit-learn users pass into a generator."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if not (random_state is None or isinstance(random_state, np.random.Generator)):
        check_count("random_state", random_state, minimum=0)
    return np.random.default_rng(random_state)
