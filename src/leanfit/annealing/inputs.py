"""An estimator's options and training data, checked and as the solvers take them."""

import sys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.chunked_table import read_chunked
from leanfit._core.chunks import compute_per_row, is_chunked
from leanfit._core.columns import column_positions
from leanfit._core.errors import InputTypeError, listed
from leanfit._core.folds import read_groups
from leanfit._core.labels import check_same_columns
from leanfit._core.options import (
    check_choice,
    check_count,
    check_flag,
    check_non_negative,
    is_number,
)
from leanfit._core.progress import Progress, check_progress
from leanfit._core.table import Table, name_columns, read_table
from leanfit._core.targets import check_given, read_numbers
from leanfit._core.threads import check_n_jobs
from leanfit._core.weights import Weighting, WeightTotals, check_weighting, read_weights
from leanfit.annealing.designs.base import Matrix
from leanfit.annealing.designs.chunked import ChunkedMatrix
from leanfit.annealing.designs.local import local_matrix
from leanfit.annealing.families.base import Response
from leanfit.annealing.families.cox import Cox
from leanfit.annealing.solvers.gradient import MU, N_ITER, GradientOptions
from leanfit.annealing.state import Sampling, SelectionState, Solution, TrainingSample
from leanfit.annealing.terms import Terms

# An optional argument with a value for each row.
PerRow: TypeAlias = ArrayLike | None
_MOST_ITERATIONS = 1_000_000
# The size that k="all" stands for, until the usable terms are known.
ALL_TERMS = sys.maxsize


@dataclass(frozen=True)
class SelectionOptions:
    """An estimator's options, with columns as positions; `gradient` is None for the swap solver."""

    ridge: float
    terms: Terms | None
    include: Ints
    exclude: Ints
    shrink_included: bool
    standardize: bool
    fit_intercept: bool
    gradient: GradientOptions | None
    keep_trace: bool
    progress: Progress

    @classmethod
    def of(cls, estimator: Any, table: Table) -> Self:
        """Check the options of `estimator`."""
        check_n_jobs(estimator.n_jobs)
        check_progress(estimator.progress)
        terms, include, exclude = _terms_and_columns(estimator, table.column_labels)
        shrinks = estimator.shrink_included
        return cls(
            check_non_negative("ridge", estimator.ridge),
            terms,
            include,
            exclude,
            shrinks is None or check_flag("shrink_included", shrinks),
            check_flag("standardize", estimator.standardize),
            check_flag("fit_intercept", getattr(estimator, "fit_intercept", True)),
            _gradient_options(estimator),
            check_flag("keep_trace", estimator.keep_trace),
            estimator.progress,
        )

    @property
    def n_included(self) -> int:
        """The number of included terms."""
        return len(self.terms.among(self.include) if self.terms else self.include)

    @property
    def unit(self) -> str:
        """What k counts, for a message."""
        return "terms" if self.terms else "columns"

    def check_sizes(self, k: Any) -> list[int]:
        """Return one or several numbers of terms, largest first; "all" is `ALL_TERMS`."""
        given = [k] if np.ndim(k) == 0 else list(k)
        sizes = sorted(set(map(_check_size, given)), reverse=True)
        if not sizes:
            raise ValueError("k is empty. List at least one number of features.")
        if sizes[-1] < (least := self.n_included):
            margins = " with their main effects" * bool(self.terms and self.terms.margins.size)
            raise ValueError(
                f"k is {sizes[-1]}, but include lists {least} {self.unit}{margins}, which count "
                f"towards k. Raise k to at least {least}."
            )
        return sizes

    def with_baseline(self, sizes: list[int]) -> list[int]:
        """End decreasing sizes with that of the included terms alone, which may be none."""
        return sizes + [self.n_included] * (sizes[-1] > self.n_included)


def _check_size(size: Any) -> int:
    if not isinstance(size, str):
        return check_count("k", size, minimum=0)
    if size != "all":
        raise InputTypeError(f"k must be a whole number, or 'all'; got {size!r}.")
    return ALL_TERMS


def _terms_and_columns(estimator: Any, labels: Any) -> tuple[Terms | None, Ints, Ints]:
    """Return the terms, and the columns to include and to exclude."""
    if estimator.terms is None:
        terms = None
        include = column_positions("include", estimator.include, labels)
        exclude = column_positions("exclude", estimator.exclude, labels)
    else:
        terms = Terms.read(estimator.terms, labels)
        include = terms.included(estimator.include, labels)
        exclude = terms.excluded(estimator.exclude, labels)
    if not (both := sorted(set(include) & set(exclude))):
        return terms, include, exclude
    named = f"terms {listed(terms.names[terms.among(np.array(both))])}" if terms else ""
    raise ValueError(
        f"The {named or f'columns {listed(labels[both])}'} are in both include and exclude. "
        "Take each out of one."
        + " An interaction needs its main effects."
        * bool(terms and terms.margins.size)
    )


def _gradient_options(estimator: Any) -> GradientOptions | None:
    solver = check_choice("solver", estimator.solver, ("auto", "swap", "gradient"))
    n_iter, mu, eta = estimator.n_iter, estimator.mu, estimator.eta
    given = [name for name in ("n_iter", "mu", "eta") if getattr(estimator, name) is not None]
    cap_eta = check_flag("cap_eta", estimator.cap_eta)
    if solver == "swap" or (solver == "auto" and not given):
        if unused := given + ["cap_eta"] * (not cap_eta):
            raise ValueError(
                f"Only the gradient solver takes {', '.join(unused)}. Pass solver='gradient', "
                "or leave its options out."
            )
        return None
    if eta is not None and not (is_number(eta, 0) and eta > 0):
        raise ValueError(f"eta must be a finite number above 0; got {eta!r}.")
    if n_iter is not None and check_count("n_iter", n_iter) > _MOST_ITERATIONS:
        raise ValueError(f"n_iter is {n_iter:,}, and the limit is {_MOST_ITERATIONS:,}.")
    return GradientOptions(
        N_ITER if n_iter is None else int(n_iter),
        MU if mu is None else check_non_negative("mu", mu),
        None if eta is None else float(eta),
        cap_eta,
    )


@dataclass(frozen=True)
class TrainingData:
    """X, y and the options. The response's weights add up to the effective number of rows."""

    table: Table
    matrix: Matrix
    response: Response
    has_offset: bool
    weighting: Weighting
    options: SelectionOptions
    strata: Any = None
    groups: Any = None

    @classmethod
    def read(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        sample_weight: Any,
        offset: Any,
        strata: Any = None,
        groups: Any = None,
    ) -> Self:
        """Check the arguments of `fit`, and the options of `estimator`."""
        check_given(y)
        per_row = {"y": y, "sample_weight": sample_weight, "offset": offset, "strata": strata}
        if is_chunked(X):
            table, (y, sample_weight, offset, strata) = read_chunked(X, **per_row)
        else:
            table = read_table(X, accept_sparse=True)
            y, sample_weight, offset, strata = compute_per_row(X, **per_row)
        options = SelectionOptions.of(estimator, table)
        weights, weighting = read_row_weights(sample_weight, table, estimator.weighting)
        response = estimator.chosen_family().read(y, table, weights)
        if isinstance(response.family, Cox):
            family = response.family.with_subjects(strata, table, weighting.kind == "counts")
            response = response._replace(family=family)
        elif strata is not None:
            raise ValueError(f"strata is for FSACox, not {type(estimator).__name__}. Leave it out.")
        if offset is not None:
            offsets = read_offset(offset, table, len(response.family.offset), response.labels)
            response = response._replace(family=replace(response.family, offset=offsets))
        groups, X = read_groups(groups, X, table), table.values
        matrix = ChunkedMatrix(X) if is_chunked(X) else local_matrix(X, estimator.n_jobs)
        return cls(table, matrix, response, offset is not None, weighting, options, strata, groups)

    @property
    def weights(self) -> Floats:
        """The weight of every row."""
        return self.response.family.weights

    @property
    def rows(self) -> Ints:
        """The rows whose weight is not 0."""
        return self.weights.nonzero()[0]

    @property
    def sampling(self) -> Sampling:
        """How the rows were drawn."""
        clusters = None if self.groups is None else pd.factorize(self.groups[self.rows])[0]
        return Sampling(self.weighting, clusters)

    @property
    def term_names(self) -> Array:
        """The name of each term, or else of each column."""
        if self.options.terms:
            return self.options.terms.names
        names = self.table.columns
        return np.array(name_columns(self.table.values.shape[1], names), dtype=object)

    def state_of(self, solution: Solution) -> SelectionState:
        """Return the state of the model that `solution` gives on these data."""
        family, labels = type(self.response.family), self.response.labels
        return SelectionState(
            family,
            labels,
            self.has_offset,
            self.weighting,
            self.options.terms,
            solution,
            self._sample,
        )

    @cached_property
    def _sample(self) -> TrainingSample:
        return TrainingSample.of(self.response, self.sampling, self.options.include)


def read_row_weights(sample_weight: Any, table: Table, option: object) -> tuple[Floats, Weighting]:
    """Return weights that add up to the effective number of rows, and how they were read."""
    given = read_weights(sample_weight, table)
    weights = np.ones(table.n_rows) if given is None else given
    weighting = WeightTotals.of(weights).read_as(check_weighting(option))
    if weighting.kind != "relative":
        return weights, weighting
    # As shares of the largest, equal weights become exactly 1.
    shares = weights / weights.max()
    effective_rows = WeightTotals.of(shares).read_as("relative").effective_rows
    return shares * (effective_rows / shares.sum()), weighting


def read_offset(offset: Any, table: Table, n_outputs: int, labels: Any = None) -> Floats:
    """Return an offset of shape (K, n). `labels` are the model's classes or responses."""
    check_same_columns("offset", offset, labels)
    values = read_numbers("offset", offset, table).reshape(table.n_rows, -1)
    if values.shape[1] != n_outputs:
        raise ValueError(
            f"offset has {values.shape[1]} columns, but this model needs {n_outputs}: "
            "one for each response or, with more than two classes, for each class."
        )
    return np.ascontiguousarray(values.T)
