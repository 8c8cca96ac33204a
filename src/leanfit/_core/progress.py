"""Progress bars for work that takes more than a moment."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Literal, TypeAlias, TypeVar

Item = TypeVar("Item")
Progress: TypeAlias = bool | Literal["auto"]

_QUIET_SECONDS = 1.0


def check_progress(progress: object) -> None:
    """Refuse anything but True, False and "auto"."""
    if progress not in (True, False, "auto"):
        raise ValueError(f"progress must be True, False or 'auto'; got {progress!r}.")


def tracked(
    items: Iterable[Item], total: int, description: str, progress: Progress
) -> Iterable[Item]:
    """Show a bar over `items`: always, never, or ("auto") for slow work that someone watches."""
    if not is_shown(progress):
        return items
    from tqdm.auto import tqdm

    delay = _QUIET_SECONDS if progress == "auto" else 0
    return tqdm(items, total=total, desc=description, delay=delay, leave=False)


def notice(text: str) -> AbstractContextManager[object]:
    """Show a line of text among the bars, until the context is left."""
    from tqdm.auto import tqdm

    return tqdm(desc=text, bar_format="{desc}", leave=False)


def is_shown(progress: Progress) -> bool:
    """Tell whether bars and notices appear."""
    if progress != "auto":
        return bool(progress)
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
