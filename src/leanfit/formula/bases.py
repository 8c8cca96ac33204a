"""Polynomial and spline bases. Each keeps in `memory` what it learns from the training rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline

from leanfit._core.arrays import Floats
from leanfit._core.options import check_count, check_flag
from leanfit.formula.values import Values, as_finite_numbers

_MOST_COLUMNS = 100
_CUBIC = 3


def polynomials(x: Values, degree: int = 1, raw: bool = False, *, memory: dict[str, Any]) -> Floats:
    """Return powers, or polynomials that are orthonormal on the training rows, as R's `poly`."""
    _check_size("degree", degree)
    numbers = as_finite_numbers(x)
    if check_flag("raw", raw):
        memory["raw"] = True
        return np.column_stack([numbers**k for k in range(1, degree + 1)])
    if not memory and (count := len(np.unique(numbers))) <= degree:
        raise ValueError(
            f"the degree must be less than the number of different values, and {x.name} has "
            f"{count} in the training rows. Lower it, or write C({x.name})"
        )
    centres, squares = memory.setdefault("centres", []), memory.setdefault("squared_norms", [])
    monic = [np.ones(len(numbers))]
    for k in range(degree + 1):
        if len(squares) == k:
            squares.append(np.sum(monic[k] ** 2))
        if k == degree:
            break
        if len(centres) == k:
            centres.append(np.sum(numbers * monic[k] ** 2) / squares[k])
        # The three-term recurrence of orthogonal polynomials.
        previous = squares[k] / squares[k - 1] * monic[k - 1] if k else 0
        monic.append((numbers - centres[k]) * monic[k] - previous)
    return (np.column_stack(monic) / np.sqrt(squares))[:, 1:]


def b_splines(
    x: Values,
    df: int | None = None,
    degree: int = _CUBIC,
    *,
    knots: Any = None,
    Boundary_knots: Any = None,
    memory: dict[str, Any],
) -> Floats:
    """Return B-splines, as R's `bs`, but constant beyond the boundary knots."""
    numbers = as_finite_numbers(x)
    if check_count("degree", degree, minimum=0) > _MOST_COLUMNS:
        raise ValueError(f"degree is {degree}, and the limit is {_MOST_COLUMNS}")
    if not memory:
        breaks = _breaks(numbers, df, degree, knots, Boundary_knots)
        memory["knots"] = np.pad(breaks, degree, mode="edge").tolist()
        memory["limits"] = breaks[[0, -1]].tolist()
    return _cox_de_boor(numbers.clip(*memory["limits"]), np.array(memory["knots"]), degree)[1:].T


def natural_splines(
    x: Values,
    df: int | None = None,
    *,
    knots: Any = None,
    Boundary_knots: Any = None,
    memory: dict[str, Any],
) -> Floats:
    """Return natural cubic splines, which are linear beyond the boundary knots, as R's `ns`."""
    numbers = as_finite_numbers(x)
    if not memory:
        padded = np.pad(_breaks(numbers, df, 1, knots, Boundary_knots), _CUBIC, mode="edge")
        memory["knots"], memory["coefficients"] = padded.tolist(), _natural_coefficients(padded)
    splines = BSpline(memory["knots"], memory["coefficients"], _CUBIC)
    inside = numbers.clip(memory["knots"][0], memory["knots"][-1])
    return splines(inside) + (numbers - inside)[:, None] * splines(inside, nu=1)


def _natural_coefficients(knots: Floats) -> Floats:
    """Combine all B-splines but the first into those without curvature at either boundary."""
    but_first = np.eye(len(knots) - _CUBIC - 1)[:, 1:]
    curvatures = BSpline(knots, but_first, _CUBIC)(knots[[0, -1]], nu=2)
    return but_first @ np.linalg.qr(curvatures.T, mode="complete").Q[:, 2:]


def _breaks(numbers: Floats, df: Any, least_df: int, knots: Any, boundary: Any) -> Floats:
    """Return the distinct knots from boundary to boundary. `df` puts the inner at quantiles."""
    ends = np.array([numbers.min(), numbers.max()]) if boundary is None else _listed(boundary)
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError("it needs two different boundary knots, or training rows that vary")
    if knots is not None:
        if df is not None:
            raise ValueError("df and knots both set the knots. Leave one out")
        inner = _listed(knots)
        if not ((ends[0] < inner) & (inner < ends[1])).all():
            raise ValueError(f"its knots must lie between {ends[0]:g} and {ends[1]:g}")
        return np.sort([*ends, *inner])
    df = least_df if df is None else df
    _check_size("df", df, max(least_df, 1))
    inside = numbers[(ends[0] <= numbers) & (numbers <= ends[1])]
    shares = np.linspace(0, 1, df - least_df + 2)[1:-1]
    return np.unique([*ends, *np.quantile(inside if len(inside) else ends, shares)])


def _listed(knots: Any) -> Floats:
    if isinstance(knots, pd.Series):
        raise ValueError("knots must be numbers, as in c(10, 20)")
    return as_finite_numbers(pd.Series(knots, name="A knot"))


def _cox_de_boor(x: Floats, knots: Floats, degree: int) -> Floats:
    """Return one row for each B-spline. Unlike SciPy, it takes knots that repeat a boundary."""
    pieces = (knots.searchsorted(x, side="right") - 1).clip(degree, len(knots) - degree - 2)
    basis = (pieces == np.arange(len(knots) - 1)[:, None]) * 1.0
    for order in range(1, degree + 1):
        starts, widths = knots[:-order, None], (knots[order:] - knots[:-order])[:, None]
        shares = (x - starts) / np.where(widths > 0, widths, np.inf)
        basis = shares[:-1] * basis[:-1] + (1 - shares[1:]) * basis[1:]
    return basis


def _check_size(name: str, value: int, minimum: int = 1) -> None:
    if check_count(name, value, minimum) > _MOST_COLUMNS:
        raise ValueError(f"{name} is {value}, and the limit is {_MOST_COLUMNS}")
