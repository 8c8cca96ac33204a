"""`Formula`: its terms, and what its variables learnt."""

from typing import Any

from leanfit.formula.design import Design
from leanfit.formula.estimator import FormulaState
from leanfit.formula.expressions import Expression
from leanfit.formula.variables import Variable
from leanfit.storage.layouts import Migrations

# What `scale` or `center`, `bs`, `poly` and `poly(raw=TRUE)` learn.
_MEMORY_KEYS = [{"centre", "scale"}, {"knots"}, {"centres", "squared_norms"}, {"raw"}]


def describe(formula: Any) -> dict[str, Any]:
    """Return the state of a fitted formula, apart from its estimator."""
    design = formula.fitted_state().design
    return {
        "terms": [list(term) for term in design.terms],
        "has_intercept": design.has_intercept,
        "variables": [
            [each.expression.text, each.expression.memories, each.levels]
            for each in design.variables.values()
        ],
        "responses": [[each.text, each.memories] for each in design.responses],
        "offsets": [[each.text, each.memories] for each in design.offsets],
        "n_dropped": formula.n_dropped_,
    }


def restore(formula: Any, state: dict[str, Any]) -> Any:
    """Invert `describe`."""
    design = Design(
        list(map(tuple, state["terms"])),
        state["has_intercept"],
        {
            text: Variable(_expression(text, memories), levels)
            for text, memories, levels in state["variables"]
        },
        [_expression(*each) for each in state["responses"]],
        [_expression(*each) for each in state["offsets"]],
    )
    return formula.restore_state(FormulaState(formula.estimator_, design, state["n_dropped"]))


def _expression(text: str, memories: list[dict[str, Any]]) -> Expression:
    # Anything that is missing would be learnt again, from the rows to predict.
    if not all(set(memory) in _MEMORY_KEYS for memory in memories):
        raise ValueError(f"what {text} learnt is incomplete")
    return Expression(text, memories)


def _to_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held formulaic's own record of each polynomial and spline."""

    def migrated(memory: dict[str, Any]) -> dict[str, Any]:
        if not memory:
            return {"raw": True}
        if "alpha" not in memory:
            return {key: memory[key] for key in ("centre", "scale", "knots") if key in memory}
        lists = ([each[k] for k in sorted(each)] for each in (memory["alpha"], memory["norms2"]))
        return dict(zip(("centres", "squared_norms"), lists, strict=True))

    return state | {
        name: [
            [text, list(map(migrated, memories)), *rest] for text, memories, *rest in state[name]
        ]
        for name in ("variables", "responses", "offsets")
    }


MIGRATIONS: Migrations = {2: _to_format_2}
