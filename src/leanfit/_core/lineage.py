"""What the task graphs of two Dask collections say about whether their rows correspond.

Running the graphs could not tell: after a merge the row labels start again in each chunk, and an
array has none.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

_SHUFFLES = re.compile("(disk|p2p|task|simple)shuffle|blockwisemerge|(broadcast|hash)join")
_RECUTS = re.compile("repartition|rechunk")


class Lineage(NamedTuple):
    """The names of the steps that make a collection. A value in memory has none.

    Attributes
    ----------
    steps : frozenset of str
    shuffles : frozenset of str
        The shuffles and merges among them. Their order of rows depends on which chunk arrives
        first, and on how Dask plans the work, which differs with the columns asked for.
    """

    steps: frozenset[str] = frozenset()
    shuffles: frozenset[str] = frozenset()

    @classmethod
    def of(cls, values: Any) -> Self:
        """Read the graph of a Dask collection."""
        graph = values.__dask_graph__() if hasattr(values, "__dask_graph__") else None
        if graph is None:
            return cls()
        return cls(frozenset(map(_step, graph)), frozenset(_shuffles(graph)))

    def is_cut_like(self, other: "Lineage") -> bool:
        """Tell whether both come from one table, and neither was cut again by itself."""
        apart = self.steps ^ other.steps
        return bool(self.steps & other.steps) and not any(map(_RECUTS.search, apart))


def shuffled_apart(name: str) -> ValueError:
    """Explain why `name` cannot be paired with the rows of X."""
    return ValueError(
        f"The rows of X and {name} may not correspond: after a shuffle, a merge or a sort, Dask "
        "may give them in another order each time it computes. Pass both as columns of one Dask "
        "frame, without .compute() or .values, or call frame = frame.persist() first."
    )


def _step(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _shuffles(graph: Mapping[Any, Any]) -> Iterator[str]:
    for step, key in {_step(key): key for key in graph}.items():
        if _SHUFFLES.search(step) and _is_still_to_run(graph[key]):
            yield step
        elif "fused" in step:
            # The name of a long chain of steps omits its middle, but its task holds their graph.
            for inner in getattr(graph[key], "args", ()):
                if isinstance(inner, dict):
                    yield from _shuffles(inner)


def _is_still_to_run(task: Any) -> bool:
    """Tell a task from a persisted chunk, or an alias of one, which keep the name of their step."""
    from dask.core import istask

    return bool(istask(task)) and type(task).__name__ != "Alias"
