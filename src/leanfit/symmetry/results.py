"""What a search for a symmetry returns."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from leanfit._core.arrays import Floats, Ints
from leanfit.symmetry.permutation import Permutation, PermutationLike, as_permutation


class SubgroupProbabilities(Mapping[Permutation, float]):
    """Posterior probabilities of symmetries, the most probable first.

    A read-only mapping held in two arrays. Any generator of a subgroup serves as its key, and
    so does cycle text.

    Attributes
    ----------
    images : ndarray of shape (n_subgroups, p)
        Each subgroup's canonical generator.
    weights : ndarray of shape (n_subgroups,)
        Its probability.
    """

    def __init__(self, images: Ints, weights: Floats) -> None:
        self.images = images
        self.weights = weights

    def __getitem__(self, permutation: PermutationLike) -> float:
        image = as_permutation(permutation, self.images.shape[1]).canonical().image
        matches = np.flatnonzero((self.images == image).all(axis=1))
        if not matches.size:
            raise KeyError(permutation)
        return float(self.weights[matches[0]])

    def __iter__(self) -> Iterator[Permutation]:
        return map(Permutation, self.images)

    def __len__(self) -> int:
        return len(self.weights)

    def items(self) -> ItemsView[Permutation, float]:
        """View the subgroups with their probabilities, the most probable first."""
        return _Items(self)

    def values(self) -> ValuesView[float]:
        """View the probabilities, the largest first."""
        return _Values(self)

    def __repr__(self) -> str:
        shown = [f"{key}: {value:.3g}" for key, value in islice(self.items(), 5)]
        rest = [f"and {len(self) - len(shown)} more"] if len(self) > len(shown) else []
        return f"SubgroupProbabilities({', '.join(shown + rest)})"


# The default views would look every key up again, which takes quadratic time.
class _Values(ValuesView[float]):
    _mapping: SubgroupProbabilities

    def __iter__(self) -> Iterator[float]:
        return map(float, self._mapping.weights)


class _Items(ItemsView[Permutation, float]):
    _mapping: SubgroupProbabilities

    def __iter__(self) -> Iterator[tuple[Permutation, float]]:
        return zip(self._mapping, self._mapping.values(), strict=True)


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The best symmetry that a search found, and how the search went.

    Attributes
    ----------
    permutation : Permutation
        The canonical generator of the most probable subgroup found.
    log_posterior : float
        Its `log_posterior`, which leaves out the prior over subgroups.
    probabilities : SubgroupProbabilities or None
        From the exact search, exact probabilities of the 20,000 most probable subgroups (all of
        them up to 8 columns). Otherwise frequencies among a Markov chain's draws, which describe
        the neighbourhood of `permutation`. None where a model was told not to store them.
    optimizer : {"exact", "anneal", "mh"}
    evaluations : int
        How many permutations were scored.
    n_iter : int
        Rounds of "anneal" or steps of "mh"; 1 for the exact search.
    best_scores : ndarray
        The best score (log evidence plus log prior) after each round: one start of "anneal", a
        hundredth of the steps of "mh", or one batch of the exact search.
    """

    permutation: Permutation
    log_posterior: float
    probabilities: SubgroupProbabilities | None
    optimizer: str
    evaluations: int
    n_iter: int
    best_scores: Floats

    def among(self, positions: Ints, size: int) -> SearchResult:
        """Renumber for a table of `size` columns, of which those at `positions` were searched."""
        if len(positions) == size:
            return self
        probabilities = self.probabilities and SubgroupProbabilities(
            _widen(self.probabilities.images, positions, size), self.probabilities.weights
        )
        permutation = Permutation(_widen(self.permutation.image[None], positions, size)[0])
        return replace(self, permutation=permutation, probabilities=probabilities)


def _widen(images: Ints, positions: Ints, size: int) -> Ints:
    wide = np.tile(np.arange(size, dtype=np.min_scalar_type(-size)), (len(images), 1))
    wide[:, positions] = positions[images]
    return wide
