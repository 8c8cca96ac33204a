"""Row weights, and how many rows they are worth."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.errors import check_length
from leanfit._core.options import check_choice
from leanfit._core.precision import LARGEST, SMALLEST
from leanfit._core.table import Table


class WeightTotals(NamedTuple):
    """The facts that decide how weights are read. Those of two batches of rows merge."""

    n_rows: int
    total: float
    squares: float
    smallest: float
    are_whole: bool

    @staticmethod
    def of(weights: Floats) -> WeightTotals:
        """Summarise the weights that are positive; there must be one."""
        positive = weights[weights > 0]
        return WeightTotals(
            len(positive),
            float(positive.sum()),
            float(positive @ positive),
            float(positive.min()),
            bool((positive == positive.round()).all()),
        )

    @staticmethod
    def of_ones(n_rows: int) -> WeightTotals:
        """Return the totals of rows without weights."""
        return WeightTotals(n_rows, float(n_rows), float(n_rows), 1.0, True)

    def merge(self, other: WeightTotals) -> WeightTotals:
        """Return the totals of both batches together."""
        return WeightTotals(
            self.n_rows + other.n_rows,
            self.total + other.total,
            self.squares + other.squares,
            min(self.smallest, other.smallest),
            self.are_whole and other.are_whole,
        )

    def read_as(self, weighting: str) -> Weighting:
        """Apply the option `weighting`."""
        # Tables of counts nearly always hold a 1, and survey weights never do.
        look_like_counts = self.are_whole and self.smallest == 1
        if look_like_counts and self.total == self.n_rows:
            return Weighting("none", self.n_rows, self.total)
        if weighting == "counts" or (weighting == "auto" and look_like_counts):
            return Weighting("counts", self.n_rows, self.total)
        return Weighting("relative", self.n_rows, self.total * (self.total / self.squares))


class Weighting(NamedTuple):
    """How the weights of `n_rows` rows were read: "none", "counts" or "relative".

    `effective_rows` is the sum of counts, or Kish's (Σw)²/Σw² for relative weights.
    """

    kind: str
    n_rows: int
    effective_rows: float

    @property
    def notes(self) -> tuple[str, ...]:
        """What a summary says of the weights."""
        if self.kind == "none":
            return ()
        advice = ' If they count rows, pass weighting="counts".' * (self.kind == "relative")
        return (
            f"The weights were read as {self.kind}: the {self.n_rows:,} rows are worth "
            f"{round(self.effective_rows, 1):,.12g}.{advice}",
        )


def check_weighting(weighting: object) -> str:
    """Return the option `weighting` if it is valid."""
    return check_choice("weighting", weighting, ("auto", "counts", "relative"))


def read_weights(sample_weight: Any, table: Table) -> Floats | None:
    """Return one finite, non-negative weight for each row, or None if there are none."""
    weights = read_some_weights(sample_weight, table)
    if weights is not None and not weights.any():
        raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
    return weights


def read_some_weights(sample_weight: Any, table: Table) -> Floats | None:
    """Read the weights of only some of the rows, which may therefore all be zero."""
    if sample_weight is None:
        return None
    weights = np.asarray(table.paired("sample_weight", sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(table.n_rows, weights)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have one dimension; got shape {weights.shape}.")
    check_length("sample_weight", weights, table.n_rows)
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"sample_weight is {weights[row]} in row {table.row_label(row)}. "
            "Weights must be finite and not negative."
        )
    if (largest := weights.max()) and not SMALLEST < largest < LARGEST:
        raise ValueError(
            f"The largest sample_weight is {largest:g}. Multiply the weights by a constant, so "
            f"that it lies between {SMALLEST} and {LARGEST}."
        )
    return weights
