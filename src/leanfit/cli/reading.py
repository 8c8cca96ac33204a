"""Reading a table from a file as people save them."""

import datetime
import io
from argparse import Namespace
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

import charset_normalizer
import pandas as pd

from leanfit._core.errors import listed
from leanfit._core.extras import import_extra
from leanfit.cli.cells import Cells
from leanfit.cli.delimited import read_delimited
from leanfit.cli.header import check_names, find_header, respelt

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MISSING = ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "#N/A", "."]
_SIGNATURES = {b"PAR1": "Parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}
_APPLIES_TO = {
    "decimal": ("text", "xlsx"),
    "encoding": ("text",),
    "separator": ("text",),
    "sheet": ("xlsx",),
}


def read_cells(options: Namespace, names: Iterable[str], as_text: Collection[str]) -> Cells:
    """Read the table in `options.data` whose header has `names`; keep `as_text` as written."""
    path, wanted = options.data, list(dict.fromkeys(names))
    raw = Path(path).read_bytes()
    kind = _SIGNATURES.get(raw[:4], "text")
    for option, kinds in _APPLIES_TO.items():
        if getattr(options, option) is not None and kind not in kinds:
            raise ValueError(f"--{option} is for {' and '.join(kinds)} files; {path} is {kind}.")
    given = [each.strip() for each in options.na or ()]
    missing = frozenset(given if "" in given else ["", *_MISSING, *given])
    read = partial(
        read_delimited, wanted=wanted, as_text=as_text, decimal=options.decimal, missing=missing
    )
    try:
        match kind:
            case "text":
                text = _decoded(raw, options.encoding)
                del raw  # Parsing can use its memory.
                return read(text, separator=_separator(options.separator))
            case "xlsx":
                text = _sheet_as_csv(raw, wanted, options.sheet, options.decimal or ".")
                return read(text, separator=",")
            case "Parquet":
                return Cells(_masked(_parquet(raw, wanted), set(given) - {""}))
        raise ValueError("This is an old Excel workbook. Save it as xlsx or CSV.")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _separator(given: str | None) -> str | None:
    if given is None:
        return None
    separator = given.replace("\\t", "\t")
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise ValueError(f"--separator must be one ASCII character, and no quote; got {given!r}.")
    return separator


def _decoded(raw: bytes, encoding: str | None) -> str:
    text = _in_encoding(raw, encoding) if encoding else _detected(raw)
    if text is None or "\0" in text:
        raise ValueError(
            "This has bytes that are not text in the expected encoding, such as NUL. Remove them, "
            "or name the encoding with --encoding."
        )
    return text.removeprefix("\ufeff")


def _in_encoding(raw: bytes, encoding: str) -> str:
    try:
        return raw.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"This cannot be read with --encoding {encoding} ({error}).") from None


def _detected(raw: bytes) -> str | None:
    # Judged by its plausibility, some valid UTF-8 would pass for Windows text. So sample none.
    match = charset_normalizer.from_bytes(
        raw, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    return None if match is None else str(match)


def _parquet(raw: bytes, wanted: list[str]) -> pd.DataFrame:
    import_extra("pyarrow", "tables", "Reading Parquet")
    frame = pd.read_parquet(io.BytesIO(raw))
    if asked_for := [name for name in frame.index.names if name in wanted and name not in frame]:
        frame = frame.reset_index(asked_for)
    names = respelt(list(map(str, frame.columns)), wanted)
    check_names(names, wanted, "The table")
    if frame.empty:
        raise ValueError("The table has no rows.")
    return frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))


def _masked(frame: pd.DataFrame, spellings: Collection[str]) -> pd.DataFrame:
    """Blank the cells that equal one of `spellings`, as text or as a number."""
    if not spellings:
        return frame
    numbers = pd.to_numeric(pd.Series(list(spellings)), errors="coerce").dropna()
    coded = frame.select_dtypes(exclude=["bool", "datetime", "datetimetz", "timedelta"])
    return frame.mask(
        coded.isin([*spellings, *numbers]).reindex(columns=frame.columns, fill_value=False)
    )


def _sheet_as_csv(raw: bytes, wanted: list[str], name: str | None, decimal: str) -> str:
    """Return the sheet that has the wanted columns, so that it is read as a CSV file is."""
    import_extra("openpyxl", "tables", "Reading xlsx")
    try:
        sheets = pd.read_excel(
            io.BytesIO(raw),
            [name] if name else None,
            header=None,
            dtype=object,
            na_filter=False,
            engine="openpyxl",
        )
    except Exception as error:
        raise ValueError(f"This cannot be read as an xlsx workbook ({error}).") from None
    texts = {
        title: sheet.map(_as_written, decimal=decimal).to_csv(header=False, index=False)
        for title, sheet in sheets.items()
    }
    fitting = [title for title, text in texts.items() if not find_header(text, wanted, ",").absent]
    if len(fitting) > 1:
        raise ValueError(f"The sheets {listed(fitting)} all fit. Choose one with --sheet.")
    return texts[(fitting or list(texts))[0]]


def _as_written(cell: object, decimal: str) -> str:
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)
