"""Selection for a classifier so large that many supports separate its classes by chance.

A search for the least loss would find one of those. Annealing under a strong ridge keeps more of
the true features, and is several times quicker. Even so the chosen features fit too well, and
their probabilities would be far too sure without a strong prior.
docs/algorithms.md gives the measurements.
"""

from dataclasses import replace

import numpy as np
from scipy.special import betaln, entr

from leanfit._core.arrays import Floats, Ints
from leanfit.annealing.solvers.annealing import anneal
from leanfit.annealing.solvers.exchange import refit
from leanfit.annealing.solvers.final import final_fit
from leanfit.annealing.solvers.objective import PRIOR_SD, Fit, Objective, Problem, Support
from leanfit.annealing.solvers.swap import (
    SMALLEST_WORKING_SET,
    n_screened,
    search_objective,
    surrogate_problem,
    swap_search,
)

# The log of the number of supports may be up to this share of the entropy of the labels.
_ENTROPY_SHARE = 0.6
# In mean curvatures.
_RIDGE = 0.2
# One term in so many, and at most this many, come from a full search.
_TERMS_PER_SEARCHED, _MOST_SEARCHED = 5, 10
# The standard deviation of the prior on a selected term's standardised coefficients.
STRONG_PRIOR_SD = 0.5
# Of more columns, Hessians take most of the final fit's time.
_FEW_COLUMNS = 100


def separates_by_chance(problem: Problem, size: int) -> bool:
    """Tell whether there are so many supports of this size that some fit any classes well."""
    shares, m = problem.family.class_shares, problem.n_candidates
    if shares is None or m <= SMALLEST_WORKING_SET:
        return False
    k = size - problem.n_fixed_terms
    log_supports = -np.log(m + 1) - betaln(m - k + 1, k + 1)
    return bool(log_supports > _ENTROPY_SHARE * problem.n_rows * entr(shares).sum())


def annealed_support(problem: Problem, size: int) -> Support:
    """Search for a few terms, and add the others by annealing.

    The search finds a term that matters only beside another, which the strong ridge would hide.
    """
    k, searched = size - problem.n_fixed_terms, problem.start
    if n_searched := min(k // _TERMS_PER_SEARCHED, _MOST_SEARCHED):
        searched = swap_search(problem, problem.n_fixed_terms + n_searched).support
    surrogate, screened = (
        surrogate_problem(problem),
        problem.screened(n_screened(k), searched.columns),
    )
    objective = search_objective(surrogate, screened, _RIDGE * surrogate.curvature)
    fit = anneal(replace(objective, n_fixed=len(searched.columns)), searched.coefs, size)
    if len(fit.active) > _FEW_COLUMNS:
        # These steps towards the final fit are in single precision, and so cost half as much.
        precision = problem.prior_precision * (PRIOR_SD / STRONG_PRIOR_SD) ** 2
        objective = objective.with_penalty(precision)
        fit = refit(objective, objective.at(fit.active, fit.coefs))
    objective.record(fit)
    return objective.support(fit)


def shrunk_fit(objective: Objective, active: Ints, coefs: Floats, spreads: Floats) -> Fit:
    """Return the posterior mode under the strong prior. Included terms have the weak one."""
    is_included = np.isin(objective.columns, objective.problem.fixed)
    spreads = spreads * np.where(is_included, 1, PRIOR_SD / STRONG_PRIOR_SD)
    return final_fit(objective, active, coefs, spreads, is_separated=True)[0]
