"""Reading a table from a file as people save them."""

import io
import unicodedata
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

import charset_normalizer
import pandas as pd

from leanfit._core.errors import listed
from leanfit._core.extras import import_extra
from leanfit.cli.delimited import Wanted, find_header, read_delimited

# In order of preference, since almost anything is valid as the last.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SIGNATURES = {b"PAR1": "Parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}
_APPLIES_TO = {"decimal": "text", "encoding": "text", "separator": "text", "sheet": "xlsx"}


def read_data(options: Namespace, names: Collection[str], as_text: Collection[str]) -> pd.DataFrame:
    """Read the table in `options.data` whose header has `names`; keep `as_text` columns as text."""
    path, wanted = options.data, Wanted(list(names), set(as_text))
    raw = Path(path).read_bytes()
    kind = _SIGNATURES.get(raw[:4], "text")
    for option, applies_to in _APPLIES_TO.items():
        if getattr(options, option) is not None and kind != applies_to:
            raise ValueError(f"--{option} is for {applies_to} files, and {path} is {kind}.")
    try:
        match kind:
            case "text":
                text = _decoded(raw, options.encoding)
                return read_delimited(text, wanted, options.separator, options.decimal)
            case "Parquet":
                import_extra("pyarrow", "tables", "Reading Parquet")
                frame = pd.read_parquet(io.BytesIO(raw))
                return frame.set_axis(wanted.respelt(list(map(str, frame.columns))), axis=1)
            case "xlsx":
                return read_delimited(_sheet_as_text(raw, wanted, options.sheet), wanted, "\t", ".")
        raise ValueError("This is an old Excel workbook. Save it as xlsx or CSV.")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _decoded(raw: bytes, encoding: str | None) -> str:
    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=1
    )
    best = min(matches, key=lambda match: match.encoding == _ENCODINGS[-1], default=None)
    if best is None or "\0" in str(best):
        raise ValueError(
            "This has bytes that are not text in the expected encoding, such as NUL. Remove them, "
            "or name the encoding with --encoding."
        )
    return unicodedata.normalize("NFC", str(best))


def _sheet_as_text(raw: bytes, wanted: Wanted, name: str | None) -> str:
    import_extra("openpyxl", "tables", "Reading xlsx")
    try:
        sheets = pd.read_excel(
            io.BytesIO(raw),
            name and [name],
            header=None,
            dtype=object,
            na_filter=False,
            engine="openpyxl",
        )
    except Exception as error:
        raise ValueError(f"This cannot be read as an xlsx workbook ({error}).") from None
    texts = {
        title: sheet.to_csv(sep="\t", header=False, index=False) for title, sheet in sheets.items()
    }
    matching = [
        title for title, text in texts.items() if find_header(text, wanted, "\t").is_complete
    ]
    if len(matching) > 1:
        raise ValueError(f"The sheets {listed(matching)} all fit. Choose one with --sheet.")
    return texts[(matching or list(texts))[0]]
