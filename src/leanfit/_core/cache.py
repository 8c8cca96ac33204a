"""The disk cache of compiled kernels, whose worst failure is a fresh compilation.

Numba's own cache misses an edit to a function in another file. It also writes an index and the
code to separate files, so a failed or concurrent write can pair one with the wrong other.

Here a kernel has one file for each signature and processor, written by atomic rename. The file
starts with a digest of the kernel's fingerprint and of the code that follows. So one comparison
rejects a file that is stale, truncated or corrupt, and the new code then takes its place.
"""

import contextlib
import copy
import hashlib
import inspect
import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np

from leanfit._core.files import replacing
from leanfit._core.fingerprint import fingerprint

# Bounds what renamed kernels, changed signatures and killed processes leave in a folder.
_MOST_FILES = 256
_DIGEST_BYTES = hashlib.sha256().digest_size
# The entries of `numba.config` that change the machine code.
_SETTINGS = [
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
    "USING_SVML",
]

_folders: dict[Path, Path] = {}


def attach_cache(dispatcher: Any, options: object) -> None:
    """Cache a dispatcher's code, unless this Numba lacks the two private hooks that it takes."""
    hooks: Any = copy.copy(getattr(dispatcher, "_cache", None))
    if all(_count_parameters(hooks, name) == 2 for name in ("load_overload", "save_overload")):
        cache = _KernelCache(dispatcher.py_func, options)
        hooks.load_overload, hooks.save_overload = cache.load, cache.save
        dispatcher._cache = hooks


def _count_parameters(owner: object, method: str) -> int:
    return len(inspect.signature(getattr(owner, method, lambda: None)).parameters)


@contextlib.contextmanager
def _optional(action: str) -> Iterator[None]:
    """Give up on any error: from the disk, or from a private name that Numba has changed."""
    try:
        yield
    except Exception:
        logging.getLogger(__name__).debug("Could not %s.", action, exc_info=True)


class _KernelCache:
    """The files of one kernel, compiled with the given options."""

    def __init__(self, function: Callable[..., Any], options: object) -> None:
        self._function = function
        self._options = options

    def load(self, signature: Any, context: Any) -> Any:
        """Return the compiled kernel, or None to have Numba compile it."""
        with _optional(f"load {self._function.__qualname__}"):
            from numba.core.compiler import CompileResult
            from numba.core.runtime import rtsys

            # Taken even if there is no file, to record the globals before Numba reads them.
            key = self._key(signature, context)
            content = self._path(signature, context).read_bytes()
            digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if digest == hashlib.sha256(key + code).digest():
                # Numba would import its whole compiler here, but the code needs only the runtime.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save(self, signature: Any, compiled: Any) -> None:
        """Store the compiled kernel, if possible."""
        with _optional(f"save {self._function.__qualname__}"):
            from numba.core.serialize import dumps

            if compiled.library.has_dynamic_globals:
                raise ValueError("The code holds addresses that only this process can use.")
            code = dumps(compiled._reduce())
            key = self._key(signature, compiled.target_context)
            path = self._path(signature, compiled.target_context)
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as stream:
                stream.write(hashlib.sha256(key + code).digest() + code)
            _remove_oldest(path.parent)

    def _key(self, signature: Any, context: Any) -> bytes:
        """Return a digest of all that decides the machine code."""
        versions = [sys.version, numba.__version__, np.__version__]
        settings = [getattr(numba.config, name, None) for name in _SETTINGS]
        compiler = repr([versions, settings, context.codegen().magic_tuple()])
        return fingerprint([self._function, signature, self._options, compiler]).encode()

    def _path(self, signature: Any, context: Any) -> Path:
        """Name a file by what may exist side by side. An edit or an upgrade keeps the name."""
        platform = sys.implementation.cache_tag, context.codegen().magic_tuple()
        variant = fingerprint(f"{signature} {platform}")[:16]
        module = self._function.__module__.rpartition(".")[2]
        return _folder_for(self._function) / f"{module}.{self._function.__name__}.{variant}"


def _folder_for(function: Callable[..., Any]) -> Path:
    """Ask Numba where it may write, once for each folder of sources. It raises if nowhere."""
    sources = Path(function.__code__.co_filename).parent
    if sources not in _folders:
        _folders[sources] = Path(numba.njit(cache=True)(function).stats.cache_path, "kernels")
    return _folders[sources]


def _remove_oldest(folder: Path) -> None:
    files = sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime_ns)
    for path in files[:-_MOST_FILES]:
        path.unlink(missing_ok=True)
