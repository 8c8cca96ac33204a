"""Parsing a long text in pieces, with the result of parsing it whole.

The parser indexes every cell before it converts any, which takes several times the text's memory.
Its own chunks would not do: it misses surplus cells in the first row of each.
"""

from collections.abc import Callable, Iterator

import pandas as pd

from leanfit.cli.header import lines_of, split_rows

_CHARACTERS_PER_PIECE = 2**22
# Each piece has a cost for each column, which fewer rows would not repay.
_CHARACTERS_PER_COLUMN = 2**14
# A column's pieces may be of one kind, or of one of these pairs.
_JOINABLE = [{"gaps", "number"}, {"gaps", "string"}]


def parse_in_pieces(
    parse: Callable[[str], pd.DataFrame], text: str, start: int, separator: str, n_columns: int
) -> pd.DataFrame:
    """Return `parse(text[start:])`, with the columns of each type in one block."""
    size = max(_CHARACTERS_PER_PIECE, _CHARACTERS_PER_COLUMN * n_columns)
    if len(text) - start > size and (
        frames := _parsed_alike(parse, _pieces(text, start, size), separator, n_columns)
    ):
        return pd.concat(frames, ignore_index=True)
    return parse(text[start:]).copy()


def _pieces(text: str, start: int, size: int) -> Iterator[str]:
    """Cut the text at ends of lines that seem to be outside quotes."""
    while start < len(text):
        end = _line_end(text, start + size)
        # Finding no quote is far faster than counting none.
        is_open = text.find('"', start, end) >= 0 and text.count('"', start, end) % 2
        if is_open and (closing := text.find('"', end)) >= 0:
            end = _line_end(text, closing)
        yield text[start:end]
        start = end


def _line_end(text: str, start: int) -> int:
    return text.find("\n", start) + 1 or len(text)


def _parsed_alike(
    parse: Callable[[str], pd.DataFrame], pieces: Iterator[str], separator: str, n_columns: int
) -> list[pd.DataFrame] | None:
    """Return the parsed pieces, or None if joining them might not give the whole's result."""
    frames = []
    kinds: list[set[str]] = [set() for _ in range(n_columns)]
    for piece in pieces:
        if len(next(split_rows(lines_of(piece), separator))) > n_columns:
            return None  # The parser forgives an empty surplus cell in a first row.
        try:
            # The copy joins the columns into blocks, on which all that follows is far faster.
            frames.append(parse(piece).copy())
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            return None  # The cut may have been inside quotes.
        for seen, kind in zip(kinds, _kinds(frames[-1]), strict=True):
            seen.add(kind)
            if len(seen) > 1 and seen not in _JOINABLE:
                return None
    return frames


def _kinds(frame: pd.DataFrame) -> Iterator[str]:
    """Name the kind of values in each column."""
    for at, (dtype, has_values) in enumerate(zip(frame.dtypes, frame.notna().any(), strict=True)):
        if dtype.kind in "if":
            yield "number" if has_values else "gaps"
        else:
            yield pd.api.types.infer_dtype(frame.iloc[:, at])
