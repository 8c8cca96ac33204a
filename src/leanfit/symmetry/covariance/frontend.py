"""What the estimators with a symmetry share: their options, and their report of the result."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array
from leanfit._core.summary import Summary
from leanfit.symmetry.covariance.scaling import Sample, Scaling
from leanfit.symmetry.covariance.structure import Structure, known_structure, searched_structure
from leanfit.symmetry.permutation import Permutation
from leanfit.symmetry.results import SubgroupProbabilities
from leanfit.symmetry.search.options import SearchOptions


def read_search_options(estimator: Any) -> SearchOptions:
    """Check an estimator's search options, and refuse those that a known symmetry would void."""
    options = SearchOptions(**{f.name: getattr(estimator, f.name) for f in fields(SearchOptions)})
    if estimator.permutation is not None:
        for name in ("average", "optimizer", "max_iter", "permutation_prior"):
            if getattr(options, name) != getattr(SearchOptions, name):
                raise ValueError(
                    f"{name}={getattr(options, name)!r} applies to the search, which "
                    "permutation= turns off. Leave out one of the two."
                )
    return options


def shared_structure(
    permutation: Any,
    samples: Sequence[Sample],
    scaling: Scaling,
    shrinkage: str | float,
    options: SearchOptions,
    labels: Array,
) -> Structure:
    """Return the symmetry that `samples` share: `permutation`, or else the one a search finds."""
    if permutation is None:
        return searched_structure(samples, scaling, shrinkage, options)
    return known_structure(permutation, scaling, labels)


def permutation_of(structure: Structure, scaling: Scaling) -> Permutation:
    """Return a structure's symmetry in the user's column numbers; constant columns stay put."""
    image = np.arange(scaling.n_columns)
    if structure.permutation is not None:
        image[scaling.used] = scaling.used[structure.permutation.image]
    return Permutation(image)


def probabilities_of(structure: Structure) -> SubgroupProbabilities | None:
    """Return the stored probabilities of a structure's search, if any."""
    return structure.search.probabilities if structure.search else None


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
    permutation, probabilities = permutation_of(structure, scaling), probabilities_of(structure)
    return {
        "permutation": permutation.to_cycles(),
        "probability": np.nan if probabilities is None else probabilities.get(permutation, 0.0),
        "found by": structure.search.optimizer if structure.search else "given",
        "in column names": permutation.to_cycles(names),
    }
