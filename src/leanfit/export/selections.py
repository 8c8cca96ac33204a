"""A selection model as an ONNX graph."""

from typing import Any

from sklearn.base import is_classifier

from leanfit.export.graph import Graph, output_classes


def add_selection(graph: Graph, estimator: Any) -> None:
    """Add the inputs and the outputs of an FSA model."""
    state = estimator.fitted_state()
    solution, link, n_outputs = state.solution, state.family.link, len(state.solution.coefs)
    X = graph.input("X", estimator.n_features_in_)
    selected = graph.apply("Gather", X, solution.selected, axis=1)
    products = graph.apply("MatMul", selected, solution.coefs.T)
    linpred = graph.apply("Add", products, solution.intercepts)
    if state.needs_offset:
        linpred = graph.apply("Add", linpred, graph.input("offset", n_outputs))
    if is_classifier(estimator):
        # Of two classes, the first has the score 0.
        scores = graph.apply("Mul", linpred, [0.0, 1.0]) if n_outputs == 1 else linpred
        output_classes(graph, state.labels, scores, None)
        if link.log_probabilities is not None:
            graph.output("probabilities", link.onnx_inverse(graph, scores), len(state.labels))
    elif state.labels is None:
        graph.output("prediction", graph.apply("Reshape", link.onnx_inverse(graph, linpred), [-1]))
    else:
        graph.output("prediction", link.onnx_inverse(graph, linpred), n_outputs)
