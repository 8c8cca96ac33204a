"""`Formula`: its schema, its terms, and what its variables learnt."""

from typing import Any

from leanfit._core.schema import Column, Schema
from leanfit.formula.design import Design
from leanfit.formula.expressions import Expression
from leanfit.formula.overlap import RowHashes
from leanfit.formula.parsing import name_of
from leanfit.formula.prediction import FormulaState
from leanfit.formula.training import RowCounts
from leanfit.formula.variables import Variable
from leanfit.storage.layouts import Migrations, formulas_1

_MEMORY_KEYS = [
    {"centre", "scale"},  # center, scale
    {"knots", "limits"},  # bs
    {"knots", "coefficients"},  # ns
    {"centres", "squared_norms"},  # poly
    {"raw"},  # poly
    {"breaks"},  # cut
    {"reference"},  # relevel
]


def describe(formula: Any) -> dict[str, Any]:
    """Return the state of a fitted formula, apart from its estimator."""
    state = formula.fitted_state()
    design = state.design
    return {
        "columns": [
            [each.name, each.kind, each.role, each.levels, each.fill, each.is_guessed]
            for each in design.schema
        ],
        "missing_spellings": design.schema.missing_spellings,
        "terms": [list(term) for term in design.terms],
        "has_intercept": design.has_intercept,
        "variables": [
            [
                text,
                *_described(each.expression),
                each.labels,
                each.levels,
                each.shares,
                each.is_boolean,
            ]
            for text, each in design.variables.items()
        ],
        "full": sorted(map(list, design.full)),
        "responses": list(map(_described, design.responses)),
        "offsets": list(map(_described, design.offsets)),
        "strata": list(map(_described, design.strata)),
        "unseen": design.unseen,
        "named": list(map(list, state.named.items())),
        "named_for_refit": state.named_for_refit,
        "row_hashes": state.row_hashes and list(state.row_hashes),
        "n_outside": state.counts.n_outside,
        "n_dropped": state.counts.n_dropped,
        "n_imputed": list(map(list, state.counts.n_imputed.items())),
    }


def restore(formula: Any, state: dict[str, Any]) -> Any:
    """Invert `describe`."""
    columns = (
        Column(name, kind, role, levels, fill is not None, fill, is_guessed)
        for name, kind, role, levels, fill, is_guessed in state["columns"]
    )
    design = Design(
        Schema(tuple(columns), state["missing_spellings"]),
        list(map(tuple, state["terms"])),
        state["has_intercept"],
        {
            text: Variable(name_of(text), _expression(source, memories), *learnt)
            for text, source, memories, *learnt in state["variables"]
        },
        set(map(tuple, state["full"])),
        [_expression(*each) for each in state["responses"]],
        [_expression(*each) for each in state["offsets"]],
        state["unseen"],
        [_expression(*each) for each in state["strata"]],
    )
    counts = RowCounts(state["n_outside"], state["n_dropped"], dict(state["n_imputed"]))
    named = dict(state["named"]), state["named_for_refit"]
    hashes = state["row_hashes"] and RowHashes(*state["row_hashes"])
    return formula.restore_state(FormulaState(formula.estimator_, design, counts, *named, hashes))


def _described(expression: Expression) -> list[Any]:
    return [expression.text, expression.memories]


def _expression(text: str, memories: list[dict[str, Any]]) -> Expression:
    # Anything that is missing would be learnt again, from the rows to predict.
    if not all(set(memory) in _MEMORY_KEYS for memory in memories):
        raise ValueError(f"what {text} learnt is incomplete")
    return Expression(text, memories)


MIGRATIONS: Migrations = {2: formulas_1.to_format_2}
