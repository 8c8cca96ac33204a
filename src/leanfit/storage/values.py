"""Values as JSON, with their types. Anything but a plain value is ``{"type": contents}``."""

import datetime
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array
from leanfit._core.errors import InputTypeError


class Encoder:
    """Turns values into JSON, and gathers the arrays that it refers to by name."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._names: dict[int, str] = {}

    def encode(self, value: Any) -> Any:
        """Return the JSON form of `value`."""
        match value:
            case np.generic():
                return {"scalar": [value.dtype.str, self.encode(_plain(value))]}
            case None | bool() | int() | str():
                return value
            case float():
                return value if math.isfinite(value) else {"float": str(value)}
            case list():
                return list(map(self.encode, value))
            case tuple():
                return {"tuple": self.encode(list(value))}
            case Mapping() if all(type(key) is str for key in value):
                return {"record": {key: self.encode(each) for key, each in value.items()}}
            case Mapping():
                return {"pairs": self.encode([list(pair) for pair in value.items()])}
            case np.ndarray() if value.dtype == object:
                return {"objects": [list(value.shape), self.encode(value.ravel().tolist())]}
            case np.ndarray():
                name = self._names.setdefault(id(value), f"arrays/{len(self.arrays)}.npy")
                self.arrays[name] = value
                return {"array": name}
        return self._encode_labelled(value)

    def _encode_labelled(self, value: Any) -> Any:
        match value:
            case pd.RangeIndex():
                return {"range_index": [value.start, value.stop, value.step]}
            case pd.Index():
                return {"index": self.encode(value.to_numpy())}
            case pd.Series():
                return {"series": self.encode([value.to_numpy(), value.index])}
            case pd.DataFrame():
                columns = [column.to_numpy() for _, column in value.items()]
                return {"frame": self.encode([columns, value.columns, value.index])}
            case pd.Interval():
                return {"interval": self.encode([value.left, value.right, value.closed])}
            case datetime.datetime():
                return {"timestamp": value.isoformat()}
            case datetime.date():
                return {"date": value.isoformat()}
        raise InputTypeError(
            f"A model file cannot hold {value!r}. Use text or numbers for labels and names."
        )


class Decoder:
    """Inverts `Encoder`, given a function that reads an array by name."""

    def __init__(self, read_array: Callable[[str], Array]) -> None:
        self._read_array = read_array
        self._arrays: dict[str, Array] = {}

    def decode(self, node: Any) -> Any:
        """Return the value that some JSON stands for."""
        if isinstance(node, list):
            return list(map(self.decode, node))
        if not isinstance(node, dict):
            return node
        [(kind, contents)] = node.items()
        if kind == "record":
            return {key: self.decode(each) for key, each in contents.items()}
        if kind != "array":
            return _BUILDERS[kind](self.decode(contents))
        if contents not in self._arrays:
            self._arrays[contents] = self._read_array(contents)
        return self._arrays[contents]


def _plain(value: np.generic) -> Any:
    return value.item() if value.dtype.kind in "biuf" else str(value)


def _scalar(dtype: str, value: Any) -> Any:
    return np.dtype(dtype).type(value) if np.dtype(dtype).kind in "biufMU" else value


def _frame(columns: list[Array], names: Any, index: Any) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "tuple": tuple,
    "pairs": dict,
    "scalar": lambda parts: _scalar(*parts),
    "objects": lambda parts: np.fromiter(parts[1], dtype=object).reshape(parts[0]),
    "range_index": lambda limits: pd.RangeIndex(*limits),
    "index": lambda values: pd.Index(values, tupleize_cols=False),
    "series": lambda parts: pd.Series(*parts),
    "frame": lambda parts: _frame(*parts),
    "interval": lambda parts: pd.Interval(*parts),
    "timestamp": pd.Timestamp,
    "date": datetime.date.fromisoformat,
}
