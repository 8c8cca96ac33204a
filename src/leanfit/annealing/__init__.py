"""Feature selection with annealing: the same solvers for every family."""

import lazy_loader

# Lazy, so that the plots of other models can be imported without Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
