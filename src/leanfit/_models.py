"""The list of models, for model files and the command line. It imports none of them."""

from typing import NamedTuple


class ModelKind(NamedTuple):
    """Its module in `storage.layouts`, its name for ``leanfit fit --model``, and who exports it."""

    layout: str
    command: str | None = None
    module: str = "leanfit"


# By the name of the class, which a model file stores.
MODELS = {
    "LDA": ModelKind("discriminants", "lda"),
    "QDA": ModelKind("discriminants", "qda"),
    "GipsLDA": ModelKind("discriminants", "gips-lda"),
    "GipsQDA": ModelKind("discriminants", "gips-qda"),
    "GipsMultQDA": ModelKind("discriminants", "gips-mult-qda"),
    "GipsCovariance": ModelKind("covariances"),
    "FSARegressor": ModelKind("selections", "fsa-regressor"),
    "FSAClassifier": ModelKind("selections", "fsa-classifier"),
    "FSACox": ModelKind("selections", "fsa-cox"),
    "FSACV": ModelKind("selections"),
    "FSAPath": ModelKind("selections", module="leanfit.annealing"),
    "SpatialIFA": ModelKind("posteriors"),
    "Formula": ModelKind("formulas"),
}
COMMANDS = {kind.command: name for name, kind in MODELS.items() if kind.command}
