"""Polynomial and spline bases. Each keeps in `memory` what it learns from the training rows."""

from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Floats
from leanfit._core.options import check_count

_MOST_COLUMNS = 100


def polynomials(
    values: Any, degree: int = 1, raw: bool = False, *, memory: dict[str, Any]
) -> pd.DataFrame:
    """Return powers, or polynomials that are orthonormal on the training rows, as R's `poly`."""
    _check_size("degree", degree)
    x = values.to_numpy(float)
    if raw:
        memory["raw"] = True
        return pd.DataFrame(np.column_stack([x**k for k in range(1, degree + 1)]), values.index)
    centres, squares = memory.setdefault("centres", []), memory.setdefault("squared_norms", [])
    monic, known = [np.ones(len(x))], ~np.isnan(x)
    for k in range(degree + 1):
        if len(squares) == k:
            squares.append(np.sum(monic[k][known] ** 2))
        if k == degree:
            break
        if len(centres) == k:
            centres.append(np.sum((x * monic[k] ** 2)[known]) / squares[k])
        # The three-term recurrence of orthogonal polynomials.
        previous = squares[k] / squares[k - 1] * monic[k - 1] if k else 0
        monic.append((x - centres[k]) * monic[k] - previous)
    return pd.DataFrame((np.column_stack(monic) / np.sqrt(squares))[:, 1:], values.index)


def splines(values: Any, df: int = 3, degree: int = 3, *, memory: dict[str, Any]) -> pd.DataFrame:
    """Return B-splines with knots at quantiles, as R's `bs`. The outer pieces extend outwards."""
    _check_size("df", df)
    if df < check_count("degree", degree, minimum=0):
        raise ValueError(f"df must be at least the degree, {degree}")
    x = values.to_numpy(float)
    if "knots" not in memory:
        quantiles = np.nanquantile(x, np.linspace(0, 1, df - degree + 2))
        memory["knots"] = np.pad(quantiles, degree, mode="edge").tolist()
    return pd.DataFrame(_cox_de_boor(x, np.array(memory["knots"]), degree)[1:].T, values.index)


def _cox_de_boor(x: Floats, knots: Floats, degree: int) -> Floats:
    """Return one row for each B-spline. Unlike SciPy, it takes knots that repeat a boundary."""
    pieces = (knots.searchsorted(x, side="right") - 1).clip(degree, len(knots) - degree - 2)
    basis = (pieces == np.arange(len(knots) - 1)[:, None]) * 1.0
    for order in range(1, degree + 1):
        starts, widths = knots[:-order, None], (knots[order:] - knots[:-order])[:, None]
        shares = (x - starts) / np.where(widths > 0, widths, np.inf)
        basis = shares[:-1] * basis[:-1] + (1 - shares[1:]) * basis[1:]
    return basis


def _check_size(name: str, value: int) -> None:
    if check_count(name, value) > _MOST_COLUMNS:
        raise ValueError(f"{name} is {value}, and the limit is {_MOST_COLUMNS}")
