"""Clocks and memory gauges."""

import time
import tracemalloc

import numpy as np

_SHORTEST_SAMPLE = 0.05
# BLAS threads spin for a moment after their work, which would slow whoever is timed next.
_REST = 0.15


def timed(work):
    """Return the result of `work()` and its seconds."""
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def median_seconds(*works, repeats=7):
    """Time the works in turn after a warm-up, so that a slow spell of the machine hits them all."""
    calls = [max(1, int(_SHORTEST_SAMPLE / timed(work)[1])) for work in works]
    samples = [list(map(_seconds_a_call, works, calls)) for _ in range(repeats)]
    return np.median(samples, axis=0)


def _seconds_a_call(work, calls):
    time.sleep(_REST)
    return sum(timed(work)[1] for _ in range(calls)) / calls


def peak_megabytes(work):
    """Return the most memory that `work()` held at once through Python and NumPy."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def duration(seconds):
    unit, scale = next(
        (unit, scale)
        for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 0))
        if seconds >= 0.9995 * scale
    )
    return f"{seconds / (scale or 1e-6):.3g} {unit}"
