"""Special functions in single precision, for kernels. Their relative error is under 1e-6.

They use only arithmetic, so a loop that calls them compiles to vector instructions. A call to the
C library, or a look-up in a table, would handle one value at a time.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from leanfit._core.arrays import Floats
from leanfit._core.compile import step

# Numba would compute in double precision with a plain Python constant.
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
_LOG2_E, _LOG_2 = np.float32(np.log2(np.e)), np.float32(np.log(2))
# Products of smaller values could be subnormal, which is slow.
_LOWEST_POWER = np.float32(-60)
_EXPONENT_BIAS, _MANTISSA_BITS = 127, 23
_BIAS, _EXPONENT_UNIT = np.float32(_EXPONENT_BIAS), np.float32(2**_MANTISSA_BITS)
_TAIL_SCALE = np.float32(3)


@step
def exp(x: np.float32) -> np.float32:
    """Return the exponential of x ≤ 0, but no less than 1e-18."""
    power = x * _LOG2_E
    power = power if power > _LOWEST_POWER else _LOWEST_POWER
    whole = np.floor(power)
    scale = np.int32((whole + _BIAS) * _EXPONENT_UNIT).view(np.float32)
    return np.float32(scale * _polynomial(_EXP2, power - whole))


@step
def log(x: np.float32) -> np.float32:
    """Return the logarithm of x > 0. Near x = 1 the error is absolute."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32((bits >> _MANTISSA_BITS) - _EXPONENT_BIAS)
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)
    excess = mantissa - ONE
    return np.float32(np.float32(exponent) * _LOG_2 + excess * _polynomial(_LOG1P, excess))


@step
def scaled_tail(x: np.float32) -> np.float32:
    """Return ``Φ(-x) * exp(x² / 2)`` for x ≥ 0."""
    t = _TAIL_SCALE / (_TAIL_SCALE + x)
    return t * _polynomial(_TAIL, t)


@step
def _polynomial(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    """Evaluate by Horner's rule. A tuple's length is known to the compiler, which unrolls this."""
    value = coefficients[0]
    for i in range(1, len(coefficients)):
        value = value * x + coefficients[i]
    return value


def _interpolate(function: Callable[[Floats], Floats], degree: int) -> tuple[np.float32, ...]:
    """Return the Chebyshev interpolant on [0, 1], as coefficients from the highest power down."""
    series = Chebyshev.interpolate(function, degree, domain=[0, 1])
    return tuple(series.convert(kind=Polynomial).coef[::-1].astype(np.float32))


_EXP2 = _interpolate(np.exp2, 5)
_LOG1P = _interpolate(lambda x: np.log1p(x) / x, 8)
_TAIL = _interpolate(lambda t: erfcx(_TAIL_SCALE * (1 / t - 1) / np.sqrt(2)) / (2 * t), 9)
