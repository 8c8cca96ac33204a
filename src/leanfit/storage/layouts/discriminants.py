"""The five classifiers: their class moments, and the choices that fitting made."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from leanfit.discriminant.fitting import Settings, fit_model
from leanfit.discriminant.moments import Moments
from leanfit.storage.layouts import Migrations
from leanfit.storage.layouts.symmetries import describe_structure, restore_structure
from leanfit.symmetry.covariance.scaling import Sample, Scaling
from leanfit.symmetry.covariance.scatter import Scatter
from leanfit.symmetry.covariance.structure import Structure

_SETTINGS = ("shared", "shrinkage", "standardize", "regularization", "weighted_avg", "n_components")


def describe(estimator: Any) -> dict[str, Any]:
    """Return the state of a fitted classifier."""
    model, moments = estimator._model, estimator._moments
    first, *others = covariances = model.covariances
    is_one = all(each.structure is first.structure for each in others)
    return {
        "classes": moments.classes,
        "declared_classes": estimator._declared_classes,
        "n_rows": moments.n_rows,
        "counts": moments.counts,
        "means": moments.means,
        "scatters": [scatter.values for scatter in moments.scatters],
        "priors": model.priors,
        "prior_rows": np.array([each.prior_rows for each in covariances]),
        "symmetries": [
            describe_structure(each, model.scaling) for each in ([first] if is_one else covariances)
        ],
        "settings": {name: getattr(estimator._fitted_settings, name) for name in _SETTINGS},
    }


def restore(estimator: Any, state: dict[str, Any]) -> Any:
    """Factorise the covariances again. Nothing is searched or tuned."""
    settings = Settings(priors=state["priors"], **state["settings"])
    scatters = tuple(map(Scatter, state["scatters"]))
    moments = Moments(
        state["classes"],
        state["counts"],
        state["means"],
        scatters,
        settings.pools_moments,
        state["n_rows"],
    )

    def structures(samples: Sequence[Sample], scaling: Scaling) -> list[Structure]:
        saved = [restore_structure(each, scaling) for each in state["symmetries"]]
        return saved * len(samples) if len(saved) == 1 else saved

    labels = np.arange(moments.means.shape[1])
    model = fit_model(
        moments.as_row_counts(), settings, structures, labels, None, state["prior_rows"]
    )
    estimator._store(moments, settings, replace(model, priors=state["priors"]))
    estimator._declared_classes = state["declared_classes"]
    return estimator


MIGRATIONS: Migrations = {}
