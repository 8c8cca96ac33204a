"""Parallel work that returns results in order: on threads, or on the user's joblib backend.

The threads share the cores with BLAS and with joblib. Ctrl-C reaches only the main thread, so long
loops call `stop_if_cancelled`.
"""

import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Integral
from typing import Any, Generic, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# One pool at a time: a second caller finds the cores busy.
_pool_in_use = threading.Lock()
_is_single_threaded = ContextVar("single_threaded", default=False)
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)
# On Windows, Ctrl-C does not end a wait, so the main thread wakes this often.
_WAKE_SECONDS = 0.1
# A task that cannot stop, such as another library's fit, is left to end by itself after this long.
_GRACE_SECONDS = 0.5


class _Cancelled(BaseException):
    """Ends a task whose result nobody awaits. Like KeyboardInterrupt, it passes error handlers."""


def stop_if_cancelled() -> None:
    """End this thread's task if its caller has met Ctrl-C or an error. It costs under 100 ns."""
    if (cancelled := _cancelled.get()) is not None and cancelled.is_set():
        raise _Cancelled


def interruptible(items: Iterable[Item]) -> Iterator[Item]:
    """Yield each item, after `stop_if_cancelled`."""
    for item in items:
        stop_if_cancelled()
        yield item


class _SerialBlas:
    """Holds BLAS to one thread while any thread is inside, since the limit is process-wide.

    After a threaded product BLAS's workers spin for a while, and take cores from our own.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limits: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limits = [library.num_threads for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                for library, limit in zip(_blas_libraries(), self._limits, strict=True):
                    library.set_num_threads(limit)

    def outside_limits(self) -> list[int]:
        """Return the limits that others have set."""
        with self._lock:
            if self._holders:
                return self._limits
            return [library.num_threads for library in _blas_libraries()]


serial_blas = _SerialBlas()


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Keep work on this thread, since another scheduler has shared out the cores."""
    token = _is_single_threaded.set(True)
    try:
        with serial_blas:
            yield
    finally:
        _is_single_threaded.reset(token)


def is_single_threaded() -> bool:
    """Tell whether this thread is inside `single_threaded`."""
    return _is_single_threaded.get()


def check_n_jobs(n_jobs: object) -> None:
    """Refuse an `n_jobs` that joblib would not understand."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of threads, or -1 for all; got {n_jobs!r}.")


def row_slices(n_rows: int, size: int) -> list[slice]:
    """Cut `n_rows` rows into consecutive batches of at most `size`."""
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order, on up to `n_jobs` threads.

    Only a few items are in flight at once, so memory stays bounded. Inside another task, each item
    is a point at which that task can stop.
    """
    remaining = iter(items)
    head = list(islice(remaining, 2))
    items = interruptible(chain(head, remaining))
    n_threads = _count_threads(n_jobs) if len(head) > 1 and not is_single_threaded() else 1
    if n_threads == 1 or not _pool_in_use.acquire(blocking=False):
        yield from map(function, items)
        return
    try:
        with serial_blas:
            yield from _pooled_map(function, items, n_threads)
    finally:
        _pool_in_use.release()


def _pooled_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Iterator[Result]:
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(n_threads, initializer=_cancelled.set, initargs=(cancelled,))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * n_threads:
                yield _first_result(pending)
        while pending:
            yield _first_result(pending)
    finally:
        cancelled.set()
        running = [future for future in pending if not future.cancel()]
        pool.shutdown(wait=not wait(running, _GRACE_SECONDS).not_done)


def _first_result(pending: deque[Future[Result]]) -> Result:
    while not pending[0].done():
        wait([pending[0]], _WAKE_SECONDS)
    return pending.popleft().result()


def _count_threads(n_jobs: int | None) -> int:
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    # joblib and threadpoolctl tell a worker its share of the machine through the BLAS limit.
    allowed = min([_count_cores(), *serial_blas.outside_limits()])
    return max(1, int(allowed) + 1 + n_jobs)


@functools.cache
def _count_cores() -> int:
    return int(joblib.cpu_count())


@functools.cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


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
    parallel = functools.partial(joblib.Parallel, n_jobs, batch_size=1, mmap_mode="c")
    backend, _ = joblib.parallel.get_active_backend()
    if getattr(backend, "supports_return_generator", False):
        tasks = (joblib.delayed(_Parcel.run)(parcel, item) for item in items)
        return parallel(return_as="generator")(tasks)
    # The backend "multiprocessing" returns all results at once, and cannot pickle a closure.
    calls = (
        joblib.wrap_non_picklable_objects(functools.partial(parcel.run, each)) for each in items
    )
    return iter(parallel()(joblib.delayed(call)() for call in calls))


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
