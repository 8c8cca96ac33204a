"""How far to shrink.

The estimate is (1 - λ)·Π(S) + λ·τI, the posterior mean under δ = ν + 2 and D = ντI. The prior
is worth ν rows beside the sample's m, so λ = ν/(ν + m).
"""

from typing import Any

import numpy as np

from leanfit._core.arrays import Floats
from leanfit._core.options import is_number
from leanfit.symmetry.covariance.spectrum import Spectrum
from leanfit.symmetry.wishart import log_gamma_ratios, prior_exponent

PRIOR_ROWS_GRID = 2 ** np.linspace(0, 20, 41)


def check_shrinkage(shrinkage: Any) -> str | float:
    """Return "auto", "evidence" or a number from 0 to 1."""
    if is_number(shrinkage, 0, 1):
        return float(shrinkage)
    if isinstance(shrinkage, str) and shrinkage in ("auto", "evidence"):
        return shrinkage
    raise ValueError(
        f"shrinkage must be 'auto', 'evidence' or a number from 0 to 1; got {shrinkage!r}."
    )


def prior_rows_for(shrinkage: float, dof: float) -> float:
    """Return the ν that gives the weight λ = `shrinkage`; a lone row counts as one freedom."""
    return (dof or 1) * shrinkage / max(1 - shrinkage, np.finfo(np.float64).eps)


def prior_rows_by_evidence(spectrum: Spectrum) -> float:
    """Return the ν on the grid under which the sample is most probable."""
    return float(PRIOR_ROWS_GRID[log_evidence(spectrum, PRIOR_ROWS_GRID).argmax()])


def log_evidence(spectrum: Spectrum, prior_rows: Floats) -> Floats:
    """Return the log evidence for each ν, up to a term that depends on neither ν nor the data."""
    scatter, dof, target = spectrum.sample
    blocks = spectrum.blocks
    deltas, floors = prior_rows + 2, prior_rows * target
    log_ratios = np.log1p(spectrum.values / floors[:, None])
    total: Floats = -dof * scatter.size / 2 * np.log(floors)
    for span, size, field in zip(
        blocks.spans, blocks.sizes.tolist(), blocks.fields.tolist(), strict=True
    ):
        exponent = prior_exponent(deltas, field, size) / field + dof / 2
        # The gamma constant is symmetric in size and freedoms, so wide data needs few terms.
        swap = dof < size and dof == int(dof)
        gammas = log_gamma_ratios(deltas, field, *((size, int(dof)) if swap else (dof, size)))
        total += gammas.sum(axis=1) - exponent * log_ratios[:, span].sum(axis=1)
    return total
