from .estimator import SpatialIFA as SpatialIFA
from .grids import buffered_hull as buffered_hull
from .grids import make_grid as make_grid
from .priors import LKJ as LKJ
from .priors import LogNormal as LogNormal
from .priors import Normal as Normal
from .priors import Priors as Priors
from .report import PosteriorSummary as PosteriorSummary
