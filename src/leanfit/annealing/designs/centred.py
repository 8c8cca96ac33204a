"""Working sets for a loss that ignores a constant in each block of rows, such as a stratum."""

import numpy as np
from numpy.typing import DTypeLike

from leanfit._core.arrays import Floats, Ints
from leanfit._core.memory import check_memory
from leanfit.annealing.designs.base import INTERCEPT, StandardisedDesign
from leanfit.annealing.designs.dense import DenseWorkingSet


class CentredWorkingSet(DenseWorkingSet):
    """Features less their weighted mean in each block.

    The loss is the same on them. But the working Hessian no longer counts differences between
    blocks as information, and a column that is constant within blocks is seen to be aliased.
    """

    def __init__(
        self,
        design: StandardisedDesign,
        columns: Ints,
        dtype: DTypeLike,
        blocks: Ints,
        weights: Floats,
    ) -> None:
        n_rows, size = len(blocks), len(columns)
        what = f"Centring {size:,} columns of {n_rows:,} rows within strata"
        check_memory(24.0 * n_rows * size, what, "Lower k.")
        values = design.gather(columns, np.float64).block(np.arange(size))
        shares = weights / np.bincount(blocks, weights)[blocks]
        self._blocks, self._means = blocks, np.zeros((size, blocks.max() + 1))
        for at in np.flatnonzero(columns != INTERCEPT):
            self._means[at] = np.bincount(blocks, shares * values[at])
            values[at] -= self._means[at].take(blocks)
        super().__init__(values.astype(dtype, "C", copy=False))

    def removed(self, indices: Ints, coefs: Floats) -> Floats:
        """Return what centring took from the chosen columns' linear combinations."""
        return (coefs @ self._means[indices]).take(self._blocks, axis=1)
