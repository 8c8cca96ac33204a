"""From a fit on standardised columns to a solution in the units of X and y."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.designs.base import INTERCEPT
from leanfit.annealing.designs.centred import CentredWorkingSet
from leanfit.annealing.solvers.objective import (
    Fit,
    Objective,
    Problem,
    Support,
    squared_norms,
)
from leanfit.annealing.state import Solution, Trace, overall


class Outcome(NamedTuple):
    """What a search found beside the coefficients.

    Attributes
    ----------
    columns : ndarray of int
        Those of the chosen terms, with any that the fit lacks because they are aliased.
    aliased : ndarray of int
        The columns of the terms that were asked for and left out.
    screening : ndarray of float
        That of the problem, before any solver adjusted it.
    prior_sd : float, optional
    eta : float, optional
    """

    columns: Ints
    aliased: Ints
    screening: Floats
    prior_sd: float | None = None
    eta: float | None = None


def solution_of(objective: Objective, fit: Fit, outcome: Outcome) -> Solution:
    """Take a fit back to the units of X and y."""
    problem, columns = objective.problem, objective.columns[fit.active]
    family, design, aliased = problem.family, problem.design, outcome.aliased
    scaled = family.identified(fit.coefs * problem.y_scales[:, None])
    chosen, selected = _terms_and_columns(problem, outcome.columns)
    effects = design.restated(columns, scaled, selected)
    coefs = effects * design.factors[selected]
    intercepts = problem.y_centres + scaled @ (columns == INTERCEPT)
    intercepts = intercepts - coefs @ design.centres[selected]
    linpred, term_effects = fit.linpred, overall(effects)
    if isinstance(objective.working_set, CentredWorkingSet):
        linpred = linpred + objective.working_set.removed(fit.active, fit.coefs)
    if not family.has_intercept:
        linpred, intercepts = linpred - intercepts[:, None], np.zeros_like(intercepts)
    if terms := problem.grouping.terms:
        aliased = np.union1d(aliased, np.setdiff1d(selected, columns))
        term_effects = _term_effects(terms.of_column, chosen, columns, scaled)
    return Solution(
        selected,
        chosen,
        term_effects,
        coefs,
        effects,
        intercepts,
        deviance=2 * fit.loss.value * problem.deviance_scale,
        prior_sd=outcome.prior_sd,
        aliased=aliased,
        parameters=family.fitted_parameters(linpred),
        checksum=float(outcome.screening[selected].sum()),
        eta=outcome.eta,
        trace=None,
    )


def trace_of(problem: Problem, steps: list[Support]) -> Trace:
    """Return the effects after each of a solver's steps."""
    features: list[Ints] = [np.empty(0, dtype=int)]
    effects: list[Floats] = [np.empty(0)]
    for columns, coefs in steps:
        features.append(_terms_and_columns(problem, columns)[1])
        scaled = coefs * problem.y_scales[:, None]
        effects.append(overall(problem.design.restated(columns, scaled, features[-1])))
    entries = np.concatenate(effects), np.concatenate(features), np.cumsum(list(map(len, features)))
    return Trace(sparse.csr_array(entries, shape=(len(steps), len(problem.screening))))


def _terms_and_columns(problem: Problem, columns: Ints) -> tuple[Ints, Ints]:
    """Return the sorted terms of some columns of the design, and all their columns in X."""
    features, terms = np.sort(columns[columns != INTERCEPT]), problem.grouping.terms
    if not terms:
        return features, features
    chosen = terms.among(features)
    return chosen, terms.columns_of(chosen)


def _term_effects(of_column: Ints, chosen: Ints, columns: Ints, scaled: Floats) -> Floats:
    """Return each term's norm. That of a single coefficient keeps its sign."""
    is_feature = columns != INTERCEPT
    owners, own = chosen.searchsorted(of_column[columns[is_feature]]), scaled[:, is_feature]
    norms = np.sqrt(np.bincount(owners, squared_norms(own), len(chosen)))
    is_single = np.bincount(owners, minlength=len(chosen)) == 1
    return np.where(is_single, np.bincount(owners, overall(own), len(chosen)), norms)
