from .data.regions import buffered_hull as buffered_hull
from .data.regions import make_grid as make_grid
from .estimator import SpatialIFA as SpatialIFA
from .model.priors import LKJ as LKJ
from .model.priors import LogNormal as LogNormal
from .model.priors import Normal as Normal
from .model.priors import Priors as Priors
from .results.summary import PosteriorSummary as PosteriorSummary
