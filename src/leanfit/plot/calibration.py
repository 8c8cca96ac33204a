"""Whether predicted probabilities come true."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.stats import beta

from leanfit._core.arrays import Bools, Floats
from leanfit._core.errors import listed
from leanfit._core.labels import are_positions, as_pandas, have_same_labels, label_index, row_labels
from leanfit._core.options import check_count
from leanfit._core.table import read_table
from leanfit._core.targets import read_labels
from leanfit.plot.labels import literal
from leanfit.plot.style import MUTED, class_legend, colour, marker, one_axes

_MOST_BINS = 10
_PREFIX = "probability_"
# Lets probabilities pass that were rounded to a few digits.
_SUM_TOLERANCE = 1e-2


def reliability(
    y: ArrayLike,
    probabilities: ArrayLike | Mapping[Any, ArrayLike],
    *,
    classes: ArrayLike | None = None,
    n_bins: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot how often predictions come true against their probability, with 95% intervals.

    Calibrated probabilities lie on the diagonal. For two classes the prediction is that a row
    has the second; for more, that it has its most probable class.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The true classes.
    probabilities : array-like of shape (n_rows, n_classes), or a dict of them by name
        From any classifier, for rows that it was not fitted on: `predict_proba` of new rows,
        `leave_one_out`, `compare`, or scikit-learn's `cross_val_predict`. One value a row is that
        of the second of two classes, so ``y == label`` with its column shows any one class.
    classes : array-like, optional
        The class of each column, such as a model's `classes_`. The default is those in y, sorted.
        Columns that are named for the classes are matched by name.
    n_bins : int, optional
        The number of equally wide bins. The default grows with the rows, to 10. A marker's area
        shows its bin's share of the rows.
    ax : Axes, optional
    """
    named = probabilities if isinstance(probabilities, Mapping) else {"": probabilities}
    if not named:
        raise ValueError("probabilities is empty. Pass those of at least one model.")
    events = [_events(y, each, classes) for each in named.values()]
    n_rows = len(events[0][0])
    n_bins = min(_MOST_BINS, round(n_rows ** (1 / 3))) if n_bins is None else n_bins
    check_count("n_bins", n_bins)
    ax = one_axes(ax, (5, 4.8))
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1, zorder=0)
    for k, (predicted, happened, _) in enumerate(events):
        _draw_bins(ax, _bins(predicted, happened, n_bins), k)
    event, limits = events[0][2], (-0.04, 1.04)
    ax.set(xlabel=f"predicted probability of {event}", ylabel="observed share")
    ax.set(xlim=limits, ylim=limits)
    if named is probabilities:
        class_legend(ax, list(named))
    return ax


def _events(y: ArrayLike, probabilities: Any, classes: Any) -> tuple[Floats, Bools, str]:
    """Return each row's probability of an event, whether that happened, and what it is."""
    index, probabilities = row_labels(probabilities), as_pandas(probabilities)
    if isinstance(probabilities, pd.DataFrame):
        probabilities = _class_columns(probabilities)
    if np.ndim(probabilities) == 1:
        probabilities = np.column_stack([np.subtract(1, probabilities), probabilities])
    table = replace(read_table(probabilities, name="probabilities"), index=index)
    table.check_finite()
    values = table.values
    if (values < 0).any() or np.abs(values.sum(axis=1) - 1).max() > _SUM_TOLERANCE:
        raise ValueError("Each row of probabilities must add up to 1. Pass one column a class.")
    present, codes = read_labels(y, table)
    labels = pd.Index(present if classes is None else classes)
    named = label_index(table.column_labels)
    if not are_positions(named) and have_same_labels(named.astype(str), labels.astype(str)):
        values = values[:, named.astype(str).get_indexer(labels.astype(str))]
    columns = labels.get_indexer(pd.Index(present))
    if len(labels) != values.shape[1] or (columns < 0).any():
        raise ValueError(
            f"probabilities has {values.shape[1]} columns, and y has the classes "
            f"{listed(present)}. Pass the class of each column as classes=model.classes_."
        )
    if len(labels) == 2:
        return values[:, 1], columns[codes] == 1, literal(labels[1])
    return values.max(axis=1), columns[codes] == values.argmax(axis=1), "the most probable class"


def _class_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Keep the probabilities of `compare` or ``leanfit predict``, named by their classes."""
    names = {
        each: str(each).removeprefix(_PREFIX) for each in frame if str(each).startswith(_PREFIX)
    }
    return frame[list(names)].rename(columns=names) if names else frame


def _bins(predicted: Floats, happened: Bools, n_bins: int) -> pd.DataFrame:
    """Return the mean probability, the observed share and the rows of each bin that has any."""
    edges = np.arange(1, n_bins) / n_bins
    rows = pd.DataFrame({"predicted": predicted, "observed": happened})
    groups = rows.groupby(edges.searchsorted(predicted))
    return groups.mean().assign(rows=groups.size())


def _draw_bins(ax: Axes, bins: pd.DataFrame, k: int) -> None:
    """Draw each bin's observed share, with Jeffreys' interval."""
    hits = bins["observed"] * bins["rows"]
    low, high = beta.interval(0.95, hits + 0.5, bins["rows"] - hits + 0.5)
    ax.vlines(bins["predicted"], low, high, color=colour(k), linewidth=1, alpha=0.6)
    areas = 15 + 300 * bins["rows"] / bins["rows"].sum()
    ax.scatter(bins["predicted"], bins["observed"], areas, color=colour(k), marker=marker(k))
