"""Sums of exponentials that share their parts, and can neither overflow nor cancel.

A node of a directed acyclic graph is the sum of the nodes whose edges lead to it. Each is held in
units of the largest exponential that reaches it, its peak. Nothing is ever subtracted, so a row
that enters late with a huge risk leaves no rounding error in the earlier sums.
"""

from typing import NamedTuple, Self, TypeAlias

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel

# Sources, and their targets.
Edges: TypeAlias = tuple[Ints, Ints]
_LOWEST = float(np.finfo(np.float64).min)


class SumGraph(NamedTuple):
    """Edges, each after all that lead to its source. The first nodes are the inputs.

    The last edges multiply by `factors`.
    """

    n_nodes: int
    sources: Array
    targets: Array
    factors: Floats

    @classmethod
    def of(cls, n_nodes: int, groups: list[Edges], factors: Floats) -> Self:
        """Join groups of edges."""
        # Unsigned positions spare the kernels a test for negative ones.
        sources, targets = (
            np.concatenate([each[end] for each in groups]).astype(np.uint32) for end in (0, 1)
        )
        return cls(n_nodes, sources, targets, factors)

    def exponentiate(self, logs: Floats) -> "ScaledSums":
        """Add up the exponentials of `logs`, one for each input."""
        peaks, totals = np.empty((2, self.n_nodes))
        scales = np.empty(len(self.sources))
        _find_peaks(self.sources, self.targets, logs, peaks, scales, totals)
        np.exp(scales, out=scales)
        if len(self.factors):
            scales[-len(self.factors) :] *= self.factors
        _propagate(self.sources, self.targets, scales, totals, True)
        return ScaledSums(self, scales, peaks, totals)


class ScaledSums(NamedTuple):
    """Each node's sum, ``exp(peaks) * totals``. The `scales` convert units along the edges."""

    graph: SumGraph
    scales: Floats
    peaks: Floats
    totals: Floats

    def weighted(self, values: Floats) -> Floats:
        """Return the totals with each input multiplied by its value."""
        sums = np.zeros(self.graph.n_nodes)
        sums[: len(values)] = values
        _propagate(self.graph.sources, self.graph.targets, self.scales, sums, True)
        return sums

    def transposed(self, values: Floats) -> Floats:
        """Apply the transpose of `weighted` to a value for each node, in place."""
        _propagate(self.graph.sources, self.graph.targets, self.scales, values, False)
        return values


@kernel
def _find_peaks(
    sources: Array, targets: Array, logs: Floats, peaks: Floats, gaps: Floats, totals: Floats
) -> None:
    """Also write how far each edge's source is below its target, and the totals before adding."""
    for node in range(len(logs)):
        peaks[node], totals[node] = logs[node], 1
    for node in range(len(logs), len(peaks)):
        peaks[node], totals[node] = _LOWEST, 0
    for edge in range(len(gaps)):
        peaks[targets[edge]] = max(peaks[targets[edge]], peaks[sources[edge]])
    for edge in range(len(gaps)):
        gaps[edge] = peaks[sources[edge]] - peaks[targets[edge]]


@kernel
def _propagate(sources: Array, targets: Array, scales: Floats, sums: Floats, forward: bool) -> None:
    if forward:
        for edge in range(len(scales)):
            sums[targets[edge]] += scales[edge] * sums[sources[edge]]
    else:
        for edge in range(len(scales) - 1, -1, -1):
            sums[sources[edge]] += scales[edge] * sums[targets[edge]]


def cover_ranges(first: Ints, last: Ints, n_leaves: int) -> tuple[Ints, Ints]:
    """Return a node for each range of leaves, and the two parts of each node after the leaves.

    The ranges share their parts through path compression (Tarjan, 1979), so each adds only a few.
    """
    nodes, path = np.empty(len(first), np.intp), np.empty(n_leaves, np.intp)
    order = last.argsort(kind="stable")

    def join(parts: Ints) -> int:
        leaves = np.arange(n_leaves)
        return _join_ranges(first, last, order, leaves, leaves.copy(), path, nodes, parts)

    # The first run only counts.
    parts = np.empty((join(np.empty((0, 2), np.intp)), 2), np.intp)
    join(parts)
    return nodes, parts


@kernel
def _join_ranges(
    first: Ints, last: Ints, order: Ints, ends: Ints, held: Ints, path: Ints, out: Ints, parts: Ints
) -> int:
    """Take the ranges in `order` of their ends. Node `held[i]` covers the leaves i to `ends[i]`."""
    count = 0
    for at in order:
        leaf, length = first[at], 0
        while ends[leaf] < last[at]:
            path[length] = leaf
            leaf, length = ends[leaf] + 1, length + 1
        for back in range(length - 1, -1, -1):
            earlier = path[back]
            if len(parts):
                parts[count, 0], parts[count, 1] = held[earlier], held[leaf]
            held[earlier], ends[earlier] = len(ends) + count, last[at]
            leaf, count = earlier, count + 1
        out[at] = held[leaf]
    return count
