"""Covariance estimates: scaled, projected on a symmetry, shrunk and factorised."""

import lazy_loader

# Lazy, so that LDA and QDA do not import scikit-learn's covariance estimators.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
