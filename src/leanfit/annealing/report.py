"""The summaries of a sparse model and of its cross-validation."""

from typing import Any

import numpy as np
import pandas as pd

from leanfit._core.errors import listed
from leanfit._core.summary import Summary
from leanfit._core.table import column_names
from leanfit.annealing.solution import Solution, overall
from leanfit.annealing.solvers.final import PRIOR_SD

_EFFECT = "An effect is a coefficient times its feature's standard deviation."
_JOINT_EFFECT = "An effect is the norm of a feature's coefficients, times its standard deviation."
_SELECTED = "These rows also chose the features, so effects and fit look better than they are."
_NO_MINIMUM = (
    "The loss has no minimum on these features, as when they separate the classes, so each effect "
    f"has a weak normal prior of standard deviation {PRIOR_SD}."
)


def summarise_model(model: Any, solution: Solution) -> Summary:
    """Tabulate the selected features and the fit."""
    is_joint = len(solution.coefs) > 1
    links = [str(label) for label in model._labels] if is_joint else ["coefficient"]
    effects = overall(solution.effects)
    features = pd.DataFrame(
        solution.coefs.T, np.array(column_names(model), dtype=object)[solution.selected], links
    )
    features.insert(0, "position", solution.selected, allow_duplicates=True)
    features.insert(len(links) + 1, "effect", effects, allow_duplicates=True)
    tables = {"features": features.iloc[np.argsort(-np.abs(effects), kind="stable")]}
    if getattr(model, "fit_intercept", False):
        tables["intercept"] = pd.DataFrame([solution.intercepts], ["intercept"], links)
    fit = {"deviance": solution.deviance, "ridge": float(model.ridge), "eta": solution.eta}
    tables["fit"] = pd.DataFrame([fit], ["training rows"]).dropna(axis=1)
    notes = [*shared_notes(model, solution), _JOINT_EFFECT if is_joint else _EFFECT, _SELECTED]
    return Summary(
        f"{model_title(model)}: {len(solution.selected)} of {model.n_features_in_:,} features",
        tables,
        tuple(notes if solution.has_minimum else [*notes, _NO_MINIMUM]),
    )


def shared_notes(model: Any, solution: Solution) -> tuple[str, ...]:
    """Return the notes that hold for a model and for any path that `solution` is on."""
    return (*model._link_notes, *model._weighting.notes, *aliasing_notes(model, solution))


def aliasing_notes(model: Any, solution: Solution) -> tuple[str, ...]:
    """Name the columns that were left out as aliased, if any were."""
    if not len(solution.aliased):
        return ()
    names = listed(np.array(column_names(model), dtype=object)[solution.aliased])
    subject = f"column {names} is" if len(solution.aliased) == 1 else f"columns {names} are each"
    return (
        f"The {subject} aliased: a linear combination of other columns, and so left out. "
        "Exclude or drop such columns, or set ridge above 0 to keep them.",
    )


def summarise_search(search: Any, chosen: Summary, scores: pd.DataFrame) -> Summary:
    """Put the scores at the best ridge before the summary of the chosen model."""
    notes = [
        f"The best k is {search.k_min_}, with ridge {search.ridge_min_:g}; the smallest within one "
        f"standard error is {search.k_1se_}."
    ]
    if len(scores) > 1 and search.k_min_ == scores.index[-1] < search.n_features_in_:
        notes.append("The best k is the largest tried, so a larger one may be better still.")
    tables = {"cross-validation": scores, **chosen.tables}
    return Summary(f"Cross-validated {chosen.title}", tables, (*notes, *chosen.notes))


def score_curve(results: pd.DataFrame, score: str) -> pd.DataFrame:
    """Tabulate one ridge's scores by size, without scikit-learn's negation of an error."""
    rows = results.set_index("k").sort_index()
    name, sign = score.removeprefix("neg_"), -1 if score.startswith("neg_") else 1
    means, errors = sign * rows["mean_test_score"], rows["sem_test_score"]
    return pd.DataFrame({name.replace("_", " "): means, "standard error": errors})


def model_title(model: Any) -> str:
    """Name an estimator and its family."""
    return f"{type(model).__name__} ({model._family_name})"
