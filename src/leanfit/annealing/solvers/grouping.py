"""How the solvers count, rank and price terms.

Every list of columns here holds whole terms, with the columns of each adjacent. A term with d
columns gains about d times as much by chance as one column. So its threshold is the score that a
useless term of its width exceeds as seldom as a useless column exceeds 1.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from leanfit._core.arrays import Floats, Ints, ranges
from leanfit.annealing.terms import Terms

# That chance is one over the number of terms, and at most this, which prices a column as AIC does.
_LEVEL = 0.01
# Scores that differ by this share are equal but for rounding.
_TIED = 1e-9


class TermBlocks(NamedTuple):
    """The terms in a list of columns.

    Attributes
    ----------
    starts : ndarray of int
        The position of each term's first column, and then the length of the list.
    thresholds : ndarray of float
    margins : ndarray of int, with a row for each term
        Those of the others that it needs, padded with -1.
    width : int
        No term has more columns.
    """

    starts: Ints
    thresholds: Floats
    margins: Ints
    width: int

    def columns(self, term: int) -> slice:
        """Return the positions of one term's columns."""
        return slice(self.starts[term], self.starts[term + 1])

    def positions(self, terms: Ints) -> Ints:
        """Return the positions of some terms' columns."""
        return ranges(self.starts[terms], self.starts[terms + 1])

    def sums(self, values: Floats) -> Floats:
        """Add up each term's values, along the first axis."""
        return values if self.width == 1 else np.add.reduceat(values, self.starts[:-1])

    def n_interactions(self) -> Ints:
        """Count, for each term, the others that need it."""
        return np.bincount(self.margins.ravel() + 1, minlength=len(self.starts))[1:]


class Grouping:
    """Each column is a term."""

    terms: Terms | None = None

    def count(self, columns: Ints) -> int:
        """Return the number of terms."""
        return len(columns)

    def in_order(self, columns: Ints) -> Ints:
        """Sort any columns by term, with the intercept first."""
        return np.sort(columns)

    def blocks(self, columns: Ints) -> TermBlocks:
        """Describe the terms."""
        return _single_columns(len(columns))

    def worth(self, columns: Ints, scores: Floats) -> Floats:
        """Return each term's score over its threshold, or that of an interaction that needs it."""
        return scores

    def ranking(self, columns: Ints, scores: Floats) -> Ints:
        """Return the positions of all columns, from the term of most worth down."""
        return np.argsort(-scores, kind="stable")

    def best(self, columns: Ints, scores: Floats, count: int) -> Ints:
        """Return the sorted positions of the `count` terms of most worth."""
        return largest(scores, count)

    def whole(self, some: Ints, columns: Ints) -> Ints:
        """Add to `some` columns the rest of their terms and their margins, out of `columns`."""
        return some

    def price(self, columns: Ints) -> float:
        """Return the log likelihood that chance gives these terms beyond as many single columns."""
        return 0.0

    def exchange_prices(self, active: Ints, inactive: Ints) -> Floats | None:
        """Return how each exchange changes the price; infinite if a term would lack a margin."""
        return None


class _TermGrouping(Grouping):
    """The user's terms."""

    def __init__(self, terms: Terms, n_outputs: int) -> None:
        self.terms = terms
        # The intercept is the term -2, which comes first in order and is no margin.
        self._of_column = np.append(terms.of_column, -2)
        self._margins = np.vstack([terms.margins, np.full((2, terms.margins.shape[1]), -1)])
        widths, level = np.arange(terms.widths.max() + 1), min(_LEVEL, 1 / len(terms.labels))
        quantiles = chdtri(widths * n_outputs, level)
        self._thresholds, self._prices = quantiles / quantiles[1], (quantiles - quantiles[1]) / 2

    def count(self, columns: Ints) -> int:
        terms = self._of_column[columns]
        return int(np.count_nonzero(terms[1:] != terms[:-1])) + (len(terms) > 0)

    def in_order(self, columns: Ints) -> Ints:
        return columns[np.lexsort((columns, self._of_column[columns]))]

    def blocks(self, columns: Ints) -> TermBlocks:
        starts = self._starts(columns)
        terms, widths = self._of_column[columns[starts[:-1]]], starts[1:] - starts[:-1]
        margins = self._margins[terms]
        if margins.size:
            order = terms.argsort()
            found = order.take(terms.searchsorted(margins, sorter=order), mode="clip")
            margins = np.where(terms[found] == margins, found, -1)
        return TermBlocks(starts, self._thresholds[widths], margins, int(widths.max(initial=1)))

    def worth(self, columns: Ints, scores: Floats) -> Floats:
        return _worth(self.blocks(columns), scores)

    def ranking(self, columns: Ints, scores: Floats) -> Ints:
        blocks = self.blocks(columns)
        return blocks.positions(_ranking(blocks, scores))

    def best(self, columns: Ints, scores: Floats, count: int) -> Ints:
        blocks = self.blocks(columns)
        is_kept = np.zeros(len(blocks.thresholds), dtype=bool)
        is_kept[_ranking(blocks, scores)[:count]] = True
        return is_kept.repeat(blocks.starts[1:] - blocks.starts[:-1]).nonzero()[0]

    def whole(self, some: Ints, columns: Ints) -> Ints:
        terms = self._of_column[some]
        return columns[np.isin(self._of_column[columns], np.append(terms, self._margins[terms]))]

    def price(self, columns: Ints) -> float:
        return float(self._prices[np.diff(self._starts(columns))].sum())

    def exchange_prices(self, active: Ints, inactive: Ints) -> Floats:
        blocks, n_active = self.blocks(np.append(active, inactive)), self.count(active)
        prices = self._prices[np.diff(blocks.starts)]
        changes = prices[n_active:] - prices[:n_active, None]
        if not blocks.margins.size:
            return changes
        held, needed = blocks.margins[:n_active], blocks.margins[n_active:]
        changes[held[held >= 0]] = changes[:, (needed >= n_active).any(axis=1)] = np.inf
        entering, which = ((needed >= 0) & (needed < n_active)).nonzero()
        changes[needed[entering, which], entering] = np.inf
        return changes

    def _starts(self, columns: Ints) -> Ints:
        terms, is_start = self._of_column[columns], np.ones(len(columns) + 1, dtype=bool)
        np.not_equal(terms[1:], terms[:-1], out=is_start[1:-1])
        return is_start.nonzero()[0]


def grouping_of(terms: Terms | None, n_outputs: int) -> Grouping:
    """Return the grouping for a model that has `n_outputs` free coefficients for each column."""
    if terms is None or terms.are_single_columns:
        return Grouping()
    return _TermGrouping(terms, n_outputs)


@lru_cache(maxsize=16)
def _single_columns(count: int) -> TermBlocks:
    return TermBlocks(np.arange(count + 1), np.ones(count), np.empty((count, 0), np.intp), 1)


def _worth(blocks: TermBlocks, scores: Floats) -> Floats:
    worth = blocks.sums(scores) / blocks.thresholds
    if blocks.margins.size:
        interactions, which = (blocks.margins >= 0).nonzero()
        np.maximum.at(worth, blocks.margins[interactions, which], worth[interactions])
    return worth


def _ranking(blocks: TermBlocks, scores: Floats) -> Ints:
    """Order the terms by worth, with margins before their interactions."""
    return np.lexsort(((blocks.margins >= 0).sum(axis=1), -_worth(blocks, scores)))


def largest(scores: Floats, count: int) -> Ints:
    """Return the positions of the `count` largest scores in order; a tie goes to the earlier."""
    if not 0 < count < len(scores):
        return np.arange(min(count, len(scores)))
    threshold = np.partition(scores, -count)[-count]
    chosen = (scores >= threshold).nonzero()[0]
    if len(chosen) == count:
        return chosen
    tied = (scores[chosen] == threshold).nonzero()[0]
    return np.delete(chosen, tied[count - len(chosen) :])


def count_past_ties(scores: Floats, count: int) -> int:
    """Change `count` by a factor of at most 2, so that it takes all of a tie or none.

    Columns of few distinct values often tie, and the order of rows or columns must not decide.
    """
    if not 0 < count < len(scores):
        return count
    last = np.partition(scores, -count)[-count]
    if (with_tie := int(np.count_nonzero(scores >= last * (1 - _TIED)))) <= 2 * count:
        return with_tie
    without = int(np.count_nonzero(scores > last * (1 + _TIED)))
    return without if 2 * without >= count else count
