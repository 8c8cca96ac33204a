"""The annealing models, their paths, and their cross-validation."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from leanfit._core.table import set_columns
from leanfit._core.weights import Weighting
from leanfit.annealing.cv import FSACV
from leanfit.annealing.losses.cox import Cox
from leanfit.annealing.losses.margins import MARGIN_LOSSES
from leanfit.annealing.losses.multinomial import Multinomial
from leanfit.annealing.losses.regression import Gaussian, Poisson
from leanfit.annealing.path import FSAPath
from leanfit.annealing.solution import Solution, Trace
from leanfit.storage.layouts import Migrations

_FAMILIES = {
    "gaussian": Gaussian,
    "poisson": Poisson,
    "multinomial": Multinomial,
    "cox": Cox,
    **MARGIN_LOSSES,
}
_FAMILY_NAMES = {family: name for name, family in _FAMILIES.items()}
_PLAIN = (
    "selected",
    "coefs",
    "effects",
    "intercepts",
    "deviance",
    "has_minimum",
    "aliased",
    "baseline",
    "eta",
)
_CHOICES = ("k_min_", "k_1se_", "ridge_min_", "cv_results_")


def describe(model: Any) -> dict[str, Any]:
    """Return the state of a fitted estimator, a path or a search."""
    if isinstance(model, FSACV):
        choices = {name: getattr(model, name) for name in _CHOICES}
        return choices | {"k": len(model.selected_), "path": describe(model.path_)}
    is_path = isinstance(model, FSAPath)
    estimator, solutions = (
        (model._blank, model._solutions) if is_path else (model, [model._solution])
    )
    trace = solutions[0].trace
    return {
        "family": _FAMILY_NAMES[estimator._family],
        "labels": estimator._labels,
        "needs_offset": estimator._needs_offset,
        "weighting": list(estimator._weighting),
        "time_tolerance": estimator._time_tolerance,
        "models": [{name: getattr(solution, name) for name in _PLAIN} for solution in solutions],
        "trace": trace and [trace.effects.data, trace.effects.indices, trace.effects.indptr],
        "path_ridge": model.ridge if is_path else None,
    }


def restore(estimator: Any, state: dict[str, Any]) -> Any:
    """Invert `describe`."""
    if isinstance(estimator, FSACV):
        blank = clone(estimator.estimator)
        set_columns(blank, estimator.n_features_in_, vars(estimator)["columns_"])
        for name in _CHOICES:
            setattr(estimator, name, state[name])
        estimator.path_ = restore(blank, state["path"])
        estimator.best_estimator_ = estimator.path_.model(state["k"])
        return estimator
    estimator._family, estimator._labels = _FAMILIES[state["family"]], state["labels"]
    estimator._needs_offset = state["needs_offset"]
    estimator._weighting = Weighting(*state["weighting"])
    estimator._time_tolerance = state["time_tolerance"]
    trace = state["trace"] and _trace(state["trace"], estimator.n_features_in_)
    solutions = [Solution(**saved, trace=trace) for saved in state["models"]]
    if state["path_ridge"] is not None:
        return FSAPath(estimator, solutions, state["path_ridge"])
    [estimator._fitted_solution] = solutions
    return estimator


def _trace(parts: list[Any], n_features: int) -> Trace:
    effects = sparse.csr_array(tuple(parts), shape=(len(parts[2]) - 1, n_features))
    effects.check_format()
    return Trace(effects)


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 recorded nothing of weights or aliased columns, and compared times exactly."""
    if "path" in state:
        return state | {"path": _from_format_1(state["path"])}
    models = [model | {"aliased": np.empty(0, dtype=int)} for model in state["models"]]
    return state | {"models": models, "weighting": ["none", 0, 0.0], "time_tolerance": 0.0}


MIGRATIONS: Migrations = {2: _from_format_1}
