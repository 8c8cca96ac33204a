"""Covariance matrices that a permutation of the columns leaves unchanged."""

from typing import Any

import lazy_loader

import leanfit

# Lazy, so that LDA and QDA can use the blocks of a matrix without importing Numba.
_getattr, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [*_names, "GipsCovariance"]


def __getattr__(name: str) -> Any:
    # The estimator is built on this package, and users look for it here too.
    return leanfit.GipsCovariance if name == "GipsCovariance" else _getattr(name)


def __dir__() -> list[str]:
    return __all__
