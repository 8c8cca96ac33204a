"""A fitted model on its selected columns alone, and the options for a refit of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from leanfit._core.arrays import Ints
from leanfit.annealing.state import SelectionState

SAME_ROWS = (
    "so p-values from them would be far too small. Refit on rows that the selection did not see: "
    "split the table, and select on one part."
)


def compact_state(state: SelectionState) -> SelectionState:
    """Return the state with the selected columns numbered from 0. It has no trace."""
    solution, sample, inference = state.solution, state.sample, state.solution.inference
    selected = solution.selected

    def renumbered(columns: Ints) -> Ints:
        return np.flatnonzero(np.isin(selected, columns)) if len(columns) else columns

    terms = state.terms and state.terms.restricted_to(selected)
    solution = replace(
        solution,
        selected=np.arange(len(selected)),
        terms=np.arange(solution.size),
        aliased=renumbered(solution.aliased),
        trace=None,
        inference=inference and replace(inference, separating=renumbered(inference.separating)),
    )
    sample = sample and replace(sample, included=renumbered(sample.included))
    return replace(state, terms=terms, solution=solution, sample=sample)


def compact_options(state: SelectionState) -> dict[str, Any]:
    """Return the options that describe the columns of a compact `state`."""
    terms, included = state.terms, state.sample.included if state.sample else ()
    mask = np.isin(state.solution.selected, included).tolist()
    return {
        "k": state.solution.size,
        "terms": terms and [terms.labels[at] for at in terms.of_column],
        "include": mask if any(mask) else None,
        "exclude": None,
    }


def refit_options(state: SelectionState, n_columns: int) -> dict[str, Any]:
    """Return the options for the ordinary fit of the selected columns."""
    if not state.solution.size:
        raise ValueError("This model has no features, so there is nothing to refit.")
    is_other = np.bincount(state.solution.selected, minlength=n_columns) == 0
    ordinary = {"k": "all", "ridge": 0, "include": None, "shrink_included": None}
    swap = {"solver": "auto", "n_iter": None, "mu": None, "eta": None, "cap_eta": True}
    if state.weighting.kind != "none":
        ordinary["weighting"] = state.weighting.kind
    return ordinary | swap | {"exclude": is_other if is_other.any() else None}


def check_refit(state: SelectionState, refitted: SelectionState) -> None:
    """Refuse a refit that lacks one of the selection's arguments, or has its very rows."""
    if lacking := sorted(_arguments(state) - _arguments(refitted)):
        name = lacking[0]
        raise ValueError(f"This model was fitted with {name}. Pass these rows' as {name}=.")
    old, new = state.solution, refitted.solution
    if old.inference is None and np.isclose(old.checksum, new.checksum, rtol=1e-9, atol=0):
        raise ValueError(f"These rows chose the features, {SAME_ROWS}")


def _arguments(state: SelectionState) -> set[str]:
    were_given = {
        "sample_weight": state.weighting.kind != "none",
        "offset": state.needs_offset,
        "strata": state.solution.parameters.get("strata") is not None,
        "groups": state.sample and state.sample.n_groups,
    }
    return {name for name in were_given if were_given[name]}
