"""From a data frame to the table of numbers that a formula describes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import compress, groupby
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.errors import listed, suggestion
from leanfit._core.memory import check_memory
from leanfit._core.table import has_plain_numbers
from leanfit.formula.expressions import Expression
from leanfit.formula.parsing import Parsed, column_of, columns_read
from leanfit.formula.variables import Variable, as_numbers, name_of


@dataclass(frozen=True, eq=False)
class Design:
    """The terms of a formula, and what their variables learnt from the training rows.

    Columns of plain numbers have nothing to learn, and are not among the `variables`.
    """

    terms: list[tuple[str, ...]]
    has_intercept: bool
    variables: dict[str, Variable]
    responses: list[Expression]
    offsets: list[Expression]

    @classmethod
    def learn(cls, parsed: Parsed, frame: pd.DataFrame) -> Self:
        """Learn the levels, centres and knots of the training rows."""
        plain = _plain_columns(frame)
        texts = dict.fromkeys(text for term in parsed.terms for text in term)
        variables = {
            text: Variable.learn(text, frame) for text in texts if column_of(text) not in plain
        }
        responses, offsets = (
            list(map(Expression, each)) for each in (parsed.responses, parsed.offsets)
        )
        return cls(parsed.terms, parsed.has_intercept, variables, responses, offsets)

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that prediction reads."""
        texts = (text for term in self.terms for text in term)
        return columns_read([*texts, *(offset.text for offset in self.offsets)])

    @property
    def text_inputs(self) -> list[str]:
        """The columns whose levels are text, however much some may look like numbers."""
        levels = {text: each.levels for text, each in self.variables.items() if each.levels}
        return columns_read(text for text in levels if isinstance(levels[text][0], str))

    @property
    def reference_levels(self) -> dict[str, Any]:
        """The first level of each factor, by name, if some term has no column for that level."""
        reduced = {text for term in self.terms for text in term if (term, text) not in self._full}
        return {
            name_of(text): each.levels[0]
            for text, each in self.variables.items()
            if each.levels and text in reduced
        }

    def predictors(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the columns of all terms. Adjacent plain columns are selected, not rebuilt."""
        parts = list(self._parts(frame)) or [frame[[]]]
        return parts[0] if len(parts) == 1 else pd.concat(parts, axis=1)

    def response(self, frame: pd.DataFrame) -> Any:
        """Return a Series, or a DataFrame of several responses."""
        columns = [each.evaluate(frame) for each in self.responses]
        for expression, column in zip(self.responses, columns, strict=True):
            if column.ndim > 1:
                raise ValueError(f"{expression.text} has several columns, so it is no response.")
            column.name = name_of(expression.text)
        return columns[0] if len(columns) == 1 else pd.concat(columns, axis=1)

    def offset(self, frame: pd.DataFrame) -> Any:
        """Return the sum of the offsets."""
        return sum(as_numbers(each.evaluate(frame), each.text) for each in self.offsets)

    def _parts(self, frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
        numeric = _plain_columns(frame)

        def is_plain(term: tuple[str, ...]) -> bool:
            is_column = len(term) == 1 and term[0] not in self.variables
            return is_column and column_of(term[0]) in numeric

        for plain, terms in groupby(self.terms, is_plain):
            if plain:
                yield frame[[column_of(text) for (text,) in terms]]
                continue
            for term in terms:
                factors = (
                    self._variable(text).columns(frame, (term, text) in self._full) for text in term
                )
                yield reduce(_products, factors)

    def _variable(self, text: str) -> Variable:
        return self.variables.get(text) or Variable(Expression(text), None)

    @cached_property
    def _full(self) -> set[tuple[tuple[str, ...], str]]:
        """Where categories keep their baseline: as in R, if the term without them is absent."""
        categorical = {text for text, each in self.variables.items() if each.levels is not None}
        if not categorical:
            return set()
        present = {frozenset(term) for term in [(), *self.terms]}
        pairs = [(term, text) for term in self.terms for text in term if text in categorical]
        full = {(term, text) for term, text in pairs if frozenset(term) - {text} not in present}
        return full if self.has_intercept else full | set(pairs[:1])


def select(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Return the named columns, each of which must be there once."""
    present = set(frame.columns.tolist())
    if absent := [column for column in columns if column not in present]:
        hint = suggestion(absent[0], frame.columns.tolist()) or f"It has {listed(frame.columns)}."
        raise ValueError(f"The table has no column {listed(absent)}. {hint}")
    if repeated := set(frame.columns[frame.columns.duplicated()]) & set(columns):
        raise ValueError(f"The table repeats the column {listed(sorted(repeated))}. Rename one.")
    return frame if frame.columns.tolist() == columns else frame[columns]


def _plain_columns(frame: pd.DataFrame) -> set[str]:
    dtypes = frame.dtypes.tolist()
    kinds = set(filter(has_plain_numbers, set(dtypes)))
    return set(compress(frame.columns.tolist(), map(kinds.__contains__, dtypes)))


def _products(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    check_memory(8.0 * left.size * right.shape[1], "An interaction", "Merge some of its levels.")
    values = left.to_numpy().T[None] * right.to_numpy().T[:, None]
    names = [f"{first}:{second}" for second in right for first in left]
    return pd.DataFrame(
        np.reshape(values, (len(names), len(left))).T, left.index, names, copy=False
    )
