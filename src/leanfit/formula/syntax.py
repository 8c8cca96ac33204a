"""The grammar of formulas and of the expressions in them: R's, with Python's spellings too."""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

_TOKEN = re.compile(
    r"""(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<quoted>`[^`]*`)
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)
      | (?P<sign>not\s+in(?![\w.]) | %in% | \*\* | [<>=!]= | && | \|\|)
      | (?P<name>[^\W\d][\w.]*)
      | (?P<other>\S)""",
    re.VERBOSE | re.DOTALL,
)
_SPELLINGS = {"**": "^", "not": "!", "and": "&", "&&": "&", "or": "|", "||": "|"}
_BOOLEANS = {"TRUE": True, "True": True, "FALSE": False, "False": False}
# A column of such a name needs backticks.
RESERVED = {*_BOOLEANS, *_SPELLINGS, "in"}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
# From the loosest to the tightest.
_INFIX = {"~": 1, "|": 2, "&": 3, **dict.fromkeys(COMPARISONS, 5), "+": 6, "-": 6, "*": 7, "/": 7}
_INFIX |= {"%in%": 8, ":": 9, "^": 11}
_PREFIX = {"~": 1, "!": 4, "+": 10, "-": 10}


@dataclass(frozen=True)
class Node:
    """A part of an expression. Parts that differ only in their spelling, `text`, are equal."""

    text: str = field(compare=False, kw_only=True)


@dataclass(frozen=True)
class Constant(Node):
    """A number, a boolean or quoted text."""

    value: float | str


@dataclass(frozen=True)
class Name(Node):
    """A column."""

    name: str


@dataclass(frozen=True)
class Dot(Node):
    """All other columns."""


@dataclass(frozen=True)
class Call(Node):
    """A function with its arguments. Python's lists and tuples are calls of `c`."""

    function: str
    arguments: tuple[Node, ...]
    options: tuple[tuple[str, Node], ...] = ()


@dataclass(frozen=True)
class Unary(Node):
    """An operator before its operand."""

    operator: str
    operand: Node


@dataclass(frozen=True)
class Infix(Node):
    """Operators of equal precedence between operands. Being flat, a long sum needs no recursion."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]


def parse_tree(text: str) -> Node:
    """Return the tree of a formula or an expression."""
    try:
        return _Parser(text).whole()
    except RecursionError:
        raise ValueError(f"{_shortened(text)} cannot be read: it is nested too deeply.") from None


def names_in(node: Node) -> Iterator[str]:
    """Yield the columns that an expression names, in order."""
    match node:
        case Name(name):
            yield name
        case Unary(_, operand):
            yield from names_in(operand)
        case Infix(_, operands):
            for each in operands:
                yield from names_in(each)
        case Call(_, arguments, options):
            for each in (*arguments, *dict(options).values()):
                yield from names_in(each)


class _Token(NamedTuple):
    kind: str | None
    word: str
    # The word in R's spelling.
    operator: str
    start: int
    end: int


def _tokens(text: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text):
        word = " ".join(found[0].split()) if found.lastgroup == "sign" else found[0]
        yield _Token(found.lastgroup, word, _SPELLINGS.get(word, word), *found.span())
    yield _Token("end", "", "", len(text), len(text))


class _Parser:
    """Precedence climbing over the tokens of one text."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens, self._at = text, list(_tokens(text)), 0

    def whole(self) -> Node:
        node = self._expression(0)
        self._expect("")
        return node

    def _expression(self, looser: int) -> Node:
        """Read all operators that bind more tightly than the precedence `looser`."""
        start, node = self._next.start, self._operand()
        while (level := _INFIX.get(self._next.operator, 0)) > looser:
            operators, operands = [], [node]
            while _INFIX.get(self._next.operator) == level:
                operators.append(self._take().operator)
                # Only powers group from the right.
                operands.append(self._expression(level - (operators[-1] == "^")))
            node = Infix(tuple(operators), tuple(operands), text=self._since(start))
        return node

    def _operand(self) -> Node:
        token = self._take()
        if token.operator in _PREFIX:
            operand = self._expression(_PREFIX[token.operator])
            return Unary(token.operator, operand, text=self._since(token.start))
        if token.word in ("(", "["):
            return self._bracketed(token)
        if token.kind == "name" and self._next.word == "(":
            self._take()
            return self._call(token.word, token.start, ")")
        return self._leaf(token)

    def _leaf(self, token: _Token) -> Node:
        kind, word = token.kind, token.word
        if word in _BOOLEANS:
            return Constant(_BOOLEANS[word], text=word)
        if kind in ("name", "quoted"):
            return Name(word.strip("`"), text=word)
        if kind == "number":
            return Constant(int(word) if word.isdigit() else float(word), text=word)
        if kind == "text":
            try:
                return Constant(ast.literal_eval(word), text=word)
            except (SyntaxError, ValueError):
                self._refuse(token)
        return Dot(text=word) if word == "." else self._refuse(token)

    def _bracketed(self, opening: _Token) -> Node:
        items = self._call("c", opening.start, ")" if opening.word == "(" else "]")
        is_list = opening.word == "[" or self._tokens[self._at - 2].word == ","
        is_group = len(items.arguments) == 1 and not items.options and not is_list
        return items.arguments[0] if is_group else items

    def _call(self, function: str, start: int, closing: str) -> Call:
        arguments, options = [], []
        while self._next.word != closing:
            if self._next.kind == "name" and self._tokens[self._at + 1].word == "=":
                name, _ = self._take().word, self._take()
                options.append((name, self._expression(0)))
            else:
                arguments.append(self._expression(0))
            if self._next.word != closing:
                self._expect(",")
        self._take()
        if function == "c" and len(arguments) > 1:
            arguments = list(map(_with_infinity, arguments))
        return Call(function, tuple(arguments), tuple(options), text=self._since(start))

    @property
    def _next(self) -> _Token:
        return self._tokens[self._at]

    def _take(self) -> _Token:
        self._at += 1
        return self._tokens[self._at - 1]

    def _since(self, start: int) -> str:
        return self._text[start : self._tokens[self._at - 1].end]

    def _expect(self, word: str) -> None:
        if (token := self._take()).word != word:
            self._refuse(token)

    def _refuse(self, token: _Token) -> NoReturn:
        words = [each.word for each in self._tokens]
        if token.kind != "end":
            problem = (
                f"{token.word!r} is unexpected at character {token.start + 1}. Only columns, "
                "numbers, text, operators and the listed functions may appear. Put a name with "
                "spaces or signs in `backticks`"
            )
        elif words.count("(") > words.count(")"):
            problem = "it lacks a closing parenthesis"
        else:
            problem = "it ends too early"
        raise ValueError(f"{_shortened(self._text)} cannot be read: {problem}.")


def _with_infinity(item: Node) -> Node:
    """Read Inf in a list as a number. Elsewhere it may be the name of a column."""
    infinities = {"Inf": math.inf, "-Inf": -math.inf}
    return Constant(infinities[item.text], text=item.text) if item.text in infinities else item


def _shortened(text: str) -> str:
    return repr(text if len(text) <= 200 else f"{text[:200]}...")
