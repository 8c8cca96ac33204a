"""The one way in which leanfit compiles code.

Kernels are serial and release the GIL; `leanfit._core.threads` runs them side by side. They
never allocate: callers pass every buffer, which spares Numba's reference counting.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from leanfit._core.cache import attach_cache
from leanfit._core.progress import Progress, is_shown, notice

Function = TypeVar("Function", bound=Callable[..., Any])


def _if_supported(**options: object) -> dict[str, object]:
    """Keep those of Numba's undocumented options that it still has. They only save time."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    return {name: value for name, value in options.items() if hasattr(CPUTargetOptions, name)}


_OPTIONS = {
    "error_model": "numpy",
    # Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    **_if_supported(_nrt=False, no_cfunc_wrapper=True),
}
_KERNEL_OPTIONS = {"nogil": True, **_OPTIONS}
_STEP_OPTIONS = {"forceinline": True, **_OPTIONS}
_COMPILING = "Compiling, which takes some seconds on first use"


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    dispatcher = numba.njit(**_KERNEL_OPTIONS)(function)
    attach_cache(dispatcher, [list(each.items()) for each in (_KERNEL_OPTIONS, _STEP_OPTIONS)])
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(**_STEP_OPTIONS)(function))


@contextlib.contextmanager
def announced_compilation(progress: Progress) -> Iterator[None]:
    """Explain the wait, if a kernel has to be compiled and progress is being shown."""
    with contextlib.ExitStack() as stack:
        if is_shown(progress):
            announcer = _Announcer(lambda: stack.enter_context(notice(_COMPILING)))
            stack.enter_context(event.install_listener("numba:compile", announcer))
        yield


class _Announcer(event.Listener):  # type: ignore[misc]
    """Calls `announce` when the first compilation starts."""

    def __init__(self, announce: Callable[[], object]) -> None:
        self._announce = functools.cache(announce)

    def on_start(self, _: object) -> None:
        self._announce()

    def on_end(self, _: object) -> None:
        pass
