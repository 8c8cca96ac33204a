"""The five classifiers: their class moments, and the choices that fitting made."""

from typing import Any

from leanfit._core.weights import Weighting, WeightTotals
from leanfit.covariance.scaling import Scatter
from leanfit.discriminant.calibration import Calibration, TemperatureFit
from leanfit.discriminant.fitting import ClassifierState
from leanfit.discriminant.model import DiscriminantModel
from leanfit.discriminant.moments import ClassMoments, pool
from leanfit.discriminant.scaled import ClassifierOptions
from leanfit.storage.layouts import Migrations, format_1
from leanfit.storage.layouts.covariances import describe_estimates, restore_estimates


def describe(estimator: Any) -> dict[str, Any]:
    """Return the state of a fitted classifier."""
    state: ClassifierState = estimator.fitted_state()
    model, moments, options = state.model, state.moments, state.options
    totals, weighting = moments.weight_totals, model.pooling.weighting
    return describe_estimates(model.estimates) | {
        "classes": moments.classes,
        "declared_classes": state.declared_classes,
        "n_rows": totals.n_rows,
        "weights": {
            "sum": totals.total,
            "squares": totals.squares,
            "smallest": totals.smallest,
            "whole": totals.are_whole,
            "read_as": weighting.kind,
            "effective_rows": weighting.effective_rows,
        },
        "counts": moments.class_weights,
        "squared_weights": moments.class_squares,
        "means": moments.means,
        "scatters": [scatter.values for scatter in moments.scatters],
        "precisions": moments.precisions,
        "priors": model.priors,
        "rank": model.rank,
        "regularization": model.regularization,
        "calibration": model.calibration and _describe_calibration(model.calibration),
        "settings": {
            "shared": options.shared,
            "shrinkage": options.shrinkage,
            "standardize": options.standardize,
            "calibrate": options.calibrate,
            "weighting": options.weighting,
            "regularization": options.regularization,
            "weighted_avg": options.weighted_avg,
            "n_components": options.n_components,
        },
    }


def restore(estimator: Any, state: dict[str, Any]) -> Any:
    """Invert `describe`."""
    saved, weights, n_rows = state["settings"], state["weights"], state["n_rows"]
    options = ClassifierOptions(
        shared=saved["shared"],
        shrinkage=saved["shrinkage"],
        standardize=saved["standardize"],
        priors=state["priors"],
        calibrate=saved["calibrate"],
        weighting=saved["weighting"],
        regularization=saved["regularization"],
        weighted_avg=saved["weighted_avg"],
        n_components=saved["n_components"],
    )
    moments = ClassMoments(
        state["classes"],
        state["counts"],
        state["squared_weights"],
        state["means"],
        tuple(map(Scatter, state["scatters"])),
        options.pools_moments,
        WeightTotals(n_rows, *(weights[key] for key in ("sum", "squares", "smallest", "whole"))),
        state["precisions"],
    )
    weighting = Weighting(weights["read_as"], n_rows, weights["effective_rows"])
    pooling, scatters = pool(
        moments, weighting, shared=options.shared, weighted_avg=options.weighted_avg
    )
    estimates = restore_estimates(state, scatters, pooling.dofs)
    model = DiscriminantModel(
        estimates,
        estimates.scaling.to_points(moments.means),
        state["priors"],
        pooling,
        state["rank"],
        state["regularization"],
        state["calibration"] and _restore_calibration(state["calibration"]),
    )
    fitted = ClassifierState(moments, options, state["declared_classes"], model)
    return estimator.restore_state(fitted)


def _describe_calibration(calibration: Calibration) -> dict[str, Any]:
    fits = calibration.common, calibration.by_class
    return {
        "inverse_temperatures": list(map(list, calibration.temperatures.items())),
        "tail": calibration.tail,
        "fits": [
            fit and {"log_t": fit.log_t, "curvature": fit.curvature, "gain": fit.gain}
            for fit in fits
        ],
        "rows_scored": calibration.n_scored,
        "rows_fitted": calibration.n_fitted,
    }


def _restore_calibration(saved: dict[str, Any]) -> Calibration:
    common, by_class = (
        fit and TemperatureFit(fit["log_t"], fit["curvature"], fit["gain"]) for fit in saved["fits"]
    )
    temperatures = dict(saved["inverse_temperatures"])
    counts = saved["rows_scored"], saved["rows_fitted"]
    return Calibration(temperatures, common, by_class, *counts, tail=saved["tail"])


MIGRATIONS: Migrations = {2: format_1.classifier}
