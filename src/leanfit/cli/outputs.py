"""What the commands write."""

import os
import re

import pandas as pd

# A spreadsheet runs a cell that starts so, unless it is a plain number.
_FORMULA_START = re.compile(r"^(?![-+]?\d+\.?\d*$)(?=[-+=@\t\r])")


def check_output(output: str, *inputs: str) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is an input."""
    folder = os.path.dirname(output) or "."
    if os.path.isdir(output) or not os.path.isdir(folder):
        raise ValueError(f"{output} cannot be written. Name a file in a folder that exists.")
    for other in inputs:
        exist = os.path.exists(output) and os.path.exists(other)
        if os.path.abspath(output) == os.path.abspath(other) or (
            exist and os.path.samefile(output, other)
        ):
            raise ValueError(f"Writing {output} would overwrite {other}. Choose another name.")


def as_csv(frame: pd.DataFrame, separator: str) -> bytes:
    """Return UTF-8 CSV in which an apostrophe keeps text from being read as a formula."""
    safe = frame.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_as_text, na_action="ignore")
    # Python writes a float as NumPy does, in less time.
    safe = safe.astype(dict.fromkeys(safe.select_dtypes("float64"), object))
    return safe.to_csv(sep=separator, index=False, lineterminator="\n").encode()


def _as_text(cell: object) -> str:
    return _FORMULA_START.sub("'", str(cell))
