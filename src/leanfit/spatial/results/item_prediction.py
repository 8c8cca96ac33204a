"""Draws of the items' probabilities at any sites, and their statistics on a large grid."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from leanfit._core.arrays import Floats, Ints
from leanfit._core.errors import InputTypeError, listed, quoted
from leanfit._core.memory import check_memory
from leanfit._core.options import check_flag
from leanfit._core.progress import Progress, tracked
from leanfit._core.threads import ordered_map, row_slices
from leanfit.spatial.data.locations import Locations
from leanfit.spatial.data.survey import Rows, Survey
from leanfit.spatial.results.posterior import SAMPLE, Posterior
from leanfit.spatial.results.prediction import PredictionOptions, draw_factors, site_labels
from leanfit.spatial.results.reliability import Moments, PlaceScale, place_variances, reliabilities
from leanfit.spatial.results.total_effects import error_sds, total_effects

Statistics = Mapping[str, Callable[[Floats], float]]

_VALUES_PER_BATCH = 2**22
_QUANTILES = {"median": 0.5, "q2.5": 0.025, "q97.5": 0.975}
_STANDARD = ("mean", "sd", *_QUANTILES)


@dataclass(frozen=True, eq=False)
class ItemPredictor:
    """A fitted model, the rows to predict, and the positions of the `chosen` items."""

    posterior: Posterior
    survey: Survey
    rows: Rows
    chosen: Ints
    by_level: bool
    options: PredictionOptions
    n_jobs: int | None
    progress: Progress

    def draws(self) -> xr.DataArray:
        """Return draws that are joint over the sites."""
        draws = self.posterior.draws
        shape = draws.sizes["chain"], draws.sizes["draw"]
        width = math.prod(self._item_shape) + draws.sizes["factor"]
        check_memory(
            4 * math.prod(shape) * len(self.rows.labels) * width,
            "The draws of these items",
            "Pass summary=True, choose fewer items, or raise thin.",
        )
        factors = self._factors(self.rows, self.progress)
        leading = {axis: draws[axis] for axis in SAMPLE}
        return self._predict(leading, lambda batch: factors[:, :, batch], lambda values: values)

    def statistics(self, further: Statistics) -> xr.DataArray:
        """Return each site's statistics, holding the draws of only one batch of sites at a time."""
        names = [*_STANDARD, *further]
        n_bytes = 4 * len(names) * len(self.rows.labels) * math.prod(self._item_shape)
        check_memory(n_bytes, "The statistics of these items", "Choose fewer items or sites.")
        return self._predict(
            {"statistic": names},
            lambda batch: self._factors(_some_rows(self.rows, batch, self.survey), False),
            partial(_describe, further=further),
        )

    def _predict(
        self,
        leading: dict[str, Any],
        factors_at: Callable[[slice], Floats],
        reduce: Callable[[Floats], Floats],
    ) -> xr.DataArray:
        """Fill an array whose `leading` axes are what `reduce` makes of chains and draws."""
        sizes, n_sites = self.posterior.draws.sizes, len(self.rows.labels)
        shape = (*map(len, leading.values()), n_sites, *self._item_shape)
        values = np.empty(shape, np.float32)
        estimates = np.empty(shape[len(leading) :], np.float32)
        moments = Moments(*np.empty((2, n_sites, len(self.chosen))))
        scale = None if self.rows.locations is None else PlaceScale.of(self.posterior.draws)
        of_sites = np.empty(n_sites, np.float32)
        before_sites = (slice(None),) * len(leading)

        def fill(batch: slice, factors: Floats, column: int) -> None:
            predictors = self._predictors(column, factors, self.rows.covariates[batch])
            moments.means[batch, column], moments.variances[batch, column] = Moments.of(predictors)
            expected = self._expected(column, predictors)
            estimates[batch, column] = expected.mean(axis=(0, 1), dtype=float)
            at: Any = (*before_sites, batch, column)
            values[at] = reduce(expected)

        width = sizes["chain"] * sizes["draw"] * max([sizes["factor"], *self._item_shape[1:]])
        batches = row_slices(n_sites, 1 + _VALUES_PER_BATCH // width)
        for batch in tracked(batches, len(batches), "Predicting items", self.progress):
            factors = factors_at(batch)
            list(ordered_map(partial(fill, batch, factors), range(len(self.chosen)), self.n_jobs))
            if scale is not None:
                of_sites[batch] = scale.reliabilities(factors)
        labels, attributes = site_labels(self.rows)
        labels |= leading | self._item_labels()
        axes = (*leading, "site", "item", *["level"] * self.by_level)
        if scale is not None:
            labels["estimate"] = axes[len(leading) :], estimates
            labels["reliability"] = ("site", "item"), reliabilities(moments, self._unknown_place())
            labels["site_reliability"] = "site", of_sites
        are_probabilities = self.by_level or self.survey.n_levels[self.chosen].max() == 2
        name = "probability" if are_probabilities else "expected level"
        return xr.DataArray(values, labels, axes, name, attributes)

    def _factors(self, rows: Rows, progress: Progress) -> Floats:
        """Draw what each place adds to the factors, which is the same for any covariates."""
        draws = self.posterior.draws.drop_vars("effects", errors="ignore")
        return draw_factors(draws, rows, self.options, False, self.n_jobs, progress)

    def _predictors(self, column: int, factors: Floats, covariates: Floats) -> Floats:
        """Return an item's standardised linear predictors, by chain, draw and site."""
        items = self._items
        weights = items["discrimination"][:, :, column, :, None].astype(np.float32)
        predictors = (factors @ weights)[..., 0]
        predictors += items["easiness"][:, :, column]
        if covariates.size:
            predictors += items["total_effects"][:, :, column] @ covariates.T
        return np.asarray(predictors)

    def _expected(self, column: int, predictors: Floats) -> Floats:
        """Return the expectation of an item's answer, or of the indicator of each level."""
        levels, items = self._levels[column], self._items
        worths = _level_numbers(levels)
        if self.by_level:
            worths = np.eye(len(self._all_levels))[[self._all_levels.index(x) for x in levels]]
        # The thresholds are not measured from the easiness, which the predictors include.
        cuts = (items["thresholds"] + items["easiness"])[:, :, column, :, None].astype(np.float32)
        total = np.full((*predictors.shape, *worths.shape[1:]), worths[0], np.float32)
        for level, rise in enumerate(np.diff(worths, axis=0).astype(np.float32)):
            total += np.multiply.outer(ndtr(predictors - cuts[:, :, level]), rise)
        return np.asarray(total.clip(worths.min(), worths.max(), out=total))

    def _unknown_place(self) -> Moments:
        """Return the mean and variance of each item's predictor at a place with no data near it.

        Its covariates vary as those of the predicted rows do.
        """
        items, x = self._items, self.rows.covariates
        variances = place_variances(self.posterior.draws, items["discrimination"]).mean(axis=(0, 1))
        slopes = items["total_effects"]
        intercepts = Moments.of(items["easiness"][..., 0] + slopes @ x.mean(axis=0))
        variances += (x @ slopes.mean(axis=(0, 1)).T).var(axis=0)
        return Moments(intercepts.means, variances + intercepts.variances)

    def _item_labels(self) -> dict[str, Any]:
        labels: dict[str, Any] = {"item": self.posterior.draws["item"].to_numpy()[self.chosen]}
        ends = np.array([_level_numbers(each)[[0, -1]] for each in self._levels])
        if self.by_level:
            labels["level"], ends[:] = pd.Index(self._all_levels).to_numpy(), (0, 1)
        return labels | {"lowest": ("item", ends[:, 0]), "highest": ("item", ends[:, 1])}

    @cached_property
    def _items(self) -> dict[str, Floats]:
        """The chosen items' (chain, draw, item, ·) parameters, for a total error of variance 1."""
        draws, sds = self.posterior.draws, self.options.residual_sds
        blocks = {
            "discrimination": draws["discrimination"],
            "easiness": draws["easiness"].expand_dims("coefficient", axis=-1),
            "thresholds": self.posterior.thresholds(),
        }
        scales = error_sds(draws, sds)
        scaled = {name: each.to_numpy() / scales for name, each in blocks.items()}
        scaled["total_effects"] = total_effects(draws, sds)
        return {name: values[:, :, self.chosen] for name, values in scaled.items()}

    @cached_property
    def _levels(self) -> list[tuple[Any, ...]]:
        return [self.survey.levels[j].labels for j in self.chosen]

    @cached_property
    def _all_levels(self) -> list[Any]:
        """The levels of any chosen item, sorted if they are numbers."""
        found = list(dict.fromkeys(level for each in self._levels for level in each))
        return sorted(found) if all(isinstance(each, Real) for each in found) else found

    @property
    def _item_shape(self) -> tuple[int, ...]:
        return (len(self.chosen), *[len(self._all_levels)] * self.by_level)


def label_positions(option: str, given: Any, labels: "pd.Index[Any]") -> Ints:
    """Return the positions of the label, or the list of labels, that an option names."""
    names = list(given) if pd.api.types.is_list_like(given) else [given]
    unknown = [name for name in names if name not in labels]
    if unknown or not names:
        fault = f"has {quoted(unknown[0])}" if unknown else "is empty"
        raise ValueError(f"{option} {fault}. Choose from {listed(labels)}.")
    return np.array([labels.get_loc(name) for name in dict.fromkeys(names)])


def read_summary(summary: Any) -> Statistics | None:
    """Return the statistics that are wanted beyond the standard ones, or None for the draws."""
    if not isinstance(summary, Mapping):
        return {} if check_flag("summary", summary) else None
    for name, function in summary.items():
        if not isinstance(name, str) or name in _STANDARD or not callable(function):
            raise InputTypeError(
                f"summary must map names other than {listed(_STANDARD)} to functions; got "
                f"{name!r}: {function!r}."
            )
    return summary


def apply_statistic(statistic: Callable[[Floats], float], draws: Floats) -> Floats:
    """Apply a user's function along the last axis."""
    values = np.apply_along_axis(statistic, -1, draws).astype(np.float64)
    if values.shape != draws.shape[:-1]:
        raise ValueError("A statistic must return one number for the draws that it is given.")
    return values


def items_without_pattern(posterior: Posterior, patterns: pd.DataFrame, chosen: Ints) -> list[Any]:
    """List the chosen items that measure no factor in which a spatial pattern was found."""
    labels = posterior.draws.indexes
    is_found = labels["factor"].isin(patterns.index[patterns["found"]])
    return list(labels["item"][chosen[~(posterior.estimated["discrimination"][chosen] @ is_found)]])


def _level_numbers(levels: tuple[Any, ...]) -> Floats:
    """Return an ordinal item's levels if they are rising numbers, and else count them from 0."""
    are_numbers = len(levels) > 2 and all(isinstance(each, Real) for each in levels)
    is_own = are_numbers and list(levels) == sorted(levels)
    return np.array(levels if is_own else range(len(levels)), float)


def _describe(values: Floats, further: Statistics) -> Floats:
    """Replace the axes of chains and draws by one of statistics."""
    pooled = np.ascontiguousarray(np.moveaxis(values.reshape(-1, *values.shape[2:]), 0, -1))
    own = [apply_statistic(function, pooled) for function in further.values()]
    # Sorting is vectorised, and faster than the selection that `quantile` would make alone.
    pooled.sort(axis=-1)
    places = np.multiply(list(_QUANTILES.values()), pooled.shape[-1] - 1)
    below, above = (pooled[..., end(places).astype(int)] for end in (np.floor, np.ceil))
    quantiles = np.moveaxis(below + places % 1 * (above - below), -1, 0)
    return np.array([pooled.mean(axis=-1), pooled.std(axis=-1), *quantiles, *own])


def _some_rows(rows: Rows, batch: slice, survey: Survey) -> Rows:
    """Return a batch of rows, with the survey's locations and only its own new ones."""
    locations, known = rows.locations, survey.rows.locations
    if locations is not None and known is not None:
        kept = np.union1d(np.arange(len(known.points)), locations.of_rows[batch])
        of_rows = np.searchsorted(kept, locations.of_rows[batch]).astype(np.uint32)
        locations = Locations(locations.points[kept], of_rows, locations.resolution)
    return replace(
        rows,
        labels=rows.labels[batch],
        covariates=rows.covariates[batch],
        places=None,
        locations=locations,
    )
