"""A survey's checked answers and covariates, and the rows at which to predict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Floats, Ints, allow_overflow
from leanfit._core.errors import listed
from leanfit._core.labels import (
    are_positions,
    as_pandas,
    check_same_rows,
    have_same_labels,
    row_labels,
)
from leanfit._core.table import Table
from leanfit.spatial.data.answers import Levels, as_one_row, code_new_answers, code_training_answers
from leanfit.spatial.data.geometry import Places, Plane, read_places
from leanfit.spatial.data.locations import Locations
from leanfit.spatial.data.strays import check_origin
from leanfit.spatial.data.tables import read_complete, read_frame, unique_labels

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
        names = unique_labels(table.name, table.column_labels)
        means, scales = values.mean(axis=0), values.std(axis=0)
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
        given = self._as_rows(as_pandas(given))
        if isinstance(given, pd.DataFrame) and (
            not are_positions(self.names) or have_same_labels(given.columns, self.names)
        ):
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

    def _as_rows(self, given: Any) -> Any:
        """Turn a mapping, a Series or one row of numbers into a table."""
        if isinstance(given, pd.Series):
            if self._is_one_row(given):
                given = given.to_dict()
            elif len(self.names) == 1 and isinstance(given.name, str):
                return given.to_frame()
        if isinstance(given, Mapping):
            return pd.DataFrame(dict(given), None if any(map(np.ndim, given.values())) else [0])
        is_row = np.ndim(given) == 0 or (np.ndim(given) == 1 and len(self.names) > 1)
        return np.reshape(np.asarray(given), (1, -1)) if is_row else given

    def _is_one_row(self, series: "pd.Series[Any]") -> bool:
        """Tell a Series that is labelled by covariate from one that is labelled by site."""
        if len(self.names) > 1:
            return not are_positions(series.index)
        [name] = self.names
        return not are_positions(self.names) and name in series.index and series.name != name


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

    `answers` has shape (items, respondents), and counts each item's `levels` from 0. It is -1
    where there is no answer.
    """

    answers: Array
    items: "pd.Index[Any]"
    levels: tuple[Levels, ...]
    rows: Rows
    covariates: Covariates
    plane: Plane | None

    @classmethod
    def read(cls, items: Any, coords: Any, covariates: Any, center: bool | None) -> Self:
        """Check the arguments of `fit`."""
        frame, index = read_frame("items", items)
        n = _counted("items", len(frame))
        answers, levels = code_training_answers(frame)
        labels = pd.RangeIndex(n) if index is None else index.to_flat_index()
        described, values = Covariates(pd.RangeIndex(0), np.empty(0), np.empty(0)), np.empty((n, 0))
        if covariates is not None:
            table = read_complete("covariates", covariates)
            _check_count("covariates", table.n_rows, n, "items")
            check_same_rows("covariates", covariates, index, "items")
            described = Covariates.of(table, center)
            values = table.values - described.centres
        places = plane = locations = None
        if coords is not None:
            places = read_places(coords)
            _check_count("coords", len(places.shapes), n, "items")
            check_same_rows("coords", coords, index, "items")
            check_same_rows("coords", coords, row_labels(covariates), "covariates")
            check_origin(places)
            plane = Plane.around(places)
            locations = Locations.of(plane.points(places))
            if len(locations.points) == 1:
                raise ValueError("All respondents are at one location. Leave coords out.")
        rows = Rows(labels, values, places, locations)
        return cls(answers, frame.columns, levels, rows, described, plane)

    @property
    def n_levels(self) -> Ints:
        """The number of each item's levels, which is at least 2."""
        return np.array([len(each.labels) for each in self.levels])

    def read_answers(self, items: Any) -> Array:
        """Code new respondents' answers as `answers` are. One row may come as a mapping or a list.

        An item that has no column is unanswered. A level that nobody chose in training counts as
        the nearest one that somebody did.
        """
        frame, _ = read_frame("items", as_one_row(items, self.items))
        _counted("items", len(frame))
        return code_new_answers(frame, self.items, self.levels)

    def rows_to_predict(self, coords: Any, covariates: Any) -> Rows:
        """Check the arguments of `predict`. What is not given stays as in the survey."""
        if coords is None and covariates is None:
            return self.rows
        values = self._new_covariates(covariates)
        labels, places, locations = self.rows.labels, self.rows.places, self.rows.locations
        index = labels
        if coords is not None:
            if self.plane is None or places is None or locations is None:
                raise ValueError("This model was fitted without coords, so it cannot use them.")
            places = read_places(coords).like(places, "coords")
            _counted("coords", len(places.shapes))
            labels, index = places.row_labels, places.index
            locations = Locations.of(
                self.plane.points(places), locations.points, locations.resolution
            )
        elif self.plane is None:
            index = labels = _row_labels(covariates, len(values))
        if len(values) > 1:
            _check_count("covariates", len(values), len(labels), "the sites")
            check_same_rows(
                "covariates", covariates, index, "the survey" if coords is None else "coords"
            )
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


def _counted(name: str, n_rows: int) -> int:
    if n_rows > _MOST_ROWS:
        raise ValueError(f"{name} has {n_rows:,} rows, and the limit is {_MOST_ROWS:,}.")
    return n_rows


def _row_labels(given: Any, count: int) -> "pd.Index[Any]":
    index = row_labels(given)
    return pd.RangeIndex(count) if index is None or len(index) != count else index.to_flat_index()


def _check_count(name: str, n_rows: int, needed: int, owner: str) -> None:
    if n_rows != needed:
        raise ValueError(f"{name} has {n_rows} rows, and needs the {needed} of {owner}.")
