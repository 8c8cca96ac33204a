"""The columns of a design matrix as products of the variables' own columns, its sources."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby, product
from typing import Self

import numpy as np
import pandas as pd

from leanfit._core.arrays import Array, Floats, Ints, as_index
from leanfit.formula.coding import Place, Term
from leanfit.formula.parsing import name_of
from leanfit.formula.variables import Variable

# Products are made in blocks of this many cells, which stay in the processor's cache.
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Layout:
    """Which sources each column of the design multiplies.

    The sources are the columns of plain numbers, and then those of each variable in turn.

    Attributes
    ----------
    names : pandas.Index
        The name of each column.
    terms : ndarray
        The position of each column's term.
    factors : list of ndarray of shape (order, n_columns)
        For each run of columns of one order, the positions of their sources.
    """

    names: pd.Index
    terms: Ints
    factors: list[Ints]

    @classmethod
    def of(
        cls,
        terms: list[Term],
        plain: list[str],
        variables: Mapping[str, Variable],
        full: Container[Place],
    ) -> Self:
        """List the columns of each term, with its first variable changing fastest, as in R."""
        whole = {text: [(at, name_of(text))] for at, text in enumerate(plain)}
        reduced, start = dict(whole), len(plain)
        for text, variable in variables.items():
            whole[text] = list(enumerate(variable.labels, start))
            reduced[text] = _without_reference(variable, whole[text])
            start += len(variable.labels)
        names, owners, sources = [], [], []
        for at, term in enumerate(terms):
            choices = [(whole if (at, text) in full else reduced)[text] for text in term[::-1]]
            for choice in product(*choices):
                positions, labels = zip(*choice[::-1], strict=True)
                names.append(":".join(labels))
                owners.append(at)
                sources.append(positions)
        factors = [np.array(list(run)).T.copy() for _, run in groupby(sources, len)]
        return cls(pd.Index(names, dtype=object), np.array(owners, dtype=np.intp), factors)

    def columns(self, blocks: Iterable[Array], n_sources: int, n_rows: int) -> Floats:
        """Return the design's columns as rows, given the sources as `blocks` of rows."""
        if any(len(run) > 1 for run in self.factors):
            return self._multiply(_placed(blocks, np.arange(n_sources), n_rows))
        # Without products each source can go straight to its column, which halves the memory.
        places = np.full(n_sources, -1)
        for [run] in self.factors:
            places[run] = np.arange(len(run))
        return _placed(blocks, places, n_rows)

    def _multiply(self, sources: Floats) -> Floats:
        columns = np.empty((len(self.names), sources.shape[1]))
        step, done = max(_BLOCK_CELLS // sources.shape[1], 1), 0
        for run in self.factors:
            for start in range(0, run.shape[1], step):
                first, *others = run[:, start : start + step]
                block = columns[done : done + len(first)]
                # Any other mode makes NumPy fill a buffer first.
                sources.take(first, axis=0, out=block, mode="clip")
                for positions in others:
                    block *= sources.take(positions, axis=0)
                done += len(first)
        return columns


def _placed(blocks: Iterable[Array], places: Ints, n_rows: int) -> Floats:
    """Stack the blocks' rows, each at its place. The place -1 leaves a row out."""
    stacked, start = np.empty((np.count_nonzero(places >= 0), n_rows)), 0
    for block in blocks:
        own = places[start : start + len(block)]
        kept = as_index(own >= 0)
        stacked[own[kept]] = block[kept]
        start += len(block)
    return stacked


def _without_reference(variable: Variable, columns: list[tuple[int, str]]) -> list[tuple[int, str]]:
    if variable.levels is None:
        return columns
    return [(columns[1][0], variable.name)] if variable.is_boolean else columns[1:]
