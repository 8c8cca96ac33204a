"""Running a command, and how it reports. Nothing heavy is imported until it runs."""

import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from leanfit.cli.arguments import make_parser

_INTERRUPTED, _BROKEN_PIPE = 130, 141
_ALLOCATIONS_PER_COLLECTION = 100_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A user's mistake gives one line.

    Without `arguments` it takes those of the process, and is all that the process does.
    """
    if arguments is None:
        _spare_garbage_collection()
    options = make_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            importlib.import_module(f"leanfit.cli.{options.command}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough; keep the last flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        _report("error", f"{error.filename}: {error.strerror}." if error.filename else error)
        return 1
    except (ImportError, MemoryError, ValueError) as error:
        _report("error", error)
        return 1
    return 0


def _spare_garbage_collection() -> None:
    """Skip most passes over the imported modules, while they load and at exit."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)


def _report(kind: str, message: object) -> None:
    print(f"leanfit: {kind}: {' '.join(str(message).split())}", file=sys.stderr)
