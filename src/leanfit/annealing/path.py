"""Nested models of several sizes from one run."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from leanfit._core.arrays import Floats, Ints
from leanfit._core.errors import InputTypeError, quoted
from leanfit._core.summary import Summary
from leanfit._core.table import remember_columns
from leanfit.annealing.base import FSAEstimator
from leanfit.annealing.fitting import feasible_sizes, solve
from leanfit.annealing.inputs import PerRow, TrainingData
from leanfit.annealing.standardising import build_problem
from leanfit.annealing.state import SelectionState, Solution
from leanfit.annealing.summary import shared_notes, term_names, title_of, warn_of_aliasing


@dataclass(frozen=True, eq=False)
class PathState:
    """The state of each model on a path, largest first; the first `n_listed` were asked for."""

    models: list[SelectionState]
    ridge: float
    n_listed: int


class FSAPath:
    """Models of decreasing size, each on a subset of the features of the one before.

    The empty model, or that of the included features alone, ends every path. `model` and `summary`
    always have it, and `k` lists it if its size was asked for.
    """

    def __init__(self, estimator: FSAEstimator, state: PathState) -> None:
        self._estimator, self._state = estimator, state
        self._solutions = [model.solution for model in state.models[: state.n_listed]]

    def fitted_state(self) -> PathState:
        """Return all that the path has learnt."""
        return self._state

    @property
    def estimator(self) -> FSAEstimator:
        """An unfitted estimator with the path's options and columns."""
        return self._estimator

    @property
    def ridge(self) -> float:
        """The ridge of every model."""
        return self._state.ridge

    @property
    def k(self) -> Ints:
        """The sizes, largest first."""
        return np.array([solution.size for solution in self._solutions])

    @property
    def models(self) -> list[Any]:
        """The fitted estimators, in the order of `k`."""
        return list(map(self._fitted, self._state.models[: self._state.n_listed]))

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

        The features come in order of entry. Of several outputs, or of a term with several columns,
        an effect is their norm.
        """
        features, numbers = self._features()
        effects = np.zeros((len(self._solutions), len(features)))
        for row, solution in zip(effects, self._solutions, strict=True):
            row[numbers.get_indexer(pd.Index(solution.terms))] = solution.term_effects
        return pd.DataFrame(effects, pd.Index(self.k, name="k"), features.index)

    def model(self, k: int) -> Any:
        """Return the fitted estimator with `k` features."""
        sizes = [each.solution.size for each in self._state.models]
        if np.ndim(k) or k not in sizes:
            known = ", ".join(map(str, reversed(sizes)))
            raise ValueError(f"The path has no model of size {quoted(k)}. Its sizes are {known}.")
        return self._fitted(self._state.models[sizes.index(k)])

    def summary(self) -> Summary:
        """List each size's deviance, and the features in the order in which they enter."""
        solutions = [each.solution for each in reversed(self._state.models)]
        index = pd.Index([each.size for each in solutions], name="k")
        sizes = pd.DataFrame({"deviance": [each.deviance for each in solutions]}, index)
        tables = {"sizes": sizes, "features": self._features()[0]}
        largest = self._fitted(self._state.models[0])
        return Summary(f"Path of {title_of(largest)}", tables, shared_notes(largest))

    def _fitted(self, state: SelectionState) -> FSAEstimator:
        model = copy.copy(self._estimator)
        model.k, model.ridge = state.solution.size, self.ridge
        return model.restore_state(state)

    def _features(self) -> tuple[pd.DataFrame, "pd.Index[int]"]:
        """List the terms in order of entry, and also return their numbers."""
        entries: dict[int, tuple[int, float]] = {}
        for solution in reversed(self._solutions):
            for at in np.argsort(-np.abs(solution.term_effects), kind="stable"):
                entries.setdefault(solution.terms[at], (solution.size, solution.term_effects[at]))
        numbers, largest = np.fromiter(entries, np.intp), self._state.models[0]
        names = term_names(self._fitted(largest))[numbers]
        table = pd.DataFrame(list(entries.values()), names, ["enters at k", "effect there"])
        if largest.terms:
            table.insert(0, "columns", largest.terms.widths[numbers])
        else:
            table.insert(0, "position", numbers)
        return table, pd.Index(numbers)

    def __repr__(self) -> str:
        return f"FSAPath({title_of(self.models[0])}, k={self.k.tolist()})"


def fsa_path(
    estimator: FSAEstimator,
    X: Any,
    y: ArrayLike,
    k: int | Sequence[int] = (50, 20, 5),
    *,
    terms: Any = None,
    sample_weight: PerRow = None,
    offset: PerRow = None,
    strata: PerRow = None,
) -> FSAPath:
    """Fit nested models of several sizes in one run.

    Nesting constrains the sizes, so a model on a path can differ from a single fit of its size,
    and from the same size on another path.

    Parameters
    ----------
    estimator : FSARegressor, FSAClassifier or FSACox
        It gives every option but `k`, and is left as it is.
    X, y, sample_weight, offset, strata
        As in the estimator's `fit`.
    k : int or sequence of int, default (50, 20, 5)
        The sizes, in any order.
    terms : array-like of shape (n_features,), optional
        The estimator's option, if it has none of its own. Sizes then count terms.

    Examples
    --------
    >>> from leanfit import FSARegressor
    >>> X = np.random.default_rng(0).standard_normal((100, 1000))
    >>> path = fsa_path(FSARegressor(), X, 3 * X[:, 7] - X[:, 500], k=[1, 2, 5])
    >>> path.k, path.model(1).selected_
    (array([5, 2, 1]), array([7]))
    """
    estimator = checked_estimator(estimator, terms)
    data = TrainingData.read(estimator, X, y, sample_weight, offset, strata)
    sizes = data.options.check_sizes(k)
    problem = build_problem(data, data.rows)
    sizes = feasible_sizes(problem, data.options, sizes)
    solutions = solve(problem, data.options, data.options.with_baseline(sizes), data.sampling)
    path = path_of(estimator, data, solutions, problem.ridge, len(sizes))
    warn_of_aliasing(path.model(path.k[0]))
    return path


def path_of(
    estimator: FSAEstimator,
    data: TrainingData,
    solutions: list[Solution],
    ridge: float,
    n_listed: int | None = None,
) -> FSAPath:
    """Return the path of one solution of each size, which lists the first `n_listed` or all."""
    unfitted = clone(estimator)
    remember_columns(unfitted, data.table)
    by_size = {each.size: data.state_of(each) for each in solutions}
    listed_sizes = {each.size for each in solutions[:n_listed]}
    return FSAPath(unfitted, PathState(list(by_size.values()), ridge, len(listed_sizes)))


def checked_estimator(estimator: object, terms: Any = None) -> FSAEstimator:
    """Refuse anything but an annealing estimator. Given `terms`, return a copy that has them."""
    if not isinstance(estimator, FSAEstimator):
        raise InputTypeError(
            f"estimator must be FSARegressor(), FSAClassifier() or FSACox(); got {estimator!r}."
            + " Put the formula outside: Formula(FSACV(...), ...)." * hasattr(estimator, "formula")
        )
    if terms is not None and estimator.terms is not None:
        raise ValueError("The estimator already has terms. Give them in one place.")
    return estimator if terms is None else clone(estimator).set_params(terms=terms)
