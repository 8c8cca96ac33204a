"""One variable of a formula: numbers, or categories with the levels seen in training."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.errors import InputTypeError, listed, quoted
from leanfit._core.table import holds_numbers
from leanfit.formula.expressions import Expression
from leanfit.formula.identifiers import check_not_identifier
from leanfit.formula.parsing import column_of

# Also numbers with a currency or percent sign, or with separators between their digits.
_NUMBER_LIKE = (
    r"\s*[-+\u2212(]?\s*[$€£¥]?\s*[-+]?[.,]?\d[\d\s.,'\u2019]*(?:[eE][-+]?\d+)?\s*[%$€£)]?\s*"
)


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression, and its levels if it is categorical."""

    expression: Expression
    levels: list[Any] | None

    @classmethod
    def learn(cls, text: str, frame: pd.DataFrame) -> Self:
        """Evaluate `text` on the training rows, and find out what kind of variable it is."""
        expression = Expression(text)
        values = expression.evaluate(frame)
        if isinstance(values, pd.DataFrame) or holds_numbers(values):
            return cls(expression, None)
        if not isinstance(values.dtype, pd.CategoricalDtype):
            _check_text(values, name_of(text))
        levels = values.astype("category").cat.remove_unused_categories().cat.categories
        return cls(expression, levels.tolist())

    def columns(self, frame: pd.DataFrame, with_baseline: bool) -> pd.DataFrame:
        """Return its columns: for categories, one for each level, or each but the first."""
        name, values = name_of(self.expression.text), self.expression.evaluate(frame)
        if isinstance(values, pd.DataFrame):
            return values.set_axis([f"{name}[{n + 1}]" for n in range(values.shape[1])], axis=1)
        if self.levels is None:
            return as_numbers(values, name).to_frame(name)
        codes = pd.Index(self.levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
        if (unseen := codes < 0).any():
            raise ValueError(
                f"{quoted(name)} has the level {listed(values[unseen].unique())}, first in row "
                f"{quoted(values.index[unseen.argmax()])}, which the training rows did not have. "
                f"They had {listed(self.levels)}."
            )
        kept = np.arange(0 if with_baseline else 1, len(self.levels))
        names = [f"{name}[{self.levels[code]}]" for code in kept]
        return pd.DataFrame(
            (codes == kept[:, None]).T.astype(float), frame.index, names, copy=False
        )


def name_of(text: str) -> str:
    """Name a variable as the user would."""
    return text.replace("`", "") if column_of(text) is not None else text


def as_numbers(values: "pd.Series[Any]", name: str) -> "pd.Series[Any]":
    """Return `values` as floats, or say which of them are not numbers."""
    if holds_numbers(values):
        return values.astype("Float64").astype(float)
    words = values[pd.to_numeric(values.astype(object), errors="coerce").isna() & values.notna()]
    if words.empty:
        raise InputTypeError(f"{quoted(name)} holds its numbers as {values.dtype}. Convert it.")
    raise InputTypeError(
        f"{quoted(name)} must hold numbers, but has {listed(words.unique())}, first in row "
        f"{quoted(words.index[0])}. Correct those cells, or leave them empty."
    )


def _check_text(values: "pd.Series[Any]", name: str) -> None:
    """Refuse text that one-hot encoding would silently make nonsense of."""
    declare = f"If it does hold categories, write C(`{name}`) in the formula."
    if pd.api.types.infer_dtype(values) not in ("string", "mixed-integer", "mixed"):
        raise InputTypeError(
            f"{quoted(name)} holds {values.dtype}. Convert it to numbers. {declare}"
        )
    counts = values.astype(str).value_counts()
    if counts[counts.index.str.fullmatch(_NUMBER_LIKE)].sum() * 2 > len(values):
        try:
            as_numbers(values, name)
        except InputTypeError as error:
            raise InputTypeError(f"{error} {declare}") from None
    check_not_identifier(values, name, f"Leave it out with - `{name}` in the formula. {declare}")
