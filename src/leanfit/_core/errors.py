"""The errors that callers tell apart, and the wording that messages share."""

import difflib
from collections.abc import Iterable, Sequence, Sized

import numpy as np

_MOST_LISTED = 5


class InputTypeError(ValueError, TypeError):
    """Input of the wrong kind: a ValueError like all bad input, a TypeError for scikit-learn."""


class TooFewRowsError(ValueError):
    """The rows seen so far cannot support the model, though more rows might."""


def quoted(value: object) -> str:
    """Write a label as the user would type it, without NumPy's wrapper."""
    return repr(value.item() if isinstance(value, np.generic) else value)


def listed(values: Iterable[object]) -> str:
    """Quote the first few of some labels and count the rest."""
    labels = list(values)
    text = ", ".join(map(quoted, labels[:_MOST_LISTED]))
    hidden = len(labels) - _MOST_LISTED
    return f"{text} and {hidden} more" if hidden > 0 else text


def suggestion(name: str, known: Sequence[str]) -> str | None:
    """Ask whether a misspelt name was meant as the closest `known` one, if any is close."""
    alike = difflib.get_close_matches(name, known, 1)
    return f"Did you mean {quoted(alike[0])}?" if alike else None


def non_finite_name(value: float) -> str:
    """Say what a value that is not finite is."""
    return "a missing value (NaN)" if np.isnan(value) else "infinity"


def check_length(name: str, values: Sized, n_rows: int) -> None:
    """Refuse `values` unless there is one for each row of X."""
    if len(values) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but {name} has {len(values)} values. Pass one for each row."
        )
