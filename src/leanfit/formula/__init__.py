"""Formulas in the manner of R, around any of leanfit's estimators."""

from leanfit.formula.estimator import Formula

__all__ = ["Formula"]
