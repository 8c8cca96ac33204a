"""Users' text on a plot: short, distinct, literal, and out of each other's way."""

import operator
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from scipy.optimize import isotonic_regression

from leanfit._core.arrays import Floats

POINTS = 8
_LINE_SPACING = 1.5
_WIDEST_MARGIN = 0.35


def literal(text: object, longest: int = 32) -> str:
    """Shorten a user's text, and keep Matplotlib from reading it as mathematics."""
    return literals([text], longest)[0]


def literals(texts: Iterable[object], longest: int = 32) -> list[str]:
    """Shorten several texts so that they still differ."""
    plain = list(map(str, texts))
    labels = [_without_middle(text, longest) for text in plain]
    if len(set(labels)) < len(set(plain)):
        forks = _forks(plain)
        labels = [_around(text, forks[text], longest) for text in plain]
    counts = Counter(labels)
    numbered = (f"{each} #{at}" if counts[each] > 1 else each for at, each in enumerate(labels))
    return [label.replace("$", r"\$") for label in numbered]


def margin_for(ax: Axes, labels: Iterable[str]) -> float:
    """Return the share of the axes' width that the widest of `labels` needs."""
    figure: Any = ax.figure
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
    texts = [Text(text=label, fontsize=POINTS, figure=figure) for label in labels]
    widest = max((text.get_window_extent().width for text in texts), default=0)
    return min(_WIDEST_MARGIN, 1.1 * widest / ax.get_window_extent().width)


def spread_out(ax: Axes, wanted: Floats) -> Floats:
    """Return the heights nearest to those `wanted` at which labels fit in `ax` and do not touch."""
    if not len(wanted):
        return wanted
    low, high = ax.get_ylim()
    line = _LINE_SPACING * POINTS * ax.figure.dpi / 72 / ax.get_window_extent().height
    gap = (high - low) * min(line, 1 / len(wanted))
    order, steps = wanted.argsort(), gap * np.arange(len(wanted))
    floors = isotonic_regression(wanted[order] - steps).x
    return (floors.clip(low + gap / 2, high - gap / 2 - steps[-1]) + steps)[order.argsort()]


def _without_middle(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def _forks(texts: list[str]) -> dict[str, int]:
    """Return where each text departs from the one most like it."""
    forks = dict.fromkeys(texts, 0)
    for pair in pairwise(sorted(forks)):
        shared = sum(takewhile(bool, map(operator.eq, *pair)))
        forks.update({text: max(forks[text], shared) for text in pair})
    return forks


def _around(text: str, fork: int, longest: int) -> str:
    start = max(0, min(fork - longest // 2, len(text) - longest))
    end = start + longest
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
