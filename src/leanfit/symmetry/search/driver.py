"""Choosing and running a search."""

from collections.abc import Sequence

from leanfit._core.compile import announced_compilation
from leanfit.symmetry.results import SearchResult
from leanfit.symmetry.search.anneal import anneal_search
from leanfit.symmetry.search.chain import metropolis_search
from leanfit.symmetry.search.exact import exact_search
from leanfit.symmetry.search.objective import Objective, PriorAndData
from leanfit.symmetry.search.options import SearchOptions

_SEARCHES = {"exact": exact_search, "anneal": anneal_search, "mh": metropolis_search}


def search(samples: Sequence[PriorAndData], options: SearchOptions) -> SearchResult:
    """Find the most probable symmetry that `samples` share."""
    optimizer = options.optimizer_for(len(samples[0].scatter))
    options.warn_if_unused(optimizer)
    with announced_compilation(options.progress):
        return _SEARCHES[optimizer](Objective(samples, options.permutation_prior), options)
