"""The part of a summary that reports symmetries and constant columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.summary import Summary
from leanfit.covariance.scaling import Scaling
from leanfit.covariance.structure import Structure


def summary_of(
    title: str,
    tables: dict[str, pd.DataFrame],
    structures: Mapping[Any, Structure],
    scaling: Scaling,
    names: Sequence[str],
) -> Summary:
    """Complete a summary with the labelled `structures` and the constant columns."""
    tables, notes = dict(tables), []
    first = next(iter(structures.values()))
    if first.permutation is not None:
        rows = [_describe(structure, scaling, names) for structure in structures.values()]
        tables["symmetry"] = pd.DataFrame(rows, index=list(structures))
    if len(scaling.used) < len(names):
        constant = np.delete(np.array(names, dtype=object), scaling.used)
        tables["constant columns"] = pd.DataFrame({"weight": 0}, index=constant)
    if first.average is not None:
        notes.append("The covariance averages over symmetries; the most probable is shown.")
    if first.search and first.search.optimizer != "exact":
        notes.append("Probabilities are shares of a chain's visits, so they are local to one mode.")
    return Summary(title, tables, tuple(notes))


def _describe(structure: Structure, scaling: Scaling, names: Sequence[str]) -> dict[str, Any]:
    permutation, probabilities = structure.among_all_columns(scaling), structure.probabilities
    return {
        "permutation": permutation.to_cycles(),
        "probability": np.nan if probabilities is None else probabilities.get(permutation, 0.0),
        "found by": structure.search.optimizer if structure.search else "given",
        "in column names": permutation.to_cycles(names),
    }
