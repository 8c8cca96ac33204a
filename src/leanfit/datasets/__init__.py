"""Real data sets with their credits, and simulated ones with their truth."""

from leanfit.datasets.real import load_colon, load_house_votes, load_landsat, load_senate
from leanfit.datasets.sparse import SparseData, make_sparse
from leanfit.datasets.survey import SurveyData, make_survey
from leanfit.datasets.symmetric import SymmetricData, make_symmetric

__all__ = [
    "SparseData",
    "SurveyData",
    "SymmetricData",
    "load_colon",
    "load_house_votes",
    "load_landsat",
    "load_senate",
    "make_sparse",
    "make_survey",
    "make_symmetric",
]
