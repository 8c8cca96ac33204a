"""The one way in which leanfit compiles code.

Kernels are serial and release the GIL; `leanfit._core.threads` runs them side by side. They
never allocate: callers pass every buffer, which spares Numba's reference counting.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from leanfit._core.progress import Progress, notice

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_COMPILING = "Compiling, which takes some seconds on first use"


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    # With no writable folder Numba raises, and each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        cache = FunctionCache(function)
        # Numba watches only the kernel's own file, and would miss a change to a step elsewhere.
        cache._cache_file._source_stamp = _source_digest()
        dispatcher._cache = cache
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays plain Python."""
    return cast(
        Function, register_jitable(no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)(function)
    )


@contextlib.contextmanager
def announced_compilation(progress: Progress) -> Iterator[None]:
    """Explain the wait, if a kernel has to be compiled and progress is being shown."""
    with contextlib.ExitStack() as notices:
        announcer = _Announcer(lambda: notices.enter_context(notice(_COMPILING, progress)))
        with event.install_listener("numba:compile", announcer):
            yield


class _Announcer(event.Listener):  # type: ignore[misc]
    """Calls `announce` when the first compilation starts."""

    def __init__(self, announce: Callable[[], object]) -> None:
        self._announce = functools.cache(announce)

    def on_start(self, _: object) -> None:
        self._announce()

    def on_end(self, _: object) -> None:
        pass


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
