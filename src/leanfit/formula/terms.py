"""Multiplying out the right side of a formula, in the notation of Wilkinson and Rogers."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeAlias

from leanfit.formula.syntax import Call, Constant, Dot, Infix, Name, Node, Unary

_MOST_PRODUCTS = 1_000_000
_HIGHEST_ORDER = 5

# An ordered set of terms, each the sorted numbers of its variables.
_Terms: TypeAlias = dict[tuple[int, ...], None]


class Expansion:
    """The terms of a right side, in R's order: by their number of variables, then as written.

    Attributes
    ----------
    terms : list of tuple of str
        The texts of each term's variables, in the order of their first mention.
    has_intercept : bool
    written : list of str
        The variables that are written out, even if only to be removed.
    """

    def __init__(self, right: Node, dotted: Sequence[str]) -> None:
        self.has_intercept = True
        self.written: list[str] = []
        self._dotted = dotted
        self._numbers: dict[str, int] = {}
        self._spellings: dict[Call, str] = {}
        terms = sorted(self._expand(right, True), key=len)
        text_of = list(self._numbers).__getitem__
        self.terms = [tuple(map(text_of, term)) for term in terms]

    def _expand(self, node: Node, is_added: bool) -> _Terms:
        match node:
            case Name(name):
                return self._written(variable_for(name))
            case Call(function) if function != "c":
                return self._written(self._spellings.setdefault(node, node.text))
            case Dot():
                return self._numbered(self._dotted)
            case Constant(0 | 1 as value):
                self.has_intercept = bool(value) == is_added
                return {}
            case Unary("+" | "-" as sign, operand):
                return self._sum([sign], [operand], is_added)
            case Infix(("+" | "-", *_) as signs, operands):
                return self._sum(["+", *signs], operands, is_added)
            case Infix(("^",), (base, Constant(int() as order))) if order > 0:
                return _power(self._factor(base, node, is_added), order)
            case Infix(("*" | "/" | ":" | "%in%", *_) as operators, (first, *others)):
                _check_order(operators.count("*") + 1)
                terms = self._factor(first, node, is_added)
                for operator, other in zip(operators, others, strict=True):
                    terms = _combine(operator, terms, self._factor(other, node, is_added))
                return terms
            case Infix(("|", *_)):
                raise ValueError(
                    f"({node.text}) is a random effect, which these models do not have. Use the "
                    "group as a factor, or put a condition inside I()."
                )
        raise _unreadable(node)

    def _sum(self, signs: Sequence[str], operands: Sequence[Node], is_added: bool) -> _Terms:
        terms: _Terms = {}
        for sign, operand in zip(signs, operands, strict=True):
            if sign == "+":
                terms |= self._expand(operand, is_added)
                continue
            for term in self._expand(operand, not is_added):
                terms.pop(term, None)
        return terms

    def _factor(self, node: Node, product: Node, is_added: bool) -> _Terms:
        """Expand one side of a product, where a number or a sign would be meant as arithmetic."""
        if isinstance(node, Constant | Unary):
            raise _unreadable(product)
        return self._expand(node, is_added)

    def _written(self, text: str) -> _Terms:
        self.written.append(text)
        return self._numbered([text])

    def _numbered(self, texts: Iterable[str]) -> _Terms:
        numbers = self._numbers
        return {(numbers.setdefault(text, len(numbers)),): None for text in texts}


def variable_for(column: str) -> str:
    """Return the text that stands for a column."""
    if "`" in column:
        raise ValueError(f"The column {column!r} has a backtick in its name. Rename it.")
    return f"`{column}`"


def _combine(operator: str, left: _Terms, right: _Terms) -> _Terms:
    if operator == ":":
        return _products(left, right)
    if operator == "*":
        return left | right | _products(left, right)
    if operator == "/":
        return left | _products(_joined(left), right)
    return _products(left, _joined(right))


def _joined(terms: _Terms) -> _Terms:
    """Return the one term that holds all variables of `terms`."""
    return {tuple(sorted(set(chain.from_iterable(terms)))): None}


def _products(left: _Terms, right: _Terms) -> _Terms:
    if len(left) * len(right) > _MOST_PRODUCTS:
        raise ValueError(
            f"Interactions of {len(left):,} terms with {len(right):,} are too many. "
            "Name the columns that interact."
        )
    return {tuple(sorted({*first, *second})): None for first in left for second in right}


def _power(base: _Terms, order: int) -> _Terms:
    _check_order(order)
    if len(base) ** order > _MOST_PRODUCTS:
        raise ValueError(
            f"Interactions of order {order} among {len(base):,} columns are too many. "
            "Name the columns that interact."
        )
    terms = base
    for _ in range(order - 1):
        terms = _products(base, terms)
    return terms


def _check_order(order: int) -> None:
    if order > _HIGHEST_ORDER:
        raise ValueError(f"The formula has interactions above order {_HIGHEST_ORDER}, the limit.")


def _unreadable(node: Node) -> ValueError:
    return ValueError(
        f"On the right side of the formula, {node.text!r} cannot be read. Put arithmetic inside "
        "I(), and a name with spaces or signs in `backticks`."
    )
