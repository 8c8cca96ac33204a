"""Names for array types, the policy on overflow, and indexing without a copy."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# Decorates steps whose infinities are reported afterwards, by row or column, as an error.
allow_overflow = np.errstate(over="ignore", invalid="ignore")


def as_index(mask: Bools) -> slice | Ints:
    """Turn a mask into an index that copies nothing if it keeps every row."""
    return slice(None) if mask.all() else np.flatnonzero(mask)


def ranges(starts: Ints, stops: Ints) -> Ints:
    """Join the whole numbers from each start up to its stop."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + (stops - lengths.cumsum()).repeat(lengths)
