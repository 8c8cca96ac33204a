"""Delimited text: finding the header and the decimal mark, and reading the rows below."""

import csv
import io
import re
import unicodedata
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import pandas as pd

from leanfit._core.errors import listed, suggestion
from leanfit.cli.numerals import as_numbers_if_all_are, decimal_mark

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_SAMPLED_CELLS = 40_000
_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "#N/A"]


@dataclass(frozen=True)
class Wanted:
    """The names that the header must hold, and those of them whose cells are labels."""

    names: list[str]
    as_text: set[str]

    def respelt(self, cells: list[str]) -> list[str]:
        """Give cells the wanted spelling, where they differ only in letter case or spaces."""
        cells = [cell.strip() for cell in cells]
        present = set(cells)
        absent = {spelling_key(name): name for name in self.names if name not in present}
        exact = set(self.names)
        return [cell if cell in exact else absent.get(spelling_key(cell), cell) for cell in cells]


class Header(NamedTuple):
    """The line most like the header, and the wanted names that it lacks."""

    line: int
    separator: str
    cells: list[str]
    absent: list[str]

    @property
    def is_complete(self) -> bool:
        """Whether it has every wanted name."""
        return not self.absent


def find_header(text: str, wanted: Wanted, separator: str | None) -> Header:
    """Choose the line with the most wanted names and, so that a title loses, the most cells."""
    best, best_rank = Header(0, ",", [], wanted.names), (0, 0)
    # Wide rows are slow to split, and one without this cannot beat a complete header.
    telltale = spelling_key("".join(wanted.names[:1]))
    for number, line in enumerate(_first_lines(text, _MOST_TITLE_LINES)):
        if best.cells and best.is_complete and telltale not in spelling_key(line):
            continue
        mark = separator or _separator_of(line)
        cells = wanted.respelt(next(csv.reader([line], delimiter=mark, skipinitialspace=True), []))
        present = set(cells) - {""}
        absent = [name for name in wanted.names if name not in present]
        if (rank := (len(wanted.names) - len(absent), len(present))) > best_rank:
            best, best_rank = Header(number, mark, cells, absent), rank
    return best


def read_delimited(
    text: str, wanted: Wanted, separator: str | None, decimal: str | None
) -> pd.DataFrame:
    """Return the rows below the header that are not empty, labelled by their row in the file."""
    if separator is not None and len(separator := separator.replace("\\t", "\t")) != 1:
        raise ValueError(f"--separator must be one character; got {separator!r}.")
    try:
        header = find_header(text, wanted, separator)
        _check_header(header)
        body = text[sum(map(len, _first_lines(text, header.line + 1))) :]
        is_stated = decimal is not None
        decimal = decimal or decimal_mark(_sampled_cells(body, header, wanted), header.separator)
    except csv.Error as error:
        raise ValueError(f"This cannot be read as CSV ({error}). Check its quotes.") from None
    frame = _read_rows(body.rstrip("\r\n"), header, wanted, decimal)
    for position in frame.select_dtypes(exclude=["number", "bool"]).columns.map(int):
        is_text = header.cells[position] in wanted.as_text
        frame[position] = _tidied(frame[position], None if is_text else decimal, is_stated)
    # With one column, an empty row is a missing value.
    if len(header.cells) > 1 and (is_empty := frame.isna().all(axis=1)).any():
        frame = frame[~is_empty]
    if frame.empty:
        raise ValueError("There are no rows below the header.")
    # The copy joins the columns into blocks, on which all that follows is far faster.
    return _with_names(frame, header.cells).copy()


def spelling_key(name: str) -> str:
    """Return what all ways of typing one name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _first_lines(text: str, count: int) -> list[str]:
    return [line[0] for line in islice(re.finditer(r"[^\r\n]*(?:\r\n|\r|\n|$)", text), count)]


def _separator_of(line: str) -> str:
    sniffer = csv.Sniffer()
    # A name may well hold a comma, but hardly any of the others.
    sniffer.preferred = list("\t;|,")
    try:
        # Quoted cells tell nothing about the separator, and make the sniffer slow.
        return sniffer.sniff(re.sub(r'"[^"]*"', "", line), _SEPARATORS).delimiter
    except csv.Error:
        return ","


def _check_header(header: Header) -> None:
    if not any(header.cells):
        raise ValueError("The file is empty.")
    if header.absent:
        found = f"Line {header.line + 1} has {listed(header.cells)}."
        hint = suggestion(header.absent[0], header.cells) or found
        raise ValueError(f"No header row has the column {listed(header.absent)}. {hint}")
    if repeated := [name for name, count in Counter(header.cells).items() if name and count > 1]:
        raise ValueError(f"The header repeats the name {listed(repeated)}. Rename one.")


def _sampled_cells(body: str, header: Header, wanted: Wanted) -> set[str]:
    """Return the cells of the first rows that are not labels."""
    lines = _first_lines(body, 20 + _SAMPLED_CELLS // len(header.cells))
    return {
        cell.strip()
        for row in csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
        for name, cell in zip(header.cells, row, strict=False)
        if name not in wanted.as_text
    }


def _read_rows(body: str, header: Header, wanted: Wanted, decimal: str) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.BytesIO(body.encode()),
                sep=header.separator,
                names=range(len(header.cells)),
                index_col=False,
                dtype={
                    at: object for at, name in enumerate(header.cells) if name in wanted.as_text
                },
                decimal=decimal,
                keep_default_na=False,
                na_values=_MISSING,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        is_unclosed = "EOF" in str(error)
        fault = "a quote is never closed" if is_unclosed else "a row has more cells than the header"
        place = re.search(r"line (\d+)|row (\d+)", str(error))
        row = header.line + 1 + (int(place[1] or int(place[2]) + 1) if place else 1)
        raise ValueError(f"In row {row}, {fault}. Correct it, or pass --separator.") from None
    return frame.set_axis(frame.index + header.line + 2)


def _tidied(cells: "pd.Series[str]", decimal: str | None, is_stated: bool) -> "pd.Series[str]":
    """Strip the padding from cells, which may have hidden that they are numbers or missing."""
    if pd.api.types.infer_dtype(cells) != "string":
        return cells
    codes, distinct = pd.factorize(cells)
    words = pd.Series(distinct.str.strip(), dtype=object)
    words = words.mask(words.isin(_MISSING))
    if decimal:
        words = as_numbers_if_all_are(words, decimal, is_stated)
    return words.reindex(codes).set_axis(cells.index)


def _with_names(frame: pd.DataFrame, cells: list[str]) -> pd.DataFrame:
    """Name the columns. One with no name is an empty margin or, if first, row labels."""
    unnamed = [position for position, cell in enumerate(cells) if not cell]
    for position in unnamed:
        if frame[position].isna().all():
            continue
        if any(cells[:position]):
            raise ValueError(
                f"Column {position + 1} has values but no name. Name it, or delete it."
            )
        warnings.warn("The first column has no name, so it is taken for row labels.", stacklevel=1)
    named = frame.drop(columns=unnamed) if unnamed else frame
    return named.set_axis(list(filter(None, cells)), axis=1)
