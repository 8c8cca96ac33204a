"""Predictions for Dask input, which are Dask arrays that read nothing until computed."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from leanfit._core.chunks import Chunks, compute_beside, is_chunked
from leanfit._core.labels import check_same_columns
from leanfit._core.table import Table, blank_row

Method = TypeVar("Method", bound=Callable[..., Any])


def lazy_on_chunks(method: Method) -> Method:
    """Let a method that gives a result for each row of X take a Dask collection."""
    signature = inspect.signature(method)

    @functools.wraps(method)
    def dispatch(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if not is_chunked(X):
            return method(self, X, *arguments, **options)
        _, _, *given = signature.bind(self, X, *arguments, **options).arguments.items()
        # The copy keeps this fit, even if the model is fitted again before Dask computes.
        predict = getattr(copy.copy(self), method.__name__)
        return predict_lazily(predict, X, blank_row(X), dict(given), model=self)

    return cast(Method, dispatch)


def predict_lazily(
    predict: Callable[..., Any],
    X: Any,
    blank: Any,
    options: dict[str, Any],
    predict_blank: Callable[..., Any] | None = None,
    model: Any = None,
) -> Any:
    """Delay `predict` on each chunk, after trying it on a `blank` row.

    That gives the result's shape, and refuses wrong columns and options at once. The blank row is
    in the first stratum of the `model`.
    """
    given = [name for name in ("offset", "strata") if options.get(name) is not None]
    per_row = {name: options.pop(name) for name in given}
    zeros = {name: np.zeros((1, *np.shape(each)[1:])) for name, each in per_row.items()}
    if "strata" in per_row and (known := getattr(model, "strata_", None)) is not None:
        zeros["strata"] = known[:1]
    example = np.asarray((predict_blank or predict)(blank, **options, **zeros))
    chunks = Chunks.of(X)
    function = functools.partial(_predict_chunk, functools.partial(predict, **options), example)
    return chunks.stack(chunks.map(function, **per_row), example)


def score_by(
    metric: Callable[..., float],
    y: Any,
    predicted: Any,
    sample_weight: Any,
    X: Any,
    responses: Any = None,
) -> float:
    """Apply one of scikit-learn's metrics to the predictions for `X`, which may be lazy.

    `responses` names the columns of `predicted`, if it has several.
    """
    index, predicted, y, weights = compute_beside(X, predicted, y=y, sample_weight=sample_weight)
    table = Table(predicted, index=index)
    y, weights = table.paired("y", y), table.paired("sample_weight", weights)
    check_same_columns("y", y, responses)
    return float(metric(y, predicted, sample_weight=weights))


def _predict_chunk(predict: Callable[..., Any], example: Any, rows: Any, **per_row: Any) -> Any:
    return np.asarray(predict(rows, **per_row), example.dtype) if rows.shape[0] else example[:0]
