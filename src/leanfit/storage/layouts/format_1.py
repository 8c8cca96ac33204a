"""Covariances, classifiers and baseline hazards from format 1 to format 2.

Format 1 held only moments, and loading made the other choices again. This module makes them by that
format's rules and constants, which must never change.
"""

from typing import Any

import numpy as np

from leanfit._core.arrays import Floats

_EPSILON = np.finfo(np.float64).eps


def covariance(state: dict[str, Any]) -> dict[str, Any]:
    """Migrate a `GipsCovariance`."""
    choices = _choices(
        _diagonal(state["scatter"])[None],
        np.array([state["degrees_of_freedom"]]),
        state["location"][None],
        np.array([state["n_rows"]]),
        np.array([state["prior_rows"]]),
        {"standardize": state["standardize"], "regularization": 0.0},
    )
    return state | choices | {"symmetries": [state["symmetry"]]}


def classifier(state: dict[str, Any]) -> dict[str, Any]:
    """Migrate a classifier. It has no calibration, and its columns had double precision.

    Weights were counts, but those that averaged under 1 were scaled to average 1. That is how
    equal relative weights are read, so their sums of squares are set as if they were equal.
    """
    options, weights, n_rows = state["settings"], state["counts"], state["n_rows"]
    total = float(weights.sum())
    mean = total / n_rows
    scale, kind = (1.0, "counts") if mean >= 1 else (1 / mean, "relative")
    counts = scale * weights
    diagonals = scale * np.array([_diagonal(each) for each in state["scatters"]])
    dofs = np.maximum(counts - 1, 0)
    if options["weighted_avg"]:
        shares = np.where(dofs > 0, counts, 0)
        diagonals = (shares / shares.sum() * dofs.sum() / np.where(dofs > 0, dofs, 1)) @ diagonals
    if options["shared"]:
        diagonals, dofs = diagonals.reshape(1, -1), dofs.sum(keepdims=True)
    choices = _choices(diagonals, dofs, state["means"], counts, state["prior_rows"], options)
    most, rank = min(len(counts) - 1, len(choices["scaling"]["used"])), options["n_components"]
    return {
        **state,
        **choices,
        "weights": {
            "sum": total,
            "squares": total * mean,
            "smallest": min(mean, 1.0),
            "whole": mean >= 1,
            "read_as": "none" if mean == 1 else kind,
            "effective_rows": scale * total,
        },
        "squared_weights": weights * mean,
        "precisions": np.full(state["means"].shape[1], _EPSILON),
        "rank": None if rank == most else rank,
        "regularization": options["regularization"],
        "calibration": None,
        "settings": options | {"calibrate": False, "weighting": kind},
    }


def cox_baseline(event_times: Floats, log_cumulative_hazard: Floats) -> dict[str, Any]:
    """Migrate a baseline. Times were compared exactly, and the end of follow-up was not kept."""
    return {
        "event_times": event_times,
        "event_strata": np.zeros(len(event_times), dtype=np.intp),
        "log_cumulative_hazard": log_cumulative_hazard,
        "last_times": np.array([np.inf]),
        "strata": None,
        "time_tolerance": 0.0,
    }


def _diagonal(scatter: Floats) -> Floats:
    is_factor = len(scatter) < scatter.shape[1]
    return np.einsum("ij,ij->j", scatter, scatter) if is_factor else scatter.diagonal()


def _choices(
    diagonals: Floats,
    dofs: Floats,
    means: Floats,
    counts: Floats,
    prior_rows: Floats,
    options: dict[str, Any],
) -> dict[str, Any]:
    """Return the working scale, and each covariance's shrinkage target and ridge."""
    squares = diagonals.sum(axis=0)
    within = np.sqrt(squares / dofs.sum())
    centre = means[0] + counts @ (means - means[0]) / counts.sum()
    overall = np.sqrt((squares + counts @ (means - centre) ** 2) / max(counts.sum() - 1, 1))
    rounding = 4 * _EPSILON * np.maximum(np.abs(means).max(axis=0), within)
    used = np.flatnonzero(overall > rounding)
    spreads = np.where(within <= np.maximum(rounding, 1e-8 * overall), 1e-3 * overall, within)[used]
    scales = spreads if options["standardize"] else np.ones(len(used))
    units = (overall[used] / spreads) ** 2 if options["standardize"] else scales

    scaled, pooled = diagonals[:, used] / scales**2, ((spreads / scales) ** 2).mean()
    varies = (dofs > 0) & (scaled.mean(axis=1) > 1e-16 * pooled * dofs)
    targets = np.where(varies, scaled.mean(axis=1) / np.where(varies, dofs, 1), pooled)
    rows = (dofs + prior_rows)[:, None]
    ridges = options["regularization"] * units + (prior_rows * targets)[:, None] / rows
    return {
        "scaling": {
            "used": used,
            "centre": centre[used],
            "scales": scales,
            "spreads": spreads,
            "ridge_units": units,
        },
        "prior_rows": prior_rows,
        "targets": targets,
        "ridges": np.where(ridges > 0, np.maximum(ridges, scaled * (1e-12 / rows)), 0),
    }
