"""Plots of fitted models. Each takes an optional `ax` and returns Matplotlib axes."""

from leanfit.plot.biplots import biplot
from leanfit.plot.calibration import reliability
from leanfit.plot.coordinates import discriminants, pairs
from leanfit.plot.curves import losses, schedule
from leanfit.plot.effects import effects
from leanfit.plot.forest import forest
from leanfit.plot.frequencies import stability
from leanfit.plot.items import information, item_curves, loadings
from leanfit.plot.maps import factor_map
from leanfit.plot.posteriors import density, interval, overview, trace
from leanfit.plot.regions import boundaries
from leanfit.plot.selection import annealing_trace, cv, path
from leanfit.plot.survival import survival
from leanfit.plot.symmetries import covariance, permutations

__all__ = [
    "annealing_trace",
    "biplot",
    "boundaries",
    "covariance",
    "cv",
    "density",
    "discriminants",
    "effects",
    "factor_map",
    "forest",
    "information",
    "interval",
    "item_curves",
    "loadings",
    "losses",
    "overview",
    "pairs",
    "path",
    "permutations",
    "reliability",
    "schedule",
    "stability",
    "survival",
    "trace",
]
