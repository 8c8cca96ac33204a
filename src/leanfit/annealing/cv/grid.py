"""The ridges and sizes that cross-validation tries."""

from dataclasses import replace
from typing import Any

import numpy as np

from leanfit._core.options import check_non_negative
from leanfit.annealing.fitting import largest_size
from leanfit.annealing.searching import most_plausible
from leanfit.annealing.solvers.objective import Problem
from leanfit.annealing.solvers.thresholding import ROWS_PER_FEATURE, is_strong

# Shares of the loss's mean curvature. A finer or wider grid predicted real data no better.
_RELATIVE_RIDGES = (10, 1, 0.1, 0)
_EVERY_SIZE = (100, 80, 63, 50, 40, 32, 25, 20, 16, 13, *range(10, 0, -1))
_DOUBLING_SIZES = (500, 250, 125, 63, 32, 16, 8, 4, 2, 1)
# So few sizes cost less than finding the most plausible.
_FEW = 6
# No default size is so large that its terms could have more columns.
_MOST_COLUMNS = 1000


def ridges_to_try(given: Any, problem: Problem) -> list[float]:
    """Return the `given` ridges, or else the estimator's own or the default ones, largest first."""
    if given is None and problem.ridge:
        return [problem.ridge]
    if given is None:
        unit = problem.family.loss_scale / replace(problem, ridge=1).relative_ridge
        # Rounding makes the ridge of balanced classes 0.125, and not 0.12499999999999997.
        return [float(f"{share * unit:.12g}") for share in _RELATIVE_RIDGES]
    ridges = [given] if np.ndim(given) == 0 else list(given)
    if not ridges:
        raise ValueError("ridge is empty. List at least one value, or leave it out.")
    return sorted({check_non_negative("ridge", each) for each in ridges}, reverse=True)


def default_sizes(problem: Problem, ridges: list[float]) -> dict[float, list[int]]:
    """Return each ridge's decreasing sizes, down to the included features alone."""
    n_included = problem.n_fixed_terms - problem.has_intercept
    scale = problem.family.loss_scale
    are_strong = [is_strong(replace(problem, ridge=ridge / scale)) for ridge in ridges]
    most = int(len(problem.design.rows) / (ROWS_PER_FEATURE * problem.mean_width))
    if any(are_strong) and not all(are_strong) and problem.n_candidates > _EVERY_SIZE[0]:
        most = _worth_searching(problem, min(most, _identifiable(problem)), n_included)
    grid, limit = {}, max(1, largest_size(problem, _MOST_COLUMNS))
    for ridge, strong in zip(ridges, are_strong, strict=True):
        extras = _extra_sizes(problem.n_candidates, bool(ridge), strong, max(1, most))
        grid[ridge] = [n_included + extra for extra in extras if extra <= limit]
    return grid


def _extra_sizes(n_candidates: int, has_ridge: bool, strong: bool, most_searched: int) -> list[int]:
    """Try every size that a search can tell apart, and under a ridge go on by doubling."""
    if strong:
        most_searched = 0 if n_candidates > _EVERY_SIZE[0] else n_candidates
    sizes = {0, *(min(size, most_searched) for size in _EVERY_SIZE)}
    if has_ridge:
        sizes |= {size for size in _DOUBLING_SIZES if size > max(sizes)}
    return sorted({min(size, n_candidates) for size in sizes}, reverse=True)


def _worth_searching(problem: Problem, most: int, n_included: int) -> int:
    """Stop at about twice the most plausible size. Beyond it, the strong ridges predict better."""
    if most <= _FEW:
        return most
    ks = [n_included + extra for extra in _extra_sizes(problem.n_candidates, False, False, most)]
    wanted = 2 * (most_plausible(problem, ks[:-1]) - n_included) + 2
    return min([most, *(size for size in _EVERY_SIZE if size >= wanted)])


def _identifiable(problem: Problem) -> int:
    """Return the most features that the rows can identify: each takes about log p of them.

    A feature has a further coefficient for each class, but further responses bring their own data.
    A term takes another row for each further column.
    """
    n_further: float = 0 if problem.family.is_quadratic else len(problem.family.offset) - 1
    n_further += (n_further + 1) * (problem.mean_width - 1) / ROWS_PER_FEATURE
    return int(problem.n_rows / (np.log(len(problem.screening)) + ROWS_PER_FEATURE * n_further))
