"""Delimited text: reading the rows below the header, each as written or named."""

import io
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import Any

import pandas as pd

from leanfit._core.errors import listed
from leanfit.cli.cells import Cells
from leanfit.cli.header import Header, check_names, find_header, lines_of, split_rows
from leanfit.cli.numerals import Notation
from leanfit.cli.pieces import parse_in_pieces

_SAMPLED_ROWS, _SAMPLED_CELLS = 20, 2000


def read_delimited(
    text: str,
    wanted: Sequence[str],
    as_text: Collection[str],
    *,
    separator: str | None,
    decimal: str | None,
    missing: frozenset[str],
) -> Cells:
    """Return the rows below the header that has the `wanted` names."""
    header = find_header(text, wanted, separator)
    check_names(header.names, wanted, f"Row {header.row}")
    body = _Body(text, header)
    mark, notation = _likely_notation(body, decimal)
    texts = {at for at, name in enumerate(body.names) if name in as_text}
    frame = body.parse(texts, mark, missing)
    if unsure := _unsure_columns(frame, body, mark, notation):
        frame = body.parse(texts | unsure, mark, missing)
    _warn_of_joined_rows(frame, header.separator)
    blank_lines, empty_rows = _rows_without_values(frame, body)
    if blank_lines or empty_rows:
        frame = frame.drop(index=blank_lines + empty_rows)
    if frame.empty:
        raise ValueError("There are no rows below the header.")
    return Cells(_with_names(frame, body.names), notation, missing, empty_rows)


@dataclass(frozen=True)
class _Body:
    """The text below a header."""

    text: str
    header: Header

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's number and cells, which is slow for a whole large file."""
        rows = split_rows(lines_of(self.text, self.header.end), self.header.separator)
        return enumerate(rows, self.header.row + 1)

    def rows_at(self, numbers: list[int], n_rows: int) -> dict[int, list[str]]:
        """Return the cells of some of the `n_rows` rows."""
        lines, first = self.text[self.header.end :].encode().splitlines(), self.header.row + 1
        if len(lines) != n_rows:
            wanted = set(numbers)
            return {number: cells for number, cells in self.rows() if number in wanted}
        chosen = (lines[number - first].decode() for number in numbers)
        return dict(zip(numbers, split_rows(chosen, self.header.separator), strict=True))

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first rows that are not empty."""
        return list(islice((cells for _, cells in self.rows() if any(cells)), _SAMPLED_ROWS))

    @cached_property
    def names(self) -> list[str]:
        """A name for each column, where every row may have one cell more than the header."""
        names, sample = self.header.names, self.sample
        if any(len(cells) != len(names) + 1 for cells in sample):
            return names
        if not any(cells[-1].strip() for cells in sample):
            return [*names, ""]
        # R's write.table starts with row labels. Among commas they are quoted, and an extra cell
        # that is not is more likely half of a number.
        is_plausible = self.header.separator != "," or self.text.startswith('"', self.header.end)
        are_distinct = len({cells[0] for cells in sample}) == len(sample)
        return ["", *names] if is_plausible and are_distinct else names

    def parse(self, texts: set[int], decimal: str, missing: frozenset[str]) -> pd.DataFrame:
        """Return text for the columns `texts`, and for any that are not plain numbers."""
        # A leading space keeps text from being taken as missing. To give each column a type and
        # missing values of its own instead would triple the time for a wide table.
        converters: Any = dict.fromkeys(texts, cache(" ".__add__))
        read: Any = partial(
            pd.read_csv,
            sep=self.header.separator,
            names=range(len(self.names)),
            index_col=False,
            converters=converters,
            decimal=decimal,
            keep_default_na=False,
            na_values=list(missing),
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
        try:
            with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
                frame = parse_in_pieces(
                    lambda piece: read(io.BytesIO(piece.encode())),
                    self.text,
                    self.header.end,
                    self.header.separator,
                    len(self.names),
                )
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            raise ValueError(f"{self._fault()}. Correct it, or pass --separator.") from None
        frame.index += self.header.row + 1
        return frame

    def _fault(self) -> str:
        number = self.header.row
        for number, cells in self.rows():
            if len(cells) > len(self.names):
                return f"In row {number}, a row has more cells than the header"
        # An open quote takes in the rest of the file, so its row is the last.
        return f"In row {number}, a quote is never closed"


def _likely_notation(body: _Body, stated: str | None) -> tuple[str, Notation]:
    """Return the decimal mark to try first, and what to doubt. Neither settles a number."""
    separator = body.header.separator
    notation = Notation(stated, doubts_lists=separator == ",")
    words = list(islice(chain.from_iterable(body.sample), _SAMPLED_CELLS))
    mark = stated or max(".,", key=lambda mark: sum(notation.shows(mark, word) for word in words))
    # Semicolons and decimal commas come from countries that put points between thousands.
    return mark, Notation(stated, separator == ";" or mark == ",", notation.doubts_lists)


def _unsure_columns(frame: pd.DataFrame, body: _Body, mark: str, notation: Notation) -> set[int]:
    """Return the columns that were parsed with a mark that their first cells do not confirm."""
    if notation.is_sure_of(mark):
        return set()
    unconfirmed = {
        at
        for at in map(int, frame.select_dtypes("float").columns)
        if not any(notation.shows(mark, cells[at]) for cells in body.sample if at < len(cells))
    }
    # Whole numbers with gaps are common, and in doubt only if one may have been written as 1,000.
    if not unconfirmed or re.search(rf"{re.escape(mark)}000(?!\d)", body.text):
        return unconfirmed
    return {at for at in unconfirmed if (frame[at] % 1).any()}


def _warn_of_joined_rows(frame: pd.DataFrame, separator: str) -> None:
    """Name a cell that holds whole rows, as lies between two stray quotes such as ditto marks."""
    for _, cells in frame.select_dtypes(exclude=["number", "bool"]).items():
        for cell in map(str, cells.unique().tolist()):
            if 0 < cell.count("\n") * (frame.shape[1] - 1) == cell.count(separator):
                row = (cells == cell).idxmax()
                message = f"A quoted cell in row {row} seems to hold other rows. Check its quotes."
                warnings.warn(message, stacklevel=1)
                return


def _rows_without_values(frame: pd.DataFrame, body: _Body) -> tuple[list[int], list[int]]:
    """Return the blank lines and the rows of empty cells, and warn of rows that end early."""
    width = max(at for at, name in enumerate(body.names) if name) + 1
    # Parsing fills a short row, so only one whose last value is missing need be split again.
    suspects = frame.index[_are_empty(frame[width - 1])].tolist()
    rows = body.rows_at(suspects, len(frame)) if suspects else {}
    empty = {number for number, cells in rows.items() if not "".join(cells).strip()}
    if len(body.names) == 1:
        # With one column an empty row is a missing value, unless it is a blank line at the end.
        last = frame.index.difference([number for number in empty if not rows[number]]).max()
        return [number for number in empty if not number <= last], []
    if short := [row for row, cells in rows.items() if len(cells) < width and row not in empty]:
        message = f"The rows {listed(short)} end early, so their last values are taken as missing."
        warnings.warn(message, stacklevel=1)
    blank = {number for number in empty if len(rows[number]) < 2}
    return sorted(blank), sorted(empty - blank)


def _are_empty(cells: "pd.Series[Any]") -> "pd.Series[bool]":
    if cells.dtype.kind in "biuf":
        return cells.isna()
    spaces = [cell for cell in cells.unique().tolist() if isinstance(cell, str) and cell.isspace()]
    return cells.isna() | cells.isin(spaces)


def _with_names(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Name the columns. One with no name is an empty margin or, if first, row labels."""
    unnamed = [position for position, name in enumerate(names) if not name]
    for position in unnamed:
        if _are_empty(frame[position]).all():
            continue
        if any(names[:position]):
            raise ValueError(
                f"Column {position + 1} has values but no name. Name it, or delete it."
            )
        warnings.warn("The first column has no name, so it is taken for row labels.", stacklevel=1)
    named = frame.drop(columns=unnamed) if unnamed else frame
    return named.set_axis(pd.Index(list(filter(None, names)), dtype=object), axis=1)
