"""Covariance estimates with their working scale and symmetries, and `GipsCovariance`.

A file holds every choice that fitting made, so loading only factorises.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from leanfit._core.arrays import Floats
from leanfit.covariance.estimate import Covariance, Estimates
from leanfit.covariance.scaling import ScaledScatter, Scaling, Scatter
from leanfit.covariance.structure import Structure, known_structure
from leanfit.storage.layouts import Migrations, format_1
from leanfit.symmetry.blocks import Blocks
from leanfit.symmetry.permutation import Permutation
from leanfit.symmetry.results import SearchResult, SubgroupProbabilities


def describe(estimator: Any) -> dict[str, Any]:
    """Return the state of a fitted `GipsCovariance`."""
    location, scatter, estimates = estimator.fitted_state()
    return describe_estimates(estimates) | {
        "location": location,
        "scatter": scatter.values,
        "degrees_of_freedom": float(estimates.covariances[0].sample.dof),
    }


def restore(estimator: Any, state: dict[str, Any]) -> Any:
    """Invert `describe`."""
    # Imported here, since the classifiers share this module and have no need of it.
    from leanfit.covariance.estimator import CovarianceState

    scatter = Scatter(state["scatter"])
    estimates = restore_estimates(state, [scatter], np.array([state["degrees_of_freedom"]]))
    return estimator.restore_state(CovarianceState(state["location"], scatter, estimates))


def describe_estimates(estimates: Estimates) -> dict[str, Any]:
    """Describe all that turns scatter matrices into these estimates."""
    scaling, covariances = estimates
    return {
        "scaling": {
            "used": scaling.used,
            "centre": scaling.centre,
            "scales": scaling.scales,
            "spreads": scaling.spreads,
            "ridge_units": scaling.ridge_units,
        },
        "prior_rows": np.array([each.prior_rows for each in covariances]),
        "targets": np.array([each.sample.target for each in covariances]),
        "ridges": np.array([each.ridge for each in covariances]),
        "symmetries": [_describe_structure(each, scaling) for each in estimates.structures],
    }


def restore_estimates(
    state: dict[str, Any], scatters: Sequence[Scatter], dofs: Floats
) -> Estimates:
    """Invert `describe_estimates`, given the scatter matrices in the user's units."""
    keys = "used", "centre", "scales", "spreads", "ridge_units"
    scaling = Scaling(scatters[0].size, *(state["scaling"][key] for key in keys))
    structures = [_restore_structure(each, scaling) for each in state["symmetries"]]
    covariances = (
        Covariance.factorised(
            ScaledScatter(
                scatter.in_units(scaling.selector, scaling.scales),
                float(dofs[k]),
                float(state["targets"][k]),
            ),
            structures[k if len(structures) > 1 else 0],
            float(state["prior_rows"][k]),
            state["ridges"][k],
        )
        for k, scatter in enumerate(scatters)
    )
    return Estimates(scaling, tuple(covariances))


def _describe_structure(structure: Structure, scaling: Scaling) -> dict[str, Any] | None:
    if structure.permutation is None:
        return None
    search = structure.search
    return {
        "permutation": structure.among_all_columns(scaling).image,
        "averaged_over": _describe_probabilities(structure.average),
        "search": search
        and {
            "log_posterior": search.log_posterior,
            "optimizer": search.optimizer,
            "evaluations": search.evaluations,
            "n_iter": search.n_iter,
            "best_scores": search.best_scores,
        },
        "probabilities": _describe_probabilities(structure.probabilities),
    }


def _restore_structure(saved: dict[str, Any] | None, scaling: Scaling) -> Structure:
    whole = Blocks.whole(len(scaling.used))
    if saved is None:
        return Structure(whole)
    permutation = Permutation(saved["permutation"])
    structure = known_structure(permutation, scaling, np.arange(scaling.n_columns))
    if (search := saved["search"]) is not None:
        result = SearchResult(
            permutation,
            log_posterior=search["log_posterior"],
            probabilities=_restore_probabilities(saved["probabilities"], scaling.n_columns),
            optimizer=search["optimizer"],
            evaluations=search["evaluations"],
            n_iter=search["n_iter"],
            best_scores=search["best_scores"],
        )
        structure = replace(structure, search=result)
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


MIGRATIONS: Migrations = {2: format_1.covariance}
