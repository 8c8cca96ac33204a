"""Reading survival times and strata, and tying times that differ only by rounding."""

from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.errors import check_length, listed
from leanfit._core.precision import DOUBLE, SINGLE, stored_precision
from leanfit._core.table import Table
from leanfit._core.targets import read_numbers

# Times this share of the mean apart are tied. It is the tolerance of R's survival package.
_TOLERANCE = DOUBLE**0.5
# A difference of single-precision ages carries their rounding, and they may be 500 times as large.
_SINGLE_TOLERANCE = 500 * SINGLE
# Continuous times have about nine times as many gaps up to this many tolerances as below one.
_WIDER = 10


def read_survival(y: Any, table: Table, weights: Floats) -> tuple[Floats, float]:
    """Return rows of stops, events and starts, and the tolerance within which times are tied.

    Without a column of starts, every row is at risk from the beginning, even at time 0.
    """
    fields = getattr(getattr(y, "dtype", None), "names", None)
    if fields:
        time_first = sorted(fields, key=lambda name: y.dtype[name].kind == "b")
        y = np.column_stack([y[name] for name in time_first])
    values = read_numbers("y", y, table)
    if values.shape[1:] not in ((2,), (3,)):
        raise ValueError(
            "y must have two columns, time and event, or three: start, stop and event; got shape "
            f"{values.shape}."
        )
    times, events, counted = values[:, :-1].copy(), values[:, -1], weights > 0
    _check_events(events, times[:, 0], table)
    if (times < 0).any():
        row = int((times < 0).any(axis=1).argmax())
        raise ValueError(
            f"y has the negative time {times[row].min():g} in row {table.row_label(row)}. "
            "Measure time from the start of follow-up."
        )
    tied, tolerance = _tie_times(times[counted].ravel())
    times[counted] = tied.reshape(-1, times.shape[1])
    starts, stops = (
        times[:, 0] if times.shape[1] == 2 else np.full(len(times), -np.inf),
        times[:, -1],
    )
    if (starts >= stops).any():
        row = int((starts >= stops).argmax())
        raise ValueError(
            f"y starts at {starts[row]:g} and stops at {stops[row]:g} in row "
            f"{table.row_label(row)}, which is thus never at risk. Its three columns are start, "
            "stop and event. Correct or drop each row that does not stop after its start."
        )
    return np.array([stops, events, starts]), tolerance


def read_strata(strata: Any, table: Table) -> tuple[Array, Ints]:
    """Return the sorted labels of the strata, and each row's position among them."""
    given = table.paired("strata", strata)
    if not isinstance(given, pd.Series | pd.Categorical):
        # As objects, a missing value in a list of text stays missing.
        given = np.asarray(given, object if isinstance(given, list | tuple) else None)
    if given.ndim != 1:
        raise ValueError(
            f"strata must be one column with a label for each row; got shape {given.shape}. Join "
            "several columns into one label, or write strata(a, b) in a Formula."
        )
    check_length("strata", given, table.n_rows)
    codes, labels = pd.factorize(given, sort=True)
    if codes.min() < 0:
        row = table.row_label(int(codes.argmin()))
        raise ValueError(f"strata has no label in row {row}. Give every row a stratum.")
    return np.asarray(pd.Series(np.asarray(labels)).infer_objects()), codes


def _check_events(events: Floats, first_column: Floats, table: Table) -> None:
    is_code = np.isin(events, (0, 1))
    if is_code.all():
        return
    advice = "Write 1 for an event and 0 for censoring."
    if np.isin(first_column, (0, 1)).all() and first_column.any():
        advice = "The columns look swapped: time comes first."
    elif np.isin(events, (1, 2)).all():
        advice = "If 2 is an event and 1 is censoring, subtract 1."
    raise ValueError(
        f"The event column of y holds {listed(np.unique(events[~is_code]))}, first in row "
        f"{table.row_label(int(is_code.argmin()))}. {advice}"
    )


def _tie_times(times: Floats) -> tuple[Floats, float]:
    """Set nearly equal times to their smallest, and return the tolerance for new times."""
    distinct, codes = np.unique(times, return_inverse=True)
    is_single, mean = stored_precision(distinct) == SINGLE, float(distinct.mean())
    is_coarse = is_single and _has_rounding_clusters(distinct, _SINGLE_TOLERANCE * mean)
    tolerance = mean * (_SINGLE_TOLERANCE if is_coarse else _TOLERANCE)
    tied = _cluster_starts(distinct, tolerance)[codes]
    return tied, max(tolerance, SINGLE * float(distinct[-1]) * is_single)


def snap_times(times: Floats, known: Floats, tolerance: float) -> Floats:
    """Move each time that is within `tolerance` of one of the sorted `known` to the nearest."""
    if not tolerance:
        return times
    nearest = known[(known[:-1] + np.diff(known) / 2).searchsorted(times)]
    # A time in single precision is rounded even if the known ones are not.
    is_single = (times == times.astype(np.float32)) & (times != times.round())
    is_close = np.abs(times - nearest) <= np.maximum(tolerance, SINGLE * nearest * is_single)
    return np.where(is_close, nearest, times)


def _cluster_starts(distinct: Floats, tolerance: float) -> Floats:
    """Return the first of each sorted time's cluster, within which no gap exceeds `tolerance`."""
    starts = np.append(True, np.diff(distinct) > tolerance)
    return distinct[starts][starts.cumsum() - 1]


def _has_rounding_clusters(distinct: Floats, tolerance: float) -> bool:
    """Tell whether the gaps below `tolerance` are rounding, and not those of continuous times."""
    gaps = np.diff(distinct)
    n_small = np.count_nonzero(gaps <= tolerance)
    n_wider = np.count_nonzero(gaps <= _WIDER * tolerance) - n_small
    widest = (distinct - _cluster_starts(distinct, tolerance)).max()
    return bool(n_small > n_wider and widest <= _WIDER * tolerance)
