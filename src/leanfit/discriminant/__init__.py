"""Five discriminant classifiers: one algorithm, in which only the covariance estimate varies."""

from leanfit.discriminant.gips import GipsLDA, GipsMultQDA, GipsQDA
from leanfit.discriminant.lda import LDA
from leanfit.discriminant.qda import QDA

__all__ = ["LDA", "QDA", "GipsLDA", "GipsMultQDA", "GipsQDA"]
