"""Splitting a formula into its responses, its terms and its offsets."""

import ast
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, product
from typing import Any

from leanfit._core.errors import InputTypeError
from leanfit.formula.expressions import TOKEN, Expression

_MOST_PRODUCTS = 1_000_000
_HIGHEST_ORDER = 5
_GROUPED_RESPONSES = re.compile(r"(?:Surv|cbind)\s*\((.*)\)", re.DOTALL)
_PREFIX = re.compile(r"""starts_with\s*\(\s*("[^"\\]*"|'[^'\\]*')\s*\)""")
_POWER = re.compile(r"(?:\(([^()]*)\))?\s*(?:\^|\*\*)\s*(\d+)")
_OFFSET = re.compile(r"offset\s*\((.*)\)", re.DOTALL)


@dataclass(frozen=True)
class Parsed:
    """A formula as the texts of its variables. A term is the product of some variables."""

    responses: list[str]
    terms: list[tuple[str, ...]]
    offsets: list[str]
    has_intercept: bool
    # Those on the right that are written out, even if only to be removed.
    written: list[str]

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that the terms and offsets read."""
        return columns_read([*(text for term in self.terms for text in term), *self.offsets])


def parse(formula: Any, columns: Sequence[str]) -> Parsed:
    """Read a formula, in which a dot stands for the `columns` that the left side does not use."""
    if not isinstance(formula, str):
        raise InputTypeError(f"formula must be text, such as 'Species ~ .'; got {formula!r}.")
    *left, right = _split(formula, "~")
    if len(left) > 1:
        raise ValueError(f"The formula {formula!r} has more than one ~.")
    responses = _responses(left[0], columns) if left and left[0] else []
    used = set(columns_read(responses))
    terms = _expand(right, [variable_for(column) for column in columns if column not in used])
    offsets = {
        term: match[1] for term in terms if len(term) == 1 and (match := _OFFSET.fullmatch(term[0]))
    }
    kept = [term for term in terms if term and term not in offsets]
    written = [variable for _, variable in _pieces(right) if variable]
    return Parsed(responses, sorted(kept, key=len), list(offsets.values()), () in terms, written)


def columns_read(texts: Iterable[str]) -> list[str]:
    """List the columns that some variables read, in order."""
    read = ([name] if (name := column_of(text)) else Expression(text).columns for text in texts)
    return list(dict.fromkeys(column for columns in read for column in columns))


def variable_for(column: str) -> str:
    """Return the text that stands for a column."""
    if "`" in column:
        raise ValueError(f"The column {column!r} has a backtick in its name. Rename it.")
    return f"`{column}`"


def column_of(variable: str) -> str | None:
    """Return the column that a variable is, if it is nothing more."""
    return (
        variable[1:-1] if variable[0] == variable[-1] == "`" and variable.count("`") == 2 else None
    )


def _pieces(text: str) -> Iterator[tuple[str, str | None]]:
    """Yield each piece outside any call, with its text as a variable if it is one."""
    depth = start = 0
    for token in TOKEN.finditer(text):
        opens = token[0].endswith("(") and not token["text"]
        if depth:
            depth += opens - (token[0] == ")")
            if not depth:
                yield text[start : token.end()], text[start : token.end()]
        elif token["name"] and opens:
            depth, start = 1, token.start()
        elif token["quoted"] is not None or (token["name"] and not token["role"]):
            yield token[0], variable_for(token["name"] or token["quoted"])
        else:
            yield token[0], None
    if depth:
        raise ValueError(f"In the formula, {text[start:]} lacks a closing parenthesis.")


def _split(text: str, separator: str) -> list[str]:
    parts = [""]
    for piece, _ in _pieces(text):
        if piece == separator:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def _responses(left: str, columns: Sequence[str]) -> list[str]:
    responses = []
    for part in _split(left, "+"):
        variables = [variable for piece, variable in _pieces(part) if piece.strip()]
        if len(variables) != 1 or variables[0] is None:
            raise ValueError(
                f"The left side of the formula has {part!r}. Put arithmetic inside I(), and a name "
                "with spaces in `backticks`."
            )
        if grouped := _GROUPED_RESPONSES.fullmatch(part):
            for each in _split(grouped[1], ","):
                [(_, first), *rest] = list(_pieces(each)) or [("", None)]
                responses.append(each if rest or first is None else first)
        elif prefix := _PREFIX.fullmatch(part):
            matches = [name for name in columns if name.startswith(ast.literal_eval(prefix[1]))]
            if columns and not matches:
                raise ValueError(f"No column's name starts with {prefix[1]}.")
            responses += map(variable_for, matches)
        else:
            responses.append(variables[0])
    return responses


def _expand(right: str, dotted: list[str]) -> list[tuple[str, ...]]:
    """Multiply out the right side. formulaic sees only numbered names, and evaluates nothing."""
    pieces = list(_pieces(right))
    written = dict.fromkeys(variable for _, variable in pieces if variable)
    codes = {text: f"v{number}" for number, text in enumerate(written)}
    algebra = "".join(f" {codes[variable]} " if variable else piece for piece, variable in pieces)
    _check_orders(algebra)
    # A trial with a few stand-ins shows how the dot multiplies.
    stand_ins = [f"w{number}" for number in range(_HIGHEST_ORDER)]
    trial = _terms(algebra, stand_ins, right) if "." in algebra else []
    with_dot = [term for term in trial if set(term) & set(stand_ins)]
    _check_size(algebra, with_dot, len(dotted))
    groups = _groups(dotted, written, merge=all(len(term) == 1 for term in with_dot))
    by_code = {codes.get(group[0], f"w{number}"): group for number, group in enumerate(groups)}
    terms = _terms(algebra, list(by_code), right)
    by_code |= {code: [text] for text, code in codes.items()}
    return [each for term in terms for each in product(*(by_code[code] for code in term))]


def _groups(dotted: list[str], written: Container[str], merge: bool) -> list[list[str]]:
    """Let one name stand for neighbours that only the dot brings in: formulaic is slow."""
    keyed = groupby(dotted, lambda text: text if text in written or not merge else None)
    return [list(group) for _, group in keyed]


def _check_orders(algebra: str) -> None:
    chains = re.findall(r"v\d+(?:\s*\*\s*v\d+)+", algebra)
    powers = [int(power) for _, power in _POWER.findall(algebra)]
    if max(powers + [chain.count("v") for chain in chains], default=0) > _HIGHEST_ORDER:
        raise ValueError(f"The formula has interactions above order {_HIGHEST_ORDER}, the limit.")


def _check_size(algebra: str, with_dot: list[tuple[str, ...]], n_dotted: int) -> None:
    """Refuse what would take long to multiply out."""
    products = [(group.count("v"), int(power)) for group, power in _POWER.findall(algebra)]
    products += [(n_dotted, sum(code[0] == "w" for code in term)) for term in with_dot]
    for count, order in products:
        if count**order > _MOST_PRODUCTS:
            raise ValueError(
                f"Interactions of order {order} among {count:,} columns are too many. "
                "Name the columns that interact."
            )


def _terms(algebra: str, dotted: list[str], right: str) -> list[tuple[str, ...]]:
    # Imported here, since a loaded model has no need of it.
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    advice = "Put arithmetic inside I(), and a name with spaces or signs in `backticks`."
    error = ValueError(f"The right side of the formula, {right!r}, cannot be read. {advice}")
    if not re.fullmatch(r"(?:v\d+|%in%|[-+*/:^().\d\s])+", algebra):
        raise error
    context = {"__formulaic_variables_available__": dotted}
    try:
        parsed: Any = DefaultFormulaParser().get_terms(algebra, context=context)
    except (FormulaicError, TypeError, ValueError):
        raise error from None
    terms = [
        tuple(factor.expr for factor in term.factors if factor.expr != "1") for term in parsed.root
    ]
    if not all(re.fullmatch(r"[vw]\d+", code) for term in terms for code in term):
        raise error
    return terms
