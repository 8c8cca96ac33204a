"""Samples and their priors, and how the public functions read them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leanfit._core.arrays import Floats
from leanfit._core.labels import are_positions, as_pandas, have_same_labels, label_order
from leanfit._core.options import check_flag

# Loose enough for a covariance that was computed in single precision.
_TOLERANCE = 1e-6


class PriorAndData(NamedTuple):
    """One sample's scatter U on `dof` degrees of freedom, and its prior's δ and D."""

    scatter: Floats
    dof: float
    delta: float
    prior_scale: float | Floats

    @property
    def posterior_scale(self) -> Floats:
        """D + U."""
        if np.ndim(self.prior_scale):
            return self.scatter + self.prior_scale
        return self.scatter + self.prior_scale * np.eye(len(self.scatter))


def read_samples(S: Any, n: Any, mean_estimated: bool) -> tuple[Floats, Floats, Floats]:
    """Return the covariances as a stack, the sample sizes and the degrees of freedom."""
    covariances = _read_matrices("S", S, column_labels(S))
    sizes = _read_numbers("n", n, len(covariances))
    dofs = sizes - check_flag("mean_estimated", mean_estimated)
    if (dofs <= 0).any():
        raise ValueError(f"n must be above {int(mean_estimated)} for every sample; got {n!r}.")
    return covariances, sizes, dofs


def read_priors_and_data(
    S: Any, n: Any, delta: Any, D: Any, mean_estimated: bool
) -> list[PriorAndData]:
    """Return each sample with its prior, from the arguments of `log_posterior`."""
    covariances, _, dofs = read_samples(S, n, mean_estimated)
    deltas = _read_numbers("delta", delta, len(covariances))
    if (deltas <= 1).any():
        raise ValueError(f"delta must be above 1; got {delta!r}.")
    scales = _read_prior_scales(D, covariances, column_labels(S))
    return list(map(PriorAndData, covariances * dofs[:, None, None], dofs, deltas, scales))


def column_labels(S: Any) -> Any:
    """Return the column labels of a matrix, or of the first in a list that has any."""
    frames = map(as_pandas, S if isinstance(S, list | tuple) else [S])
    labelled = (each.columns for each in frames if isinstance(each, pd.DataFrame))
    return next((labels for labels in labelled if not are_positions(labels)), None)


def in_column_order(name: str, value: Any, labels: Any) -> Any:
    """Put the rows and columns of a labelled matrix, or of each in a list, in one order."""
    if isinstance(value, list | tuple):
        return [in_column_order(name, each, labels) for each in value]
    frame = as_pandas(value)
    if not isinstance(frame, pd.DataFrame) or frame.shape[0] != frame.shape[1]:
        return frame
    if have_same_labels(frame.index, frame.columns):
        frame = frame.iloc[label_order(name, frame.index, frame.columns, "column")]
    order = label_order(name, frame.columns, frame.columns if labels is None else labels, "column")
    return frame.iloc[order, order]


def _read_prior_scales(D: Any, covariances: Floats, labels: Any) -> Floats:
    n_samples, p, _ = covariances.shape
    if D is None:
        variances: Floats = np.trace(covariances, axis1=1, axis2=2) / p
        if not variances.all():
            raise ValueError("S is all zeros, so it gives the prior no scale. Pass D.")
        return variances
    if np.ndim(D) < 2:
        multiples = _read_numbers("D", D, n_samples)
        if (multiples <= 0).any():
            raise ValueError(f"D must be positive; got {D!r}.")
        return multiples
    matrices = _read_matrices("D", D, labels)
    if matrices.shape not in ((1, p, p), covariances.shape):
        raise ValueError(f"D must be {p} x {p}, once or for each sample; got {np.shape(D)}.")
    if (np.linalg.matrix_rank(unit_diagonal(matrices)) < p).any():
        raise ValueError("D is singular. Pass a positive definite matrix.")
    return np.broadcast_to(matrices, covariances.shape)


def _read_numbers(name: str, value: Any, n_samples: int) -> Floats:
    """Return one finite number for each sample, from a number or a list."""
    numbers = _as_floats(name, value)
    if numbers.shape not in ((), (n_samples,)) or not np.isfinite(numbers).all():
        raise ValueError(
            f"{name} must be a finite number, or a list with one for each of the {n_samples} "
            f"matrices in S; got {value!r}."
        )
    return np.broadcast_to(numbers, n_samples)


def _read_matrices(name: str, value: Any, labels: Any) -> Floats:
    """Return a stack of symmetric positive semidefinite matrices, from one or from a list."""
    stack = _as_floats(name, in_column_order(name, value, labels))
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
