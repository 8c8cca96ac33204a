"""What the solvers ask of a design matrix.

Throughout, responses run along the first axis: vectors over the rows have shape (K, n), and
coefficients have shape (K, columns).
"""

from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import DTypeLike

from leanfit._core.arrays import Floats, Ints


class Moments(NamedTuple):
    """Each column's weighted mean and variance, and its centred product with one vector.

    `lowest` and `highest` are its extremes among the rows of positive weight. Those of a sparse
    column count a 0, unless its mean is far from 0.
    """

    means: Floats
    variances: Floats
    products: Floats
    lowest: Floats
    highest: Floats


class Columns(Protocol):
    """Standardised columns, of which each call uses those at the positions `members`."""

    def correlate(self, members: Ints, vectors: Floats) -> Floats:
        """Return the product of each vector with each member."""

    def combine(self, members: Ints, coefs: Floats) -> Floats:
        """Return the members' linear combinations."""


class Pool(Columns, Protocol):
    """Standardised columns, few enough to copy and to multiply with each other."""

    def gram(self, members: Ints, weights: Floats) -> Floats:
        """Return the members' weighted products with each other."""

    def cross(self, members: Ints, others: Ints, weights: Floats) -> Floats:
        """Return the weighted products of the members (rows) with the `others`."""

    def block(self, members: Ints, rows: Ints) -> Floats:
        """Return some rows of the members as a dense array, with one column for each row."""

    def power_sums(self, weights: Floats, power: Literal[2, 4]) -> Floats:
        """Return each column's weighted sum of squares, or of fourth powers."""


class Matrix(Protocol):
    """The user's X, read in place. Each method is at most one pass over it."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""

    @property
    def dtype(self) -> Any:
        """The type in which the values are stored."""

    def moments(self, weights: Floats, vector: Floats) -> Moments:
        """Summarise the columns under `weights`, which sum to 1."""

    def correlate(self, vectors: Floats) -> Floats:
        """Return ``vectors @ X``."""

    def combine(self, coefs: Floats) -> Floats:
        """Return ``coefs @ X.T``."""

    def take(self, columns: Ints) -> Any:
        """Return some columns as they are."""

    def gather(
        self, rows: Ints, columns: Ints, centres: Floats, factors: Floats, dtype: DTypeLike
    ) -> Pool:
        """Copy ``(X[rows, columns] - centres) * factors``; column -1, if first, is all ones."""
