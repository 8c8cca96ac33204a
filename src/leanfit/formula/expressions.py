"""Expressions over columns, in R's or Python's spelling. They are interpreted, never executed."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from leanfit.formula.functions import LEARNING, PLAIN

TOKEN = re.compile(
    r"""(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | `(?P<quoted>[^`]*)`
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)
      | (?P<name>[^\W\d][\w.]*)(?P<role>\s*\(|\s*=(?!=))?
      | %in% | != | && | \|\| | .""",
    re.VERBOSE | re.DOTALL,
)
_SPELLINGS = {"^": "**", "!": "not", "%in%": "in", "TRUE": "True", "FALSE": "False"}
_SPELLINGS |= {"&": "and", "&&": "and", "|": "or", "||": "or"}
_KEYWORDS = {"and", "or", "not", "in", "True", "False", "TRUE", "FALSE"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: np.logical_not,
    ast.And: operator.and_,
    ast.Or: operator.or_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda values, choices: values.isin(choices),
    ast.NotIn: lambda values, choices: ~values.isin(choices),
}


@dataclass(eq=False)
class Expression:
    """Some text, and what each of its learning functions has learnt, in order of evaluation."""

    text: str
    memories: list[dict[str, Any]] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        """The names that it reads."""
        return self._translation[1]

    def evaluate(self, frame: pd.DataFrame) -> Any:
        """Return a Series, or a DataFrame for a basis. The first evaluation is the training one."""
        try:
            with np.errstate(all="ignore"):
                tree = ast.parse(self._translation[0], mode="eval").body
                values = _Interpreter(self, frame).value(tree)
        except SyntaxError:
            raise ValueError(
                f"{self.text} is not a complete expression. Check its syntax."
            ) from None
        except (ArithmeticError, AttributeError, RecursionError, TypeError, ValueError) as error:
            raise ValueError(f"{self.text} cannot be computed: {error}.") from None
        if not isinstance(values, pd.Series | pd.DataFrame):
            raise ValueError(f"{self.text} uses no column. Put a name with spaces in `backticks`.")
        return values

    @cached_property
    def _translation(self) -> tuple[str, list[str]]:
        """Python source in which columns are numbered and functions quoted, and those columns."""
        columns: dict[str, int] = {}

        def translate(token: re.Match[str]) -> str:
            name, role = token["name"], token["role"] or ""
            if name in _KEYWORDS or (name is None and token["quoted"] is None):
                word = name or token[0]
                return f" {_SPELLINGS[word]} {role}" if word in _SPELLINGS else token[0]
            if role:
                return f"({name!r}){role}" if role.endswith("(") else token[0]
            return f"_{columns.setdefault(name or token['quoted'], len(columns))}"

        return TOKEN.sub(translate, self.text).strip(), list(columns)


class _Interpreter:
    def __init__(self, expression: Expression, frame: pd.DataFrame) -> None:
        self._expression, self._frame, self._n_learners = expression, frame, 0

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(str() | float() | int() as constant):
                return constant
            case ast.Name(name):
                return self._frame[self._expression.columns[int(name[1:])]]
            case ast.List(items) | ast.Tuple(items):
                return list(map(self.value, items))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._number(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._number(left), self._number(right))
            case ast.BoolOp(op, operands):
                return reduce(_OPERATORS[type(op)], map(self.value, operands))
            case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.value(left), self.value(right))
            case ast.Call(ast.Constant(str() as name), arguments, keywords):
                options = {str(keyword.arg): self.value(keyword.value) for keyword in keywords}
                return self._call(name, list(map(self.value, arguments)), options)
        raise ValueError(
            "only columns, numbers, text, operators and the listed functions may appear"
        )

    def _number(self, node: ast.expr) -> Any:
        """Arithmetic is in floating point, where nothing wraps round or grows without bound."""
        value = self.value(node)
        return (
            value.astype(float)
            if isinstance(value, pd.Series | pd.DataFrame)
            else np.float64(value)
        )

    def _call(self, name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
        if name in PLAIN:
            return PLAIN[name](*arguments, **options)
        if name not in LEARNING:
            raise ValueError(
                f"{name} is not one of the functions {', '.join(sorted(PLAIN | LEARNING))}"
            )
        memories, self._n_learners = self._expression.memories, self._n_learners + 1
        if len(memories) < self._n_learners:
            memories.append({})
        return LEARNING[name](*arguments, **options, memory=memories[self._n_learners - 1])
