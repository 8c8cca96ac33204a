"""One variable of a formula: numbers, a basis, or a factor with the levels seen in training."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Bools
from leanfit._core.errors import InputTypeError, listed, quoted
from leanfit.formula.expressions import Expression
from leanfit.formula.levels import MISSING, find_levels
from leanfit.formula.parsing import name_of
from leanfit.formula.values import (
    Values,
    as_factor,
    as_finite_numbers,
    check_defined,
    factorized,
    first_row,
    kind_of,
    recoded,
    without_unused_levels,
)

# Below both of these, missing values get no level: a row or two would decide every later blank.
_FEWEST_MISSING, _LEAST_SHARE_MISSING = 5, 0.005


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression, and the columns that the training rows gave it.

    Attributes
    ----------
    name : str
    expression : Expression
    labels : list of str
        The name of each column. A factor has a column for each level, the reference too.
    levels : list, optional
        Those of a factor.
    shares : list of float, optional
        Each level's share of the training rows. They are the columns of an imputed level.
    is_boolean : bool
        Whether it is a factor whose column for True, if it stands alone, goes by the plain name.
    """

    name: str
    expression: Expression
    labels: list[str]
    levels: list[Any] | None = None
    shares: list[float] | None = None
    is_boolean: bool = False

    @classmethod
    def learn(cls, text: str, table: pd.DataFrame, fills: Mapping[str, Any]) -> Self:
        """Evaluate `text` on the training rows, and find out what kind of variable it is."""
        name, expression = name_of(text), Expression(text)
        values = expression.evaluate(table, fills, is_training=True)
        if isinstance(values, pd.DataFrame):
            return cls(name, expression, [f"{name}[{n + 1}]" for n in range(values.shape[1])])
        kind = kind_of(values)
        if kind == "number":
            return cls(name, expression, [name])
        if kind == "date":
            raise InputTypeError(
                f"{quoted(name)} holds dates. For the days since a date write "
                f'I({text} - "2000-01-01"), or subtract another column. For categories write '
                f"C({text}). Or leave it out."
            )
        check_defined(values.rename(name), values.notna().to_numpy())
        levels, shares = _levels_and_shares(values, is_imputed=bool(fills))
        labels = [f"{name}[{level}]" for level in levels]
        return cls(name, expression, labels, levels, shares, kind == "boolean")

    def columns(self, table: pd.DataFrame, fills: Mapping[str, Any], unseen: str) -> Array:
        """Return an array with a row for each of `labels`, and a column for each of the table's."""
        values = self.expression.evaluate(table, fills)
        if isinstance(values, pd.DataFrame):
            basis = values.to_numpy().T
            check_defined(pd.Series(0, table.index, name=self.name), np.isfinite(basis).all(axis=0))
            return basis
        values = values.rename(self.name)
        if self.levels is None:
            return as_finite_numbers(values)[None]
        check_defined(values, values.notna().to_numpy())
        codes, labels = factorized(values)
        codes = recoded(codes, find_levels(labels, self.levels, self.name))
        indicators: Array = codes == np.arange(len(self.levels))[:, None]
        if not (is_new := codes < 0).any():
            return indicators
        if unseen != "impute":
            # Training need not have had the level of imputed values.
            self._refuse_unseen(values, is_new & ~(values.isin([MISSING]).to_numpy() & bool(fills)))
        return np.where(is_new, np.array(self.shares)[:, None], indicators)

    def unseen_labels(self, table: pd.DataFrame, fills: Mapping[str, Any]) -> Values:
        """Return the cells of a factor that are neither missing nor among its levels."""
        values = self.expression.evaluate(table, fills)
        codes, labels = factorized(values)
        is_new = recoded(codes, find_levels(labels, self.levels or [], self.name)) < 0
        return values[is_new & ~values.isin([MISSING]).to_numpy()]

    def _refuse_unseen(self, values: Values, is_refused: Bools) -> None:
        if is_refused.any():
            raise ValueError(
                f"{quoted(self.name)} has the level {listed(values[is_refused].unique())}, "
                f"{first_row(values, is_refused)}, which the training rows did not have. They had "
                f"{listed(self.levels or ())}. Correct it, or fit with unseen set to 'impute', "
                "which gives such rows the average of the known levels."
            )


def _levels_and_shares(values: Values, is_imputed: bool) -> tuple[list[Any], list[float]]:
    """Return the levels that occur. As in R, a boolean has both, even if one does not."""
    if kind_of(values) == "boolean":
        share = float(values.mean())
        return [False, True], [1 - share, share]
    is_missing = values.isin([MISSING]).to_numpy() & is_imputed
    if is_missing.sum() < _FEWEST_MISSING and is_missing.mean() < _LEAST_SHARE_MISSING:
        values = values[~is_missing]
    categories = without_unused_levels(as_factor(values))
    return categories.categories.tolist(), (np.bincount(categories.codes) / len(values)).tolist()
