"""`GipsCovariance`: its rows' moments, and the choices that fitting made."""

from typing import Any

import numpy as np

from leanfit._core.precision import DOUBLE
from leanfit.storage.layouts import Migrations
from leanfit.storage.layouts.symmetries import describe_structure, restore_structure
from leanfit.symmetry.covariance.estimate import Covariance
from leanfit.symmetry.covariance.estimator import RowMoments
from leanfit.symmetry.covariance.scatter import Scatter


def describe(estimator: Any) -> dict[str, Any]:
    """Return the state of a fitted covariance."""
    n_rows, mean, scatter, dof, precisions = estimator._moments
    return {
        "n_rows": n_rows,
        "location": mean,
        "scatter": scatter.values,
        "degrees_of_freedom": dof,
        "precisions": precisions,
        "standardize": estimator._standardized,
        "prior_rows": estimator._estimate.prior_rows,
        "symmetry": describe_structure(estimator._estimate, estimator._scaling),
    }


def restore(estimator: Any, state: dict[str, Any]) -> Any:
    """Factorise the covariance again."""
    mean, standardize = state["location"], state["standardize"]
    moments = RowMoments(
        state["n_rows"],
        mean,
        Scatter(state["scatter"]),
        state["degrees_of_freedom"],
        state["precisions"],
    )
    scaling, sample = moments.on_working_scale(standardize, np.arange(len(mean)))
    structure = restore_structure(state["symmetry"], scaling)
    estimate = Covariance.of(sample, structure, state["prior_rows"], np.zeros(len(scaling.used)))
    estimator._adopt(moments, standardize, scaling, estimate)
    return estimator


def _to_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 judged every column at double precision."""
    return state | {"precisions": np.full(len(state["location"]), DOUBLE)}


MIGRATIONS: Migrations = {2: _to_format_2}
