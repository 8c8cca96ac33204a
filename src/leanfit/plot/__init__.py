"""Plots of fitted models. Each takes an optional `ax` and returns Matplotlib axes."""

from leanfit.plot.biplots import biplot
from leanfit.plot.coordinates import discriminants, pairs
from leanfit.plot.regions import boundaries
from leanfit.plot.symmetries import covariance, permutations

__all__ = ["biplot", "boundaries", "covariance", "discriminants", "pairs", "permutations"]
