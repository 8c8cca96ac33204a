"""Whole folds and chains, on the processes of a joblib backend if the user has chosen one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic

import joblib

from leanfit._core.threads import Item, Result, is_single_threaded, ordered_map, single_threaded


def has_cluster(n_jobs: int | None) -> bool:
    """Tell whether `joblib.parallel_config` has chosen a backend that is not threads."""
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    is_remote = not getattr(backend, "supports_sharedmem", False)
    return is_remote and n_jobs != 1 and not is_single_threaded()


def spread_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order, from a cluster or else from threads."""
    if not has_cluster(n_jobs):
        return ordered_map(function, items, n_jobs)
    parcel = _Parcel(function)
    # Read-only maps would make Numba compile every kernel again.
    parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1, mmap_mode="c")
    return parallel(joblib.delayed(_Parcel.run)(parcel, item) for item in items)


@dataclass(eq=False)
class _Parcel(Generic[Item, Result]):
    """A function, with all the data that it refers to."""

    function: Callable[[Item], Result]

    def run(self, item: Item) -> Result:
        with single_threaded():
            return self.function(item)

    def __sizeof__(self) -> int:
        # Dask's backend sends a large argument once, and a small one with every task.
        return 2**20
