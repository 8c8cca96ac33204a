"""Reading the covariance matrices and sample sizes that the public functions take."""

from typing import Any

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.options import check_flag

# Loose enough for a covariance that was computed in single precision.
_TOLERANCE = 1e-6


def read_samples(S: Any, n: Any, mean_estimated: bool) -> tuple[Floats, Floats, Floats]:
    """Return the covariances as a stack, the sample sizes and the degrees of freedom."""
    covariances = read_matrices("S", S)
    sizes = read_numbers("n", n, len(covariances))
    dofs = sizes - check_flag("mean_estimated", mean_estimated)
    if (dofs <= 0).any():
        raise ValueError(f"n must be above {int(mean_estimated)} for every sample; got {n!r}.")
    return covariances, sizes, dofs


def read_numbers(name: str, value: Any, n_samples: int) -> Floats:
    """Return one finite number for each sample, from a number or a list."""
    numbers = _as_floats(name, value)
    if numbers.shape not in ((), (n_samples,)) or not np.isfinite(numbers).all():
        raise ValueError(
            f"{name} must be a finite number, or a list with one for each of the {n_samples} "
            f"matrices in S; got {value!r}."
        )
    return np.broadcast_to(numbers, n_samples)


def read_matrices(name: str, value: Any) -> Floats:
    """Return a stack of symmetric positive semidefinite matrices, from one or from a list."""
    stack = _as_floats(name, value)
    if stack.ndim not in (2, 3) or stack.shape[-1] != stack.shape[-2] or not stack.size:
        raise ValueError(
            f"{name} must be a square matrix or a list of them; got shape {stack.shape}. "
            "For a table of rows X, pass numpy.cov(X, rowvar=False)."
        )
    if not np.isfinite(stack).all():
        raise ValueError(f"{name} holds NaN or infinity. Drop or fill missing cells first.")
    stack = stack.reshape(-1, *stack.shape[-2:])
    correlations = unit_diagonal(stack)
    if np.abs(correlations - correlations.mT).max() > _TOLERANCE:
        raise ValueError(f"{name} is not symmetric. Pass a covariance matrix.")
    if np.linalg.eigvalsh(correlations).min() < -_TOLERANCE * stack.shape[-1]:
        raise ValueError(f"{name} has a negative eigenvalue. Pass a covariance matrix.")
    return (stack + stack.mT) / 2


def unit_diagonal(matrices: Floats) -> Floats:
    """Rescale symmetric matrices so that tolerances on them do not depend on units."""
    scales = np.sqrt(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1)))
    scales = np.where(scales > 0, scales, 1.0)
    return matrices / scales[..., :, None] / scales[..., None, :]


def _as_floats(name: str, value: Any) -> Floats:
    try:
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, in one shape for all samples.") from error
