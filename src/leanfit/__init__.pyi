from . import annealing as annealing
from . import datasets as datasets
from . import export as export
from . import plot as plot
from . import spatial as spatial
from . import symmetry as symmetry
from .annealing import FSACV as FSACV
from .annealing import FSAClassifier as FSAClassifier
from .annealing import FSACox as FSACox
from .annealing import FSARegressor as FSARegressor
from .annealing import fsa_path as fsa_path
from .comparison import compare as compare
from .covariance import GipsCovariance as GipsCovariance
from .discriminant import LDA as LDA
from .discriminant import QDA as QDA
from .discriminant import GipsLDA as GipsLDA
from .discriminant import GipsMultQDA as GipsMultQDA
from .discriminant import GipsQDA as GipsQDA
from .formula import Formula as Formula
from .resampling import stability as stability
from .spatial import SpatialIFA as SpatialIFA
from .storage import load as load
from .storage import save as save

__version__: str
