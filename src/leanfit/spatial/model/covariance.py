"""The covariance functions of the Gaussian processes, which have variance 1.

Each takes distances and the log of the range. It must give 1 at distance 0, and 0 at infinity.
"""

import math

import numpy as np

from leanfit._core.arrays import Floats


def exponential(distances: Floats, log_range: float) -> Floats:
    """Return ``exp(-distance / range)``."""
    return np.exp(distances * -math.exp(-log_range))


# Model files hold these names.
COVARIANCE_FUNCTIONS = {"exponential": exponential}
