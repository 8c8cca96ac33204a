"""Selection for a classifier so large that many supports separate its classes by chance.

A search for the least loss would find one of those. Annealing under a strong ridge keeps more of
the true features, and is several times quicker. docs/algorithms.md gives the measurements.
"""

from dataclasses import replace

import numpy as np
from scipy.special import betaln, entr

from leanfit.annealing.solvers.annealing import anneal
from leanfit.annealing.solvers.exchange import refit
from leanfit.annealing.solvers.objective import Problem, Support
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
    # The final fit is nearly always that under the weak prior, and these steps cost half as much.
    objective = objective.with_penalty(problem.prior_precision)
    fit = refit(objective, objective.at(fit.active, fit.coefs))
    objective.record(fit)
    return objective.support(fit)
