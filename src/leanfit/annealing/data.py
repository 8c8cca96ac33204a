"""Training data as the solvers take it."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.chunks import is_chunked
from leanfit._core.table import Table
from leanfit._core.targets import read_numbers
from leanfit._core.weights import Weighting, WeightTotals, check_weighting, read_weights
from leanfit.annealing.designs.chunked import ChunkedMatrix
from leanfit.annealing.designs.interfaces import Matrix
from leanfit.annealing.designs.local import local_matrix
from leanfit.annealing.losses.base import Loss


@dataclass(frozen=True)
class Response:
    """A checked y.

    Attributes
    ----------
    family : type of Loss
    targets : ndarray with one column for each row
    n_links : int
    labels : ndarray, optional
        The classes, or the names of several responses.
    strata : ndarray of int, optional
        Groups of rows that folds should share out evenly.
    needed : dict of int to str
        The strata that no fit can do without, and what their rows have.
    time_tolerance : float
        For survival times, the distance within which a new time is tied with one of these.
    """

    family: type[Loss]
    targets: Floats
    n_links: int = 1
    labels: Array | None = None
    strata: Ints | None = None
    needed: dict[int, str] = field(default_factory=dict)
    time_tolerance: float = 0.0


@dataclass(frozen=True)
class TrainingData:
    """X, and a loss over all its rows whose weights add up to the rows that they are worth."""

    table: Table
    matrix: Matrix
    response: Response
    loss: Loss
    has_offset: bool
    weighting: Weighting

    @classmethod
    def assemble(
        cls,
        table: Table,
        response: Response,
        weights: Floats,
        weighting: Weighting,
        offset: Any,
        n_jobs: int | None,
    ) -> Self:
        """Read the offset, and put the parts together."""
        offsets = read_offset(offset, table, response.n_links)
        loss = response.family(response.targets, weights, offsets)
        values = table.values
        matrix = ChunkedMatrix(values) if is_chunked(values) else local_matrix(values, n_jobs)
        return cls(table, matrix, response, loss, offset is not None, weighting)

    @property
    def rows(self) -> Ints:
        """The rows that count."""
        return self.loss.weights.nonzero()[0]


def read_row_weights(sample_weight: Any, table: Table, option: object) -> tuple[Floats, Weighting]:
    """Return weights that add up to the rows that they are worth, and how they were read."""
    given = read_weights(sample_weight, table)
    weights = np.ones(table.n_rows) if given is None else given
    weighting = WeightTotals.of(weights).read_as(check_weighting(option))
    if weighting.kind != "relative":
        return weights, weighting
    # As shares of the largest, equal weights become exactly 1.
    shares = weights / weights.max()
    effective_rows = WeightTotals.of(shares).read_as("relative").effective_rows
    return shares * (effective_rows / shares.sum()), weighting


def read_offset(offset: Any, table: Table, n_links: int) -> Floats:
    """Return an offset of shape (K, n), which is 0 if there is none."""
    if offset is None:
        return np.zeros((n_links, table.n_rows))
    values = read_numbers("offset", offset, table).reshape(table.n_rows, -1)
    if values.shape[1] != n_links:
        raise ValueError(
            f"offset has {values.shape[1]} columns, but this model needs {n_links}: "
            "one for each response or, with more than two classes, for each class."
        )
    return np.ascontiguousarray(values.T)
