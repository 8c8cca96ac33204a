"""Formulas from format 1 to format 2.

Format 1 held no schema, and had other rules for splines, operators and the coding of factors. This
module writes those rules out as data, so that such a model predicts what it always did.
"""

import math
import re
from itertools import chain
from typing import Any

from leanfit.formula.parsing import column_of, columns_read, name_of, variable_for
from leanfit.formula.syntax import COMPARISONS, Call, Constant, Infix, Node, Unary, parse_tree
from leanfit.formula.usage import kinds_used

_BITWISE = {"&": "bitwAnd", "|": "bitwOr"}
_CHANGED_OPERATORS = re.compile(r"%in%|[&|]|\b(?:and|or)\b")
# The group passes over quoted text and names.
_IN = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)|%in%""")


def to_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """Migrate a `Formula`. Its booleans have no levels, and so they stay numbers."""
    variables = [_variable(*each) for each in state["variables"]]
    return state | {
        "columns": _columns(state),
        "missing_spellings": None,
        "variables": variables,
        "full": _fully_coded(state),
        "responses": [_expression(*each) for each in state["responses"]],
        "offsets": [_expression(*each) for each in state["offsets"]],
        "strata": [],
        "unseen": "raise",
        "named": [],
        "named_for_refit": {},
        "row_hashes": None,
        "n_outside": None,
        "n_imputed": [],
    }


def _columns(state: dict[str, Any]) -> list[list[Any]]:
    """List the columns. Only plain numbers are of a certain kind; the others' is a guess."""
    texts = list(dict.fromkeys(chain.from_iterable(state["terms"])))
    offsets, responses = ([each[0] for each in state[key]] for key in ("offsets", "responses"))
    roles = dict.fromkeys(columns_read(texts), "predictor")
    for role, each in ("offset", offsets), ("response", responses):
        roles |= {name: role for name in columns_read(each) if name not in roles}
    levels = {text: found for text, _, found in state["variables"]}
    plain = {column_of(text) for text in texts if text not in levels}
    kinds = _guessed_kinds(levels, [*texts, *offsets, *responses])
    columns = []
    for name, role in roles.items():
        found, is_guessed = levels.get(variable_for(name)), name not in plain
        kind = kinds.get(name, "number") if is_guessed else "number"
        columns.append([name, kind, role, found and tuple(found), None, is_guessed])
    return columns


def _guessed_kinds(levels: dict[str, Any], texts: list[str]) -> dict[str, str]:
    """Return the kinds other than "number" that the use of a column, or its levels, suggest."""
    kinds = {name: "text" for name, kind in kinds_used(texts).items() if kind == "text"}
    for text, found in levels.items():
        if name := column_of(text):
            kinds[name] = "text" if found else "boolean"
        elif found and type(found[0]) in (int, float):
            kinds |= dict.fromkeys(columns_read([text]), "number")
    return kinds


def _fully_coded(state: dict[str, Any]) -> list[list[Any]]:
    """List where a factor kept its reference level: wherever the term without it was absent."""
    factors = {text for text, _, levels in state["variables"] if levels is not None}
    terms = list(map(frozenset, state["terms"]))
    present = {frozenset(), *terms}
    places = [
        [at, text] for at, term in enumerate(state["terms"]) for text in term if text in factors
    ]
    full = [[at, text] for at, text in places if terms[at] - {text} not in present]
    return full if state["has_intercept"] else full + places[:1]


def _variable(text: str, memories: list[dict[str, Any]], levels: list[Any] | None) -> list[Any]:
    name, width = name_of(text), _basis_width(parse_tree(text), memories)
    suffixes = levels if width is None else range(1, width + 1)
    labels = [name] if suffixes is None else [f"{name}[{each}]" for each in suffixes]
    return [text, *_expression(text, memories), labels, levels, None, False]


def _basis_width(node: Node, memories: list[dict[str, Any]]) -> int | None:
    match node:
        case Call("poly"):
            return _degree(node, position=1, default=1)
        case Call("bs"):
            return len(memories[-1]["knots"]) - _degree(node, position=2, default=3) - 2
        case Unary(_, operand):
            return _basis_width(operand, memories)
        case Call(_, operands) | Infix(_, operands):
            return next(filter(None, (_basis_width(each, memories) for each in operands)), None)
    return None


def _degree(call: Call, position: int, default: int) -> int:
    given = call.arguments[position:] or [each for key, each in call.options if key == "degree"]
    return int(given[0].text) if given else default


def _expression(text: str, memories: list[dict[str, Any]]) -> list[Any]:
    if column_of(text) is None and _CHANGED_OPERATORS.search(text):
        # %in% bound as loosely as Python's in.
        text = _respelt(parse_tree(_IN.sub(lambda found: found[1] or " in ", text)))
    return [text, list(map(_memory, memories))]


def _respelt(node: Node) -> str:
    """Write an expression with all its parentheses, and with & and | of numbers as bitwise."""
    match node:
        case Unary(sign, operand):
            return f"({sign}{_respelt(operand)})"
        case Call(function, arguments, options):
            named = [f"{key}={_respelt(each)}" for key, each in options]
            return f"{function}({', '.join([*map(_respelt, arguments), *named])})"
        case Infix(signs, (first, *others)):
            text, is_logical = _respelt(first), _is_condition(node)
            for sign, right in zip(signs, map(_respelt, others), strict=True):
                bitwise = None if is_logical else _BITWISE.get(sign)
                text = f"{bitwise}({text}, {right})" if bitwise else f"({text} {sign} {right})"
            return text
    return node.text


def _is_condition(node: Node) -> bool:
    match node:
        case Infix(("&" | "|", *_), operands):
            return all(map(_is_condition, operands))
        case Infix((sign, *_)):
            return sign in COMPARISONS
        case Unary("!") | Constant(bool()):
            return True
    return False


def _memory(memory: dict[str, Any]) -> dict[str, Any]:
    """Translate formulaic's own record of a polynomial or a spline."""
    if not memory:
        return {"raw": True}
    if "knots" in memory:
        # The outer pieces extended without limit.
        return {"knots": memory["knots"], "limits": [-math.inf, math.inf]}
    if "alpha" not in memory:
        return {key: memory[key] for key in ("centre", "scale")}
    lists = ([each[k] for k in sorted(each)] for each in (memory["alpha"], memory["norms2"]))
    return dict(zip(("centres", "squared_norms"), lists, strict=True))
