"""Cross-validating several classifiers, or survival models, on the same folds."""

from leanfit.comparison.validation import compare

__all__ = ["compare"]
