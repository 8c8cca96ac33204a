"""The arguments that a formula and a data frame make for an estimator's `fit`."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import pandas as pd

from leanfit._core.arrays import Bools
from leanfit._core.errors import listed
from leanfit._core.options import check_choice
from leanfit._core.schema import Role
from leanfit.formula.arguments import (
    ROLES,
    Named,
    aligned,
    columns_named,
    named_arguments,
    read_arguments,
    take,
)
from leanfit.formula.columns import learn_schema, with_fills
from leanfit.formula.design import Design
from leanfit.formula.frames import has_geometry, read_frame, select
from leanfit.formula.identifiers import check_categories
from leanfit.formula.parsing import Parsed, columns_read, parse, variable_for
from leanfit.formula.responses import read_response, response_columns
from leanfit.formula.rows import (
    Gaps,
    gaps_in,
    gaps_in_arguments,
    incomplete_rows,
    refuse_gaps,
    subset_rows,
    within,
)
from leanfit.formula.strata import stratum_labels
from leanfit.formula.usage import kinds_used


class RowCounts(NamedTuple):
    """What became of the rows of a training table.

    Attributes
    ----------
    n_outside : int or None
        The rows outside the subset; None if a model file does not record it.
    n_dropped : int
        The subset's rows that were dropped for their missing values.
    n_imputed : dict of str to int
        The missing values that were filled, in each column that had any.
    """

    n_outside: int | None
    n_dropped: int
    n_imputed: dict[str, int]


@dataclass(frozen=True, eq=False)
class Training:
    """A design with its training rows' predictors, response and other arguments, by name.

    `kept` marks those rows in the frame, and `table` holds them as they were given.
    """

    design: Design
    kept: Bools
    table: pd.DataFrame
    X: pd.DataFrame
    y: Any
    extras: dict[str, Any]
    counts: RowCounts
    is_survival: bool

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
        unseen: str = "raise",
        design: Design | None = None,
        may_lack_answers: bool = False,
    ) -> Self:
        """Choose the rows, and apply the formula to them; learn a design if none is given."""
        check_choice("missing", missing, ("raise", "drop", "impute"))
        check_choice("unseen", unseen, ("raise", "impute"))
        table, named = read_frame(frame), named_arguments(extras)
        y, extras = aligned("y", y, frame, table), read_arguments(frame, table, extras)
        parsed = parse(formula, _dotted_columns(frame, table, y, named))
        if design is None:
            parsed, extras = _with_named_strata(parsed, extras, named)
            _check_names(parsed, table)
            imputed = _imputable(parsed, named) if missing == "impute" else []
        else:
            imputed = list(design.fills)
        inputs, outputs = (design or parsed).inputs, response_columns(parsed.responses, table, y)

        needed = [*inputs, *([] if may_lack_answers else outputs), *columns_named(named.values())]
        given = {name: extras[name] for name in extras if name not in named}
        gaps = gaps_in(select(table, list(dict.fromkeys(needed))))
        gaps |= gaps_in_arguments(given if may_lack_answers else given | {"y": y})
        kept, counts = _choose_rows(frame, table, gaps, imputed, subset, missing)

        table = take(table, kept)
        design = design or _learn(parsed, table, _roles(parsed, named, outputs), imputed, unseen)
        typed = design.read(table, inputs)
        extras = with_offset(design, typed, {name: take(extras[name], kept) for name in extras})
        if design.strata:
            extras = {"strata": stratum_labels(design.strata, typed)} | extras
        y = read_response(design, table, take(y, kept), are_items=may_lack_answers)
        X = design.predictors(typed)
        return cls(design, kept, table, X, y, extras, counts, parsed.is_survival)


def with_offset(design: Design, table: pd.DataFrame, extras: dict[str, Any]) -> dict[str, Any]:
    """Add the formula's offset to the other arguments."""
    if design.offsets and "offset" in extras:
        raise ValueError("The formula already has an offset. Leave offset out.")
    return extras | {"offset": design.offset(table)} if design.offsets else extras


def _with_named_strata(
    parsed: Parsed, extras: dict[str, Any], named: Named
) -> tuple[Parsed, dict[str, Any]]:
    """Read ``strata="centre"`` as ``strata(centre)`` in the formula."""
    if parsed.strata and "strata" in extras:
        raise ValueError("The formula already has strata. Leave strata out.")
    if "strata" not in named:
        return parsed, extras
    others = {name: extras[name] for name in extras if name != "strata"}
    return replace(parsed, strata=[variable_for(str(named["strata"]))]), others


def _dotted_columns(frame: Any, table: pd.DataFrame, y: Any, named: Named) -> list[str]:
    """List the columns that a dot may stand for: not `y`, the geometry or the weights."""
    aside = {str(getattr(y, "name", None)), *columns_named(named.values())}
    if isinstance(y, pd.DataFrame):
        aside.update(map(str, y.columns))
    if has_geometry(frame):
        aside.add(frame.geometry.name)
    return [name for name in table.columns.tolist() if name not in aside]


def _check_names(parsed: Parsed, table: pd.DataFrame) -> None:
    # A misspelt name after a minus would leave the real column in.
    select(table[:0], columns_read(parsed.written))
    # A change may be explained by its baseline, but not by all that it is computed from.
    inputs = set(parsed.inputs)
    for columns in (columns_read([text]) for text in parsed.responses):
        if columns and inputs.issuperset(columns):
            raise ValueError(
                f"{listed(columns)} {'is' if len(columns) == 1 else 'are'} on both sides of the "
                "formula, so the response would predict itself. Change the right side or, if this "
                "is meant, compute the response as a column of its own."
            )


def _imputable(parsed: Parsed, named: Named) -> list[str]:
    """List the columns that are only predictors. No other value is ever invented."""
    exact = {*columns_read(parsed.offsets + parsed.responses + parsed.strata)}
    exact.update(columns_named(named.values()))
    return [name for name in parsed.inputs if name not in exact]


def _choose_rows(
    frame: Any, table: pd.DataFrame, gaps: Gaps, imputed: list[str], subset: Any, missing: str
) -> tuple[Bools, RowCounts]:
    chosen, unjudged = subset_rows(subset, frame, table)
    filled = {name: gaps[name] for name in imputed if name in gaps}
    fatal = unjudged | within({name: gaps[name] for name in gaps if name not in filled}, chosen)
    kept, n_chosen = chosen & ~incomplete_rows(fatal, len(table)), int(chosen.sum())
    if missing == "raise":
        refuse_gaps(
            fatal, table.index, n_chosen, "Fill them in, or set missing to 'drop' or 'impute'."
        )
    if not kept.any():
        refuse_gaps(fatal, table.index, n_chosen, "Dropping them would leave none.")
    n_imputed = {name: int(mask.sum()) for name, mask in within(filled, kept).items()}
    return kept, RowCounts(len(table) - n_chosen, n_chosen - int(kept.sum()), n_imputed)


def _roles(parsed: Parsed, named: Named, outputs: list[str]) -> dict[str, Role]:
    roles: dict[str, Role] = dict.fromkeys(parsed.predictors, "predictor")
    others: list[tuple[Role, list[str]]] = [("offset", columns_read(parsed.offsets))]
    others += [("stratum", columns_read(parsed.strata))]
    others += [(ROLES[name], columns_named([named[name]])) for name in ROLES if name in named]
    for role, names in [*others, ("response", outputs)]:
        roles |= {name: role for name in names if name not in roles}
    return roles


def _learn(
    parsed: Parsed, table: pd.DataFrame, roles: dict[str, Role], imputed: list[str], unseen: str
) -> Design:
    offsets = [f"offset({each})" for each in parsed.offsets]
    uses = kinds_used([*parsed.variables, *parsed.responses, *parsed.strata, *offsets])
    schema = learn_schema(select(table, list(roles)), roles, uses)
    bare = set(parsed.variables)
    for name in (each.name for each in schema if each.kind == "text"):
        if variable_for(name) in bare and not isinstance(table[name].dtype, pd.CategoricalDtype):
            check_categories(table[name], name)
    schema = with_fills(schema, table, imputed) if imputed else schema
    return Design.learn(parsed, schema, table, unseen)
