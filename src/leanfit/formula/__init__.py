"""Formulas in the manner of R, around any of leanfit's estimators."""

from leanfit._core.schema import Column, Schema
from leanfit.formula.estimator import Formula, estimator_of

__all__ = ["Column", "Formula", "Schema", "estimator_of"]
