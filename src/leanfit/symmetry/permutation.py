"""Permutations of columns, and the cyclic subgroups that they generate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from leanfit._core.arrays import Ints
from leanfit._core.labels import (
    are_positions,
    as_pandas,
    have_same_labels,
    label_index,
    label_order,
)
from leanfit._core.options import check_count
from leanfit._core.table import name_columns
from leanfit.symmetry.cycle_text import CYCLE, read_cycles


class Permutation:
    """A permutation of the columns of a table.

    Parameters
    ----------
    image : sequence of int
        ``image[i]`` is where column ``i`` goes, counting from 0. Cycle text counts from 1, as
        in R. A Series is read by its index.

    Examples
    --------
    >>> turn = Permutation.from_cycles("(1,2,3)", size=4)
    >>> turn.image.tolist(), turn.order
    ([1, 2, 0, 3], 3)
    >>> print(turn**2, (turn**2).same_subgroup(turn))
    (1,3,2) True
    """

    __slots__ = ("_image",)

    def __init__(self, image: Sequence[int] | Ints) -> None:
        values = np.asarray(_image_of(image) if isinstance(image, pd.Series) else image)
        is_vector = values.ndim == 1 and values.dtype.kind in "iu" and values.size > 0
        if not is_vector or not np.array_equal(np.sort(values), np.arange(values.size)):
            raise ValueError(
                f"A permutation of p columns lists each of 0 to p - 1 once; got {image!r}. "
                "For text such as '(1,2)', use Permutation.from_cycles."
            )
        self._image: Ints = values.astype(np.int64)
        self._image.flags.writeable = False

    @classmethod
    def identity(cls, size: int) -> Permutation:
        """Return the permutation of `size` columns that moves none."""
        return cls(np.arange(check_count("size", size)))

    @classmethod
    def from_cycles(cls, text: str, size: int, names: Sequence[str] | None = None) -> Permutation:
        """Read cycle text such as ``"(1,2)(3,4,5)"``, which counts from 1.

        Parameters
        ----------
        text : str
            Disjoint cycles, with commas or spaces between members. ``"()"`` is the identity.
        size : int
            The number of columns.
        names : sequence of str, optional
            The columns' names, which the text may then use, with commas between them.
        """
        image = np.arange(check_count("size", size))
        for cycle in read_cycles(text, size, None if names is None else list(names)):
            write_cycle(image, cycle, 1)
        return cls(image)

    @property
    def image(self) -> Ints:
        """Where each column goes, counting from 0; a read-only array."""
        return self._image

    @property
    def size(self) -> int:
        """The number of columns."""
        return len(self._image)

    @property
    def cycles(self) -> list[list[int]]:
        """The cycles, fixed points included, counting from 0 and each from its least member."""
        image, scratch = self._image.tolist(), [0] * self.size
        cycles, seen = [], set()
        for first in range(self.size):
            if first not in seen:
                cycles.append(scratch[: read_cycle(image, first, scratch)])
                seen.update(cycles[-1])
        return cycles

    @property
    def order(self) -> int:
        """The number of permutations in the subgroup that this one generates."""
        return math.lcm(*map(len, self.cycles))

    def to_cycles(self, names: Sequence[str] | None = None) -> str:
        """Write the cycles as text, with numbers from 1 or with the columns' `names`."""
        if names is not None and len(names) != self.size:
            raise ValueError(f"Got {len(names)} names for a permutation of {self.size} columns.")
        labels = range(1, self.size + 1) if names is None else list(names)
        separator = "," if names is None else ", "
        moved = (cycle for cycle in self.cycles if len(cycle) > 1)
        text = "".join(f"({separator.join(str(labels[i]) for i in cycle)})" for cycle in moved)
        return text or "()"

    def canonical(self) -> Permutation:
        """Return the one generator by which leanfit names this permutation's subgroup."""
        result = [-1] * self.size
        write_canonical(self._image.tolist(), result, [0] * self.size)
        return Permutation(result)

    def same_subgroup(self, other: PermutationLike) -> bool:
        """Tell whether `other` generates the same subgroup, and so the same covariance model."""
        return self.canonical() == as_permutation(other, self.size).canonical()

    def __pow__(self, exponent: int) -> Permutation:
        image = np.empty_like(self._image)
        for cycle in self.cycles:
            write_cycle(image, cycle, exponent % len(cycle))
        return Permutation(image)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Permutation) and np.array_equal(self._image, other._image)

    def __hash__(self) -> int:
        return hash(self._image.tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return Permutation, (self._image.tolist(),)

    def __str__(self) -> str:
        return self.to_cycles()

    def __repr__(self) -> str:
        return f"Permutation.from_cycles({self.to_cycles()!r}, size={self.size})"


PermutationLike: TypeAlias = Permutation | str | Sequence[int] | Ints


def as_permutation(value: PermutationLike, size: int, labels: Any = None) -> Permutation:
    """Read a permutation of `size` columns from a Permutation, cycle text or an image.

    Cycle text and images may use the columns' `labels`; a Series also in its index.
    """
    if isinstance(value, str):
        return Permutation.from_cycles(value, size, None if labels is None else _names(labels))
    if isinstance(series := as_pandas(value), pd.Series):
        value = _image_of(series, labels)
    elif isinstance(value, list | tuple | np.ndarray) and len(value):
        value = _listed_image(value, labels)
    permutation = value if isinstance(value, Permutation) else Permutation(value)
    if permutation.size != size:
        raise ValueError(f"The permutation is of {permutation.size} columns, but there are {size}.")
    return permutation


def _names(labels: Any) -> list[str]:
    """Name the columns as a summary does."""
    is_unnamed = np.asarray(labels).dtype != object and are_positions(label_index(labels))
    return name_columns(len(labels), None if is_unnamed else labels)


def _listed_image(values: Any, labels: Any) -> Any:
    """Turn a list of column names into positions, and refuse a list of permutations."""
    if labels is not None and all(isinstance(each, str) for each in values):
        names = pd.Index(_names(labels))
        if names.is_unique and have_same_labels(pd.Index(values), names):
            return names.get_indexer(pd.Index(values))
    if all(map(is_whole_permutation, values)):
        raise ValueError(
            f"This lists {len(values)} permutations, but only one generator is supported: a "
            "symmetry is the group of its powers. Join disjoint cycles, as in '(1,2)(3,4,5)'."
        )
    return values


def is_whole_permutation(value: object) -> bool:
    """Tell a permutation, in any form, from one entry of an image."""
    if isinstance(value, str):
        return bool(CYCLE.match(value.strip()))
    return isinstance(value, Permutation | list | tuple | np.ndarray | pd.Series)


def _image_of(series: pd.Series[Any], labels: Any = None) -> Ints:
    """Turn a Series from each column to its image into positions, in the order of the columns."""
    positions, targets = pd.RangeIndex(len(series)), pd.Index(series)
    names = series.index if labels is None else label_index(labels)
    if labels is None and have_same_labels(names, positions):
        names = positions
    # Each side may name the columns, or else count them.
    counts = have_same_labels(series.index, positions) and not have_same_labels(names, positions)
    order = label_order("permutation", series.index, positions if counts else names, "column")
    if names.is_unique and have_same_labels(targets, names):
        return names.get_indexer(targets)[order]
    return np.array(targets.tolist())[order]


def ring_image(order: Ints) -> Ints:
    """Return the image of the one cycle that visits all columns in `order`."""
    return np.roll(order, -1)[order.argsort()]


# The searches also compile the next three functions, which therefore allocate nothing.
def read_cycle(image: Any, first: int, cycle: Any) -> int:
    """Put the cycle that starts at column `first` into `cycle`, and return its length."""
    cycle[0], length = first, 1
    while image[cycle[length - 1]] != first:
        cycle[length] = image[cycle[length - 1]]
        length += 1
    return length


def write_cycle(image: Any, cycle: Any, power: int) -> None:
    """Set the images of a cycle's members to those under a power of the cycle."""
    for t in range(len(cycle)):
        image[cycle[t]] = cycle[(t + power) % len(cycle)]


def write_canonical(image: Any, result: Any, cycle: Any) -> None:
    """Write the generator of the same subgroup whose cycles, in turn, step to the least column.

    Generators are powers. Each cycle fixes the power modulo its length, and so modulo every
    divisor of its length, which later cycles must respect. `result` starts as all -1 and `cycle`
    is scratch space.
    """
    power, modulus = 0, 1
    for first in range(len(image)):
        if result[first] >= 0:
            continue
        length = read_cycle(image, first, cycle)
        extended, least = modulus * (length // math.gcd(modulus, length)), len(image)
        for k in range(power, extended, modulus):
            if cycle[k % length] < least and math.gcd(k, length) == 1:
                least, power = cycle[k % length], k
        modulus = extended
        write_cycle(result, cycle[:length], power)
