"""The five classifiers: their class moments, and the choices that fitting made."""

from dataclasses import replace
from typing import Any

import numpy as np

from leanfit._core.precision import DOUBLE
from leanfit._core.weights import WeightTotals
from leanfit.discriminant.calibration import Calibration, TemperatureFit
from leanfit.discriminant.moments import Moments
from leanfit.discriminant.scaled import ScaledMoments, Settings
from leanfit.storage.layouts import Migrations
from leanfit.storage.layouts.symmetries import describe_structure, restore_structure
from leanfit.symmetry.covariance.scatter import Scatter

_SETTINGS = (
    "shared",
    "shrinkage",
    "standardize",
    "calibrate",
    "weighting",
    "regularization",
    "weighted_avg",
    "n_components",
)


def describe(estimator: Any) -> dict[str, Any]:
    """Return the state of a fitted classifier."""
    model, moments = estimator._model, estimator._moments
    first, *others = covariances = model.covariances
    is_one = all(each.structure is first.structure for each in others)
    n_rows, total, squares, smallest, are_whole = moments.weight_totals
    return {
        "classes": moments.classes,
        "declared_classes": estimator._declared_classes,
        "n_rows": n_rows,
        "weights": {"sum": total, "squares": squares, "smallest": smallest, "whole": are_whole},
        "counts": moments.class_weights,
        "squared_weights": moments.class_squares,
        "means": moments.means,
        "scatters": [scatter.values for scatter in moments.scatters],
        "precisions": moments.precisions,
        "priors": model.priors,
        "prior_rows": np.array([each.prior_rows for each in covariances]),
        "symmetries": [
            describe_structure(each, model.scaling) for each in ([first] if is_one else covariances)
        ],
        "calibration": model.calibration and _describe_calibration(model.calibration),
        "settings": {name: getattr(estimator._fitted_settings, name) for name in _SETTINGS},
    }


def restore(estimator: Any, state: dict[str, Any]) -> Any:
    """Factorise the covariances again. Nothing is searched, tuned or calibrated."""
    settings = Settings(priors=state["priors"], **state["settings"])
    totals = [state["weights"][key] for key in ("sum", "squares", "smallest", "whole")]
    moments = Moments(
        state["classes"],
        state["counts"],
        state["squared_weights"],
        state["means"],
        tuple(map(Scatter, state["scatters"])),
        settings.pools_moments,
        WeightTotals(state["n_rows"], *totals),
        state["precisions"],
    )
    scaled = ScaledMoments.of(moments, settings, np.arange(moments.means.shape[1]))
    structures = [restore_structure(each, scaled.scaling) for each in state["symmetries"]]
    if len(structures) == 1:
        structures *= len(scaled.samples)
    model = replace(
        scaled.model(structures, state["prior_rows"]),
        priors=state["priors"],
        calibration=state["calibration"] and _restore_calibration(state["calibration"]),
    )
    estimator._store(moments, settings, model)
    estimator._declared_classes = state["declared_classes"]
    return estimator


def _describe_calibration(calibration: Calibration) -> dict[str, Any]:
    return {
        "rules": {
            rule: {"log_t": log_t, "curvature": curvature, "gain": gain, "used": is_used}
            for rule, (log_t, curvature, gain, is_used) in calibration.fits.items()
        },
        "rows_scored": calibration.n_scored,
        "rows_fitted": calibration.n_fitted,
    }


def _restore_calibration(saved: dict[str, Any]) -> Calibration:
    fits = {
        rule: TemperatureFit(fit["log_t"], fit["curvature"], fit["gain"], fit["used"])
        for rule, fit in saved["rules"].items()
    }
    return Calibration(fits, saved["rows_scored"], saved["rows_fitted"])


def _to_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no calibration, and judged every column at double precision.

    It read weights as counts, but scaled those that averaged under 1 to average 1. That is how
    equal relative weights are read, so the sums of squares are set as if they were equal.
    """
    counts = state["counts"]
    total = float(counts.sum())
    mean = total / state["n_rows"]
    are_counts = mean >= 1
    weighting = "counts" if are_counts else "relative"
    return state | {
        "weights": {
            "sum": total,
            "squares": total * mean,
            "smallest": min(mean, 1.0),
            "whole": are_counts,
        },
        "squared_weights": counts * mean,
        "precisions": np.full(state["means"].shape[1], DOUBLE),
        "calibration": None,
        "settings": state["settings"] | {"calibrate": False, "weighting": weighting},
    }


MIGRATIONS: Migrations = {2: _to_format_2}
