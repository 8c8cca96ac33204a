"""How often each term is selected in halves of the rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from leanfit._core.arrays import Floats, Ints
from leanfit._core.folds import random_halves
from leanfit._core.options import Seed, check_count, is_number, make_generator
from leanfit._core.progress import Progress, tracked
from leanfit._core.summary import Summary
from leanfit._core.threads import spread_map
from leanfit.annealing.cv.estimator import FSACV
from leanfit.annealing.cv.folds import warn_of_divided_subjects
from leanfit.annealing.cv.trial import gains_from_threads
from leanfit.annealing.fitting import feasible_sizes, solve
from leanfit.annealing.inputs import TrainingData
from leanfit.annealing.path import checked_estimator
from leanfit.annealing.standardising import build_problem

_THRESHOLD, _MOST_PAIRS = 0.6, 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """The result of `leanfit.stability`.

    Attributes
    ----------
    frequency : pandas.Series
        The share of the halves in which each term was selected, in the order of the columns.
    n_halves : int
    included : list
        The terms that `include` put in every model.
    n_candidates : int
        The number of the other terms that could be selected.
    """

    frequency: "pd.Series[float]"
    n_halves: int
    included: list[Any]
    n_candidates: int

    def selected(self, threshold: float = _THRESHOLD) -> list[Any]:
        """Name the terms whose frequency is at least `threshold`, the most frequent first."""
        if not (is_number(threshold, 0) and 0 < threshold <= 1):
            raise ValueError(f"threshold must be above 0 and at most 1; got {threshold!r}.")
        return self._ranked.index[self._ranked >= threshold].tolist()

    def summary(self, threshold: float = _THRESHOLD) -> Summary:
        """List the terms that were ever selected, and mark those that reach `threshold`."""
        stable, seen = self.selected(threshold), self._ranked[self._ranked > 0]
        table = pd.DataFrame({"frequency": seen, "stable": seen >= threshold})
        if self.included:
            table["included"] = table.index.isin(self.included)
        chance = (self.frequency.sum() - len(self.included)) / self.n_candidates
        notes = [
            f"By chance alone, a term would be selected in {chance:.1%} of the halves.",
            "Correlated terms share their frequency, so each may be low though one is needed.",
        ]
        if 2 * chance > threshold:
            notes[0] += " Useless terms can then reach the threshold. Lower k."
        title = (
            f"Stability: {len(stable)} of {len(self.frequency):,} terms were selected in at least "
            f"{threshold:.0%} of {self.n_halves} halves"
        )
        return Summary(title, {"terms": table}, tuple(notes))

    @property
    def _ranked(self) -> "pd.Series[float]":
        return self.frequency.sort_values(ascending=False, kind="stable")

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def selection_frequencies(
    estimator: Any,
    X: Any,
    y: Any,
    per_row: dict[str, Any],
    n_pairs: int,
    random_state: Seed,
    n_jobs: int | None,
    progress: Progress,
) -> Stability:
    """Refit an FSA estimator or an `FSACV` on both halves of `n_pairs` random splits."""
    if check_count("n_pairs", n_pairs) > _MOST_PAIRS:
        raise ValueError(f"n_pairs is {n_pairs:,}, and the limit is {_MOST_PAIRS:,}.")
    is_search = isinstance(estimator, FSACV)
    inner = estimator.fold_estimator() if is_search else checked_estimator(estimator)
    data = TrainingData.read(inner, X, y, **per_row)
    groups, rng = data.groups, make_generator(random_state)
    if groups is None and not is_search:
        warn_of_divided_subjects(data.response.family)
    _check_divisible(data, groups)
    halves = random_halves(n_pairs, data.rows, data.response.strata, groups, rng)
    whole = build_problem(data, data.rows)
    if is_search:
        size, select = 0, partial(_search, estimator, data, X, y, per_row)
    else:
        size = _checked_size(inner.k, data, whole.n_usable, min(halves, key=len))
        select = partial(_select, data, size)
    n_jobs = n_jobs if gains_from_threads(data, size, n_jobs) else 1
    chosen = list(tracked(spread_map(select, halves, n_jobs), len(halves), "Refitting", progress))
    names, terms, include = data.term_names, data.options.terms, data.options.include
    counts = np.bincount(np.concatenate(chosen), minlength=len(names))
    frequency = pd.Series(counts / len(halves), pd.Index(names, name="term"), name="frequency")
    included = names[terms.among(include) if terms else include].tolist()
    return Stability(frequency, len(halves), included, max(1, whole.n_candidates))


def _checked_size(k: Any, data: TrainingData, n_usable: int, half: Ints) -> int:
    if np.ndim(k):
        raise ValueError(f"k must be one number; got {k!r}.")
    [size] = data.options.check_sizes(k)
    if not data.options.n_included < size < n_usable:
        raise ValueError(
            f"With k={k!r}, every half would have the same {data.options.unit}. Choose a k between "
            f"{data.options.n_included} and {n_usable}."
        )
    feasible_sizes(build_problem(data, half), data.options, [size])
    return size


def _check_divisible(data: TrainingData, groups: Any) -> None:
    units = data.rows if groups is None else groups[data.rows]
    name, strata = "row" if groups is None else "group", data.response.strata
    if len(pd.unique(units)) < 4:
        raise ValueError(f"There are too few {name}s to halve: stability needs at least 4.")
    for stratum, description in (data.response.needed or {}).items():
        if strata is not None and len(pd.unique(units[strata[data.rows] == stratum])) < 2:
            raise ValueError(f"Only 1 {name} has {description}, and each half needs one.")


def _select(data: TrainingData, size: int, rows: Ints) -> Ints:
    options = replace(data.options, progress=False, keep_trace=False)
    return solve(build_problem(data, rows), options, [size])[0].terms


def _search(
    search: FSACV, data: TrainingData, X: Any, y: Any, per_row: dict[str, Any], rows: Ints
) -> Ints:
    """Cross-validate within one half, by giving the other rows no weight."""
    weights: Floats = np.zeros(data.table.n_rows)
    weights[rows] = data.weights[rows]
    kind = "relative" if data.weighting.kind == "relative" else "counts"
    search = clone(search).set_params(progress=False, estimator__weighting=kind)
    search.fit(X, y, **per_row | {"sample_weight": weights})
    return search.best_estimator_.fitted_state().solution.terms
