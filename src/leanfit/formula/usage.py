"""The kinds of column that a formula calls for."""

import re

from leanfit._core.schema import Kind
from leanfit.formula.parsing import columns_read, parse


def kinds_needed(formula: str, subset: str | None = None) -> dict[str, Kind]:
    """Return "text" or "number" for each column whose use decides how its cells are read."""
    factors = [text for text in parse(formula, []).written if re.match(r"(C|factor)\(", text)]
    return dict.fromkeys(columns_read(factors), "text")
