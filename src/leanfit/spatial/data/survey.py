"""A survey's checked answers and covariates, and the rows at which to predict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Floats, allow_overflow
from leanfit._core.errors import listed, quoted
from leanfit._core.table import Table
from leanfit.spatial.data.geometry import Places, Plane, read_places
from leanfit.spatial.data.locations import Locations
from leanfit.spatial.data.tables import read_complete, read_numbers

# A covariate whose sd is below this share of its mean is constant up to rounding.
_CONSTANT = 1e-12
# With 0 this many sds from a covariate's mean, its origin changes the fit materially.
_FAR_ORIGIN = 3
_MOST_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Covariates:
    """The covariates' names, and the values that count as 0 and as one unit in the sampler."""

    names: "pd.Index[Any]"
    centres: Floats
    scales: Floats

    @classmethod
    @allow_overflow
    def of(cls, table: Table, center: bool | None) -> Self:
        """Describe the training values; a `center` of None leaves them as given if that is safe."""
        values = table.values.astype(np.float64)
        names, means, scales = _column_labels(table), values.mean(axis=0), values.std(axis=0)
        if (faulty := ~np.isfinite(scales)).any():
            raise ValueError(f"The covariates {listed(names[faulty])} are too large. Rescale them.")
        if (constant := scales <= _CONSTANT * np.abs(means)).any():
            raise ValueError(
                f"The covariates {listed(names[constant])} are constant, and the easiness already "
                "acts as an intercept. Leave them out."
            )
        if center is None and (far := np.abs(means) > _FAR_ORIGIN * scales).any():
            raise ValueError(
                f"The covariates {listed(names[far])} lie far from 0, where the prior on easiness "
                "would bias their effects. Pass center=True, or center=False to allow it."
            )
        return cls(names, means * bool(center), scales)

    def read(self, given: Any) -> Floats:
        """Return new rows, centred. One row may come as a mapping or a list."""
        if isinstance(given, pd.Series) and set(self.names) <= set(given.index):
            given = given.to_dict() if given.name not in self.names else given
        if isinstance(given, Mapping):
            given = pd.DataFrame(dict(given), None if any(map(np.ndim, given.values())) else [0])
        elif np.ndim(given) == 0 or (np.ndim(given) == 1 and len(self.names) > 1):
            given = np.reshape(given, (1, -1))
        if isinstance(given, pd.DataFrame) and not isinstance(self.names, pd.RangeIndex):
            if absent := [name for name in self.names if name not in given]:
                raise ValueError(f"covariates lacks {listed(absent)}, which the model uses.")
            given = given[self.names]
        values = read_complete("covariates", given).values
        if values.shape[1] != len(self.names):
            raise ValueError(
                f"covariates has {values.shape[1]} columns, but the model uses "
                f"{listed(self.names)}."
            )
        return values - self.centres


@dataclass(frozen=True, eq=False)
class Rows:
    """Respondents, real or new: their labels, (n, p) centred covariates and, if any, locations."""

    labels: "pd.Index[Any]"
    covariates: Floats
    places: Places | None
    locations: Locations | None


@dataclass(frozen=True, eq=False)
class Survey:
    """The answers, who gave them, and how to read further covariates and coordinates.

    `answers` has shape (items, respondents): 1 for a yes, -1 for a no, and 0 for no answer.
    """

    answers: Array
    items: "pd.Index[Any]"
    rows: Rows
    covariates: Covariates
    plane: Plane | None

    @classmethod
    def read(cls, items: Any, coords: Any, covariates: Any, center: bool | None) -> Self:
        """Check the arguments of `fit`."""
        table = read_numbers("items", items)
        answers, names = _coded_answers(table), _column_labels(table)
        n = _counted("items", table.n_rows)
        labels = pd.RangeIndex(n) if table.index is None else table.index.to_flat_index()
        described, values = Covariates(pd.RangeIndex(0), np.empty(0), np.empty(0)), np.empty((n, 0))
        if covariates is not None:
            table = read_complete("covariates", covariates)
            _check_rows("covariates", table.n_rows, covariates, items)
            described = Covariates.of(table, center)
            values = table.values - described.centres
        places = plane = locations = None
        if coords is not None:
            places = read_places(coords)
            _check_rows("coords", len(places.shapes), coords, items)
            plane = Plane.around(places)
            locations = Locations.of(plane.points(places))
            if len(locations.points) == 1:
                raise ValueError("All respondents are at one location. Leave coords out.")
        return cls(answers, names, Rows(labels, values, places, locations), described, plane)

    def rows_to_predict(self, coords: Any, covariates: Any) -> Rows:
        """Check the arguments of `predict`. What is not given stays as in the survey."""
        if coords is None and covariates is None:
            return self.rows
        values = self._new_covariates(covariates)
        labels, places, locations = self.rows.labels, self.rows.places, self.rows.locations
        if coords is not None:
            if self.plane is None or locations is None:
                raise ValueError("This model was fitted without coords, so it cannot use them.")
            places = read_places(coords)
            labels = _row_labels(coords, _counted("coords", len(places.shapes)))
            points = self.plane.points(places)
            locations = Locations.of(points, locations.points, locations.resolution)
        elif self.plane is None:
            labels = _row_labels(covariates, len(values))
        if len(values) > 1:
            _check_rows("covariates", len(values), covariates, pd.Series(index=labels), "the sites")
        values = np.broadcast_to(values, (len(labels), values.shape[1]))
        return Rows(labels, values, places, locations)

    def _new_covariates(self, covariates: Any) -> Floats:
        names = self.covariates.names
        if covariates is None and len(names):
            raise ValueError(
                f"The model uses the covariates {listed(names)}, so new coords need them too. "
                "Pass a row for each site, or one row for all."
            )
        if covariates is not None and not len(names):
            raise ValueError("This model was fitted without covariates, so it cannot use them.")
        return np.empty((1, 0)) if covariates is None else self.covariates.read(covariates)


def _coded_answers(table: Table) -> Array:
    values = table.values.astype(np.float64)
    is_valid = (values == 0) | (values == 1) | np.isnan(values)
    if not is_valid.all():
        row, column = np.argwhere(~is_valid)[0]
        raise ValueError(
            f"items has {values[row, column]:g} in row {table.row_label(row)}, column "
            f"{quoted(table.column_labels[column])}. Write 1 for yes, 0 for no, and NaN for no "
            "answer."
        )
    return np.nan_to_num(2 * values.T - 1).astype(np.int8, order="C")


def _counted(name: str, n_rows: int) -> int:
    if n_rows > _MOST_ROWS:
        raise ValueError(f"{name} has {n_rows:,} rows, and the limit is {_MOST_ROWS:,}.")
    return n_rows


def _row_labels(given: Any, count: int) -> "pd.Index[Any]":
    is_labelled = isinstance(given, pd.Series | pd.DataFrame) and len(given) == count
    return given.index.to_flat_index() if is_labelled else pd.RangeIndex(count)


def _column_labels(table: Table) -> "pd.Index[Any]":
    labels = pd.Index(table.column_labels.tolist(), tupleize_cols=False)
    if labels.has_duplicates:
        repeated = labels[labels.duplicated()]
        raise ValueError(f"{table.name} repeats the columns {listed(repeated)}. Rename them.")
    positions = pd.RangeIndex(len(labels))
    return positions if labels.equals(positions) else labels


def _check_rows(name: str, n_rows: int, given: Any, like: Any, like_name: str = "items") -> None:
    """Refuse a table unless it has the rows of `like`, in their order."""
    if n_rows != len(like):
        raise ValueError(f"{name} has {n_rows} rows, and needs the {len(like)} of {like_name}.")
    if all(isinstance(each, pd.Series | pd.DataFrame) for each in (given, like)):
        ours, theirs = like.index, given.index
        if not ours.equals(theirs) and set(ours) == set(theirs):
            raise ValueError(
                f"{name} has the row labels of {like_name}, in another order. Rows are matched by "
                "position, so sort both by their labels."
            )
