"""An item's ordered thresholds, from its easiness and the logs of the gaps between them.

The easiness is minus the median threshold, and an *offset* is a threshold less that median. A
binary item has no gaps, and one offset of 0. Reversing an item's levels only changes signs, and the
uncertain threshold of a rare extreme level does not move the easiness.
"""

import math

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.compile import step


def thresholds(easiness: Floats, log_gaps: Floats, n_levels: Ints) -> Floats:
    """Return (..., item, threshold) values, padded with NaN for items that have fewer levels."""
    sums = np.insert(np.exp(log_gaps).cumsum(axis=-1), 0, 0, axis=-1)
    items, counts = np.arange(len(n_levels)), n_levels - 1
    medians = (sums[..., items, (counts - 1) // 2] + sums[..., items, counts // 2]) / 2
    values = sums - (medians + easiness)[..., None]
    return np.where(np.arange(sums.shape[-1]) < counts[:, None], values, np.nan)


@step
def constrain_offsets(log_gaps: Floats, offsets: Floats) -> None:
    """Write one item's offsets."""
    count = len(offsets)
    offsets[0] = 0.0
    for gap in range(count - 1):
        offsets[gap + 1] = offsets[gap] + math.exp(log_gaps[gap])
    median = (offsets[(count - 1) // 2] + offsets[count // 2]) / 2
    for threshold in range(count):
        offsets[threshold] -= median


@step
def backpropagate_offsets(offsets: Floats, d_offsets: Floats, d_log_gaps: Floats) -> None:
    """Write the gradient in one item's log gaps. `d_offsets` is overwritten."""
    count, total, above = len(offsets), 0.0, 0.0
    for threshold in range(count):
        total += d_offsets[threshold]
    d_offsets[(count - 1) // 2] -= total / 2
    d_offsets[count // 2] -= total / 2
    for gap in range(count - 2, -1, -1):
        above += d_offsets[gap + 1]
        d_log_gaps[gap] = above * (offsets[gap + 1] - offsets[gap])
