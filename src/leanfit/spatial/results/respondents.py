"""New respondents, and what the posterior says of their factors before their answers are seen."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.compile import kernel
from leanfit._core.errors import listed
from leanfit._core.labels import check_same_rows, row_labels
from leanfit.spatial.data.answers import as_one_row
from leanfit.spatial.data.locations import Locations
from leanfit.spatial.data.survey import Rows, Survey
from leanfit.spatial.model.vecchia import VecchiaTable, interpolate, tabulate
from leanfit.spatial.results.prediction import PredictionOptions

_IN_A_SEARCH = "In cross-validation, a Formula passes them on."


@dataclass(frozen=True, eq=False)
class Respondents:
    """The (item, respondent) codes of new answers, and who gave them."""

    answers: Array
    rows: Rows

    @classmethod
    def read(cls, survey: Survey, items: Any, coords: Any, covariates: Any) -> Self:
        """Check the arguments of `transform` or `score`."""
        items = as_one_row(items, survey.items)
        answers, index = survey.read_answers(items), row_labels(items)
        n, names = answers.shape[1], survey.covariates.names
        if coords is None and survey.plane is not None:
            raise ValueError(
                f"The model is spatial, so new respondents need coords. {_IN_A_SEARCH}"
            )
        if covariates is None and len(names):
            raise ValueError(
                f"The model uses the covariates {listed(names)}, so new respondents need them "
                f"too. {_IN_A_SEARCH}"
            )
        rows = Rows(pd.RangeIndex(1), np.empty((1, 0)), None, None)
        if coords is not None or covariates is not None:
            rows = survey.rows_to_predict(coords, covariates)
        # One row of covariates may stand for all.
        if (count := len(rows.labels)) != n and (count > 1 or coords is not None):
            name = "covariates" if coords is None else "coords"
            raise ValueError(f"{name} has {count} rows, and needs the {n} of items.")
        check_same_rows("coords", coords, index, "items")
        check_same_rows("covariates", covariates, index, "items")
        labels = pd.RangeIndex(n) if index is None else index.to_flat_index()
        values = np.broadcast_to(rows.covariates, (n, len(names)))
        return cls(answers, replace(rows, labels=labels, covariates=values))


class NormalFactors(NamedTuple):
    """Normal distributions of the factors, with the axes (draw, respondent) last.

    Where all respondents have the same distribution, their axis has length 1.
    """

    means: Floats
    covariances: Floats


class FactorPrior:
    """The factors' distribution for a batch of respondents, given a draw of the posterior.

    The processes at a new location are integrated out, given their values at the survey's nearest
    locations, and so is that location's own effect. No new respondent is conditioned on another.
    """

    def __init__(
        self, values: dict[Any, Floats], rows: Rows, batch: slice, options: PredictionOptions
    ) -> None:
        self._values, self._covariates = values, rows.covariates[batch]
        self._residual_scales = np.outer(options.residual_sds, options.residual_sds)
        if rows.locations is not None:
            self._sites, self._of_rows = np.unique(
                rows.locations.of_rows[batch], return_inverse=True
            )
            self._table = _kriging_table(values, rows.locations, self._sites, options)

    def at(self, draws: Any) -> NormalFactors:
        """Return the distributions for an index into the (chain, draw) axes."""
        values = self._values
        residuals = self._residual_scales * values["correlation"][draws]
        covariances = np.moveaxis(residuals, 0, -1)[..., None].astype(np.float32)
        means = np.zeros_like(covariances[0])
        if "effects" in values:
            means = (values["effects"][draws] @ self._covariates.T).swapaxes(0, 1)
        if "field" in values:
            T = values["loadings"][draws].astype(np.float32)
            expected, variances = self._processes(draws)
            means = means + (T @ expected).swapaxes(0, 1)
            products = T[:, :, None] * T[:, None]
            covariances = covariances + np.moveaxis(products @ variances[:, None], 0, 2)
        if "location_effect" in values:
            effects, roots = values["location_effect"][draws], values["location_roots"][draws]
            sites = self._sites[self._of_rows]
            is_known = sites < effects.shape[1]
            means = means + np.moveaxis(effects[:, sites * is_known], -1, 0) * is_known
            covariances = covariances + np.moveaxis(roots @ roots.mT, 0, -1)[..., None] * ~is_known
        return NormalFactors(*(np.ascontiguousarray(x, np.float32) for x in (means, covariances)))

    def _processes(self, draws: Any) -> Floats:
        """Return the (draw, process, respondent) means and variances of the processes."""
        field = np.ascontiguousarray(self._values["field"][draws].mT, np.float32)
        log_ranges = np.log(self._values["range"][draws])
        moments = np.zeros((2, *log_ranges.shape, len(self._sites)), np.float32)
        # The sites are sorted, so the survey's own come first.
        known = self._sites[self._sites < field.shape[-1]]
        moments[0, ..., : len(known)] = field[..., known]
        work = np.empty((2, *self._table.neighbours.shape))
        _krige(self._table, log_ranges, field, work, moments)
        return moments[..., self._of_rows]


def _kriging_table(
    values: dict[Any, Floats], locations: Locations, sites: Ints, options: PredictionOptions
) -> VecchiaTable:
    """Tabulate a row of U for each new site, whose neighbours are all locations of the survey."""
    n_known = values["field"].shape[2]
    new, count = sites[sites >= n_known], min(options.vecchia.n_neighbors, n_known)
    tree = KDTree(locations.points[:n_known])
    nearest = tree.query(locations.points[new], range(1, count + 1))[1]
    neighbours = np.column_stack([new, nearest]).astype(np.uint32)
    return tabulate(locations, np.log(values["range"]), options.vecchia, 1, neighbours=neighbours)


@kernel
def _krige(
    table: VecchiaTable, log_ranges: Floats, field: Floats, work: Floats, moments: Floats
) -> None:
    """Write the kriging mean and variance of each new site, at the end of `moments`."""
    U, neighbours = work[0], table.neighbours
    first = moments.shape[-1] - len(neighbours)
    for draw in range(log_ranges.shape[0]):
        for process in range(log_ranges.shape[1]):
            interpolate(table, log_ranges[draw, process], U, work[1])
            w = field[draw, process]
            for row in range(len(neighbours)):
                total, sd = 0.0, 1 / U[row, 0]
                for slot in range(1, neighbours.shape[1]):
                    total += U[row, slot] * w[neighbours[row, slot]]
                moments[0, draw, process, first + row] = -total * sd
                moments[1, draw, process, first + row] = sd * sd
