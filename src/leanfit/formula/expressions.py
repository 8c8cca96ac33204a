"""Evaluating an expression on a table. It is interpreted, never executed."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.errors import InputTypeError
from leanfit.formula.factors import with_missing_level
from leanfit.formula.functions import FACTORS, LEARNING, PLAIN
from leanfit.formula.levels import MISSING
from leanfit.formula.operators import apply_binary, apply_unary, check_constants
from leanfit.formula.parsing import name_of
from leanfit.formula.syntax import (
    COMPARISONS,
    Call,
    Constant,
    Infix,
    Name,
    Node,
    Unary,
    names_in,
    parse_tree,
)
from leanfit.formula.values import Values, as_numbers, kind_of

_QUANTITIES = ("number", "date")


@dataclass(eq=False)
class Expression:
    """Some text, and what each of its learning functions has learnt, in order of evaluation."""

    text: str
    memories: list[dict[str, Any]] = field(default_factory=list)

    @cached_property
    def tree(self) -> Node:
        """Its syntax."""
        return parse_tree(self.text)

    @property
    def columns(self) -> list[str]:
        """The names that it reads."""
        return list(dict.fromkeys(names_in(self.tree)))

    def evaluate(
        self,
        table: pd.DataFrame,
        fills: Mapping[str, Any] | None = None,
        *,
        is_training: bool = False,
    ) -> Any:
        """Return a Series, or a DataFrame for a basis. The first evaluation is the training one.

        Parameters
        ----------
        table : DataFrame
            As `columns.read_columns` returns it.
        fills : mapping, optional
            By column, what stands for a missing value.
        is_training : bool
            Whether to check the constants against the levels of these rows.
        """
        try:
            with np.errstate(all="ignore"):
                interpreter = _Interpreter(table, fills or {}, self.memories, is_training)
                values = interpreter.variable(self.tree)
        except (ArithmeticError, RecursionError, TypeError, ValueError) as error:
            kind = InputTypeError if isinstance(error, TypeError) else ValueError
            cause = str(error).rstrip(".")
            raise kind(f"{name_of(self.text)} cannot be computed: {cause}.") from None
        if not isinstance(values, pd.Series | pd.DataFrame):
            raise ValueError(f"{self.text} uses no column. Put a name with spaces in `backticks`.")
        return values


class _Interpreter:
    """Turns each node into a constant, a list, a Series named by its text, or a basis."""

    def __init__(
        self,
        table: pd.DataFrame,
        fills: Mapping[str, Any],
        memories: list[dict[str, Any]],
        is_training: bool,
    ) -> None:
        self._is_training = is_training
        self._table, self._fills, self._memories, self._n_learners = table, fills, memories, 0

    def variable(self, node: Node) -> Any:
        """Evaluate a whole variable, where a column of categories or booleans is a factor."""
        is_factor = isinstance(node, Name) and kind_of(self._table[node.name]) not in _QUANTITIES
        return self._factor(node) if is_factor else self._value(node)

    def _value(self, node: Node) -> Any:
        match node:
            case Constant(value):
                return value
            case Name(name):
                return self._filled(self._table[name])
            case Unary(sign, operand):
                return self._apply(partial(apply_unary, sign), node, [self._value(operand)])
            case Infix(signs, (first, *others)):
                if len(signs) > 1 and signs[0] in COMPARISONS:
                    raise ValueError("comparisons cannot be chained. Join them with &")
                value = self._value(first)
                for sign, other in zip(signs, map(self._value, others), strict=True):
                    if self._is_training:
                        check_constants(value, other)
                    value = self._apply(partial(apply_binary, sign), node, [value, other])
                return value
            case Call():
                return self._call(node)
        raise ValueError("a dot stands for columns only outside a function")

    def _factor(self, node: Node) -> Any:
        """Evaluate something that is taken as categories, where missing values are a level."""
        if not (isinstance(node, Name) and node.name in self._fills):
            return self._value(node)
        values = self._table[node.name]
        return _like(values, with_missing_level(values)) if values.hasnans else values

    def _filled(self, values: Values) -> Values:
        if values.name not in self._fills or not values.hasnans:
            return values
        fill = self._fills[str(values.name)]
        return _like(values, with_missing_level(values)) if fill == MISSING else values.fillna(fill)

    def _call(self, node: Call) -> Any:
        has_reference = node.function in FACTORS and "ref" in dict(node.options)
        name = "relevel" if has_reference else node.function
        function = _function_named(name)
        read = self._factor if name in FACTORS else self._value
        arguments = list(map(read, node.arguments))
        options = {key.replace(".", "_"): read(each) for key, each in node.options}
        given = [*arguments, *options.values()]
        _check_arguments(node.function, function, arguments, options)
        if name in LEARNING or name in FACTORS:
            _check_one_column(node.function, given)
        if name in LEARNING:
            options["memory"] = self._next_memory()
        return self._apply(partial(function, **options), node, arguments, given)

    def _next_memory(self) -> dict[str, Any]:
        self._n_learners += 1
        if len(self._memories) < self._n_learners:
            self._memories.append({})
        return self._memories[self._n_learners - 1]

    def _apply(
        self, operation: Callable[..., Any], node: Node, operands: list[Any], given: Any = ()
    ) -> Any:
        """Apply an operation, to a basis column by column. That of constants is a constant."""
        if widths := {each.shape[1] for each in operands if isinstance(each, pd.DataFrame)}:
            if len(widths) > 1:
                raise ValueError("its bases have different numbers of columns")
            columns = ([_column(each, at) for each in operands] for at in range(widths.pop()))
            parts = [as_numbers(self._apply(operation, node, each)) for each in columns]
            return pd.DataFrame(np.column_stack(parts), self._table.index)
        result, operands = operation(*operands), [*operands, *given]
        if not isinstance(result, np.ndarray | pd.api.extensions.ExtensionArray):
            return result
        if not any(isinstance(each, pd.Series) for each in operands):
            return pd.Series(result).tolist()[0]
        if result.ndim == 2:
            return pd.DataFrame(result, self._table.index, copy=False)
        return pd.Series(result, self._table.index, name=node.text, copy=False)


def _column(operand: Any, at: int) -> Any:
    return operand.iloc[:, at] if isinstance(operand, pd.DataFrame) else operand


def _like(values: Values, cells: Any) -> Values:
    return pd.Series(cells, values.index, name=values.name)


def _function_named(name: str) -> Callable[..., Any]:
    if function := PLAIN.get(name) or LEARNING.get(name):
        return function
    if name == "cluster":
        raise ValueError("clusters are no term. Name their column as groups, or with --groups")
    known = sorted(PLAIN | LEARNING, key=str.lower)
    raise ValueError(f"{name} is not one of the functions {', '.join(known)}")


@cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the parameters that a formula may pass."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([each for each in parameters if each.name != "memory"])


def _check_arguments(
    name: str, function: Callable[..., Any], arguments: list[Any], options: dict[str, Any]
) -> None:
    signature = _signature(function)
    try:
        signature.bind(*arguments, **options)
    except TypeError as error:
        takes = [each.replace("_", ".") for each in signature.parameters]
        takes += ["ref"] * (name in FACTORS and "ref" not in takes)
        raise ValueError(f"{error}. {name} takes {', '.join(takes)}") from None


def _check_one_column(name: str, given: list[Any]) -> None:
    first, *others = given
    if not isinstance(first, pd.Series) or any(isinstance(each, pd.Series) for each in others):
        raise ValueError(f"{name} takes one column, and then constants. Put quotes around text")
