"""A discriminant classifier as an ONNX graph."""

import numpy as np
from scipy.linalg import block_diag

from leanfit._core.arrays import Floats
from leanfit.covariance.metric import DenseMetric, LowRankMetric
from leanfit.discriminant.base import DiscriminantClassifier
from leanfit.discriminant.densities import RadialDensity
from leanfit.discriminant.inputs import Priors, read_priors
from leanfit.discriminant.model import DiscriminantModel, log_priors
from leanfit.export.graph import Graph, output_classes


def add_discriminant(
    graph: Graph, estimator: DiscriminantClassifier, rule: str, priors: Priors
) -> None:
    """Add the input and the outputs of a classifier under one rule."""
    X, model = graph.input("X", estimator.n_features_in_), estimator.fitted_state().model
    chosen = model.priors if priors is None else read_priors(priors, estimator.classes_)
    if not (model.calibration and (t := model.inverse_temperatures(rule)).size):
        scores = _class_scores(graph, X, model, rule, chosen)
        output_classes(graph, estimator.classes_, scores, scores)
        return
    frequencies, tail = model.pooling.frequencies, model.calibration.tail
    scores = _class_scores(graph, X, model, rule, frequencies)
    gaps = graph.apply("Sub", graph.apply("ReduceMax", scores, axes=[1]), scores)
    by_class = np.broadcast_to(t / tail, len(chosen))
    factors = graph.apply("Gather", by_class, graph.apply("ArgMax", scores, axis=1))
    calibrated = graph.apply("Mul", _log1p(graph, graph.apply("Mul", gaps, factors)), -tail)
    shifts = log_priors(chosen / frequencies)[:, 0]
    scores, calibrated = (graph.apply("Add", each, shifts) for each in (scores, calibrated))
    output_classes(graph, estimator.classes_, scores, calibrated)


def _class_scores(graph: Graph, X: str, model: DiscriminantModel, rule: str, priors: Floats) -> str:
    constants, form = model.score_form(rule, priors)
    centred = graph.apply("Sub", X, model.origin)
    if not isinstance(form, RadialDensity):
        return graph.apply("Add", graph.apply("MatMul", centred, form.T), constants[:, 0])
    scaling, centroids = model.scaling, model.predicting.centroids.T
    points = graph.apply(
        "Div", graph.apply("Gather", centred, scaling.used, axis=1), scaling.scales
    )
    forms = [_QuadraticForm(graph, each.metric, points) for each in model.covariances]
    n_blocks, n_classes = len(form.coefficients), len(centroids)
    coefficients = np.broadcast_to(form.coefficients[:, 0, :, 0], (n_blocks, n_classes))
    columns = []
    for k, centroid in enumerate(centroids):
        distances = forms[min(k, len(forms) - 1)].distances(centroid, n_blocks)
        if form.rates is not None:
            rates = np.broadcast_to(form.rates[:, 0, :, 0], coefficients.shape)[:, k]
            distances = _log1p(graph, graph.apply("Mul", distances, rates))
        columns.append(graph.apply("MatMul", distances, coefficients[:, k, None]))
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
