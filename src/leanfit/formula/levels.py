"""The labels of categories: what they mean, their order, and finding them among known levels."""

import datetime
import re
import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Ints
from leanfit._core.errors import listed, quoted

# The level of missing values, where they are imputed.
MISSING = "(missing)"

BOOLEANS = {"true": True, "false": False}
_WHOLE = re.compile(r"[-+]?\d{1,30}")
_NUMERAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?P<zone>Z|[-+]\d\d(?::?\d\d)?)?)?"
)


def meaning(label: Any) -> Any:
    """Return the number, boolean or time that a label stands for, or else its text.

    Times with a zone are turned into UTC.
    """
    if isinstance(label, str):
        return _meaning_of_text(label)
    if isinstance(label, datetime.date | np.datetime64):
        time = pd.Timestamp(label)
        return time if time.tz is None else time.tz_convert(None)
    return label if isinstance(label, Number | np.bool_) else str(label)


def is_date(label: Any) -> bool:
    """Tell whether a label is a date, or one written in ISO 8601."""
    return isinstance(meaning(label), pd.Timestamp)


def date_label(time: pd.Timestamp) -> datetime.date:
    """Return a time at midnight as a date, which prints without the hours."""
    return time.date() if time == time.normalize() else time


def sorted_levels(labels: Iterable[Any]) -> list[Any]:
    """Sort labels. Numerals go by their value, as they would in a column of numbers."""
    labels = sorted(labels, key=str)
    meanings = list(map(meaning, labels))
    if any(isinstance(each, str | pd.Timestamp) for each in meanings):
        return labels
    return [labels[at] for at in sorted(range(len(labels)), key=meanings.__getitem__)]


def find_levels(labels: Sequence[Any], levels: Sequence[Any], name: str) -> Ints:
    """Return the position of each label among the `levels` of the column `name`, or -1.

    A label that is no level itself matches the one level that means the same: 2 matches "2", "20"
    the code "020" whose zero a spreadsheet dropped, "a " matches "a", and "2020-01-31 00:00:00"
    that date. Other numerals, such as "1.1" and "1.10", stay apart.
    """
    exact = {level: at for at, level in enumerate(levels)}
    positions = np.array([exact.get(label, -1) for label in labels], dtype=np.intp)
    if (positions >= 0).all():
        return positions
    by_meaning: dict[Any, list[Any]] = {}
    for level in levels:
        by_meaning.setdefault(_unpadded(meaning(level)), []).append(level)
    for at in np.flatnonzero(positions < 0).tolist():
        label = labels[at]
        alike = by_meaning.get(_unpadded(meaning(label)), [])
        alike = [level for level in alike if not _are_distinct_numerals(label, level)]
        if len(alike) > 1:
            raise ValueError(
                f"{quoted(name)} has {quoted(label)}, which could be any of the levels "
                f"{listed(alike)}. Pass the column as text, written as in the training rows."
            )
        positions[at] = exact[alike[0]] if alike else -1
    check_spelling([labels[at] for at in np.flatnonzero(positions < 0).tolist()], levels, name)
    return positions


def check_spelling(labels: Iterable[Any], levels: Iterable[Any], name: str) -> None:
    """Refuse a label that differs from a level only in letter case, unless some levels do too."""
    texts = {level for level in levels if isinstance(level, str)}
    spellings = {spelling_key(level): level for level in texts}
    for label in labels if len(spellings) == len(texts) else ():
        if isinstance(label, str) and label not in texts and spelling_key(label) in spellings:
            raise ValueError(
                f"{quoted(label)} differs only in letter case or spacing from the level "
                f"{quoted(spellings[spelling_key(label)])} of {quoted(name)}. Use one spelling."
            )


def spelling_key(text: str) -> str:
    """Return what all ways of typing one name have in common."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _unpadded(value: Any) -> Any:
    return unicodedata.normalize("NFC", value.strip()) if isinstance(value, str) else value


def _are_distinct_numerals(label: Any, level: Any) -> bool:
    if not (_is_numeral(label) and _is_numeral(level)):
        return False
    written, known = label.strip(), level.strip()
    return written != known and not (known.isdigit() and written == (known.lstrip("0") or "0"))


def _is_numeral(label: Any) -> bool:
    return isinstance(label, str) and _NUMERAL.fullmatch(label.strip()) is not None


def _meaning_of_text(label: str) -> Any:
    text = label.strip()
    if _NUMERAL.fullmatch(text):
        return int(text) if _WHOLE.fullmatch(text) else float(text)
    if ISO_DATE.fullmatch(text):
        try:
            return meaning(pd.Timestamp(text))
        except ValueError:
            return label
    return BOOLEANS.get(text.lower(), label)
