"""What a fitted model knows about the columns that it reads."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Kind: TypeAlias = Literal["number", "boolean", "text", "ordered", "date"]
Role: TypeAlias = Literal["predictor", "response", "coordinate", "offset", "stratum", "weight"]


@dataclass(frozen=True)
class Column:
    """One column, as the training rows had it.

    Attributes
    ----------
    name : str
    kind : {"number", "boolean", "text", "ordered", "date"}
    role : {"predictor", "response", "coordinate", "offset", "stratum", "weight"}
    levels : tuple, optional
        Its categories, in order.
    is_imputed : bool
        Whether prediction fills in its missing values, instead of refusing them.
    """

    name: str
    kind: Kind = "number"
    role: Role = "predictor"
    levels: tuple[Any, ...] | None = None
    is_imputed: bool = False


@dataclass(frozen=True)
class Schema:
    """The columns of a fitted model."""

    columns: tuple[Column, ...]

    @property
    def inputs(self) -> tuple[Column, ...]:
        """Those that prediction needs."""
        return tuple(each for each in self.columns if each.role not in ("response", "weight"))
