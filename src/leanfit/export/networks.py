"""Classifiers and sparse models as ONNX graphs."""

from typing import Any

import numpy as np
from scipy.linalg import block_diag

import leanfit
from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import InputTypeError
from leanfit._core.files import PathLike, replacing
from leanfit._core.table import column_names
from leanfit.discriminant.base import DiscriminantClassifier
from leanfit.discriminant.calibration import TAIL
from leanfit.discriminant.model import Model, log_priors
from leanfit.discriminant.rules import Curve
from leanfit.export.graph import Graph
from leanfit.export.unwrapping import predictor_of
from leanfit.symmetry.covariance.metric import DenseMetric, LowRankMetric


def to_onnx(model: Any, path: PathLike, rule: str | None = None) -> None:
    """Write a model as an ONNX graph in double precision. It needs the extra ``leanfit[onnx]``.

    The input is ``X``, and also ``offset`` if the model was fitted with one. A classifier gives
    ``label``, ``scores`` and, if it has them, ``probabilities``; any other model gives
    ``prediction``. The metadata lists the ``columns`` and any ``classes``, as JSON.

    Parameters
    ----------
    model : a fitted discriminant classifier, FSA estimator or FSACV, or a Formula of one
        For a formula, X has the columns of its `design`.
    path : str or path
    rule : str, optional
        Replaces a discriminant classifier's own.
    """
    estimator, graph = predictor_of(model), Graph()
    if isinstance(estimator, DiscriminantClassifier):
        X = graph.input("X", estimator.n_features_in_)
        _discriminant(graph, X, estimator, estimator._checked_rule(rule))
    elif not isinstance(estimator, leanfit.FSARegressor | leanfit.FSAClassifier | leanfit.FSACox):
        raise InputTypeError(
            f"ONNX export takes a classifier or an FSA model; got {type(estimator).__name__}."
        )
    elif rule is not None:
        raise ValueError(f"{type(estimator).__name__} has no rule. Leave it out.")
    else:
        _sparse_model(graph, estimator)
    metadata = {"columns": column_names(estimator)}
    if hasattr(estimator, "classes_"):
        metadata["classes"] = _labels(estimator.classes_).tolist()
    with replacing(path) as stream:
        stream.write(graph.serialised(type(estimator).__name__, metadata))


def _discriminant(graph: Graph, X: str, estimator: Any, rule: str) -> None:
    model: Model = estimator._model
    if (t := model.inverse_temperature(rule)) is None:
        scores = _class_scores(graph, X, model, rule, model.priors)
        _classify(graph, scores, scores, estimator)
        return
    frequencies = model.pooling.frequencies
    scores = _class_scores(graph, X, model, rule, frequencies)
    gaps = graph.apply("Sub", graph.apply("ReduceMax", scores, axes=[1]), scores)
    calibrated = graph.apply("Mul", _log1p(graph, graph.apply("Mul", gaps, t / TAIL)), -TAIL)
    shifts = log_priors(model.priors / frequencies)[:, 0]
    scores, calibrated = (graph.apply("Add", each, shifts) for each in (scores, calibrated))
    _classify(graph, scores, calibrated, estimator)


def _classify(graph: Graph, scores: str, posterior_scores: str, estimator: Any) -> None:
    labels = _labels(estimator.classes_)
    best = graph.apply("ArgMax", posterior_scores, axis=1, keepdims=0)
    graph.output("label", graph.apply("Gather", labels, best), dtype=labels.dtype)
    graph.output("scores", scores, len(labels))
    if hasattr(estimator, "predict_proba"):
        graph.output("probabilities", graph.apply("Softmax", posterior_scores, axis=1), len(labels))


def _labels(classes: Array) -> Array:
    return classes if classes.dtype.kind in "biuf" else classes.astype(str).astype(object)


def _sparse_model(graph: Graph, estimator: Any) -> None:
    solution = estimator._solution
    n_links = len(solution.coefs)
    selected = graph.apply(
        "Gather", graph.input("X", estimator.n_features_in_), solution.selected, axis=1
    )
    link = graph.apply(
        "Add", graph.apply("MatMul", selected, solution.coefs.T), solution.intercepts
    )
    if estimator._needs_offset:
        link = graph.apply("Add", link, graph.input("offset", n_links))
    if isinstance(estimator, leanfit.FSAClassifier):
        # Of two classes, the first has the score 0.
        scores = graph.apply("Mul", link, [0.0, 1.0]) if n_links == 1 else link
        _classify(graph, scores, scores, estimator)
        return
    mean = graph.apply("Exp", link) if estimator._family_name == "Poisson" else link
    if estimator.coef_.ndim == 1:
        graph.output("prediction", graph.apply("Reshape", mean, [-1]))
    else:
        graph.output("prediction", mean, n_links)


def _class_scores(graph: Graph, X: str, model: Model, rule: str, priors: Floats) -> str:
    constants, form = model.score_form(rule, priors)
    centred = graph.apply("Sub", X, model.origin)
    if not isinstance(form, Curve):
        return graph.apply("Add", graph.apply("MatMul", centred, form.T), constants[:, 0])
    scaling, centroids = model.scaling, model.predicting.centroids.T
    points = graph.apply(
        "Div", graph.apply("Gather", centred, scaling.used, axis=1), scaling.scales
    )
    forms = [_QuadraticForm(graph, each.metric, points) for each in model.covariances]
    n_blocks, n_classes = len(form.slopes), len(centroids)
    slopes = np.broadcast_to(form.slopes[:, 0, :, 0], (n_blocks, n_classes))
    columns = []
    for k, centroid in enumerate(centroids):
        distances = forms[min(k, len(forms) - 1)].distances(centroid, n_blocks)
        if form.rates is not None:
            rates = np.broadcast_to(form.rates[:, 0, :, 0], slopes.shape)[:, k]
            distances = _log1p(graph, graph.apply("Mul", distances, rates))
        columns.append(graph.apply("MatMul", distances, slopes[:, k, None]))
    return graph.apply(
        "Sub", (constants + form.offsets[0])[:, 0], graph.apply("Concat", *columns, axis=1)
    )


class _QuadraticForm:
    """The squared distances of `points` under one covariance, from any centroid."""

    def __init__(self, graph: Graph, metric: DenseMetric | LowRankMetric, points: str) -> None:
        self._graph, self._points = graph, points
        if isinstance(metric, DenseMetric):
            self._map, self._diagonal = metric.transform, None
            self._weights = block_diag(
                *(metric.precisions[:, span] for span in metric.blocks.spans)
            ).T
        else:
            self._map = metric.rotation @ metric.factor * metric.weights
            self._diagonal, self._weights = metric.levels * metric.weights, -metric.discounts.T
        self._images = graph.apply("MatMul", points, self._map.T)

    def distances(self, centroid: Floats, n_blocks: int) -> str:
        """Return (rows, `n_blocks`) distances: one total, or by block and padded with zeros."""
        weights = np.pad(self._weights, [(0, 0), (0, max(0, n_blocks - self._weights.shape[1]))])
        weights = weights.sum(axis=1, keepdims=True) if n_blocks == 1 else weights
        distances = self._weighted_squares(self._images, self._map @ centroid, weights)
        if self._diagonal is None:
            return distances
        diagonal = self._diagonal[:, None] * np.eye(1, n_blocks)
        return self._graph.apply(
            "Add", distances, self._weighted_squares(self._points, centroid, diagonal)
        )

    def _weighted_squares(self, values: str, centre: Floats, weights: Floats) -> str:
        gaps = self._graph.apply("Sub", values, centre)
        return self._graph.apply("MatMul", self._graph.apply("Mul", gaps, gaps), weights)


def _log1p(graph: Graph, values: str) -> str:
    """ONNX has no log1p, so correct the logarithm for the rounding of its argument."""
    sums = graph.apply("Add", values, 1.0)
    rounding = graph.apply("Sub", graph.apply("Sub", sums, 1.0), values)
    return graph.apply("Sub", graph.apply("Log", sums), graph.apply("Div", rounding, sums))
