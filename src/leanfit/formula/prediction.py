"""The arguments that a fitted formula and new rows make for an estimator's other methods."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.lazy import predict_lazily
from leanfit._core.schema import Schema
from leanfit._core.table import blank_row
from leanfit.formula.arguments import Named, aligned, columns_named, named_arguments, read_arguments
from leanfit.formula.design import Design
from leanfit.formula.fitting import inputs_of
from leanfit.formula.frames import read_frame, select
from leanfit.formula.overlap import RowHashes
from leanfit.formula.parsing import column_of
from leanfit.formula.responses import read_response, response_columns, suited_response
from leanfit.formula.rows import gaps_in, refuse_gaps
from leanfit.formula.selection import needed_schema, selected_design
from leanfit.formula.strata import stratum_labels
from leanfit.formula.training import RowCounts, with_offset

_EVERY_ROW = "Every row gets a prediction, so fill them in or remove those rows."
_IMPUTE = "A model fitted with missing set to 'impute' fills in predictors."


@dataclass(frozen=True, eq=False)
class FormulaState:
    """The fitted estimator and its design.

    Attributes
    ----------
    estimator : estimator
    design : Design
    counts : RowCounts
    named : dict
        The columns that `fit` was given as `offset` or `coords`, which new rows must have too.
    named_for_refit : dict
        Those that it was given as `sample_weight` or `groups`.
    row_hashes : RowHashes, optional
        If the estimator selected its terms.
    """

    estimator: Any
    design: Design
    counts: RowCounts
    named: Named
    named_for_refit: Named
    row_hashes: RowHashes | None

    @cached_property
    def compact(self) -> "FormulaState":
        """The same model on the terms that its estimator selected, if it selects."""
        if not hasattr(self.estimator, "compact"):
            return self
        design = selected_design(self.design, self.estimator.selected_)
        return replace(self, estimator=self.estimator.compact(), design=design) if design else self

    @cached_property
    def schema(self) -> Schema:
        """The columns that the model reads."""
        if self.compact is self:
            return self.design.schema
        return needed_schema(self.compact.design, columns_named(self.named.values()))


def design_matrix(state: FormulaState, frame: Any) -> pd.DataFrame:
    """Return the predictors of new rows."""
    return state.design.predictors(_read_inputs(state.design, read_frame(frame)))


def call_on_rows(
    state: FormulaState, method: str, arguments: tuple[Any, ...], frame: Any, **options: Any
) -> Any:
    """Call a method of the estimator on the predictors and offsets of new rows."""
    design, table = state.compact.design, read_frame(frame)
    typed = _read_inputs(design, table)
    X = design.predictors(typed)
    if method == "transform":
        # Only the whole estimator knows the kind of table to return.
        if design is not state.design:
            X = X.reindex(columns=state.design.column_names, fill_value=0.0)
        return state.estimator.transform(X, *arguments, **options)
    given = options.pop("offset", None)
    # By position, the offset follows X, and the times or the response if there are any.
    is_given = len(arguments) > (method in ("predict_survival", "score"))
    offset = state.named.get("offset") if given is None and not is_given else given
    options |= with_offset(design, typed, per_row(frame, table, {"offset": offset}))
    # By position, the strata follow the times and the offset.
    if (
        method == "score"
        or (method == "predict_survival" and len(arguments) < 3)
        or "strata" in options
    ):
        options |= _strata(design, frame, table, typed, options.pop("strata", None))
    return getattr(state.compact.estimator, method)(X, *arguments, **options)


def call_on_chunks(
    state: FormulaState, method: str, arguments: tuple[Any, ...], frame: Any, **options: Any
) -> Any:
    """Delay `call_on_rows` on each chunk of a Dask data frame."""
    design = state.design
    select(read_frame(blank_row(frame)), state.compact.design.inputs)
    if isinstance(options.get("offset"), str):
        state = replace(state, named=state.named | {"offset": options.pop("offset")})
    has_own = (design.offsets or "offset" in state.named) and options.get("offset") is None
    zeros: dict[str, Any] = {"offset": [0.0]} if has_own and method != "transform" else {}
    options = {name: each for name, each in options.items() if name != "strata" or each is not None}
    named = {"strata": options.pop("strata")} if isinstance(options.get("strata"), str) else {}
    if method == "predict_survival" and (design.strata or named):
        zeros["strata"] = np.atleast_1d(state.estimator.strata_)[:1]
    on_design = partial(_call, getattr(state.estimator, method), arguments, **zeros)
    blank = pd.DataFrame(0.0, [0], design.column_names)
    on_rows = partial(call_on_rows, state, method, arguments, **named)
    return predict_lazily(on_rows, frame, blank, options, on_design, state.estimator)


def score_rows(state: FormulaState, frame: Any, y: Any, extras: dict[str, Any]) -> float:
    """Return the estimator's score on new rows."""
    design, table = state.design, read_frame(frame)
    outputs = response_columns([each.text for each in design.responses], table, y)
    remedy = "A score needs the response of every row, so remove those rows."
    refuse_gaps(gaps_in(select(table, outputs)), table.index, len(table), remedy)
    y = read_response(design, table, aligned("y", y, frame, table))
    if y is None and inputs_of(state.estimator).response == "y":
        raise ValueError("The formula has no left side, so a score needs the response as y.")
    y = suited_response(state.estimator, y, len(design.responses))
    return float(call_on_rows(state, "score", (y,), table, **per_row(frame, table, extras)))


def _call(method: Callable[..., Any], arguments: tuple[Any, ...], X: Any, **options: Any) -> Any:
    return method(X, *arguments, **options)


def _read_inputs(design: Design, table: pd.DataFrame) -> pd.DataFrame:
    typed = design.read(table, design.inputs)
    gaps = {name: rows for name, rows in gaps_in(typed).items() if name not in design.fills}
    remedy = _EVERY_ROW if design.fills else f"{_EVERY_ROW} {_IMPUTE}"
    refuse_gaps(gaps, table.index, len(table), remedy)
    return typed


def _strata(
    design: Design, frame: Any, table: pd.DataFrame, typed: pd.DataFrame, given: Any
) -> dict[str, Any]:
    """Return the strata that are `given`, or else the formula's own, as an argument."""
    own = [column_of(each.text) for each in design.strata]
    if own and (given is None or (isinstance(given, str) and own == [given])):
        return {"strata": stratum_labels(design.strata, typed)}
    return per_row(frame, table, {"strata": given})


def per_row(frame: Any, table: pd.DataFrame, arguments: dict[str, Any]) -> dict[str, Any]:
    """Read the arguments that have a value for each new row."""
    if names := columns_named(named_arguments(arguments).values()):
        refuse_gaps(gaps_in(select(table, names)), table.index, len(table), _EVERY_ROW)
    return read_arguments(frame, table, arguments)
