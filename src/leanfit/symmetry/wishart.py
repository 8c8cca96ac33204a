"""What one block adds to the log evidence under the conjugate prior.

The prior on an invariant precision Ω is proportional to det(Ω)^((δ - 2)/2) exp(-tr(DΩ)/2).
With scatter U on m degrees of freedom, a block of size r over a field of dimension d adds

    a·logdet D - (a + d·m/2)·logdet(D + U) + constant.
"""

import numpy as np
from scipy.special import gammaln

from leanfit._core.arrays import Floats, Ints


def gamma_shape(delta: float | Floats, field: int | Ints) -> Floats:
    """Return the prior's gamma shape in a 1 x 1 block: δ/2 if real, δ - 1 if complex."""
    return np.multiply(field, delta / 2) - (field - 1)


def prior_exponent(delta: float | Floats, field: int | Ints, size: int | Ints) -> Floats:
    """Return the exponent a of a block's prior determinant."""
    return gamma_shape(delta, field) + field * (size - 1) / 2


def log_gamma_ratios(delta: float | Floats, field: int, dof: float, size: int) -> Floats:
    """Return, on the last axis, the terms whose first r add up to a block's gamma constant."""
    shapes = gamma_shape(delta, field)[..., None] + np.arange(size) * (field / 2)
    return gammaln(shapes + field * dof / 2) - gammaln(shapes)
