"""Formulas in the manner of R, around any of leanfit's estimators."""

from leanfit.formula.estimator import Formula, estimator_of

__all__ = ["Formula", "estimator_of"]
