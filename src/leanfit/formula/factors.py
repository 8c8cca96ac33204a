"""The functions of a formula that make categories."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Floats
from leanfit._core.errors import listed, quoted
from leanfit._core.options import check_count, check_flag
from leanfit.formula.levels import MISSING, find_levels
from leanfit.formula.values import (
    Values,
    as_factor,
    as_numbers,
    check_defined,
    factor,
    factorized,
    first_row,
    recoded,
)

_MOST_INTERVALS = 1000


def categories(x: Values, levels: list[Any] | None = None) -> pd.Categorical:
    """Return a column as categories, in the order of `levels` if they are given."""
    if levels is None:
        return as_factor(x)
    if not isinstance(levels, list) or len(set(levels)) < len(levels):
        raise ValueError('levels must list each level once, as in levels=c("low", "high")')
    codes, labels = factorized(x)
    levels = list(dict.fromkeys([*levels, MISSING]))
    positions = find_levels(labels, levels, str(x.name))
    if (unlisted := np.isin(codes, np.flatnonzero(positions < 0))).any():
        raise ValueError(
            f"its levels lack {listed(x[unlisted].unique())}, {first_row(x, unlisted)}"
        )
    return factor(recoded(codes, positions), levels)


def relevel(x: Values, ref: Any, *, memory: dict[str, Any]) -> pd.Categorical:
    """Return categories whose first level, the reference, is `ref`."""
    if isinstance(ref, list | pd.Series):
        raise ValueError('ref must be one level, with quotes around text, as in ref="a"')
    values = as_factor(x).remove_unused_categories()
    levels = values.categories.tolist()
    if not memory:
        [at] = find_levels([ref], levels, str(x.name))
        if at < 0:
            raise ValueError(
                f"the training rows have no level {quoted(ref)}, only {listed(levels)}"
            )
        memory["reference"] = levels[at]
    order = sorted(range(len(levels)), key=lambda at: levels[at] != memory["reference"])
    return factor(recoded(values.codes, np.argsort(order)), [levels[at] for at in order])


def cut(
    x: Values,
    breaks: Any,
    labels: list[Any] | None = None,
    *,
    right: bool = True,
    include_lowest: bool = False,
    memory: dict[str, Any],
) -> pd.Categorical:
    """Return the interval of each number, given the breaks or a count of equal intervals."""
    numbers = as_numbers(x)
    check_defined(x, ~np.isnan(numbers))
    if not memory:
        memory["breaks"] = _given(breaks) if isinstance(breaks, list) else _equal(numbers, breaks)
    edges = np.array(memory["breaks"])
    closed = check_flag("right", right)
    codes = edges[1:-1].searchsorted(numbers, side="left" if closed else "right")
    outside = (numbers < edges[0]) | (numbers > edges[-1])
    if not check_flag("include.lowest", include_lowest):
        outside |= numbers == edges[0 if closed else -1]
    if outside.any():
        raise ValueError(
            f"none of its intervals holds {listed(np.unique(numbers[outside]))}, "
            f"{first_row(x, outside)}. Widen the breaks, which may be -Inf and Inf, or for a value "
            "on the outer break set include.lowest=TRUE"
        )
    if labels is None:
        return factor(codes, _interval_names(edges, closed, include_lowest))
    if not isinstance(labels, list) or not len(labels) == len(set(labels)) == len(edges) - 1:
        raise ValueError(f"labels must list {len(edges) - 1} different names")
    return factor(codes, labels)


def with_missing_level(x: Values) -> pd.Categorical:
    """Return categories in which the missing values are the last level."""
    values = as_factor(x)
    levels = list(dict.fromkeys([*values.categories, MISSING]))
    return factor(
        np.where(values.codes < 0, levels.index(MISSING), values.codes.astype(int)), levels
    )


def _given(breaks: list[Any]) -> list[float]:
    edges = np.unique(as_numbers(pd.Series(breaks)))
    if len(edges) < max(len(breaks), 2):
        raise ValueError("breaks must be two or more different numbers")
    return edges.tolist()


def _equal(numbers: Floats, count: Any) -> list[float]:
    """Cut the training range equally. The outer intervals are open, to hold any new row."""
    if check_count("breaks", count, minimum=2) > _MOST_INTERVALS:
        raise ValueError(f"breaks is {count}, and the limit is {_MOST_INTERVALS}")
    if not 0 < np.ptp(numbers) < np.inf:
        raise ValueError("the training rows have no finite range to cut. List the breaks")
    inner = np.linspace(numbers.min(), numbers.max(), count + 1)[1:-1]
    return [-np.inf, *inner.tolist(), np.inf]


def _interval_names(edges: Floats, closed_right: bool, include_lowest: bool) -> list[str]:
    for digits in 6, 17:
        ends = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(ends)) == len(ends):
            break
    names = [
        f"({low},{high}]" if closed_right else f"[{low},{high})" for low, high in pairwise(ends)
    ]
    if include_lowest:
        at = 0 if closed_right else -1
        names[at] = f"[{names[at][1:-1]}]"
    return names
