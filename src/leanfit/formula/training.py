"""The arguments that a formula and a data frame make for an estimator's `fit`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit.formula.design import Design, select
from leanfit.formula.parsing import Parsed, columns_read, parse
from leanfit.formula.rows import read_frame, take, training_rows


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
        formula: str,
        frame: Any,
        y: Any,
        extras: dict[str, Any],
        *,
        subset: Any,
        missing: str,
        design: Design | None = None,
        may_lack_answers: bool = False,
    ) -> Self:
        """Choose the rows, and apply the formula to them; learn a design if none is given."""
        table = read_frame(frame)
        extras, aside = named_extras(frame, table, extras)
        # Passed as y, a column must not predict itself through the dot.
        aside.add(str(getattr(y, "name", None)))
        parsed = parse(formula, [name for name in table.columns if name not in aside])
        if design is None:
            _check_names(parsed, table)
        inputs, outputs = (design or parsed).inputs, _outputs(parsed.responses, table, y)
        required, optional = (inputs, outputs) if may_lack_answers else (inputs + outputs, [])
        kept, n_dropped = training_rows(table, required, subset, missing)
        used = take(select(table, required + optional), kept, "the table")
        design = design or Design.learn(parsed, used)
        extras = {name: take(value, kept, name) for name, value in extras.items()}
        y = response(design, used, take(y, kept, "y"))
        return cls(design, design.predictors(used), y, with_offset(design, used, extras), n_dropped)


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
    outputs = _outputs([each.text for each in design.responses], table, y)
    if not outputs:
        return y
    own = design.response(select(table, outputs))
    if y is not None and not np.array_equal(np.asarray(own, object), np.asarray(y, object)):
        raise ValueError("y differs from the left side of the formula. Leave y out.")
    return own


def with_offset(design: Design, table: pd.DataFrame, extras: dict[str, Any]) -> dict[str, Any]:
    """Add the formula's offset to the other arguments."""
    if design.offsets and "offset" in extras:
        raise ValueError("The formula already has an offset. Leave offset out.")
    return extras | {"offset": design.offset(table)} if design.offsets else extras


def _outputs(responses: list[str], table: pd.DataFrame, y: Any) -> list[str]:
    """List the columns that the response reads: none, if `y` stands in for them."""
    columns = columns_read(responses)
    return columns if y is None or set(columns) & set(table.columns) else []


def _check_names(parsed: Parsed, table: pd.DataFrame) -> None:
    # A misspelt name after a minus would leave the real column in.
    select(table[:0], columns_read(parsed.written))
    if both := sorted(set(parsed.inputs) & set(columns_read(parsed.responses))):
        raise ValueError(
            f"{both[0]!r} is on both sides of the formula. Take it off the right or, if it belongs "
            "there, compute the response as a column of its own."
        )
