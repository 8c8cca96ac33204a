"""Predicted survival curves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from leanfit._core.arrays import Floats, Ints
from leanfit._core.errors import InputTypeError
from leanfit._core.estimator import predictor_of
from leanfit._core.folds import read_groups
from leanfit._core.labels import row_labels
from leanfit._core.table import Table
from leanfit.formula import Formula
from leanfit.formula.frames import read_frame, select
from leanfit.formula.parsing import name_of
from leanfit.plot.labels import literal, literals
from leanfit.plot.style import colour, dashes, legend_beside, one_axes

_MOST_CURVES = 28
# More steps than this are narrower than a pixel.
_MOST_STEPS = 1000


def survival(
    model: Any,
    X: Any,
    *,
    by: Any = None,
    offset: Any = None,
    strata: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the predicted survival of each row of X, or the mean curve of each group of rows.

    A curve ends with the follow-up of its stratum, and a mean curve with the first of its rows'.

    Parameters
    ----------
    model : FSACox, or an FSACV or a Formula of one
    X : array-like or data frame
        Its index names the curves.
    by : array-like of shape (n_rows,) or column name, optional
        The group of each row. Without it, X may have at most 28 rows.
    offset, strata : optional
        As in `FSACox.predict_survival`.
    ax : Axes, optional
    """
    cox = predictor_of(model)
    if not hasattr(cox, "predict_survival"):
        raise InputTypeError(f"plot.survival needs an FSACox; got {type(cox).__name__}.")
    times = _times(cox.event_times_, cox.last_times_)
    curves = np.asarray(model.predict_survival(X, times, offset=offset, strata=strata))
    codes, names = _groups(X, by, Table(curves, index=row_labels(X)))
    ax, lines = one_axes(ax, (6, 4)), []
    for at in range(len(names)):
        curve = curves[codes == at].mean(axis=0)
        is_known = ~np.isnan(curve)
        # Each curve starts at 1, even if there are events at time 0.
        steps = np.append(0, times[is_known]), np.append(1, curve[is_known])
        lines += ax.step(*steps, where="post", color=colour(at), linestyle=dashes(at))
    ylabel = "predicted survival" if by is None else "mean predicted survival"
    ax.set(xlabel=_time_name(model), ylabel=ylabel, xlim=(0, None), ylim=(0, 1.02))
    legend_beside(ax, lines, literals(names))
    return ax


def _times(event_times: Floats, last_times: Floats) -> Floats:
    times = np.union1d(event_times, last_times[np.isfinite(last_times)])
    return times if len(times) <= _MOST_STEPS else np.linspace(0, times[-1], _MOST_STEPS)


def _groups(X: Any, by: Any, table: Table) -> tuple[Ints, list[Any]]:
    """Return each row's curve, and the names of the curves."""
    if by is None:
        codes = np.arange(table.n_rows)
        index = codes if table.index is None else table.index
        names = [each if isinstance(each, str) else f"row {each}" for each in index]
    else:
        prefix = f"{by} = " if isinstance(by, str) else ""
        labels = select(read_frame(X), [by])[by] if prefix else by
        codes, levels = pd.factorize(read_groups(labels, X, table, "by"), sort=True)
        names = [f"{prefix}{level}" for level in levels]
    if len(names) > _MOST_CURVES:
        raise ValueError(
            f"That would be {len(names):,} curves, and the limit is {_MOST_CURVES}. Pass a few "
            "rows, or put the rows in a few groups with by=."
        )
    return codes, names


def _time_name(model: Any) -> str:
    responses = model.fitted_state().design.responses if isinstance(model, Formula) else []
    return literal(name_of(responses[-2].text)) if len(responses) > 1 else "time"
