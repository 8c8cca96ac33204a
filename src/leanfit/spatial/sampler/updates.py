"""The Markov chain updates that the moves are built from."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from leanfit._core.arrays import Floats

_SLICE_WIDTH = 2.0


def metropolis(log_ratio: float, rng: Generator) -> bool:
    """Accept with probability ``min(1, exp(log_ratio))``."""
    return log_ratio > -rng.standard_exponential()


def slice_sample(
    log_density: Callable[[float], float], rng: Generator, width: float = _SLICE_WIDTH
) -> float:
    """Make one slice-sampling update from 0, with shrinkage and no stepping out (Neal, 2003)."""
    level = log_density(0.0) - rng.standard_exponential()
    low = -width * rng.random()
    high = low + width
    while log_density(x := rng.uniform(low, high)) < level:
        low, high = (x, high) if x < 0 else (low, x)
    return x


def draw_normal(precision: Floats, gradient: Floats, rng: Generator) -> Floats:
    """Draw from the normal whose log density has this curvature, and this gradient at 0."""
    noise = np.linalg.cholesky(precision) @ rng.standard_normal(len(gradient))
    return np.linalg.solve(precision, gradient + noise)
