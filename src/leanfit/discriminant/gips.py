"""The classifiers whose covariances are unchanged by a permutation of the columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from leanfit._core.arrays import Array
from leanfit._core.progress import tracked
from leanfit.covariance.estimate import Estimates
from leanfit.covariance.scaling import ScaledScatter, Scaling
from leanfit.covariance.structure import (
    SearchParameters,
    Structure,
    read_search_options,
    shared_structure,
)
from leanfit.discriminant.inputs import by_class, is_by_class
from leanfit.discriminant.lda import LDA
from leanfit.discriminant.qda import QDA
from leanfit.discriminant.scaled import ClassifierOptions
from leanfit.symmetry.permutation import Permutation, is_whole_permutation
from leanfit.symmetry.results import SearchResult, SubgroupProbabilities


class _Search(SearchParameters):
    """A mixin for a classifier that has the options of a search."""

    shrinkage: str | float
    covariance_estimates: Callable[[], Estimates]

    @property
    def n_iter_(self) -> int:
        """The rounds or steps of the search, which are 1 if exact and 0 for a known symmetry."""
        return max(each.search.n_iter if each.search else 0 for each in self._fitted_structures)

    @property
    def _fitted_structures(self) -> list[Structure]:
        return [covariance.structure for covariance in self.covariance_estimates().covariances]

    def _checked_options(self) -> ClassifierOptions:
        read_search_options(self)
        return super()._checked_options()  # type: ignore[misc]

    def _structure(
        self, permutation: Any, samples: Sequence[ScaledScatter], scaling: Scaling, labels: Array
    ) -> Structure:
        options = read_search_options(self)
        return shared_structure(permutation, samples, scaling, self.shrinkage, options, labels)


class _SharedSearch(_Search):
    """A mixin for a classifier whose classes share their symmetry."""

    @property
    def permutation_(self) -> Permutation:
        """The known or most probable symmetry."""
        return self._fitted_structures[0].among_all_columns(self.covariance_estimates().scaling)

    @property
    def permutation_probabilities_(self) -> SubgroupProbabilities | None:
        """The probabilities of symmetries, if searched for and stored."""
        return self._fitted_structures[0].probabilities

    @property
    def search_(self) -> SearchResult | None:
        """How the search went; None for a known symmetry."""
        return self._fitted_structures[0].search

    def _structures(
        self, samples: Sequence[ScaledScatter], scaling: Scaling, classes: Array, labels: Array
    ) -> Sequence[Structure]:
        return [self._structure(self.permutation, samples, scaling, labels)] * len(samples)


@dataclass(eq=False, repr=False, kw_only=True)
class GipsLDA(_SharedSearch, LDA):
    """LDA whose shared covariance is unchanged by a permutation of the columns.

    Parameters
    ----------
    shrinkage, priors, rule, n_components, standardize, weighted_avg, calibrate, weighting
        As in `LDA`. With `standardize`, a symmetry describes correlations within classes.
    permutation, average, optimizer, max_iter, permutation_prior, store_probabilities
        As in `GipsCovariance`.
    random_state, n_jobs, progress
        As in `leanfit.symmetry.find_symmetry`.

    Attributes
    ----------
    permutation_ : Permutation
    permutation_probabilities_ : SubgroupProbabilities or None
    search_ : SearchResult or None
    n_iter_ : int
        It also has the attributes of `LDA`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> print(GipsLDA().fit(*load_iris(return_X_y=True)).permutation_)
    (1,3)(2,4)
    """


@dataclass(eq=False, repr=False, kw_only=True)
class GipsMultQDA(_SharedSearch, QDA):
    """QDA whose classes have their own covariances but share one permutation symmetry.

    Parameters
    ----------
    shrinkage, priors, rule, regularization, standardize, calibrate, weighting
        As in `QDA`. The regularisation is projected too, so the covariances keep their symmetry.
    permutation, average, optimizer, max_iter, permutation_prior, store_probabilities
        As in `GipsCovariance`.
    random_state, n_jobs, progress
        As in `leanfit.symmetry.find_symmetry`.

    Attributes
    ----------
    permutation_ : Permutation
    permutation_probabilities_ : SubgroupProbabilities or None
    search_ : SearchResult or None
    n_iter_ : int
        It also has the attributes of `QDA`.

    Examples
    --------
    >>> from leanfit.datasets import make_symmetric
    >>> data = make_symmetric(90, 6, permutation="(1,2,3)(4,5,6)")
    >>> print(GipsMultQDA().fit(data.X, data.y).permutation_)
    (1,2,3)(4,5,6)
    """


@dataclass(eq=False, repr=False, kw_only=True)
class GipsQDA(_Search, QDA):
    """QDA in which each class has its own covariance and its own permutation symmetry.

    Parameters
    ----------
    shrinkage, priors, rule, regularization, standardize, calibrate, weighting
        As in `QDA`. The regularisation is projected too, so the covariances keep their symmetry.
    permutation : Permutation, cycle text, sequence of int, or a mapping of them, optional
        A known symmetry for all classes, or one for each by label.
    average, optimizer, max_iter, permutation_prior, store_probabilities
        As in `GipsCovariance`.
    random_state, n_jobs, progress
        As in `leanfit.symmetry.find_symmetry`.

    Attributes
    ----------
    permutations_, permutation_probabilities_, search_ : dict by class label
        The last two are None where nothing was searched or stored.
    n_iter_ : int
        It also has the attributes of `QDA`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = GipsQDA(shrinkage=0, standardize=False, permutation_prior="uniform")
    >>> model = model.fit(*load_iris(return_X_y=True))
    >>> [str(permutation) for permutation in model.permutations_.values()]
    ['(1,2)', '()', '(1,3)(2,4)']
    """

    @property
    def permutations_(self) -> dict[Any, Permutation]:
        """Each class's known or most probable symmetry."""
        scaling = self.covariance_estimates().scaling
        return self._by_label([each.among_all_columns(scaling) for each in self._fitted_structures])

    @property
    def permutation_probabilities_(self) -> dict[Any, SubgroupProbabilities] | None:
        """Each class's probabilities of symmetries, if searched for and stored."""
        probabilities = [each.probabilities for each in self._fitted_structures]
        return None if probabilities[0] is None else self._by_label(probabilities)

    @property
    def search_(self) -> dict[Any, SearchResult] | None:
        """How each class's search went; None for known symmetries."""
        searches = [each.search for each in self._fitted_structures]
        return None if searches[0] is None else self._by_label(searches)

    def _by_label(self, values: Sequence[Any]) -> dict[Any, Any]:
        return dict(zip(self.classes_.tolist(), values, strict=True))

    def _structures(
        self, samples: Sequence[ScaledScatter], scaling: Scaling, classes: Array, labels: Array
    ) -> Sequence[Structure]:
        known = _for_each_class(self.permutation, classes)
        pairs = tracked(zip(known, samples, strict=True), len(classes), "Classes", self.progress)
        return [self._structure(each, [sample], scaling, labels) for each, sample in pairs]


def _for_each_class(permutation: Any, classes: Array) -> list[Any]:
    """Return each class's known symmetry, from one for all or from one for each."""
    if isinstance(permutation, pd.Series) and any(map(is_whole_permutation, permutation)):
        if not is_by_class(permutation) and len(permutation) == len(classes):
            return list(permutation)
    elif not isinstance(permutation, Mapping):
        return [permutation] * len(classes)
    return by_class("permutation", permutation, classes)
