"""The option `terms`: which columns of X enter a model together, and which need others."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Ints
from leanfit._core.columns import column_positions
from leanfit._core.errors import InputTypeError, listed, quoted
from leanfit._core.labels import as_pandas, label_index, label_order

_WIDEST, _HIGHEST_ORDER = 2000, 8


@dataclass(frozen=True, eq=False)
class Terms:
    """A partition of the columns of X.

    Attributes
    ----------
    labels : list
        One for each term, in the order of their first columns. A tuple is an interaction.
    of_column : ndarray of int
        The term of each column.
    """

    labels: list[Any]
    of_column: Ints

    @classmethod
    def read(cls, option: Any, column_labels: Any) -> Self:
        """Check a label for each column. A Series or a dict is matched to the columns by name."""
        given = _in_column_order(option, column_labels)
        try:
            of_column, labels = pd.factorize(given)
        except TypeError:
            of_column = np.array(list(map(pd.api.types.is_hashable, given))) - 1
        if of_column.min() < 0:
            at = int(of_column.argmin())
            raise ValueError(
                f"terms gives the column {quoted(column_labels[at])} the label {given[at]!r}. Use "
                "text, a number, or for an interaction a tuple of those."
            )
        terms = cls(labels.tolist(), of_column)
        if (widest := terms.widths.max()) > _WIDEST:
            raise ValueError(
                f"The term {quoted(terms.names[terms.widths.argmax()])} has {widest:,} columns, "
                f"and the limit is {_WIDEST:,}. Merge its rare levels, or split it."
            )
        return terms

    @cached_property
    def names(self) -> Array:
        """The labels, with an interaction written as "age:sex"."""
        return np.fromiter(map(_name_of, self.labels), object)

    @cached_property
    def widths(self) -> Ints:
        """The number of columns of each term."""
        return np.bincount(self.of_column, minlength=len(self.labels))

    @cached_property
    def margins(self) -> Ints:
        """A row for each term, of the terms that it must not enter without, padded with -1."""
        interactions = {at: each for at, each in enumerate(self.labels) if isinstance(each, tuple)}
        if not interactions:
            return np.empty((len(self.labels), 0), np.intp)
        numbers = {_parts(label): at for at, label in enumerate(self.labels)}
        found = {at: _margins_of(label, numbers) for at, label in interactions.items()}
        table = np.full((len(self.labels), max(map(len, found.values()))), -1)
        for at, margins in found.items():
            table[at, : len(margins)] = margins
        return table

    @property
    def are_single_columns(self) -> bool:
        """Whether each term is one column that needs no other."""
        return len(self.labels) == len(self.of_column) and not self.margins.size

    def columns_of(self, terms: Ints) -> Ints:
        """Return the sorted columns of some terms."""
        is_wanted = np.zeros(len(self.labels), dtype=bool)
        is_wanted[terms] = True
        return is_wanted[self.of_column].nonzero()[0]

    def among(self, columns: Ints) -> Ints:
        """Return the sorted terms that have any of `columns`."""
        return np.unique(self.of_column[columns])

    def in_term_order(self, columns: Ints) -> Ints:
        """Sort columns so that those of a term are adjacent."""
        return columns[self.of_column[columns].argsort(kind="stable")]

    def restricted_to(self, columns: Ints) -> Self:
        """Return the terms of a table that has only some sorted columns."""
        of_column, present = pd.factorize(self.of_column[columns])
        return type(self)([self.labels[at] for at in present], of_column)

    def included(self, option: Any, column_labels: Any) -> Ints:
        """Return the columns of the terms that `include` names, and of their margins."""
        terms = self.among(self.columns_named("include", option, column_labels))
        margins = self.margins[terms]
        return self.columns_of(np.append(terms, margins[margins >= 0]))

    def excluded(self, option: Any, column_labels: Any) -> Ints:
        """Return the columns of the terms that `exclude` names, and of their interactions."""
        columns = self.columns_named("exclude", option, column_labels)
        terms = self.among(columns)
        if len(rest := np.setdiff1d(self.columns_of(terms), columns)):
            raise ValueError(
                f"exclude lists only some columns of the term "
                f"{quoted(self.names[self.of_column[rest[0]]])}, which enters or leaves whole. "
                "Name the term, or merge those levels with others."
            )
        interactions = np.flatnonzero(np.isin(self.margins, terms).any(axis=1))
        return self.columns_of(np.append(terms, interactions))

    def columns_named(self, name: str, option: Any, column_labels: Any) -> Ints:
        """Read an option that lists terms by label, or columns in any of the usual ways."""
        given = [option] if isinstance(option, str) or not np.iterable(option) else list(option)
        is_mask = isinstance(option, Mapping) or all(map(pd.api.types.is_bool, given))
        if option is None or is_mask:
            return column_positions(name, option, column_labels)
        found = [self._term_named(name, each, column_labels) for each in given]
        others = [each for each, term in zip(given, found, strict=True) if term is None]
        columns = self.columns_of(np.array([term for term in found if term is not None], np.intp))
        return np.union1d(columns, column_positions(name, others, column_labels))

    def _term_named(self, name: str, given: Any, column_labels: Any) -> int | None:
        if isinstance(given, list | dict | set | np.ndarray):
            return None
        term = self._numbers.get(given, self._numbers.get(_key(given)))
        if term is None and isinstance(given, str) and given not in column_labels:
            raise ValueError(
                f"{name} lists {quoted(given)}, which is neither a term nor a column. The terms "
                f"are {listed(self.names)}."
            )
        is_position = pd.api.types.is_integer(given) and 0 <= given < len(self.of_column)
        if term is not None and is_position and self.of_column[given] != term:
            raise ValueError(
                f"{name} lists {given}, which may be a term's label or a column's position. "
                f"Label the terms with text, or pass a mask such as np.isin(terms, [{given}])."
            )
        return term

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        spellings = (map(_key, self.labels), self.names, self.labels)
        return {each: at for labels in spellings for at, each in enumerate(labels)}


def _in_column_order(option: Any, column_labels: Any) -> Array:
    labels = pd.Series(option) if isinstance(option, Mapping) else as_pandas(option)
    if isinstance(labels, str | set) or not hasattr(labels, "__len__"):
        raise InputTypeError(f"terms must have a label for each column of X; got {option!r}.")
    if len(labels) != len(column_labels):
        raise ValueError(
            f"terms has {len(labels):,} labels, but X has {len(column_labels):,} columns. "
            "Give each column the label of its term."
        )
    if isinstance(labels, pd.Series):
        order = label_order("terms", labels.index, label_index(column_labels), "column of X")
        labels = labels.iloc[order]
    return np.fromiter(labels.tolist() if hasattr(labels, "tolist") else labels, object)


def _name_of(label: Any) -> Any:
    return ":".join(map(str, label)) if isinstance(label, tuple) else label


def _key(label: Any) -> Any:
    """Return what a label has in common with its other spellings: "b : a" is ("a", "b")."""
    name = _name_of(label)
    return tuple(sorted(name.replace(" ", "").split(":"))) if isinstance(name, str) else name


def _parts(label: Any) -> frozenset[Any]:
    return frozenset(label if isinstance(label, tuple) else [label])


def _margins_of(label: tuple[Any, ...], numbers: dict[frozenset[Any], int]) -> list[int]:
    if len(parts := _parts(label)) > _HIGHEST_ORDER:
        raise ValueError(f"terms has an interaction above order {_HIGHEST_ORDER}, the limit.")
    subsets = (each for order in range(1, len(parts)) for each in combinations(parts, order))
    return sorted(numbers[key] for key in map(frozenset, subsets) if key in numbers)
