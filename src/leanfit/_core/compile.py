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
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from leanfit._core.progress import Progress, is_shown, notice

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_COMPILING = "Compiling, which takes some seconds on first use"


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    # With no writable folder Numba raises, and each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays plain Python."""
    return cast(
        Function, register_jitable(no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)(function)
    )


@contextlib.contextmanager
def announced_compilation(progress: Progress) -> Iterator[None]:
    """Explain the wait, if a kernel has to be compiled and progress is being shown."""
    with contextlib.ExitStack() as stack:
        if is_shown(progress):
            announcer = _Announcer(lambda: stack.enter_context(notice(_COMPILING)))
            stack.enter_context(event.install_listener("numba:compile", announcer))
        yield


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, keyed on the whole package and quicker to load."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba watches only the kernel's own file, and would miss a change to a step elsewhere.
        self._cache_file._source_stamp = _source_digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler, but loaded code needs only the runtime.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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
