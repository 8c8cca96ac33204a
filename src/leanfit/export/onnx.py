"""Writing a model in ONNX."""

from typing import Any

import leanfit
from leanfit._core.errors import InputTypeError
from leanfit._core.estimator import predictor_of
from leanfit._core.files import PathLike, replacing
from leanfit._core.table import column_names
from leanfit.discriminant.base import DiscriminantClassifier
from leanfit.discriminant.inputs import Priors
from leanfit.export.discriminants import add_discriminant
from leanfit.export.graph import Graph, as_labels
from leanfit.export.selections import add_selection


def to_onnx(model: Any, path: PathLike, rule: str | None = None, *, priors: Priors = None) -> None:
    """Write a model as an ONNX graph in double precision. It needs the extra ``leanfit[onnx]``.

    The input is ``X``, and also ``offset`` if the model was fitted with one. A classifier gives
    ``label``, ``scores`` and, if it has them, ``probabilities``; any other model gives
    ``prediction``. The metadata lists the ``columns`` and any ``classes``, as JSON.

    Parameters
    ----------
    model : a fitted discriminant classifier, FSA estimator or FSACV, or a Formula of one
        For a formula, X has the columns of its `design`.
    path : str or path
    rule, priors : optional
        Replace a discriminant classifier's own.
    """
    estimator, graph = predictor_of(model), Graph()
    if isinstance(estimator, DiscriminantClassifier):
        add_discriminant(graph, estimator, estimator.checked_rule(rule), priors)
    elif not isinstance(estimator, leanfit.FSARegressor | leanfit.FSAClassifier | leanfit.FSACox):
        raise InputTypeError(
            f"ONNX export takes a classifier or an FSA model; got {type(estimator).__name__}."
        )
    elif rule is not None or priors is not None:
        raise ValueError(f"{type(estimator).__name__} has no rule or priors. Leave them out.")
    else:
        add_selection(graph, estimator)
    metadata = {"columns": column_names(estimator)}
    if hasattr(estimator, "classes_"):
        metadata["classes"] = as_labels(estimator.classes_).tolist()
    with replacing(path) as stream:
        stream.write(graph.serialised(type(estimator).__name__, metadata))
