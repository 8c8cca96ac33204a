"""Finding a table's header, and with it the separator, among the first rows of some text."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from leanfit._core.errors import listed, suggestion
from leanfit.formula.levels import spelling_key

# A name may well hold a comma, but hardly any of the others, so they win a tie.
_SEPARATORS = "\t;|,"
_MOST_TITLE_ROWS = 50
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LONGEST_CELL = 2**31 - 1


class Header(NamedTuple):
    """A row that may be the header.

    Attributes
    ----------
    row : int
        Its number, as a spreadsheet counts.
    end : int
        The position in the text at which the next row starts.
    separator : str
    names : list of str
    absent : list of str
        The wanted names that it lacks.
    """

    row: int
    end: int
    separator: str
    names: list[str]
    absent: list[str]


def find_header(text: str, wanted: Sequence[str], separator: str | None) -> Header:
    """Choose the row with the most wanted names and, so that a title loses, the most cells."""
    lines = list(islice(lines_of(text), 2 * _MOST_TITLE_ROWS))
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    marks = [separator] if separator else [*(present or ","), " "]
    candidates = (each for mark in marks for each in _candidates(lines, wanted, mark))
    return max(candidates, key=_rank, default=Header(1, 0, ",", [], list(wanted)))


def check_names(names: list[str], wanted: Sequence[str], place: str) -> None:
    """Refuse the column names found at `place` if one is repeated, or a wanted one is absent."""
    if not any(names):
        raise ValueError("The file is empty.")
    if absent := _absent(wanted, names):
        hint = suggestion(absent[0], names) or f"{place} has {listed(names)}."
        raise ValueError(f"No header row has the column {listed(absent)}. {hint}")
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"The header repeats the name {listed(repeated)}. Rename one.")


def respelt(names: list[str], wanted: Sequence[str]) -> list[str]:
    """Give names the wanted spelling, where they differ only in letter case or spaces."""
    exact = set(wanted)
    absent = {spelling_key(name): name for name in _absent(wanted, names)}
    if not absent:
        return names
    return [name if name in exact else absent.get(spelling_key(name), name) for name in names]


def tidied(cell: str) -> str:
    """Return a cell without its padding, and in one Unicode form."""
    return unicodedata.normalize("NFC", cell.strip())


def lines_of(text: str, start: int = 0) -> Iterator[str]:
    """Yield the lines from the position `start`, with their endings, and copy no others."""
    return (line[0] for line in _LINE.finditer(text, start))


def split_rows(lines: Iterator[str] | Collection[str], separator: str) -> Any:
    """Return a reader of each row's cells. A row with a quoted line break spans lines."""
    csv.field_size_limit(_LONGEST_CELL)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _candidates(lines: list[str], wanted: Sequence[str], separator: str) -> Iterator[Header]:
    rows, n_to_beat = split_rows(lines, separator), 0
    for row, cells in enumerate(islice(rows, _MOST_TITLE_ROWS), 1):
        # Once a row has every name only a longer one can win, and wide rows are slow to tidy.
        if len(cells) - cells.count("") <= n_to_beat:
            continue
        # Spaces separate only what nothing else does.
        if separator == " " and any(mark in "".join(cells) for mark in _SEPARATORS):
            continue
        names = respelt([" ".join(tidied(cell).splitlines()) for cell in cells], wanted)
        if not (absent := _absent(wanted, names)):
            n_to_beat = len(names) - names.count("")
        yield Header(row, sum(map(len, lines[: rows.line_num])), separator, names, absent)


def _rank(header: Header) -> tuple[int, bool, int]:
    n_names = len(set(header.names) - {""})
    return -len(header.absent), n_names > 1 and header.separator != " ", n_names


def _absent(wanted: Sequence[str], names: list[str]) -> list[str]:
    present = set(names)
    return [name for name in wanted if name not in present]
