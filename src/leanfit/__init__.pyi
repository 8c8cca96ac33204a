from . import datasets as datasets
from . import plot as plot
from . import symmetry as symmetry
from .discriminant import LDA as LDA
from .discriminant import QDA as QDA
from .discriminant import GipsLDA as GipsLDA
from .discriminant import GipsMultQDA as GipsMultQDA
from .discriminant import GipsQDA as GipsQDA
from .symmetry import GipsCovariance as GipsCovariance

__version__: str
