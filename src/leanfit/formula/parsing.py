"""Splitting a formula into its responses, its terms, its offsets and its strata."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from leanfit._core.errors import InputTypeError
from leanfit.formula.syntax import Call, Constant, Infix, Name, Node, Unary, names_in, parse_tree
from leanfit.formula.terms import Expansion, variable_for

__all__ = ["Parsed", "column_of", "columns_read", "name_of", "parse", "variable_for"]


@dataclass(frozen=True)
class Parsed:
    """A formula as the texts of its variables. A term is the product of some variables."""

    responses: list[str]
    terms: list[tuple[str, ...]]
    offsets: list[str]
    has_intercept: bool
    # Those on the right that are written out, even if only to be removed.
    written: list[str]
    # Whether the responses are the times and the event of `Surv`.
    is_survival: bool
    # The variables inside `strata()`.
    strata: list[str]

    @cached_property
    def variables(self) -> list[str]:
        """The variables of the terms, each once."""
        return list(dict.fromkeys(chain.from_iterable(self.terms)))

    @cached_property
    def predictors(self) -> list[str]:
        """The columns that the terms read."""
        return columns_read(self.variables)

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that the terms, offsets and strata read."""
        return list(dict.fromkeys(self.predictors + columns_read(self.offsets + self.strata)))


def parse(formula: Any, columns: Sequence[str]) -> Parsed:
    """Read a formula, in which a dot stands for the `columns` that the left side does not use."""
    left, right = _sides(formula)
    responses = [] if left is None else _responses(left, columns)
    used = set(columns_read(responses))
    expansion = Expansion(right, [variable_for(name) for name in columns if name not in used])
    offsets = {text: inner for text in expansion.written if (inner := _offset_in(text))}
    terms = _without_offsets(expansion.terms, offsets) if offsets else expansion.terms
    terms, strata = _split_strata(terms, expansion.written)
    return Parsed(
        responses,
        terms,
        [offsets[term[0]] for term in expansion.terms if term[0] in offsets],
        expansion.has_intercept,
        expansion.written,
        isinstance(left, Call) and left.function == "Surv",
        strata,
    )


def columns_read(texts: Iterable[str]) -> list[str]:
    """List the columns that some variables read, in order."""
    read = ([name] if (name := column_of(text)) else names_in(parse_tree(text)) for text in texts)
    return list(dict.fromkeys(chain.from_iterable(read)))


def column_of(variable: str) -> str | None:
    """Return the column that a variable is, if it is nothing more."""
    return (
        variable[1:-1] if variable[0] == variable[-1] == "`" and variable.count("`") == 2 else None
    )


def name_of(variable: str) -> str:
    """Name a variable as the user would."""
    return variable if (column := column_of(variable)) is None else column


def _sides(formula: Any) -> tuple[Node | None, Node]:
    if not isinstance(formula, str):
        raise InputTypeError(f"formula must be text, such as 'Species ~ .'; got {formula!r}.")
    match tree := parse_tree(formula):
        case Infix(("~",), (left, right)):
            return left, right
        case Infix(("~", *_)):
            raise ValueError(f"The formula {formula!r} has more than one ~.")
        case Unary("~", right):
            return None, right
    return None, tree


def _responses(left: Node, columns: Sequence[str]) -> list[str]:
    match left:
        case Infix(operators, operands) if set(operators) == {"+"}:
            if any(isinstance(each, Call) and each.function == "Surv" for each in operands):
                raise ValueError(f"The left side of the formula, {left.text}, adds to Surv().")
            return [text for each in operands for text in _responses(each, columns)]
        case Call("Surv"):
            return list(map(_variable, _times_and_event(left)))
        case Call("cbind", arguments, ()):
            return list(map(_variable, arguments))
        case Call("starts_with", (Constant(str() as prefix),), ()):
            matches = [name for name in columns if name.startswith(prefix)]
            if columns and not matches:
                raise ValueError(f"No column's name starts with {prefix!r}.")
            return list(map(variable_for, matches))
        case Name() | Call():
            return [_variable(left)]
    raise ValueError(
        f"The left side of the formula has {left.text!r}. Put arithmetic inside I(), and a name "
        "with spaces in `backticks`."
    )


def _times_and_event(call: Call) -> list[Node]:
    named = dict(call.options)
    has_start = len(call.arguments) + len(named) == 3
    names = ["time", "time2", "event"] if has_start else ["time", "event"]
    unnamed = [name for name in names if name not in named]
    if len(call.arguments) != len(unnamed) or not set(named) <= set(names):
        raise ValueError(
            f"{call.text} must have a time and an event, as in Surv(days, died), or be "
            "Surv(start, stop, event)."
        )
    named |= zip(unnamed, call.arguments, strict=True)
    return [named[name] for name in names]


def _variable(node: Node) -> str:
    return variable_for(node.name) if isinstance(node, Name) else node.text


def _offset_in(variable: str) -> str | None:
    match parse_tree(variable) if variable.startswith("offset") else None:
        case Call("offset", (argument,), ()):
            return argument.text
    return None


def _without_offsets(
    terms: list[tuple[str, ...]], offsets: dict[str, str]
) -> list[tuple[str, ...]]:
    for term in terms:
        if len(term) > 1 and not offsets.keys().isdisjoint(term):
            raise ValueError(
                f"The term {':'.join(map(name_of, term))} multiplies an offset. Add the offset "
                "as a term of its own."
            )
    return [term for term in terms if term[0] not in offsets]


def _strata_in(variable: str) -> list[str]:
    match parse_tree(variable) if variable.startswith("strata") else None:
        case Call("strata", arguments, ()) if arguments:
            return list(map(_variable, arguments))
        case Call("strata"):
            raise ValueError(f"{variable} must list only columns, as in strata(centre, sex).")
    return []


def _split_strata(
    terms: list[tuple[str, ...]], written: list[str]
) -> tuple[list[tuple[str, ...]], list[str]]:
    """Return the other terms, and the variables of the strata. A dot leaves out their columns."""
    calls = {text: inner for text in written if (inner := _strata_in(text))}
    if not calls:
        return terms, []
    for term in terms:
        if len(term) > 1 and not calls.keys().isdisjoint(term):
            raise ValueError(
                f"The term {':'.join(map(name_of, term))} multiplies strata. For a coefficient in "
                "each stratum, write as in age:C(centre) + strata(centre)."
            )
    strata = list(dict.fromkeys(text for term in terms for text in calls.get(term[0], [])))
    left_out = calls.keys() | (set(strata) - set(written))
    return [term for term in terms if len(term) > 1 or term[0] not in left_out], strata
