"""The choices behind one covariance: its shrinkage, its symmetry and the search for that."""

from dataclasses import replace
from typing import Any

import numpy as np

from leanfit.symmetry.blocks import Blocks
from leanfit.symmetry.covariance.estimate import Covariance
from leanfit.symmetry.covariance.frontend import permutation_of
from leanfit.symmetry.covariance.scaling import Scaling
from leanfit.symmetry.covariance.structure import Structure, known_structure
from leanfit.symmetry.permutation import Permutation
from leanfit.symmetry.results import SearchResult, SubgroupProbabilities

_SEARCH = ("log_posterior", "optimizer", "evaluations", "n_iter", "best_scores")


def describe_structure(covariance: Covariance, scaling: Scaling) -> dict[str, Any] | None:
    """Describe a covariance's symmetry, if it has one."""
    structure, search = covariance.structure, covariance.structure.search
    if structure.permutation is None:
        return None
    return {
        "permutation": permutation_of(structure, scaling).image,
        "averaged_over": _describe_probabilities(structure.average),
        "search": search and {name: getattr(search, name) for name in _SEARCH},
        "probabilities": search and _describe_probabilities(search.probabilities),
    }


def restore_structure(saved: dict[str, Any] | None, scaling: Scaling) -> Structure:
    """Invert `describe_structure`."""
    whole = Blocks.whole(len(scaling.used))
    if saved is None:
        return Structure(whole)
    permutation = Permutation(saved["permutation"])
    structure = known_structure(permutation, scaling, np.arange(scaling.n_columns))
    if saved["search"] is not None:
        probabilities = _restore_probabilities(saved["probabilities"], scaling.n_columns)
        search = SearchResult(permutation, probabilities=probabilities, **saved["search"])
        structure = replace(structure, search=search)
    average = _restore_probabilities(saved["averaged_over"], len(scaling.used))
    return structure if average is None else replace(structure, blocks=whole, average=average)


def _describe_probabilities(probabilities: SubgroupProbabilities | None) -> dict[str, Any] | None:
    if probabilities is None:
        return None
    return {"permutations": probabilities.images, "weights": probabilities.weights}


def _restore_probabilities(saved: dict[str, Any] | None, size: int) -> SubgroupProbabilities | None:
    if saved is None:
        return None
    images, weights = saved["permutations"], saved["weights"]
    # Compiled code follows these without checking its bounds.
    if images.shape != (len(weights), size) or (np.sort(images) != np.arange(size)).any():
        raise ValueError("the stored symmetries are not permutations")
    return SubgroupProbabilities(images, weights)
