"""The annealing models, their paths, and their cross-validation."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from leanfit._core.options import check_choice
from leanfit._core.table import set_columns
from leanfit._core.weights import Weighting
from leanfit.annealing.cv.results import Choice
from leanfit.annealing.cv.state import CVState
from leanfit.annealing.families.base import FAMILIES
from leanfit.annealing.path import FSAPath, PathState
from leanfit.annealing.state import (
    Inference,
    SelectionState,
    Solution,
    Trace,
    TrainingSample,
    overall,
)
from leanfit.annealing.terms import Terms
from leanfit.storage.layouts import Migrations, format_1


def describe(model: Any) -> dict[str, Any]:
    """Return the state of a fitted estimator, a path or a search."""
    state = model.fitted_state()
    if isinstance(state, CVState):
        return {
            "results": state.results,
            "choices": {rule: list(choice) for rule, choice in state.choices.items()},
            "paths": [describe(path) for path in state.paths.values()],
            "select": state.select,
            "n_included": state.n_included,
        }
    is_path = isinstance(state, PathState)
    models = state.models if is_path else [state]
    first = models[0]
    weighting = first.weighting
    trace: Any = first.solution.trace and first.solution.trace.effects
    return {
        "family": first.family.name,
        "labels": first.labels,
        "needs_offset": first.needs_offset,
        "weights": {
            "read_as": weighting.kind,
            "n_rows": weighting.n_rows,
            "effective_rows": weighting.effective_rows,
        },
        "terms": first.terms and {"labels": first.terms.labels, "of_column": first.terms.of_column},
        "sample": first.sample and vars(first.sample),
        "models": [_describe_solution(each.solution) for each in models],
        "trace": None if trace is None else [trace.data, trace.indices, trace.indptr],
        "path_ridge": state.ridge if is_path else None,
        "n_listed": state.n_listed if is_path else 1,
    }


def restore(estimator: Any, state: dict[str, Any]) -> Any:
    """Invert `describe`."""
    if "paths" in state:
        return estimator.restore_state(_restore_search(estimator, state))
    family, weights = FAMILIES[check_choice("family", state["family"], FAMILIES)], state["weights"]
    weighting = Weighting(weights["read_as"], weights["n_rows"], weights["effective_rows"])
    trace = state["trace"] and _restore_trace(state["trace"], estimator.n_features_in_)
    terms = state["terms"] and Terms(state["terms"]["labels"], state["terms"]["of_column"])
    shared = family, state["labels"], state["needs_offset"], weighting, terms
    sample = state["sample"] and TrainingSample(**state["sample"])
    solutions = (_restore_solution(each, trace) for each in state["models"])
    models = [SelectionState(*shared, solution, sample) for solution in solutions]
    for model in models:
        if missing := set(family.required_parameters) - set(model.solution.parameters):
            raise KeyError(min(missing))
    if state["path_ridge"] is not None:
        return FSAPath(estimator, PathState(models, state["path_ridge"], state["n_listed"]))
    return estimator.restore_state(*models)


def _restore_search(search: Any, state: dict[str, Any]) -> CVState:
    unfitted = clone(search.fold_estimator())
    set_columns(unfitted, search.n_features_in_, search.columns_)
    paths = {each["path_ridge"]: restore(unfitted, each) for each in state["paths"]}
    choices = {rule: Choice(*state["choices"][rule]) for rule in ("min", "1se")}
    restored = CVState(state["results"], choices, paths, state["select"], state["n_included"])
    # A damaged file is refused here, and not at its first prediction.
    for rule in (restored.select, *choices):
        restored.model(rule)
    return restored


def _describe_solution(solution: Solution) -> dict[str, Any]:
    return {
        "selected": solution.selected,
        "terms": solution.terms,
        "term_effects": solution.term_effects,
        "coefs": solution.coefs,
        "effects": solution.effects,
        "intercepts": solution.intercepts,
        "deviance": solution.deviance,
        "prior_sd": solution.prior_sd,
        "aliased": solution.aliased,
        "parameters": solution.parameters,
        "checksum": solution.checksum,
        "eta": solution.eta,
        "inference": solution.inference and vars(solution.inference),
    }


def _restore_solution(saved: dict[str, Any], trace: Trace | None) -> Solution:
    return Solution(
        selected=saved["selected"],
        terms=saved["terms"],
        term_effects=saved["term_effects"],
        coefs=saved["coefs"],
        effects=saved["effects"],
        intercepts=saved["intercepts"],
        deviance=saved["deviance"],
        prior_sd=saved["prior_sd"],
        aliased=saved["aliased"],
        parameters=saved["parameters"],
        checksum=saved["checksum"],
        eta=saved["eta"],
        trace=trace,
        inference=saved["inference"] and Inference(**saved["inference"]),
    )


def _restore_trace(parts: list[Any], n_features: int) -> Trace:
    effects = sparse.csr_array(tuple(parts), shape=(len(parts[2]) - 1, n_features))
    effects.check_format()
    return Trace(effects)


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 recorded no weights, aliased columns or inference, and compared times exactly."""
    if "path" in state:
        path = _from_format_1(state["path"])
        ridge = path["path_ridge"]
        return {
            "results": state["cv_results_"],
            "choices": {rule: [ridge, state[f"k_{rule}_"]] for rule in ("min", "1se")},
            "paths": [path],
            "select": "min" if state["k"] == state["k_min_"] else "1se",
            "n_included": 0,
        }
    models = []
    for model in state["models"]:
        added = {
            "terms": model["selected"],
            "checksum": np.nan,
            "term_effects": overall(model["effects"]),
            "prior_sd": None if model["has_minimum"] else 2.5,
            "aliased": np.empty(0, dtype=int),
            "parameters": format_1.cox_baseline(*model["baseline"]) if model["baseline"] else {},
            "inference": None,
        }
        models.append(model | added)
    weights = {"read_as": "none", "n_rows": 0, "effective_rows": 0.0}
    return state | {
        "models": models,
        "weights": weights,
        "terms": None,
        "sample": None,
        "n_listed": len(models),
    }


MIGRATIONS: Migrations = {2: _from_format_1}
