"""Timing some work beside its baseline at three sizes, and the works that all models share."""

import io
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from threadpoolctl import threadpool_limits

import leanfit
from benchmarks.measure import duration, timed

SEED = 9100
_SAMPLE_SECONDS, _SLOW_SECONDS = 0.03, 1.0
_FOLDER = tempfile.TemporaryDirectory()
FOLDER = Path(_FOLDER.name)


class Race(NamedTuple):
    """Our work and, if one can do it at this size, a baseline's.

    `judge` describes the quality of either's result.
    """

    name: str
    ours: Callable
    baseline_name: str = "-"
    baseline: Callable | None = None
    judge: Callable | None = None


def sweep(races, sizes, names=None):
    """Yield a row for each of `races(*size)`, on one thread. `sizes` are by their headings.

    Given `names`, only those races are run.
    """
    rows = {}
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for number, (heading, size) in enumerate(sizes.items()):
            for race in races(*size):
                if names is not None and race.name not in names:
                    continue
                row = rows.setdefault(race.name, {"work": race.name, "beside": race.baseline_name})
                row[heading] = _cell(race, compiles=number == 0)
    for row in rows.values():
        yield dict.fromkeys(["work", "beside", *sizes], "-") | row


def _cell(race, compiles):
    works = [race.ours, race.baseline] if race.baseline else [race.ours]
    # A larger working set has kernels of its own, so ours may compile at any size.
    for work in works if compiles else works[:1]:
        work()
    results, first = zip(*map(timed, works), strict=True)
    ours, *theirs = _seconds(works, first)
    ratios = [f"{float(f'{each / ours:.2g}'):g}x" for each in theirs]
    quality = f" ({' / '.join(map(race.judge, results))})" if race.judge else ""
    return ", ".join([duration(ours), *ratios]) + quality


def _seconds(works, first):
    """Take medians of three turns, or the `first` turn of work that is slow."""
    if sum(first) > _SLOW_SECONDS:
        return first
    calls = [max(1, int(_SAMPLE_SECONDS / seconds)) for seconds in first]
    turns = [list(map(_seconds_a_call, works, calls)) for _ in range(3)]
    return np.median(turns, axis=0)


def _seconds_a_call(work, calls):
    return sum(timed(work)[1] for _ in range(calls)) / calls


def file_races(model):
    """Saving and loading."""
    path = FOLDER / "model"
    return [
        Race("`save`", lambda: leanfit.save(model, path)),
        Race("`load`", lambda: leanfit.load(path)),
    ]


def plot_race(plot, *arguments):
    """A plot drawn to a PNG."""

    def draw():
        plot(*arguments)
        plt.savefig(io.BytesIO(), format="png")
        plt.close("all")

    return Race(f"`plot.{plot.__name__}`", draw)
