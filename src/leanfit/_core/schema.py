"""What a fitted model knows about the columns that it reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import pandas as pd

from leanfit._core.errors import listed, quoted

Kind: TypeAlias = Literal["number", "boolean", "text", "ordered", "date"]
Role: TypeAlias = Literal["predictor", "response", "coordinate", "offset", "stratum", "weight"]

_MOST_ROWS = 60


@dataclass(frozen=True, slots=True)
class Column:
    """One column, as the training rows had it.

    Attributes
    ----------
    name : str
    kind : {"number", "boolean", "text", "ordered", "date"}
        Unordered categories are "text", whatever their labels.
    role : {"predictor", "response", "coordinate", "offset", "stratum", "weight"}
        A column with several roles has the first that prediction needs.
    levels : tuple, optional
        Its categories, in order.
    is_imputed : bool
        Whether prediction fills in its missing values, instead of refusing them.
    fill : optional
        What stands for a missing value. Where the column is a factor, a level of its own does.
    is_guessed : bool
        Whether `kind` is only what the formula suggests, because the model's file does not
        record it. Such a column is read as whatever it holds.
    """

    name: str
    kind: Kind = "number"
    role: Role = "predictor"
    levels: tuple[Any, ...] | None = None
    is_imputed: bool = False
    fill: Any = None
    is_guessed: bool = False


@dataclass(frozen=True, repr=False)
class Schema:
    """The columns of a fitted model. ``schema["age"]`` is one `Column`.

    Attributes
    ----------
    columns : tuple of Column
    missing_spellings : tuple of str, optional
        What ``leanfit fit --na`` took for missing. The command line reads later files the same way.

    Examples
    --------
    >>> Schema((Column("age"), Column("sex", "text", levels=("f", "m"))))
           kind       role    levels
    age  number  predictor
    sex    text  predictor  'f', 'm'
    """

    columns: tuple[Column, ...]
    missing_spellings: tuple[str, ...] | None = None

    @property
    def inputs(self) -> tuple[Column, ...]:
        """Those that prediction needs."""
        return tuple(each for each in self.columns if each.role not in ("response", "weight"))

    def to_frame(self) -> pd.DataFrame:
        """Return a table with the kind, role, levels and fill of each column."""
        rows = [(each.kind, each.role, each.levels, each.fill) for each in self.columns]
        names = [each.name for each in self.columns]
        return pd.DataFrame(rows, names, ["kind", "role", "levels", "fill"], dtype=object)

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    def get(self, name: str) -> Column | None:
        """Return the column of this name, if there is one."""
        return self._by_name.get(name)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __repr__(self) -> str:
        table = self.to_frame()
        table["kind"] = [each.kind + "?" * each.is_guessed for each in self.columns]
        table["levels"] = [listed(each.levels or ()) for each in self.columns]
        table["fill"] = [_shown(each.fill) if each.is_imputed else "" for each in self.columns]
        text = table.loc[:, (table != "").any()].to_string(max_rows=_MOST_ROWS)
        return "\n".join(map(str.rstrip, text.splitlines()))

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {each.name: each for each in self.columns}


def _shown(fill: Any) -> str:
    if isinstance(fill, float):
        return f"{fill:g}"
    return quoted(fill) if isinstance(fill, str) else str(fill).removesuffix(" 00:00:00")
