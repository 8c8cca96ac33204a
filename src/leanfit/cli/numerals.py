"""Numbers as different countries write them. Each column shows its own decimal mark."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leanfit._core.arrays import Bools
from leanfit._core.errors import listed, quoted

_SPACES = " '\u00a0\u202f\u2019"
_THOUSANDS = {".": f",{_SPACES}", ",": f".{_SPACES}"}
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+)"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, thousands in _THOUSANDS.items()
}
_TO_PLAIN = {
    mark: str.maketrans(f"{mark}\u2212", ".-", thousands) for mark, thousands in _THOUSANDS.items()
}
_DECIMALS_OR_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMALS_OR_LIST = re.compile(r"[1-9]\d*,[1-9]\d*")
_NAME_THE_MARK = "Name the decimal mark with --decimal , or --decimal ."


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers.

    Attributes
    ----------
    stated : str or None
        The decimal mark, if the user named it.
    doubts_points : bool
        Whether 1.234 may be over a thousand.
    doubts_lists : bool
        Whether 1,2 may be a list of two codes.
    """

    stated: str | None = None
    doubts_points: bool = False
    doubts_lists: bool = False

    def is_sure_of(self, mark: str) -> bool:
        """Tell whether every plain number with this decimal mark can be read in only one way."""
        return self.stated is not None or (mark == "." and not self.doubts_points)

    def shows(self, mark: str, word: str) -> bool:
        """Tell whether `word` is a number whose decimal mark can only be `mark`."""
        return mark in word and bool(_NUMBER[mark].fullmatch(word)) and self._is_clear(word)

    def numbers(self, cells: "pd.Series[str]") -> "pd.Series[float]":
        """Read a column, or name a cell that is no number or that may be either of two."""
        codes, distinct = pd.factorize(cells)
        words = distinct.tolist()
        mark, are_numbers = self._best_mark(words)
        if not are_numbers.all():
            raise ValueError(_no_number(cells, distinct[~are_numbers].tolist()))
        if self.stated is None:
            self._check_clear(cells, words, mark)
        values = pd.to_numeric(np.array([word.translate(_TO_PLAIN[mark]) for word in words], "O"))
        return pd.Series(values).reindex(codes).set_axis(cells.index)

    def _best_mark(self, words: list[str]) -> tuple[str, Bools]:
        readings = [
            (mark, np.array([bool(_NUMBER[mark].fullmatch(word)) for word in words], bool))
            for mark in self.stated or ".,"
        ]
        return max(readings, key=lambda reading: reading[1].sum())

    def _is_clear(self, word: str) -> bool:
        may_be_list = self.doubts_lists and _DECIMALS_OR_LIST.fullmatch(word)
        return not (may_be_list or _DECIMALS_OR_THOUSANDS.fullmatch(word))

    def _check_clear(self, cells: "pd.Series[str]", words: list[str], decimal: str) -> None:
        """Refuse a mark whose meaning no number of the column shows."""
        for mark in "," if self.is_sure_of(decimal) else ",.":
            marked = [word for word in words if mark in word]
            if not marked or any(map(self._is_clear, marked)):
                continue
            word = marked[0]
            other = "thousands" if _DECIMALS_OR_THOUSANDS.fullmatch(word) else "a list of codes"
            raise ValueError(
                f"The mark in {word} may separate decimals or {other}, in row "
                f"{(cells == word).idxmax()} of {quoted(cells.name)}. {_NAME_THE_MARK}"
            )


def is_number(word: str) -> bool:
    """Tell whether a word is a number with either decimal mark."""
    return any(pattern.fullmatch(word) for pattern in _NUMBER.values())


def _no_number(cells: "pd.Series[str]", words: list[str]) -> str:
    """Say which `words` of a column are not numbers."""
    remedy = (
        "Use one decimal mark, and name it with --decimal."
        if is_number(words[0])
        else "Correct those cells or, if they are missing, name their spelling with --na."
    )
    return (
        f"{quoted(cells.name)} must hold numbers, but has {listed(words)}, first in row "
        f"{(cells == words[0]).idxmax()}. {remedy}"
    )
