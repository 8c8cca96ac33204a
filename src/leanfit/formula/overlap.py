"""Recognising the rows of a selection among those of a refit."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from leanfit._core.arrays import Array
from leanfit.formula.parsing import columns_read
from leanfit.formula.training import Training

_MOST_ROWS, _MOST_TERMS = 64, 12
# So many equal rows would be this unlikely by chance.
_LEVEL = 1e-6


class RowHashes(NamedTuple):
    """A hash of each of a few training rows, from their values in some `columns`."""

    columns: list[str]
    hashes: Array

    def check_absent(self, table: pd.DataFrame) -> None:
        """Refuse rows that repeat more of these than their own share of repeats explains."""
        # Imported here so that a formula of another kind of model never loads Numba.
        from leanfit.annealing.compacting import SAME_ROWS

        if not set(self.columns) <= set(table.columns):
            return
        distinct, counts = np.unique(_hashes(table[self.columns]), return_counts=True)
        n_found, n_known = int(np.isin(self.hashes, distinct).sum()), len(self.hashes)
        # A new row equals one of these about as often as one of them equals another.
        chance = (counts[counts > 1].sum() + 3) / (counts.sum() + 3)
        if n_found and bdtrc(n_found - 1, n_known, chance) < _LEVEL:
            raise ValueError(
                f"These rows include about {n_found / n_known:.0%} of those that chose the "
                f"features, {SAME_ROWS}"
            )


def hash_selecting_rows(estimator: Any, training: Training) -> RowHashes | None:
    """Hash the responses and selected columns of some rows, if they made a selection."""
    if not hasattr(estimator, "compact") or estimator.predictor().fitted_state().solution.inference:
        return None
    design, table = training.design, training.table
    chosen = np.unique(design.column_terms[estimator.selected_])[:_MOST_TERMS]
    texts = [each.text for each in design.responses] + [
        t for at in chosen for t in design.terms[at]
    ]
    if not (columns := [name for name in columns_read(texts) if name in table]):
        return None
    return RowHashes(columns, np.unique(_hashes(table[columns][:: -(-len(table) // _MOST_ROWS)])))


def _hashes(table: pd.DataFrame) -> Array:
    return pd.util.hash_pandas_object(table, index=False).to_numpy()
