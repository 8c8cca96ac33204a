"""The published annealing schedule."""

import numpy as np

from leanfit._core.arrays import Ints
from leanfit._core.options import check_count, check_non_negative

N_ITER = 500
MU = 300.0


def schedule(n_features: int, k: int, n_iter: int = N_ITER, mu: float = MU) -> Ints:
    """Return how many features the gradient solver keeps after each of its iterations.

    After iteration e that is ``k + (n_features - k) * max(0, (n_iter - 2e) / (2e·mu + n_iter))``,
    rounded down. It reaches k half-way, and sooner the larger `mu` is.

    Examples
    --------
    >>> schedule(1000, 10, n_iter=8, mu=1)
    array([604, 340, 151,  10,  10,  10,  10,  10])
    """
    k = check_count("k", k, minimum=0)
    surplus = check_count("n_features", n_features, minimum=k) - k
    doubled = 2 * np.arange(1, check_count("n_iter", n_iter) + 1)
    remaining = surplus * np.maximum(n_iter - doubled, 0)
    return k + (remaining // (doubled * check_non_negative("mu", mu) + n_iter)).astype(int)
