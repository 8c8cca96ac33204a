"""A small builder of ONNX graphs in double precision."""

import json
from typing import Any

import numpy as np

import leanfit
from leanfit._core.arrays import Array
from leanfit._core.extras import import_extra

_OPSET, _IR_VERSION = 17, 8
# Protocol buffers hold no more.
_MOST_BYTES = 2**31 - 2**20


class Graph:
    """Nodes in order. A value is the name of an input or of a node's result."""

    def __init__(self) -> None:
        self._onnx = import_extra("onnx", "onnx", "ONNX export")
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._n_bytes = 0

    def input(self, name: str, *shape: int) -> str:
        """Declare an input with a row for each prediction."""
        self._inputs.append(self._declared(name, np.dtype(np.float64), shape))
        return name

    def output(self, name: str, value: str, *shape: int, dtype: Any = np.float64) -> None:
        """Declare an output with a row for each prediction."""
        self._nodes.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(self._declared(name, np.dtype(dtype), shape))

    def constant(self, values: Any) -> str:
        """Store an array."""
        name, array = f"constant{len(self._constants)}", np.asarray(values)
        self._n_bytes += array.nbytes
        if self._n_bytes > _MOST_BYTES:
            raise ValueError(
                "This model needs over 2 GB, which is ONNX's limit. Use fewer columns."
            )
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Add a node. An operand that is not a value's name becomes a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        result = f"value{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def serialised(self, name: str, metadata: dict[str, Any]) -> bytes:
        """Return the model, with each entry of `metadata` as JSON."""
        helper = self._onnx.helper
        model = helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="leanfit",
            producer_version=leanfit.__version__,
        )
        helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        return model.SerializeToString()

    def _declared(self, name: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Any:
        helper = self._onnx.helper
        kind = helper.np_dtype_to_tensor_dtype(dtype)
        return helper.make_tensor_value_info(name, kind, ["rows", *shape])


def output_classes(graph: Graph, classes: Array, scores: str, posterior_scores: str | None) -> None:
    """Declare a classifier's outputs. Its probabilities are the softmax of `posterior_scores`."""
    labels = as_labels(classes)
    best = graph.apply("ArgMax", posterior_scores or scores, axis=1, keepdims=0)
    graph.output("label", graph.apply("Gather", labels, best), dtype=labels.dtype)
    graph.output("scores", scores, len(labels))
    if posterior_scores:
        graph.output("probabilities", graph.apply("Softmax", posterior_scores, axis=1), len(labels))


def as_labels(classes: Array) -> Array:
    """Return classes as ONNX can hold them: as numbers, or else as text."""
    return classes if classes.dtype.kind in "biuf" else classes.astype(str).astype(object)
