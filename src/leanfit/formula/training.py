"""The arguments that a formula and a data frame make for an estimator's `fit`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.options import check_choice
from leanfit.formula.design import Design, select
from leanfit.formula.parsing import columns_read, parse
from leanfit.formula.rows import complete_rows, in_subset, read_frame, subset_columns, take

_REMEDIES = {"raise": "Fill them in, or set missing to 'drop'.", "drop": None}


@dataclass(frozen=True, eq=False)
class Training:
    """A design with its training rows' predictors, response and other arguments, by name."""

    design: Design
    X: pd.DataFrame
    y: Any
    extras: dict[str, Any]
    n_dropped: int

    @classmethod
    def of(
        cls,
        options: Any,
        frame: Any,
        y: Any,
        extras: dict[str, Any],
        design: Design | None = None,
        may_lack_answers: bool = False,
    ) -> Self:
        """Apply the `formula`, `subset` and `missing` among `options`; learn a design if none."""
        remedy = _REMEDIES[check_choice("missing", options.missing, _REMEDIES)]
        table = read_frame(frame)
        extras, aside = named_extras(frame, table, extras)
        parsed = parse(options.formula, [name for name in table.columns if name not in aside])
        inputs, outputs = parsed.inputs, columns_read(parsed.responses)
        # A misspelt name after a minus would leave the real column in.
        select(table[:0], columns_read(parsed.written))
        if y is not None and not set(outputs) & set(table.columns):
            outputs = []
        if both := sorted(set(inputs) & set(outputs)):
            raise ValueError(f"{both[0]!r} is on both sides of the formula. Take it off the right.")
        conditions = subset_columns(options.subset)
        used = select(table, list(dict.fromkeys(inputs + outputs + conditions)))
        # A row that the subset cannot judge counts as incomplete.
        kept = in_subset(options.subset, table) | used[conditions].isna().to_numpy(bool).any(axis=1)
        used = take(used, kept, "the table")
        required = used.drop(columns=outputs) if may_lack_answers else used
        complete = complete_rows(required, remedy)
        kept[kept], used = complete, take(used, complete, "the table")
        design = design or Design.learn(parsed, used)
        extras = {name: take(value, kept, name) for name, value in extras.items()}
        y = response(design, used, take(y, kept, "y"))
        return cls(
            design,
            design.predictors(used),
            y,
            with_offset(design, used, extras),
            int((~complete).sum()),
        )


def named_extras(
    frame: Any, table: pd.DataFrame, extras: dict[str, Any]
) -> tuple[dict[str, Any], set[str]]:
    """Replace column names among `extras` by the columns. Also list all that are not predictors."""
    aside = {frame.geometry.name} if hasattr(type(frame), "crs") else set()
    resolved = {name: value for name, value in extras.items() if value is not None}
    for name, value in resolved.items():
        if isinstance(value, str):
            resolved[name] = select(table, [value])[value]
            aside.add(value)
        elif isinstance(value, list | tuple) and name == "coords" and isinstance(value[0], str):
            resolved[name] = select(table, list(value))
            aside.update(value)
    return resolved, aside


def response(design: Design, table: pd.DataFrame, y: Any) -> Any:
    """Return the formula's response. `y` stands in if the table lacks it, and else must agree."""
    outputs = columns_read(each.text for each in design.responses)
    if not outputs or (y is not None and not set(outputs) & set(table.columns)):
        return y
    own = design.response(select(table, outputs))
    if y is not None and not np.array_equal(
        np.asarray(own, dtype=object), np.asarray(y, dtype=object)
    ):
        raise ValueError("y differs from the left side of the formula. Leave y out.")
    return own


def with_offset(design: Design, table: pd.DataFrame, extras: dict[str, Any]) -> dict[str, Any]:
    """Add the formula's offset to the other arguments."""
    if design.offsets and "offset" in extras:
        raise ValueError("The formula already has an offset. Leave offset out.")
    return extras | {"offset": design.offset(table)} if design.offsets else extras
