"""Letting a plot take a `Formula` and its data frame, in place of an estimator, X and y."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from leanfit.formula import Formula, estimator_of

Plot = TypeVar("Plot", bound=Callable[..., Any])


def of_model(plot: Plot) -> Plot:
    """Adapt a plot whose first argument is a fitted model."""

    @functools.wraps(plot)
    def adapted(model: Any, *arguments: Any, **options: Any) -> Any:
        return plot(estimator_of(model), *arguments, **options)

    return cast(Plot, adapted)


def of_rows(plot: Plot) -> Plot:
    """Adapt a plot of a model, X and y. The formula's `subset` and `missing` choose the rows."""

    @functools.wraps(plot)
    def adapted(model: Any, X: Any, y: Any = None, **options: Any) -> Any:
        if isinstance(model, Formula):
            rows = model.training_rows(X, y)
            model, X, y = model.estimator_, rows.X, rows.y
        return plot(model, X, y, **options)

    return cast(Plot, adapted)
