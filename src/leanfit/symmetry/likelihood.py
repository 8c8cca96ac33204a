"""The maximised likelihood of a symmetry, and its information criteria."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leanfit.symmetry.blocks import structure_constants
from leanfit.symmetry.permutation import Permutation, PermutationLike, as_permutation
from leanfit.symmetry.projection import project
from leanfit.symmetry.samples import column_labels, read_samples, unit_diagonal


@dataclass(frozen=True)
class Likelihood:
    """How well a symmetry fits.

    Attributes
    ----------
    value : float
        The maximised Gaussian log-likelihood.
    n_parameters : int
        Free parameters in the covariances; means are not counted.
    aic, bic : float
        Information criteria; lower is better. BIC uses the total number of rows.
    """

    value: float
    n_parameters: int
    aic: float
    bic: float


def n0(permutation: Permutation, *, mean_estimated: bool = True) -> int:
    """Return the fewest rows for which the projected covariance is not singular.

    Examples
    --------
    >>> n0(Permutation.from_cycles("(1,2,3)(4,5,6)", size=6))
    3
    """
    return len(permutation.cycles) + bool(mean_estimated)


def log_likelihood(
    S: ArrayLike, n: ArrayLike, permutation: PermutationLike, *, mean_estimated: bool = True
) -> Likelihood:
    """Return the maximised log-likelihood of a symmetry, with its AIC and BIC.

    Parameters
    ----------
    S : array-like of shape (p, p), or a list of them
        Sample covariance, with divisor ``n - 1``, or ``n`` if the mean was known. Several
        samples share the symmetry and each has its own covariance.
    n : int or list of int
        Rows in each sample; at least `n0`.
    permutation : Permutation, cycle text or sequence of int
    mean_estimated : bool, default True
        Whether `S` was centred on the sample's own mean.

    Examples
    --------
    >>> fit = log_likelihood([[1.0, 0.5], [0.5, 1.2]], 30, "(1,2)")
    >>> round(fit.value, 2), fit.n_parameters, round(fit.aic, 2)
    (-81.71, 2, 167.41)
    """
    covariances, sizes, dofs = read_samples(S, n, mean_estimated)
    p = covariances.shape[-1]
    symmetry = as_permutation(permutation, p, column_labels(S))
    needed = n0(symmetry, mean_estimated=mean_estimated)
    projected = np.array([project(covariance, symmetry) for covariance in covariances])
    if sizes.min() < needed or (np.linalg.matrix_rank(unit_diagonal(projected)) < p).any():
        raise ValueError(
            f"The likelihood under {symmetry} has no maximum: that needs n0 = {needed} rows a "
            f"sample (the smallest has {sizes.min():g}) and no collinear columns. "
            "Use log_posterior, which exists for any sample."
        )
    log_dets = np.linalg.slogdet(projected).logabsdet
    value = float(-dofs @ (p * np.log(2 * np.pi) + p + log_dets) / 2)
    count = structure_constants(symmetry).n_parameters * len(covariances)
    bic = count * float(np.log(sizes.sum())) - 2 * value
    return Likelihood(value, count, aic=2 * count - 2 * value, bic=bic)
