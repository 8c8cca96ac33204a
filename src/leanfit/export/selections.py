"""A selection model as an ONNX graph."""

from typing import Any

import leanfit
from leanfit.export.graph import Graph, output_classes


def add_selection(graph: Graph, estimator: Any) -> None:
    """Add the inputs and the outputs of an FSA model."""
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
        output_classes(
            graph,
            estimator.classes_,
            scores,
            scores if hasattr(estimator, "predict_proba") else None,
        )
        return
    mean = graph.apply("Exp", link) if estimator._family_name == "Poisson" else link
    if estimator.coef_.ndim == 1:
        graph.output("prediction", graph.apply("Reshape", mean, [-1]))
    else:
        graph.output("prediction", mean, n_links)
