"""What the task graphs of two Dask collections say about whether their rows correspond.

Running the graphs could not tell: after a merge the row labels start again in each chunk, and an
array has none.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

_RECUTS = re.compile("repartition|rechunk")


class Lineage(NamedTuple):
    """The names of the steps that make a collection. A value in memory has none.

    Attributes
    ----------
    steps : frozenset of str
    shuffles : frozenset of str
        Those that collect rows in the order in which they happen to arrive, as a merge does.
    """

    steps: frozenset[str] = frozenset()
    shuffles: frozenset[str] = frozenset()

    @classmethod
    def of(cls, values: Any) -> Self:
        """Read the graph of a Dask collection."""
        graph = values.__dask_graph__() if hasattr(values, "__dask_graph__") else None
        if graph is None:
            return cls()
        return cls(frozenset(map(_step, graph)), _shuffles(graph))

    def is_cut_like(self, other: "Lineage") -> bool:
        """Tell whether both come from one table, and neither was cut again by itself."""
        apart = self.steps ^ other.steps
        return bool(self.steps & other.steps) and not any(map(_RECUTS.search, apart))


def shuffled_apart(name: str) -> ValueError:
    """Explain why `name` cannot be paired with the rows of X."""
    return ValueError(
        f"The rows of X and {name} may not correspond: after a shuffle, a merge or a sort, Dask "
        "gives them in another order each time it computes. Pass both as columns of one Dask "
        "frame, without .compute() or .values, or call frame = frame.persist() first."
    )


def _step(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _shuffles(graph: Mapping[Any, Any]) -> frozenset[str]:
    """Name the steps that wait at a barrier, as shuffles do both on disk and between workers."""
    from dask.core import get_dependencies

    if not (barriers := {key for key in graph if isinstance(key, str) and "barrier" in key}):
        return frozenset()
    tasks = dict(graph)
    steps = {_step(key) for key in tasks if barriers & get_dependencies(tasks, key)}
    # Workers cut an array again by the same means, but keep its order.
    return frozenset(step for step in steps if "rechunk" not in step)
