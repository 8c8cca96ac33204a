"""The label of each row's stratum, from the variables in `strata()`."""

from typing import Any

import numpy as np
import pandas as pd

from leanfit.formula.expressions import Expression
from leanfit.formula.parsing import name_of
from leanfit.formula.values import Values, as_factor, check_defined, factor


def stratum_labels(variables: list[Expression], table: pd.DataFrame) -> Values:
    """Return one variable's own values, and for several a text such as ``"sex=f, stage=2"``."""
    factors = [_categories(each, table) for each in variables]
    if len(factors) == 1:
        return pd.Series(factors[0], table.index)
    occurring, codes = np.unique([each.codes for each in factors], axis=1, return_inverse=True)
    parts = [
        [f"{name_of(variable.text)}={_written(level)}" for level in each.categories[own]]
        for variable, each, own in zip(variables, factors, occurring, strict=True)
    ]
    return pd.Series(
        factor(codes.ravel(), list(map(", ".join, zip(*parts, strict=True)))), table.index
    )


def _categories(variable: Expression, table: pd.DataFrame) -> pd.Categorical:
    values = variable.evaluate(table)
    if values.ndim > 1:
        raise ValueError(f"{variable.text} has several columns, so it gives no strata.")
    values = values.rename(name_of(variable.text))
    check_defined(values, values.notna().to_numpy())
    return as_factor(values)


def _written(level: Any) -> str:
    """Write 2 and 2.0 alike, since a column with a gap turns whole numbers into floats."""
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)
