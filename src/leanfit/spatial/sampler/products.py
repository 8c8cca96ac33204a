"""Products of a small matrix with a few long rows. Entries that a mask rules out cost nothing."""

from leanfit._core.arrays import Floats
from leanfit._core.compile import kernel, step


@step
def fill(row: Floats, value: float) -> None:
    """Set every entry."""
    for i in range(len(row)):
        row[i] = value


@step
def copy(source: Floats, target: Floats) -> None:
    """Copy `source` to the start of `target`."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def combine(weights: Floats, rows: Floats, out: Floats) -> None:
    """Write ``weights @ rows``."""
    fill(out, 0.0)
    for r in range(len(rows)):
        weight = weights[r]
        if weight:
            for i in range(len(out)):
                out[i] += weight * rows[r, i]


@kernel
def pull_back_combination(
    weights: Floats,
    free: Floats,
    rows: Floats,
    slope: Floats,
    weight_slopes: Floats,
    row_slopes: Floats,
) -> None:
    """Given the slope of ``weights @ rows``, write the weights' and add to the rows'."""
    for r in range(len(rows)):
        weight, total = weights[r], 0.0
        if free[r]:
            for i in range(len(slope)):
                total += slope[i] * rows[r, i]
                row_slopes[r, i] += weight * slope[i]
        weight_slopes[r] = total
