"""Nested models of several sizes from one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leanfit._core.arrays import Floats, Ints
from leanfit._core.errors import InputTypeError, listed, quoted
from leanfit._core.summary import Summary
from leanfit._core.table import column_names
from leanfit.annealing.base import FSAEstimator, feasible_sizes, warn_of_aliasing
from leanfit.annealing.fitting import distinct, pose, solve
from leanfit.annealing.report import model_title, shared_notes
from leanfit.annealing.solution import Solution, overall


@dataclass(frozen=True, eq=False, repr=False)
class FSAPath:
    """Models of decreasing size, each on a subset of the features of the one before."""

    _blank: FSAEstimator
    _solutions: list[Solution]
    ridge: float

    @property
    def estimator(self) -> FSAEstimator:
        """An unfitted estimator with the path's options and columns."""
        return self._blank

    @property
    def k(self) -> Ints:
        """The sizes, largest first."""
        return np.array([len(solution.selected) for solution in self._solutions])

    @property
    def models(self) -> list[Any]:
        """The fitted estimators, in the order of `k`."""
        return [self._blank._holding(solution, self.ridge) for solution in self._solutions]

    @property
    def coefs(self) -> Floats:
        """Each model's `coef_`, stacked along a first axis."""
        return np.array([model.coef_ for model in self.models])

    @property
    def intercepts(self) -> Floats:
        """Each model's `intercept_`, stacked along a first axis."""
        return np.array([model.intercept_ for model in self.models])

    @property
    def effects(self) -> pd.DataFrame:
        """Each size's coefficients times their features' standard deviations.

        The features come in order of entry. With several links, an effect is the norm over them.
        """
        features = self._features()
        effects = np.zeros((len(self._solutions), len(features)))
        columns = pd.Index(features["position"])
        for row, solution in zip(effects, self._solutions, strict=True):
            row[columns.get_indexer(pd.Index(solution.selected))] = overall(solution.effects)
        return pd.DataFrame(effects, pd.Index(self.k, name="k"), features.index)

    def model(self, k: int) -> Any:
        """Return the fitted estimator with `k` features."""
        sizes = self.k.tolist()
        if np.ndim(k) or k not in sizes:
            raise ValueError(f"The path has no model of size {quoted(k)}, only {listed(sizes)}.")
        return self.models[sizes.index(k)]

    def summary(self) -> Summary:
        """List each size's deviance, and the features in the order in which they enter."""
        deviances = {"deviance": [solution.deviance for solution in self._solutions]}
        sizes = pd.DataFrame(deviances, pd.Index(self.k, name="k")).iloc[::-1]
        tables = {"sizes": sizes, "features": self._features()}
        notes = shared_notes(self._blank, self._solutions[0])
        return Summary(f"Path of {model_title(self._blank)}", tables, notes)

    def _features(self) -> pd.DataFrame:
        entries: dict[int, tuple[int, int, float]] = {}
        for solution in reversed(self._solutions):
            effects = overall(solution.effects)
            for at in np.argsort(-np.abs(effects), kind="stable"):
                position = solution.selected[at]
                entries.setdefault(position, (position, len(effects), effects[at]))
        names = np.array(column_names(self._blank), dtype=object)[list(entries)]
        return pd.DataFrame(
            list(entries.values()), names, ["position", "enters at k", "effect there"]
        )

    def __repr__(self) -> str:
        return f"FSAPath({model_title(self._blank)}, k={self.k.tolist()})"


def fsa_path(
    estimator: FSAEstimator,
    X: Any,
    y: ArrayLike,
    k: int | Sequence[int] = (50, 20, 5),
    *,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> FSAPath:
    """Fit nested models of several sizes in one run.

    Nesting ties the sizes together, so a model on a path can differ from a single fit of its size,
    and from the same size on another path.

    Parameters
    ----------
    estimator : FSARegressor, FSAClassifier or FSACox
        It gives every option but `k`, and is left as it is.
    X, y, sample_weight, offset
        As in the estimator's `fit`.
    k : int or sequence of int, default (50, 20, 5)
        The sizes, in any order.

    Examples
    --------
    >>> from leanfit import FSARegressor
    >>> X = np.random.default_rng(0).standard_normal((100, 1000))
    >>> path = fsa_path(FSARegressor(), X, 3 * X[:, 7] - X[:, 500], k=[1, 2, 5])
    >>> path.k, path.model(1).selected_
    (array([5, 2, 1]), array([7]))
    """
    data, settings = checked_estimator(estimator)._read(X, y, sample_weight, offset)
    sizes = settings.check_sizes(k)
    problem = pose(data, settings, data.rows)
    solutions = solve(problem, settings, feasible_sizes(problem, settings, sizes))
    blank = estimator._blank_for(data)
    warn_of_aliasing(blank, solutions[0])
    return FSAPath(blank, distinct(solutions), settings.ridge)


def checked_estimator(estimator: object) -> FSAEstimator:
    """Refuse anything but an annealing estimator."""
    if not isinstance(estimator, FSAEstimator):
        raise InputTypeError(
            f"estimator must be FSARegressor(), FSAClassifier() or FSACox(); got {estimator!r}."
        )
    return estimator
