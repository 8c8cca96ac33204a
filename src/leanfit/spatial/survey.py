"""A survey's checked data, and the rows at which to predict."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from leanfit._core.arrays import Floats
from leanfit._core.errors import listed
from leanfit.spatial.geometry import Places, Plane, read_places
from leanfit.spatial.sites import Sites
from leanfit.spatial.tables import Answers, Covariates, check_rows, read_answers, read_complete

_MOST_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Rows:
    """Respondents, real or new: their labels, (n, p) centred covariates and, if any, locations."""

    labels: "pd.Index[Any]"
    covariates: Floats
    places: Places | None
    sites: Sites | None


@dataclass(frozen=True, eq=False)
class Survey:
    """The answers, who gave them, and how to read further covariates and coordinates."""

    answers: Answers
    rows: Rows
    covariates: Covariates
    plane: Plane | None

    @classmethod
    def read(cls, items: Any, coords: Any, covariates: Any, center: bool | None) -> Self:
        """Check the arguments of `fit`."""
        answers = read_answers(items)
        n = _counted("items", len(answers.respondents))
        described, values = Covariates(pd.RangeIndex(0), np.empty(0), np.empty(0)), np.empty((n, 0))
        if covariates is not None:
            table = read_complete("covariates", covariates)
            check_rows("covariates", table.n_rows, covariates, items)
            described = Covariates.of(table, center)
            values = table.values - described.centres
        places = plane = sites = None
        if coords is not None:
            places = read_places(coords)
            check_rows("coords", len(places.shapes), coords, items)
            plane = Plane.around(places)
            sites = Sites.of(plane.points(places))
            if len(sites.points) == 1:
                raise ValueError("All respondents are at one location. Leave coords out.")
        return cls(answers, Rows(answers.respondents, values, places, sites), described, plane)

    def rows_to_predict(self, coords: Any, covariates: Any) -> Rows:
        """Check the arguments of `predict`. What is not given stays as in the survey."""
        if coords is None and covariates is None:
            return self.rows
        values = self._new_covariates(covariates)
        labels, places, sites = self.rows.labels, self.rows.places, self.rows.sites
        if coords is not None:
            if self.plane is None or sites is None:
                raise ValueError("This model was fitted without coords, so it cannot use them.")
            places = read_places(coords)
            labels = _row_labels(coords, _counted("coords", len(places.shapes)))
            sites = Sites.of(self.plane.points(places), known=sites.points)
        elif self.plane is None:
            labels = _row_labels(covariates, len(values))
        if len(values) > 1:
            check_rows("covariates", len(values), covariates, pd.Series(index=labels), "the sites")
        return Rows(labels, np.broadcast_to(values, (len(labels), values.shape[1])), places, sites)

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
    is_labelled = isinstance(given, pd.Series | pd.DataFrame) and len(given) == count
    return given.index.to_flat_index() if is_labelled else pd.RangeIndex(count)
