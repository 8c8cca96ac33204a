"""The evidence for a symmetry, and the search for the most probable one."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from leanfit._core.compile import announced_compilation
from leanfit._core.options import Seed
from leanfit._core.progress import Progress
from leanfit.symmetry.permutation import PermutationLike, as_permutation
from leanfit.symmetry.results import SearchResult
from leanfit.symmetry.samples import PriorAndData, column_labels, read_priors_and_data
from leanfit.symmetry.search.anneal import anneal_search
from leanfit.symmetry.search.exact import exact_search
from leanfit.symmetry.search.metropolis import metropolis_search
from leanfit.symmetry.search.options import SearchOptions
from leanfit.symmetry.search.posterior import SubgroupPosterior

_SEARCHES = {"exact": exact_search, "anneal": anneal_search, "mh": metropolis_search}


def log_posterior(
    S: ArrayLike,
    n: ArrayLike,
    permutation: PermutationLike,
    *,
    delta: ArrayLike = 3,
    D: ArrayLike | None = None,
    mean_estimated: bool = True,
) -> float:
    """Return the log evidence that the covariance is unchanged by `permutation`.

    This is the log marginal likelihood plus ``(m * p / 2) * log(2 * pi)``, where ``m`` is the
    divisor of `S`: the number that the R package gips calls the log posteriori. The prior on
    an invariant precision Ω is proportional to ``det(Ω)**((delta - 2) / 2) * exp(-tr(D Ω) / 2)``.

    Parameters
    ----------
    S : array-like of shape (p, p), or a list of them
        Sample covariance, with divisor ``n - 1``, or ``n`` if the mean was known. Several
        samples share the symmetry, and their log evidences add.
    n : int or list of int
        Rows in each sample.
    permutation : Permutation, cycle text or sequence of int
    delta : float or list of float, default 3
        The prior's shape, above 1.
    D : float, array-like of shape (p, p), or a list of either, optional
        The prior's scale, positive definite. A number stands for that multiple of the identity.
        The default is each sample's mean variance.
    mean_estimated : bool, default True
        Whether `S` was centred on the sample's own mean.

    Examples
    --------
    >>> S = [[1.0, 0.5], [0.5, 1.1]]
    >>> log_posterior(S, 30, "(1,2)") > log_posterior(S, 30, "()")
    True
    """
    samples = read_priors_and_data(S, n, delta, D, mean_estimated)
    symmetry = as_permutation(permutation, len(samples[0].scatter), column_labels(S))
    return SubgroupPosterior(samples, "uniform").log_evidence(symmetry.image)


def find_symmetry(
    S: ArrayLike,
    n: ArrayLike,
    *,
    optimizer: str = "auto",
    max_iter: int | None = None,
    permutation_prior: str = "cycle-type",
    delta: ArrayLike = 3,
    D: ArrayLike | None = None,
    mean_estimated: bool = True,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
    progress: Progress = "auto",
) -> SearchResult:
    """Find the most probable permutation symmetry of one covariance, or one that several share.

    `S` is used as given, so its columns should share a unit. `GipsCovariance` starts from the
    rows, and scales the columns and tunes the prior for you.

    Parameters
    ----------
    S, n, delta, D, mean_estimated
        As in `log_posterior`.
    optimizer : {"auto", "exact", "anneal", "mh"}, default "auto"
        "exact" scores every subgroup, for up to 12 columns. "anneal" is simulated annealing from
        many informed starts, for up to 256. "mh" is the published Metropolis-Hastings chain of
        random transpositions. "auto" is "exact" up to 10 columns and "anneal" above.
    max_iter : int, optional
        Rounds of "anneal" or steps of "mh". The defaults are 32 rounds, or up to 96 with fewer
        than 3 rows a column, and 100,000 steps.
    permutation_prior : {"cycle-type", "uniform"}, default "cycle-type"
        Equal mass for each cycle type, or for each subgroup as in R. With few rows the uniform
        prior finds long cycles in noise.
    random_state : int, Generator or None, default 0
    n_jobs : int, default -1
        Threads. The result does not depend on them.
    progress : bool or "auto", default "auto"
        Whether to show a progress bar; "auto" does in terminals and notebooks.

    Returns
    -------
    SearchResult

    Examples
    --------
    >>> S = [[2.0, 0.9, 0.1], [0.9, 2.1, 0.1], [0.1, 0.1, 0.5]]
    >>> print(find_symmetry(S, 50).permutation)
    (1,2)
    """
    options = SearchOptions(
        optimizer=optimizer,
        max_iter=max_iter,
        permutation_prior=permutation_prior,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
    )
    return search(read_priors_and_data(S, n, delta, D, mean_estimated), options)


def search(samples: Sequence[PriorAndData], options: SearchOptions) -> SearchResult:
    """Find the most probable symmetry that `samples` share."""
    optimizer = options.optimizer_for(len(samples[0].scatter))
    options.warn_if_unused(optimizer)
    with announced_compilation(options.progress):
        return _SEARCHES[optimizer](SubgroupPosterior(samples, options.permutation_prior), options)
