"""The symmetry that a covariance estimate is given: none, a known one, or what a search finds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import listed
from leanfit._core.options import Seed
from leanfit._core.progress import Progress
from leanfit.covariance.scaling import ScaledScatter, Scaling
from leanfit.covariance.shrinkage import (
    PRIOR_ROWS_GRID,
    Spectrum,
    log_evidence,
    prior_rows_by_evidence,
    prior_rows_for,
)
from leanfit.symmetry.blocks import Blocks
from leanfit.symmetry.permutation import Permutation, PermutationLike, as_permutation
from leanfit.symmetry.projection import average_projections, project
from leanfit.symmetry.results import SearchResult, SubgroupProbabilities
from leanfit.symmetry.samples import PriorAndData
from leanfit.symmetry.search.options import SearchOptions

# A projected covariance is dense, and takes 200 MB at this size.
MOST_COLUMNS_PROJECTED = 5000


@dataclass(frozen=True, eq=False)
class Structure:
    """A projection of covariances on the working scale.

    Attributes
    ----------
    blocks : Blocks
        The blocks of a projected matrix. An average has only the identity's.
    permutation : Permutation or None
        The known or most probable symmetry of the used columns.
    average : SubgroupProbabilities or None
        The subgroups over which projections are averaged, in place of `permutation`.
    search : SearchResult or None
        The search, in the user's column numbers.
    n_jobs : int or None
        Threads for the average.
    """

    blocks: Blocks
    permutation: Permutation | None = None
    average: SubgroupProbabilities | None = None
    search: SearchResult | None = None
    n_jobs: int | None = 1

    @property
    def is_trivial(self) -> bool:
        """Whether the projection changes nothing."""
        return self.blocks.basis is None and self.average is None

    @property
    def leading(self) -> Structure:
        """The same structure or, for an average, that of its most probable symmetry."""
        if self.average is None or self.permutation is None:
            return self
        return Structure(Blocks.of(self.permutation), self.permutation)

    @property
    def probabilities(self) -> SubgroupProbabilities | None:
        """The stored probabilities of the search, if any."""
        return self.search.probabilities if self.search else None

    def among_all_columns(self, scaling: Scaling) -> Permutation:
        """Return the symmetry in the user's column numbers; constant columns stay in place."""
        image = np.arange(scaling.n_columns)
        if self.permutation is not None:
            image[scaling.used] = scaling.used[self.permutation.image]
        return Permutation(image)

    def averaged(self, matrices: Floats) -> Floats:
        """Apply the part of the projection that the blocks do not: the average, if any."""
        if self.average is None:
            return matrices
        return average_projections(matrices, self.average, self.n_jobs)

    def project(self, matrix: Floats) -> Floats:
        """Apply the whole projection."""
        if self.blocks.basis is None or self.permutation is None:
            return self.averaged(matrix)
        return project(matrix, self.permutation)

    def spectrum(self, sample: ScaledScatter, *, with_vectors: bool = False) -> Spectrum:
        """Return the spectrum on which shrinkage is chosen: for an average, its leading term's."""
        return Spectrum.of(sample, self.leading.blocks, with_vectors=with_vectors)

    def prior_rows(self, sample: ScaledScatter, shrinkage: str | float) -> float:
        """Return the rows that the prior is worth: by the evidence, or to give that shrinkage."""
        if isinstance(shrinkage, str):
            return prior_rows_by_evidence(self.spectrum(sample))
        return prior_rows_for(shrinkage, sample.dof)


@dataclass(eq=False, repr=False, kw_only=True)
class SearchParameters:
    """The constructor options of an estimator with a symmetry; `GipsCovariance` describes them."""

    permutation: PermutationLike | Mapping[Any, PermutationLike] | None = None
    average: bool = False
    optimizer: str = "auto"
    max_iter: int | None = None
    permutation_prior: str = "cycle-type"
    store_probabilities: bool = True
    random_state: Seed = 0
    n_jobs: int | None = -1
    progress: Progress = "auto"


def read_search_options(estimator: SearchParameters) -> SearchOptions:
    """Check an estimator's search options, and refuse those that a known symmetry would void."""
    options = SearchOptions(**{f.name: getattr(estimator, f.name) for f in fields(SearchOptions)})
    if estimator.permutation is not None:
        for name in ("average", "optimizer", "max_iter", "permutation_prior"):
            if getattr(options, name) != getattr(SearchOptions, name):
                raise ValueError(
                    f"{name}={getattr(options, name)!r} applies to the search, which "
                    "permutation= turns off. Leave out one of the two."
                )
    return options


def shared_structure(
    permutation: Any,
    samples: Sequence[ScaledScatter],
    scaling: Scaling,
    shrinkage: str | float,
    options: SearchOptions,
    labels: Array,
) -> Structure:
    """Return the symmetry that `samples` share: `permutation`, or else the one a search finds."""
    if permutation is None:
        return searched_structure(samples, scaling, shrinkage, options)
    return known_structure(permutation, scaling, labels)


def known_structure(permutation: Any, scaling: Scaling, labels: Array) -> Structure:
    """Return the structure of a symmetry of the user's columns, which `labels` name."""
    if scaling.n_columns > MOST_COLUMNS_PROJECTED:
        raise ValueError(
            f"A symmetric covariance takes at most {MOST_COLUMNS_PROJECTED} columns; got "
            f"{scaling.n_columns}. Select features first, or use LDA or QDA."
        )
    targets = as_permutation(permutation, scaling.n_columns, labels).image[scaling.used]
    constant = np.setdiff1d(targets, scaling.used)
    if constant.size:
        raise ValueError(
            f"permutation exchanges the constant columns {listed(labels[constant])} with columns "
            "that vary. Drop those cycles' columns from X, or leave permutation out to search."
        )
    symmetry = Permutation(np.searchsorted(scaling.used, targets))
    return Structure(Blocks.of(symmetry), symmetry)


def searched_structure(
    samples: Sequence[ScaledScatter],
    scaling: Scaling,
    shrinkage: str | float,
    options: SearchOptions,
) -> Structure:
    """Search for the symmetry that `samples` share."""
    size = len(scaling.used)
    options.optimizer_for(size)
    # Imported here so that a model that does not search never loads Numba.
    from leanfit.symmetry.inference import search

    problem = []
    for sample in samples:
        rows = _prior_rows_for_search(sample, shrinkage)
        problem.append(
            PriorAndData(sample.scatter.matrix(), sample.dof, rows + 2, rows * sample.target)
        )
    found = search(problem, options)
    reported = found if options.store_probabilities else replace(found, probabilities=None)
    reported = reported.among(scaling.used, scaling.n_columns)
    if options.average:
        whole = Blocks.whole(size)
        return Structure(whole, found.permutation, found.probabilities, reported, options.n_jobs)
    return Structure(Blocks.of(found.permutation), found.permutation, None, reported)


def log_bayes_factor(structure: Structure, sample: ScaledScatter, shrinkage: str | float) -> float:
    """Return the log evidence for a symmetry less that for none, under the search's prior."""
    rows, none = (
        _prior_rows_for_search(sample, shrinkage),
        Structure(Blocks.whole(sample.scatter.size)),
    )
    ours, other = (
        log_evidence(each.spectrum(sample), np.array([rows])) for each in (structure, none)
    )
    return float(ours[0] - other[0])


def _prior_rows_for_search(sample: ScaledScatter, shrinkage: str | float) -> float:
    rows = Structure(Blocks.whole(sample.scatter.size)).prior_rows(sample, shrinkage)
    # The search needs a proper prior even when the estimate has none; ν = 1 is R's default.
    return float(np.clip(rows, *PRIOR_ROWS_GRID[[0, -1]]))
