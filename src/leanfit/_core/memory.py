"""Refusing work whose results would not fit in memory."""

import psutil


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse up front, since the system grants any request and ends the process later."""
    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise ValueError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB "
            f"is free. {remedy}"
        )
