"""From a data frame to the table of numbers that a formula describes."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.arrays import Floats, Ints, allow_overflow
from leanfit._core.memory import check_memory
from leanfit._core.schema import Schema
from leanfit.formula.coding import Place, Term, fully_coded
from leanfit.formula.columns import read_columns
from leanfit.formula.expressions import Expression
from leanfit.formula.frames import select
from leanfit.formula.layout import Layout
from leanfit.formula.parsing import Parsed, column_of, columns_read, name_of
from leanfit.formula.values import as_finite_numbers
from leanfit.formula.variables import Variable


@dataclass(frozen=True, eq=False)
class Design:
    """The terms of a formula, and all that they learnt from the training rows.

    Attributes
    ----------
    schema : Schema
    terms : list of tuple of str
        The texts of each term's variables.
    has_intercept : bool
    variables : dict of str to Variable
        By text. Columns of plain numbers have nothing to learn, and are not among them.
    full : set of (int, str)
        The terms and factors that have a column for the reference level.
    responses, offsets, strata : list of Expression
    unseen : {"raise", "impute"}
        What to do with a level that the training rows lacked.
    """

    schema: Schema
    terms: list[Term]
    has_intercept: bool
    variables: dict[str, Variable]
    full: set[Place]
    responses: list[Expression]
    offsets: list[Expression]
    unseen: str
    strata: list[Expression]

    @classmethod
    def learn(cls, parsed: Parsed, schema: Schema, table: pd.DataFrame, unseen: str) -> Self:
        """Learn the levels, centres and knots of the training rows."""
        numbers = {each.name for each in schema if each.kind == "number"}
        texts = [text for text in parsed.variables if column_of(text) not in numbers]
        typed, fills = read_columns(table, schema, columns_read(texts)), _fills_in(schema)
        variables = {text: Variable.learn(text, typed, fills) for text in texts}
        factors = {text for text, each in variables.items() if each.levels is not None}
        full = fully_coded(parsed.terms, factors, parsed.has_intercept)
        responses, offsets, strata = (
            list(map(Expression, each))
            for each in (parsed.responses, parsed.offsets, parsed.strata)
        )
        learnt = variables, full, responses, offsets, unseen, strata
        return cls(schema, parsed.terms, parsed.has_intercept, *learnt)

    @cached_property
    def inputs(self) -> list[str]:
        """The columns of the table that the terms, offsets and strata read."""
        return columns_read([*self._texts, *(each.text for each in self.offsets + self.strata)])

    @cached_property
    def fills(self) -> dict[str, Any]:
        """What stands for a missing value, in each column that is imputed."""
        return _fills_in(self.schema)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the design is some columns of the table, which then need no copy."""
        return not self.variables and all(len(term) == 1 for term in self.terms)

    @property
    def column_names(self) -> pd.Index:
        """The name of each column of the design."""
        return self._layout.names

    @property
    def column_terms(self) -> Ints:
        """For each column of the design, the position of its term in `terms`."""
        return np.arange(len(self.terms)) if self.is_plain else self._layout.terms

    @cached_property
    def term_names(self) -> list[str]:
        """The name of each term, such as ``"log(dose):sex"``."""
        return [":".join(map(name_of, term)) for term in self.terms]

    @cached_property
    def term_inputs(self) -> list[list[str]]:
        """For each term, the columns of the table that it reads."""
        read = {text: columns_read([text]) for text in self._texts}
        return [list(dict.fromkeys(chain(*map(read.__getitem__, term)))) for term in self.terms]

    @property
    def reference_levels(self) -> dict[str, Any]:
        """The first level of each factor, by name, if some term has no column for that level."""
        places = ((at, text) for at, term in enumerate(self.terms) for text in term)
        reduced = {text for at, text in places if (at, text) not in self.full}
        return {
            each.name: each.levels[0]
            for text, each in self.variables.items()
            if each.levels and text in reduced and not each.is_boolean
        }

    def read(self, frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """Return some columns, converted to the kinds that the training rows had."""
        return read_columns(frame, self.schema, names)

    @allow_overflow
    def predictors(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the columns of all terms, for a table that `read` returned."""
        numbers = self._plain_numbers(table)
        if self.is_plain:
            return numbers
        self._check_memory(len(table))
        blocks = (each.columns(table, self.fills, self.unseen) for each in self.variables.values())
        sources = chain([numbers.to_numpy().T], blocks)
        columns = self._layout.columns(sources, self._n_sources, len(table))
        return pd.DataFrame(columns.T, table.index, self.column_names, copy=False)

    def offset(self, table: pd.DataFrame) -> Floats:
        """Return the sum of the offsets, for a table that `read` returned."""
        return np.sum([as_finite_numbers(each.evaluate(table)) for each in self.offsets], axis=0)

    @cached_property
    def _texts(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.terms)))

    @cached_property
    def _plain_texts(self) -> list[str]:
        return [text for text in self._texts if text not in self.variables]

    @cached_property
    def _plain_names(self) -> list[str]:
        return list(map(name_of, self._plain_texts))

    @cached_property
    def _n_sources(self) -> int:
        return len(self._plain_texts) + sum(len(each.labels) for each in self.variables.values())

    @cached_property
    def _layout(self) -> Layout:
        return Layout.of(self.terms, self._plain_texts, self.variables, self.full)

    @cached_property
    def _widths(self) -> Floats:
        """The number of columns of each term, which may be too many to list."""

        def width(at: int, text: str) -> int:
            if (variable := self.variables.get(text)) is None:
                return 1
            is_reduced = variable.levels is not None and (at, text) not in self.full
            return len(variable.labels) - is_reduced

        widths = (math.prod(width(at, text) for text in term) for at, term in enumerate(self.terms))
        return np.fromiter(widths, float)

    def _plain_numbers(self, table: pd.DataFrame) -> pd.DataFrame:
        numbers = select(table, self._plain_names)
        if not self.fills or not (gaps := numbers.isna().to_numpy()).any():
            return numbers
        fills = [self.fills.get(name, np.nan) for name in self._plain_names]
        filled = np.where(gaps, fills, numbers.to_numpy())
        return pd.DataFrame(filled, numbers.index, numbers.columns, copy=False)

    def _check_memory(self, n_rows: int) -> None:
        widths = self._widths
        widest, total = int(widths.argmax()), widths.sum()
        remedy = "Use fewer terms, or fewer rows at a time."
        if widths[widest] > total / 2:
            remedy = (
                f"The term {self.term_names[widest]} makes {widths[widest]:,.0f} of the columns. "
                "Merge its rare levels, or leave it out."
            )
        what = f"The formula's {total:,.0f} columns for {n_rows:,} rows"
        check_memory(8 * n_rows * (total + self._n_sources), what, remedy)


def _fills_in(schema: Schema) -> dict[str, Any]:
    return {each.name: each.fill for each in schema if each.is_imputed}
