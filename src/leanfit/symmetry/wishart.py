"""What one block adds to the log evidence under the conjugate prior.

The prior on an invariant precision Ω is proportional to det(Ω)^((δ - 2)/2) exp(-tr(DΩ)/2).
With scatter U on m degrees of freedom, a block of size r adds, with d = 1 if it is real
and d = 2 if it is complex,

    a·logdet D - (a + d·m/2)·logdet(D + U) + constant.
"""

import numpy as np
from scipy.special import gammaln

from leanfit._core.arrays import Floats, Ints


def gamma_shape(delta: float | Floats, d: int | Ints) -> Floats:
    """Return the prior's gamma shape in a 1 x 1 block: δ/2 if real, δ - 1 if complex."""
    return np.multiply(d, delta / 2) - (d - 1)


def prior_exponent(delta: float | Floats, d: int | Ints, r: int | Ints) -> Floats:
    """Return the exponent a of a block's prior determinant."""
    return gamma_shape(delta, d) + d * (r - 1) / 2


def log_gamma_ratios(delta: float | Floats, d: int, dof: float, r: int) -> Floats:
    """Return, on the last axis, the terms whose partial sums are blocks' gamma constants."""
    shapes = gamma_shape(delta, d)[..., None] + np.arange(r) * (d / 2)
    return gammaln(shapes + d * dof / 2) - gammaln(shapes)
