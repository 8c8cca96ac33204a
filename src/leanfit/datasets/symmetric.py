"""Simulated classes whose covariances have a planted symmetry."""

from dataclasses import dataclass

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit._core.options import Seed, check_count, check_flag, check_non_negative, make_generator
from leanfit.symmetry.permutation import Permutation, PermutationLike, as_permutation, ring_image
from leanfit.symmetry.projection import project

# Independent noise, as a share of the mean variance, keeps the covariances well conditioned.
_NOISE = 0.1


@dataclass(frozen=True, eq=False)
class SymmetricData:
    """Simulated rows and the truth behind them.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
        Classes 0, 1, ... in rotation, so that any number of leading rows is balanced.
    permutation : Permutation
    means : ndarray of shape (n_classes, n_features)
    covariances : ndarray of shape (n_classes, n_features, n_features)
    """

    X: Floats
    y: Ints
    permutation: Permutation
    means: Floats
    covariances: Floats


def make_symmetric(
    n_samples: int = 100,
    n_features: int = 8,
    *,
    n_classes: int = 2,
    permutation: PermutationLike | None = None,
    shared_covariance: bool = False,
    separation: float = 2.0,
    random_state: Seed = 0,
) -> SymmetricData:
    """Draw Gaussian classes whose random covariances are unchanged by a permutation.

    Parameters
    ----------
    n_samples : int, default 100
        Rows in all.
    n_features : int, default 8
    n_classes : int, default 2
    permutation : Permutation, cycle text or sequence of int, optional
        The symmetry. The default is one cycle through all the columns in random order.
    shared_covariance : bool, default False
        Give all classes the same covariance. Either way the mean variance is 1.
    separation : float, default 2.0
        The typical Euclidean distance between two class means.
    random_state : int, Generator or None, default 0

    Examples
    --------
    >>> data = make_symmetric(60, 4, permutation="(1,2)(3,4)")
    >>> np.allclose(project(data.covariances[0], data.permutation), data.covariances[0])
    True
    """
    size, n_classes = check_count("n_features", n_features), check_count("n_classes", n_classes)
    y = np.arange(check_count("n_samples", n_samples)) % n_classes
    rng = make_generator(random_state)
    if permutation is None:
        permutation = ring_image(rng.permutation(size))
    symmetry = as_permutation(permutation, size)
    n_distinct = 1 if check_flag("shared_covariance", shared_covariance) else n_classes
    distinct = [_random_covariance(symmetry, rng) for _ in range(n_distinct)]
    covariances = np.array(distinct * (n_classes // n_distinct))
    spread = check_non_negative("separation", separation) / np.sqrt(2 * size)
    means = spread * rng.standard_normal((n_classes, size))
    X = rng.standard_normal((len(y), size))
    for k, covariance in enumerate(covariances):
        X[y == k] = means[k] + X[y == k] @ np.linalg.cholesky(covariance).T
    return SymmetricData(X, y, symmetry, means, covariances)


def _random_covariance(symmetry: Permutation, rng: np.random.Generator) -> Floats:
    """Square an invariant matrix: projecting a covariance instead would average its shape away."""
    size = symmetry.size
    root = project(rng.standard_normal((size, size)), symmetry)
    # Means over long orbits are small, so each entry is scaled back to unit variance.
    lengths = np.empty(size, dtype=np.int64)
    for cycle in symmetry.cycles:
        lengths[cycle] = len(cycle)
    root *= np.sqrt(np.lcm.outer(lengths, lengths))
    signal = root @ root.T
    return (1 - _NOISE) * signal * size / np.trace(signal) + _NOISE * np.eye(size)
