"""Covariance matrices that a permutation of the columns leaves unchanged."""

import lazy_loader

# Lazy, so that LDA and QDA can use the covariance estimate without importing Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
