"""A table's cells as they were written, and their conversion once their use is known."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import pandas as pd

from leanfit.cli.header import tidied
from leanfit.cli.numerals import Notation, is_number
from leanfit.formula.levels import BOOLEANS, ISO_DATE

# A column's use calls for numbers or for text, or leaves the choice to its own cells.
Use: TypeAlias = Literal["number", "text", "any"]

_DECIMAL = re.compile(r"-?\d+[.,]\d+")


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows of a file, labelled as a spreadsheet counts them.

    Attributes
    ----------
    frame : DataFrame
        Text as written. A column that was not wanted as text may already hold the plain numbers
        that it would be converted to, which saves making a string of each.
    notation : Notation or None
        None for a file that stores its own types, which are kept.
    missing : frozenset of str
        The spellings of a missing value.
    empty_rows : list of int
        The rows that have separators but no values, and are not in `frame`.
    """

    frame: pd.DataFrame
    notation: Notation | None = None
    missing: frozenset[str] = frozenset()
    empty_rows: list[int] = field(default_factory=list)

    def read(
        self, uses: Mapping[str, Use], levels: Mapping[str, Collection[Any]] | None = None
    ) -> pd.DataFrame:
        """Return all columns, with those in `uses` converted. A known level is never missing."""
        if self.notation is None:
            return self.frame
        levels = levels or {}
        converted = {
            name: self._converted(self._words(name, levels.get(name, ())), uses[name])
            for name in self.frame.select_dtypes(exclude="number").columns
            if name in uses
        }
        others = self.frame.drop(columns=list(converted))
        table = pd.concat([others, pd.DataFrame(converted, others.index)], axis=1)
        return table[self.frame.columns]

    def written(self, name: str) -> "pd.Series[Any]":
        """Return a column's cells without their padding."""
        cells = self.frame[name]
        return cells if self.notation is None else _mapped(cells, lambda cell: tidied(str(cell)))

    def spelt_missing(self, name: str) -> "pd.Series[Any]":
        """Return the cells of a column that are taken as missing, though they are not empty."""
        cells = self.written(name)
        return cells[cells.isin(self.missing - {""})]

    def _words(self, name: str, levels: Collection[Any]) -> "pd.Series[Any]":
        known = list(map(str, levels))
        exact, alike = set(known), {_level_key(level): level for level in known}

        def meaning(cell: Any) -> str | None:
            written = str(cell).lstrip()
            if written in exact:
                return written
            word = tidied(written)
            if known and _level_key(word) in alike:
                return word if word in exact else alike[_level_key(word)]
            return None if word in self.missing else word

        cells = self.frame[name]
        return _mapped(cells.fillna("") if "" in alike else cells, meaning)

    def _converted(self, cells: "pd.Series[Any]", use: Use) -> "pd.Series[Any]":
        assert self.notation is not None
        if use == "text":
            return cells
        counts = cells.value_counts()
        words = counts.index.tolist()
        if words and all(word.lower() in BOOLEANS for word in words):
            flags = cells.str.lower().map(BOOLEANS)
            return flags.astype("boolean" if flags.hasnans else bool)
        if use == "number" or not words:
            return self._numbers(cells, replace(self.notation, doubts_lists=False))
        if all(map(_is_local_time, words)):
            dates = pd.to_datetime(cells, format="ISO8601", errors="coerce")
            return dates if dates.count() == cells.count() else cells
        # A few words among numbers are more likely mistakes than categories.
        if 2 * counts[list(map(is_number, words))].sum() <= counts.sum():
            return cells
        try:
            return self._numbers(cells, self.notation)
        except ValueError as error:
            advice = f"If it holds categories, write C(`{cells.name}`) in the formula."
            raise ValueError(f"{error} {advice}") from None

    def _numbers(self, cells: "pd.Series[Any]", notation: Notation) -> "pd.Series[Any]":
        numbers = notation.numbers(cells)
        # With --na -99, the cell -99.0 is missing too.
        codes = pd.to_numeric(pd.Series(list(self.missing)), errors="coerce").dropna()
        return numbers.mask(numbers.isin(codes))


def _mapped(cells: "pd.Series[Any]", function: Callable[[Any], str | None]) -> "pd.Series[Any]":
    """Apply a function once to each distinct cell."""
    codes, distinct = pd.factorize(cells)
    results = pd.Series(list(map(function, distinct.tolist())), dtype=object, name=cells.name)
    return results.reindex(codes).set_axis(cells.index)


def _is_local_time(word: str) -> bool:
    """Tell whether a word is a date, or a time without a zone."""
    return (match := ISO_DATE.fullmatch(word)) is not None and not match["zone"]


def _level_key(level: str) -> str:
    """Return what programs' spellings of one level share: pandas writes 4.0 where R writes 4."""
    word = tidied(level)
    return word.replace(",", ".").removesuffix(".0") if _DECIMAL.fullmatch(word) else word
