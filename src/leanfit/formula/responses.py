"""The left side of a formula: its values, and whether they suit the estimator."""

import re
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from leanfit._core.errors import InputTypeError, listed, quoted
from leanfit._core.estimator import Estimator
from leanfit._core.table import has_plain_numbers
from leanfit.formula.design import Design
from leanfit.formula.expressions import Expression
from leanfit.formula.levels import spelling_key
from leanfit.formula.parsing import column_of, columns_read, name_of
from leanfit.formula.values import Values, as_factor, as_numbers, check_defined, kind_of


def response_columns(responses: list[str], table: pd.DataFrame, y: Any) -> list[str]:
    """List the columns that the left side reads: none, if the table lacks them and `y` is given."""
    columns = columns_read(responses)
    if y is None or set(columns) <= set(table.columns):
        return columns
    # Were the left side only misspelt, a dot would make the response a predictor.
    check_spelling(columns, table)
    return []


def check_spelling(columns: list[str], table: pd.DataFrame) -> None:
    """Refuse a table that lacks one of these columns, but has another spelling of it."""
    absent = {spelling_key(name): name for name in columns if name not in table}
    for name in table.columns.tolist():
        if name not in columns and (meant := absent.get(spelling_key(name))):
            raise ValueError(
                f"The table has no column {quoted(meant)}. Did you mean {quoted(name)}?"
            )


def read_response(design: Design, frame: pd.DataFrame, y: Any, are_items: bool = False) -> Any:
    """Return the left side as a Series, or as a DataFrame of several responses.

    A `y` takes its place, since scikit-learn passes classes recoded or in a random order.
    Ordered categories stay so only if the responses `are_items`.
    """
    names = response_columns([each.text for each in design.responses], frame, y)
    if not names:
        return y
    table = design.read(frame, names)
    columns = [_evaluate(each, table, are_items) for each in design.responses]
    own = columns[0] if len(columns) == 1 else pd.concat(columns, axis=1)
    if y is None or _are_equal(own, y):
        return own
    left = " + ".join(str(column.name) for column in columns)
    is_other = getattr(y, "name", None) in set(frame.columns) - set(names)
    is_computed = any(column_of(each.text) is None for each in design.responses)
    if is_other or (is_computed and _are_equal(frame[names].squeeze(axis=1), y)):
        raise ValueError(
            f"y differs from the left side of the formula, {left}. Leave y out, or pass the "
            "values of that side."
        )
    return y


def suited_response(estimator: Any, y: Any, n_responses: int) -> Any:
    """Return the left side in the form that `estimator` takes, or say why it has none."""
    if isinstance(estimator, Estimator) and estimator.inputs.response == "items":
        return y
    if is_classifier(estimator):
        if n_responses > 1:
            raise ValueError(
                f"{type(estimator).__name__} takes one response, the class of each row. For counts "
                "such as cbind(cases, controls), make one row for the cases and one for the "
                "controls, as with pandas.melt, and pass the counts as sample_weight."
            )
        return y
    if not n_responses or not isinstance(y, pd.Series | pd.DataFrame):
        return y
    if isinstance(y, pd.Series):
        return _numbers(y)
    if fits_survival(estimator) and y.shape[1] in (2, 3):
        _check_event(y.iloc[:, -1], ", ".join(map(str, y.columns[:-1])))
    return pd.concat([_numbers(column) for _, column in y.items()], axis=1)


def check_first_class(design: Design, table: pd.DataFrame) -> None:
    """Refuse a left side that asks for a reference class which is not the first in sorted order."""
    for response in design.responses:
        is_asked = re.match(r"(relevel|C|factor)\s*\(.*,", response.text)
        if not (is_asked and set(response.columns) <= set(table.columns)):
            continue
        values = response.evaluate(design.read(table, response.columns))
        if (levels := list(as_factor(values).categories))[0] != min(levels):
            raise ValueError(
                f"{response.text} makes {quoted(levels[0])} the reference class, but classes are "
                f"always in sorted order. For two, write I({response.columns[0]} != "
                f"{quoted(levels[0])}); for more, rename the reference so that it sorts first."
            )


def fits_survival(estimator: Any) -> bool:
    """Tell whether an estimator, or one inside it, takes survival times."""
    parts = [estimator, *estimator.get_params().values()]
    return any(hasattr(each, "predict_survival") for each in parts)


def _evaluate(expression: Expression, table: pd.DataFrame, is_item: bool) -> Values:
    values = expression.evaluate(table)
    if values.ndim > 1:
        raise ValueError(f"{expression.text} has several columns, so it is no response.")
    values, kind = values.rename(name_of(expression.text)), kind_of(values)
    if column_of(expression.text) is None:
        is_defined = np.isfinite(as_numbers(values)) if kind == "number" else values.notna()
        is_unanswered = table[expression.columns].isna().any(axis=1)
        check_defined(values, np.asarray(is_defined | is_unanswered))
    if kind == "boolean":
        return values.astype("Float64").astype(float) if values.hasnans else values.astype(bool)
    is_labelled = kind == "text" or (kind == "ordered" and not is_item)
    return values.astype(object).infer_objects() if is_labelled else values


def _are_equal(own: Any, y: Any) -> bool:
    return pd.DataFrame(np.asarray(own, object)).equals(pd.DataFrame(np.asarray(y, object)))


def _numbers(values: Values) -> Values:
    if has_plain_numbers(values.dtype) or values.dtype == bool:
        return values
    return pd.Series(as_numbers(values), values.index, name=values.name)


def _check_event(events: Values, time: str) -> None:
    try:
        codes = np.unique(as_numbers(events))
    except InputTypeError:
        labels = events.dropna().unique()
        raise InputTypeError(
            f"The event {quoted(events.name)} holds {listed(labels)}. Say which of them is the "
            f"event, as in Surv({time}, {events.name} == {quoted(str(labels[0]))})."
        ) from None
    if not np.isin(codes, (0, 1)).all():
        held, example = listed(map(float, codes)), f"Surv({time}, {events.name} == {codes[-1]:g})"
        raise ValueError(
            f"The event {quoted(events.name)} holds {held}, and not just 0 and 1. Say which is "
            f"the event, as in {example}."
        )
