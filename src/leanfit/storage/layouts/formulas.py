"""`Formula`: its terms, and what its variables learnt."""

from typing import Any

from leanfit.formula.design import Design
from leanfit.formula.expressions import Expression
from leanfit.formula.variables import Variable
from leanfit.storage.layouts import Migrations


def describe(formula: Any) -> dict[str, Any]:
    """Return the state of a fitted formula, apart from its estimator."""
    design = formula._design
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
            text: Variable(Expression(text, memories), levels)
            for text, memories, levels in state["variables"]
        },
        [Expression(*each) for each in state["responses"]],
        [Expression(*each) for each in state["offsets"]],
    )
    formula._adopt(formula.estimator_, design, state["n_dropped"])
    return formula


MIGRATIONS: Migrations = {}
