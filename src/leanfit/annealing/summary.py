"""What a fitted selection model says of itself."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from leanfit._core.arrays import Array, Ints
from leanfit._core.errors import listed, quoted
from leanfit._core.summary import Summary
from leanfit._core.table import column_names
from leanfit.annealing.inference import MOST_COEFFICIENTS
from leanfit.annealing.intervals import has_intervals, term_tests, wald_tables
from leanfit.annealing.solvers.chance import STRONG_PRIOR_SD
from leanfit.annealing.state import SelectionState, overall
from leanfit.annealing.terms import Terms

_EFFECT = "An effect is a coefficient times its feature's standard deviation."
_JOINT_EFFECT = "An effect is the norm of a feature's coefficients, times its standard deviation."
_TERM_EFFECT = "A term's effect is the standard deviation of what it adds to the linear predictor."
_TERM_TESTS = "Wald's test of a whole term does not depend on its reference level."
_MARGINS = " A term that is part of an interaction has none."
_SELECTED = (
    "These rows also chose the features, so effects and fit look better than they are, and no "
    "p-value would be valid. For intervals, call refit on other rows."
)
_BY_CHANCE = (
    "With so few rows, many sets of this many features fit the classes by chance. So each selected "
    f"effect has a normal prior of standard deviation {STRONG_PRIOR_SD}. FSACV would tune the "
    "shrinkage, and tell whether the model beats guessing."
)
_THETA = (
    "The variance is mean + mean² / theta. The deviance is measured from a saturated Poisson "
    "model, so that it compares models of different theta."
)
_INFINITE_THETA = "Theta is infinite: these counts are not overdispersed, so the fit is Poisson's."
_VARIANCES = {
    "model": "the model's own variance",
    "groups": "the sandwich variance, with the groups as clusters",
    "relative weights": "the sandwich variance, since the weights are relative",
    "overdispersion": (
        "the sandwich variance, since the counts are overdispersed. "
        "family='negative-binomial' may give narrower ones"
    ),
    "free scale": "the sandwich variance, since the family does not fix the variance of this y",
}
_OBSTACLES = {
    "no likelihood": "the {family} is no likelihood",
    "ridge": "a ridge biases the coefficients",
    "separation": "under separation the likelihood has no maximum",
    "saturated": "the fit is exact, and leaves no residuals to give a variance",
    "singular": "the rows do not determine every coefficient",
    "too many": f"the model has more than {MOST_COEFFICIENTS:,} coefficients",
}
_REMEDIES = {
    "no likelihood": " loss='logistic' gives them.",
    "ridge": " ridge=0 gives them.",
    "separation": " Merge rare levels, or leave out what separates.",
}


def why_no_intervals(state: SelectionState) -> str:
    """Return the reason, as a clause."""
    if (inference := state.solution.inference) is None:
        return "the same rows chose the features"
    return _OBSTACLES[inference.method].format(family=state.family.title)


def summarise(model: Any, level: float) -> Summary:
    """Return the summary of a fitted estimator."""
    state: SelectionState = model.fitted_state()
    solution, names = state.solution, names_at(model, state.solution.selected)
    by_output = wald_tables(state, names, level)
    is_joint, has_intercept = len(solution.coefs) > 1, getattr(model, "fit_intercept", False)
    if is_joint:
        outputs = list(map(str, np.asarray(state.labels)))
        features = pd.DataFrame(solution.coefs.T, names, outputs)
        intercept = pd.DataFrame([solution.intercepts], ["intercept"], outputs)
    else:
        [table] = by_output.values()
        features, intercept = table.iloc[1:].copy(), table.iloc[:1]
    tables = {"terms": _terms_table(state, terms)} if (terms := _wide_terms(state)) else {}
    tables["features"] = _described_features(features, state)
    if has_intercept:
        tables["intercept"] = intercept
    if is_joint and has_intervals(state):
        parts = {name: each.iloc[0 if has_intercept else 1 :] for name, each in by_output.items()}
        tables["coefficients"] = pd.concat(parts)
    if state.sample and state.sample.class_counts is not None:
        counts = _whole_if_possible(state.sample.class_counts)
        tables["classes"] = pd.DataFrame({"rows": counts}, state.labels)
    tables["fit"] = _fit_table(state, float(model.ridge))
    unit = "terms" if state.terms else "features"
    title = f"{title_of(model)}: {solution.size} of {len(term_names(model)):,} {unit}"
    notes = (*shared_notes(model), *_model_notes(model, level))
    undisplayed = ("position", "effect") * _has_wide_table(state)
    return Summary(title, tables, notes, undisplayed=undisplayed)


def _wide_terms(state: SelectionState) -> Terms | None:
    """Return the terms, if any that was selected has several columns."""
    return state.terms if state.solution.size < len(state.solution.selected) else None


def _terms_table(state: SelectionState, terms: Terms) -> pd.DataFrame:
    solution, names = state.solution, terms.names[state.solution.terms]
    if has_intervals(state):
        return term_tests(state, terms).set_axis(names)
    sizes = {"columns": terms.widths[solution.terms], "effect": np.abs(solution.term_effects)}
    table = pd.DataFrame(sizes, names)
    return (
        table if solution.inference else table.sort_values("effect", ascending=False, kind="stable")
    )


def _has_wide_table(state: SelectionState) -> bool:
    return len(state.solution.coefs) == 1 and has_intervals(state)


def _described_features(features: pd.DataFrame, state: SelectionState) -> pd.DataFrame:
    """Add positions, effects and marks. Selected terms are listed from the strongest down."""
    solution, effects = state.solution, overall(state.solution.effects)
    features.insert(0, "position", solution.selected, allow_duplicates=True)
    features.insert(len(solution.coefs) + 1, "effect", effects, allow_duplicates=True)
    if solution.inference is not None:
        return features
    if state.sample and len(state.sample.included):
        is_included = np.isin(solution.selected, state.sample.included)
        features.insert(features.shape[1], "included", is_included, allow_duplicates=True)
    owners = state.terms.of_column[solution.selected] if state.terms else solution.selected
    strengths = np.abs(solution.term_effects)[solution.terms.searchsorted(owners)]
    return features.iloc[np.lexsort((owners, -strengths))]


def _fit_table(state: SelectionState, ridge: float) -> pd.DataFrame:
    solution, fit = state.solution, dict[str, Any]()
    if sample := state.sample:
        fit["rows"] = _whole_if_possible(sample.n_rows)
        fit["groups"] = sample.n_groups
        fit["events"] = None if sample.n_events is None else _whole_if_possible(sample.n_events)
    fit |= {"mean_deviance": solution.deviance, "theta": solution.parameters.get("theta")}
    if inference := solution.inference:
        fit["dispersion"], fit["log_likelihood"] = inference.dispersion, inference.log_likelihood
        fit["AIC"] = inference.aic
    fit |= {"ridge": ridge, "eta": solution.eta}
    return pd.DataFrame([fit], ["training rows"]).dropna(axis=1)


def _whole_if_possible(counts: Any) -> Any:
    whole = np.round(counts)
    is_whole = np.allclose(counts, whole, rtol=1e-12, atol=0) and np.max(whole) < 2**53
    return whole.astype(int) if is_whole else counts


def _model_notes(model: Any, level: float) -> Iterator[str]:
    state: SelectionState = model.fitted_state()
    solution, inference = state.solution, state.solution.inference
    if len(solution.selected) and not _has_wide_table(state):
        yield _JOINT_EFFECT if len(solution.coefs) > 1 else _EFFECT
    if terms := _wide_terms(state):
        is_nested = np.isin(solution.terms, terms.margins[solution.terms]).any()
        yield _TERM_TESTS + _MARGINS * bool(is_nested) if has_intervals(state) else _TERM_EFFECT
    if len(within := np.intersect1d(solution.aliased, solution.selected)):
        yield f"Aliased with other columns, and so fixed at 0: {listed(names_at(model, within))}."
    if "theta" in solution.parameters:
        yield _INFINITE_THETA if solution.parameters["theta"] == np.inf else _THETA
    if solution.prior_sd == STRONG_PRIOR_SD:
        yield _BY_CHANCE
    elif solution.prior_sd is not None:
        yield _separation_note(model)
    if inference is None:
        yield from [_SELECTED] * bool(len(solution.selected))
    elif inference.covariance is None:
        remedy = _REMEDIES.get(inference.method, "")
        yield f"There are no intervals or p-values, since {why_no_intervals(state)}.{remedy}"
    elif len(solution.selected) or getattr(model, "fit_intercept", False):
        degrees = inference.degrees_of_freedom
        law = "" if degrees == np.inf else f" (t on {degrees:,.12g} degrees of freedom)"
        yield f"The {100 * level:g}% Wald intervals{law} use {_VARIANCES[inference.method]}."


def _separation_note(model: Any) -> str:
    state: SelectionState = model.fitted_state()
    inference, subject = state.solution.inference, "these features separate"
    if inference is not None and len(inference.separating):
        names = listed(names_at(model, inference.separating))
        is_one = len(inference.separating) == 1
        subject = f"the column {names} separates" if is_one else f"the columns {names} separate"
    return (
        f"The loss has no minimum, since {subject} {state.family.separated}. So each effect has a "
        f"weak normal prior of standard deviation {state.solution.prior_sd}."
    )


def title_of(model: Any) -> str:
    """Name a fitted estimator and its family."""
    return f"{type(model).__name__} ({model.fitted_state().family.title})"


def names_at(model: Any, positions: Ints | list[int]) -> Array:
    """Name some of the columns of X."""
    return np.array(column_names(model), dtype=object)[positions]


def term_names(model: Any) -> Array:
    """Name all the terms of a fitted model; without the option `terms`, its columns."""
    terms = model.fitted_state().terms
    return terms.names if terms else np.array(column_names(model), dtype=object)


def shared_notes(model: Any) -> tuple[str, ...]:
    """Return the notes of a summary that also hold for a path whose largest model this is."""
    state, notes = model.fitted_state(), []
    if is_classifier(model) and state.labels is not None and len(state.labels) == 2:
        (first, second), scale = map(quoted, state.labels), state.family.link.scale
        notes.append(f"The model gives the {scale} of the class {second} against {first}.")
    if state.needs_offset:
        notes.append("The model has an offset, whose coefficient is fixed at 1.")
    return (*notes, *state.weighting.notes, *_aliasing_notes(model))


def warn_of_aliasing(model: Any, stacklevel: int = 3) -> None:
    """Name the columns that the user asked for, but that are combinations of others."""
    for note in _aliasing_notes(model):
        warnings.warn(note, stacklevel=stacklevel)


def _aliasing_notes(model: Any) -> tuple[str, ...]:
    solution = model.fitted_state().solution
    aliased = solution.aliased
    if not len(aliased) or not len(aliased := np.setdiff1d(aliased, solution.selected)):
        return ()
    names = listed(names_at(model, aliased))
    subject = f"column {names} is" if len(aliased) == 1 else f"columns {names} are each"
    strata = " or the strata" * (getattr(model, "strata_", None) is not None)
    return (
        f"The {subject} aliased: a linear combination of other columns{strata}, and so left out. "
        "Exclude or drop such columns, or set ridge above 0 to keep them.",
    )
