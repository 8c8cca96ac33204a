"""Cross-validating several classifiers on the same folds."""

from leanfit.comparison.validation import compare

__all__ = ["compare"]
