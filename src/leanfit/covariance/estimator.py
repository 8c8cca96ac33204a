"""The covariance estimator for data without labels."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.covariance import EmpiricalCovariance

from leanfit._core.arrays import Floats, allow_overflow
from leanfit._core.chunks import compute
from leanfit._core.errors import listed
from leanfit._core.estimator import Estimator, Inputs
from leanfit._core.labels import label_index
from leanfit._core.lazy import lazy_on_chunks
from leanfit._core.options import check_flag
from leanfit._core.precision import column_precisions
from leanfit._core.summary import Summary
from leanfit._core.table import column_names, read_matching_table, read_table, remember_columns
from leanfit.covariance.estimate import Covariance, Estimates, SingularError
from leanfit.covariance.report import summary_of
from leanfit.covariance.scaling import Scatter, to_working_scale
from leanfit.covariance.shrinkage import (
    AMPLE_ROWS_PER_COLUMN,
    check_shrinkage,
    harmless_prior_rows,
)
from leanfit.covariance.structure import SearchParameters, read_search_options, shared_structure
from leanfit.symmetry.samples import in_column_order


class CovarianceState(NamedTuple):
    """The rows' mean and their scatter about it, in the user's units, and the estimate."""

    location: Floats
    scatter: Scatter
    estimates: Estimates


@dataclass(eq=False, repr=False, kw_only=True)
class GipsCovariance(SearchParameters, Estimator[CovarianceState], EmpiricalCovariance):  # type: ignore[misc]
    """A shrunk covariance estimate that is unchanged by a permutation of the columns.

    The estimate is ``(1 - shrinkage_) * project(S) + shrinkage_ * mean_variance * I``, where
    ``S`` has divisor ``n - 1``, or ``n`` with `assume_centered`.

    Parameters
    ----------
    shrinkage : "auto", "evidence" or float, default "auto"
        A weight from 0 to 1. "evidence" picks the one under which the data are most probable.
        From 10 rows a column, "auto" lowers that where it would swamp a small variance.
    standardize : bool, default True
        Search and shrink with every column at unit variance, so that units do not matter and a
        symmetry describes correlations. Turn it off for columns that share a unit.
    assume_centered : bool, default False
        Take the mean to be zero.
    permutation : Permutation, cycle text or sequence of int, optional
        A known symmetry. Nothing is searched or compiled.
    average : bool, default False
        Average the projections over the posterior instead of using the most probable. This is
        exact for up to 10 columns; above that it averages over a chain around the best found.
    optimizer, max_iter, permutation_prior, random_state, n_jobs, progress
        As in `leanfit.symmetry.find_symmetry`.
    store_probabilities : bool, default True
        Keep `permutation_probabilities_`.

    Attributes
    ----------
    location_ : ndarray of shape (n_features,)
    covariance_, precision_ : ndarray of shape (n_features, n_features)
        A constant column is left out of the model, and has zeros in both.
    shrinkage_ : float
    permutation_ : Permutation
    permutation_probabilities_ : SubgroupProbabilities or None
    search_ : SearchResult or None
    n_iter_ : int

    Examples
    --------
    >>> from leanfit.datasets import make_symmetric
    >>> data = make_symmetric(200, 6, n_classes=1, permutation="(1,2,3)(4,5,6)")
    >>> print(GipsCovariance().fit(data.X).permutation_)
    (1,2,3)(4,5,6)
    """

    shrinkage: str | float = "auto"
    standardize: bool = True
    assume_centered: bool = False

    inputs = Inputs("none")

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Estimate the covariance of the rows of `X`; `y` is there for pipelines, and unused."""
        options = read_search_options(self)
        shrinkage = check_shrinkage(self.shrinkage)
        table = read_table(X)
        table.check_finite()
        labels, n_rows = table.column_labels, table.n_rows
        is_centred = check_flag("assume_centered", self.assume_centered)
        location, scatter = _moments(table.values, is_centred)
        scaling, (sample,) = to_working_scale(
            [scatter],
            np.array([n_rows if is_centred else n_rows - 1]),
            location[None],
            np.array([n_rows]),
            column_precisions(table.values),
            standardize=check_flag("standardize", self.standardize),
            labels=labels,
        )
        structure = shared_structure(
            self.permutation, [sample], scaling, shrinkage, options, labels
        )
        prior_rows = structure.prior_rows(sample, shrinkage)
        if shrinkage == "auto" and n_rows >= AMPLE_ROWS_PER_COLUMN * len(scaling.used):
            prior_rows = harmless_prior_rows(structure.spectrum(sample), prior_rows)
        try:
            estimate = Covariance.of(sample, structure, prior_rows, np.zeros(len(scaling.used)))
        except SingularError as error:
            cause = "X has too few rows for its columns"
            if error.columns is not None:
                cause = f"The columns {listed(labels[scaling.used[error.columns]])} are collinear"
            raise ValueError(
                f"{cause}, so the covariance is singular. Use shrinkage='auto'."
            ) from None

        remember_columns(self, table)
        return self.restore_state(
            CovarianceState(location, scatter, Estimates(scaling, (estimate,)))
        )

    def get_precision(self) -> Floats:
        """Return `precision_`."""
        self.fitted_state()
        return self.precision_

    @lazy_on_chunks
    def mahalanobis(self, X: ArrayLike) -> Floats:
        """Return the squared Mahalanobis distance of each row from `location_`."""
        scaling, (estimate,) = self.covariance_estimates()
        table = read_matching_table(self, X)
        table.check_finite()
        metric: Any = estimate.metric
        points = metric.coordinates(scaling.to_points(table.values))
        return metric.squared_norms(points).sum(axis=0)[0]

    def score(self, X_test: ArrayLike, y: Any = None) -> float:
        """Return the mean Gaussian log-likelihood of the rows of `X_test`."""
        scaling, (estimate,) = self.covariance_estimates()
        [distances] = compute(self.mahalanobis(X_test))
        log_det = estimate.log_det + scaling.log_det
        return float(-(distances.mean() + log_det + len(scaling.used) * np.log(2 * np.pi)) / 2)

    def error_norm(
        self,
        comp_cov: ArrayLike,
        norm: str = "frobenius",
        scaling: bool = True,
        squared: bool = True,
    ) -> float:
        """Return the distance of `covariance_` from `comp_cov`, as in `EmpiricalCovariance`.

        A DataFrame is matched by its labels.
        """
        self.fitted_state()
        labels = None if self.columns_ is None else label_index(self.columns_)
        matrix = np.asarray(in_column_order("comp_cov", comp_cov, labels))
        return float(super().error_norm(matrix, norm, scaling, squared))

    def summary(self) -> Summary:
        """Report the symmetry, the shrinkage and the covariance."""
        estimates, names = self.covariance_estimates(), column_names(self)
        title = f"GipsCovariance: {len(names)} columns, shrinkage {self.shrinkage_:.4g}"
        tables = {"covariance": pd.DataFrame(self.covariance_, index=names, columns=names)}
        return summary_of(title, tables, ["all rows"], estimates, self.shrinkage, names)

    def covariance_estimates(self) -> Estimates:
        """Return the estimate on the working scale."""
        return self.fitted_state().estimates

    def restore_state(self, state: CovarianceState) -> Self:
        """Take a state, and set the attributes that follow from it."""
        self.location_, _, (scaling, (estimate,)) = state
        structure, identity = estimate.structure, np.eye(len(scaling.used))
        self.covariance_ = scaling.restore_matrix(estimate.matrix())
        self.precision_ = scaling.restore_matrix(estimate.metric.solve(identity), -1)
        self.shrinkage_ = estimate.shrinkage
        self.permutation_ = structure.among_all_columns(scaling)
        self.permutation_probabilities_ = structure.probabilities
        self.search_ = structure.search
        self.n_iter_ = structure.search.n_iter if structure.search else 0
        return super().restore_state(state)


@allow_overflow
def _moments(values: Floats, is_centred: bool) -> tuple[Floats, Scatter]:
    if len(values) < 2:
        raise ValueError("X has 1 sample, but a covariance needs at least two rows.")
    rows = values.astype(np.float64)
    if is_centred:
        return np.zeros(rows.shape[1]), Scatter.of_rows(rows)
    return Scatter.about_mean(rows)
