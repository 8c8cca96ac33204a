"""Refusing work whose results would not fit in memory."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

# Reading the limits takes longer than filling this many bytes.
_NEGLIGIBLE = 10_000_000
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


class _GroupFiles(NamedTuple):
    """Where a version of Linux's control groups reports on memory."""

    folder: str
    limit: str
    usage: str
    cache: tuple[str, ...]


# By the controller that a line of /proc/self/cgroup names: version 2 names none.
_FILES = {
    "": _GroupFiles("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _GroupFiles(
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse up front, since the system grants any request and ends the process later.

    The limits of a container, of a batch job and of `ulimit -v` count as well as the machine's.
    """
    available = psutil.virtual_memory().available
    if n_bytes > _NEGLIGIBLE:
        available = max(0, min([available, *_free_in_groups(), *_free_address_space()]))
    if n_bytes > available:
        raise ValueError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB "
            f"is free. {remedy}"
        )


def _free_in_groups() -> Iterator[int]:
    """Yield what is left in each control group that holds this process and has a limit."""
    try:
        lines = _OWN_GROUPS.read_text().splitlines()
    except OSError:
        return
    for _, controller, path in (line.split(":", 2) for line in lines):
        if files := _FILES.get(controller):
            # A limit may be on any ancestor, and a container sees its own group as the root.
            group = Path(path.lstrip("/"))
            for each in group, *group.parents:
                with contextlib.suppress(OSError, ValueError):  # No such group, or "max".
                    yield _free_in_group(_GROUPS / files.folder / each, files)


def _free_in_group(folder: Path, files: _GroupFiles) -> int:
    free = int((folder / files.limit).read_text()) - int((folder / files.usage).read_text())
    # Cached files count as used, but give way. Some sandboxes do not report them.
    with contextlib.suppress(OSError):
        counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
        free += sum(int(counts.get(name, 0)) for name in files.cache)
    return free


def _free_address_space() -> Iterator[int]:
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            yield limit - process.memory_info().vms
