"""Checked training data, and class priors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.chunks import compute_per_row
from leanfit._core.errors import TooFewRowsError, listed
from leanfit._core.labels import are_positions
from leanfit._core.table import Table
from leanfit._core.targets import read_labels
from leanfit._core.weights import read_weights

Priors: TypeAlias = Sequence[float] | Mapping[Any, float] | Floats | None

# Lets priors such as [0.333, 0.333, 0.333] pass.
_SUM_TOLERANCE = 5e-3


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """A table, each row's position in the sorted `classes`, and optional row weights."""

    table: Table
    classes: Array
    codes: Ints
    weights: Floats | None

    @staticmethod
    def read(read_X: Callable[[Any], Table], X: Any, y: Any, sample_weight: Any) -> "LabelledRows":
        """Read X by `read_X`, and check the labels and weights against it."""
        table = read_X(X)
        y, sample_weight = compute_per_row(X, y=y, sample_weight=sample_weight)
        return LabelledRows(table, *read_labels(y, table), read_weights(sample_weight, table))

    def codes_among(self, classes: Array) -> Ints:
        """Return each row's position in `classes`. Only a row of no weight may have none, as -1."""
        if np.array_equal(classes, self.classes):
            return self.codes
        positions = {label: position for position, label in enumerate(classes.tolist())}
        codes = np.array([positions.get(label, -1) for label in self.classes.tolist()])[self.codes]
        unknown = codes < 0 if self.weights is None else (codes < 0) & (self.weights > 0)
        if unknown.any():
            raise ValueError(
                f"y has the labels {listed(self.classes[np.unique(self.codes[unknown])])}, but the "
                f"model was fitted on {listed(classes)}. Leave those rows out."
            )
        return codes

    @property
    def row_weights(self) -> Floats:
        """The weights, or ones."""
        return np.ones(len(self.codes)) if self.weights is None else self.weights


def read_priors(priors: Any, classes: Array) -> Floats:
    """Return one probability for each class, from a sequence in order or a mapping by label."""
    ordered = by_class("priors", priors, classes) if is_by_class(priors) else priors
    try:
        values = np.array(ordered, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.ndim != 1 or not (values >= 0).all() or not abs(values.sum() - 1) <= _SUM_TOLERANCE:
        raise ValueError(f"priors must be probabilities that add up to 1; got {priors!r}.")
    if len(values) != len(classes):
        error = TooFewRowsError if len(values) > len(classes) else ValueError
        raise error(
            f"priors has {len(values)} values, but y has {len(classes)} classes "
            f"({listed(classes)}). Pass one for each."
        )
    return values / float(values.sum())


def is_by_class(values: Any) -> bool:
    """Tell whether `values` has labels for the classes, and not only positions."""
    if isinstance(values, pd.Series):
        return not are_positions(values.index)
    return isinstance(values, Mapping)


def by_class(name: str, values: Any, classes: Array) -> list[Any]:
    """Return a mapping's or a Series' values, for the option `name`, in the order of `classes`."""
    if len(mapping := dict(values.items())) < len(values):
        raise ValueError(f"{name} lists a class twice. Give each class one entry.")
    labels = classes.tolist()
    missing = [label for label in labels if label not in mapping]
    if missing:
        raise ValueError(f"{name} has no entry for the classes {listed(missing)}. Add them.")
    unknown = [label for label in mapping if label not in labels]
    if unknown:
        raise TooFewRowsError(f"{name} names {listed(unknown)}, but y has no such class.")
    return [mapping[label] for label in labels]
