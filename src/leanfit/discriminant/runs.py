"""Predicting for a table a run of rows at a time, so that the temporaries stay in cache."""

from collections.abc import Callable

import numpy as np

from leanfit._core.arrays import Array, Floats, allow_overflow
from leanfit._core.table import Table
from leanfit._core.threads import ordered_map, row_slices
from leanfit.discriminant.model import Model

_VALUES_PER_RUN = 2**16
_FEWEST_ROWS_PER_RUN = 128


def map_rows(
    model: Model,
    table: Table,
    function: Callable[[Array], Floats],
    finish: Callable[[Floats], Array],
    n_jobs: int | None,
) -> Array:
    """Apply `function` and then `finish`, which give a column for each row, and stack the rows."""
    n_rows, n_columns = table.values.shape
    # A cell that is not finite shows in its row's result, unless its column goes unused.
    reads_every_cell = len(model.scaling.used) == n_columns

    @allow_overflow
    def checked(run: slice) -> Array:
        results = function(table.values[run])
        usable = np.isfinite(results.max(axis=0))
        if not (reads_every_cell and usable.all()):
            table.check_finite(run)
            table.check_scored(usable, run.start)
        return finish(results).T

    runs = row_slices(n_rows, max(_FEWEST_ROWS_PER_RUN, _VALUES_PER_RUN // n_columns))
    stacked = np.empty(0)
    for run, part in zip(runs, ordered_map(checked, runs, n_jobs), strict=True):
        if not run.start:
            stacked = np.empty((n_rows, *part.shape[1:]), part.dtype)
        stacked[run] = part
    return stacked
