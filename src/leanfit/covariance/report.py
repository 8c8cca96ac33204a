"""The part of a summary that reports symmetries and constant columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.summary import Summary
from leanfit.covariance.estimate import Covariance, Estimates
from leanfit.covariance.scaling import Scaling
from leanfit.covariance.structure import log_bayes_factor

# Below this log Bayes factor, odds of 20 to 1 against, the data contradict a symmetry.
_CONTRADICTED = -3


def summary_of(
    title: str,
    tables: dict[str, pd.DataFrame],
    labels: Sequence[Any],
    estimates: Estimates,
    shrinkage: str | float,
    names: Sequence[str],
) -> Summary:
    """Complete a summary with the constant columns, and the structures under their `labels`."""
    tables, notes, (scaling, covariances) = dict(tables), [], estimates
    first = covariances[0].structure
    if first.permutation is not None:
        groups = [[each] for each in covariances] if len(labels) > 1 else [list(covariances)]
        rows = [_describe(each, scaling, shrinkage, names) for each in groups]
        tables["symmetry"] = table = pd.DataFrame(rows, index=list(labels))
        if "log Bayes factor" in table and (table["log Bayes factor"] < _CONTRADICTED).any():
            notes.append(
                "The data contradict the symmetry that was given: its log Bayes factor against "
                f"no symmetry is below {_CONTRADICTED}. With few rows it may still predict well."
            )
    if len(scaling.used) < len(names):
        constant = np.delete(np.array(names, dtype=object), scaling.used)
        tables["constant columns"] = pd.DataFrame({"weight": 0}, index=constant)
    if first.average is not None:
        notes.append("The covariance averages over symmetries; the most probable is shown.")
    if first.search and first.search.optimizer != "exact":
        notes.append("Probabilities are shares of a chain's visits, so they are local to one mode.")
    return Summary(title, tables, tuple(notes))


def _describe(
    sharing: list[Covariance], scaling: Scaling, shrinkage: str | float, names: Sequence[str]
) -> dict[str, Any]:
    structure = sharing[0].structure
    permutation, probabilities = structure.among_all_columns(scaling), structure.probabilities
    row: dict[str, Any] = {"permutation": permutation.to_cycles()}
    if structure.search is None:
        factors = (log_bayes_factor(structure, each.sample, shrinkage) for each in sharing)
        row["log Bayes factor"] = sum(factors)
    else:
        row["probability"] = probabilities.get(permutation, 0.0) if probabilities else np.nan
    found_by = structure.search.optimizer if structure.search else "given"
    return row | {"found by": found_by, "in column names": permutation.to_cycles(names)}
