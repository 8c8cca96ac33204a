"""Which terms share a panel of `plot.effects`, and the points at which it shows their sum."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from leanfit._core.arrays import Floats, Ints
from leanfit._core.table import read_matching_table
from leanfit.annealing.summary import names_at
from leanfit.formula import Formula
from leanfit.formula.design import Design
from leanfit.formula.frames import read_frame
from leanfit.formula.levels import MISSING
from leanfit.formula.rows import gaps_in, refuse_gaps
from leanfit.formula.selection import selected_design
from leanfit.formula.usage import kinds_used
from leanfit.formula.values import Values, kind_of

_GRID_POINTS, _MOST_LINES, _BATCH_ROWS = 60, 12, 100_000
# A number that modifies another's effect gets a line at each of these quantiles.
_MODIFIER_QUANTILES = (0.1, 0.5, 0.9)
_NO_LEVEL = "(none)"


class Points(NamedTuple):
    """Points of one colour. `columns` has the centred columns of the model at each of `x`."""

    label: str
    x: Any
    columns: Floats


@dataclass(frozen=True, eq=False)
class Panel:
    """Some terms' sum against one input.

    Attributes
    ----------
    observed : pandas.Series
        That input, by its name, in the given rows.
    places : ndarray of int
        The places among the selected columns of those in `lines`.
    lines : list of Points
    levels : list of str, optional
        If the input is shown as categories, their labels. The lines then have positions in it.
    is_scatter : bool
        Whether the points are the rows themselves, since no few curves describe the terms.
    averaged : tuple of str
        Other inputs that interact with these, and over whose values the sum is averaged.
    """

    observed: Values
    places: Ints
    lines: list[Points]
    levels: list[str] | None = None
    is_scatter: bool = False
    averaged: tuple[str, ...] = ()


class TermGroup(NamedTuple):
    """The places among the selected terms of those in one panel, and how to compute it."""

    terms: list[int]
    panel: Callable[[], Panel]


def array_groups(estimator: Any, X: Any) -> tuple[list[TermGroup], int]:
    """Give each selected term its own panel, and count the rows."""
    table = read_matching_table(estimator, X, accept_sparse=True)
    table.check_finite()
    state, selected = estimator.fitted_state(), estimator.selected_
    owners = state.terms.of_column[selected] if state.terms else selected
    names, groups = names_at(estimator, selected), []

    def panel(term: Any, places: Ints) -> Panel:
        block = table.values[:, selected[places]]
        block = (block.toarray() if sparse.issparse(block) else block).astype(float)
        return _array_panel(str(term), pd.DataFrame(block, columns=names[places]), places)

    for at, term in enumerate(estimator.selected_terms_):
        places = np.flatnonzero(owners == state.solution.terms[at])
        groups.append(TermGroup([at], partial(panel, term, places)))
    return groups, table.n_rows


def _array_panel(term: str, block: pd.DataFrame, places: Ints) -> Panel:
    columns, first = block.to_numpy(), block.iloc[:, 0]
    centre = columns.mean(axis=0)
    if len(places) == 1:
        x = np.unique(first) if first.nunique() <= 2 else _grid(first).to_numpy()
        if len(x) > 2:
            return Panel(first, places, [Points("", x, x[:, None] - centre)])
        line = Points("", np.arange(len(x)), x[:, None] - centre)
        return Panel(first, places, [line], list(map(_label, x)))
    if np.isin(columns, (0, 1)).all() and columns.sum(axis=1).max() == 1:
        skip = int(columns.sum(axis=1).all())
        indicators = np.eye(len(places) + 1)[skip:, 1:]
        line = Points("", np.arange(len(indicators)), indicators - centre)
        return Panel(first.rename(term), places, [line], [_NO_LEVEL, *block.columns][skip:])
    return Panel(first, places, [Points("", first.to_numpy(), columns - centre)], is_scatter=True)


def formula_groups(model: Formula, frame: Any) -> tuple[list[TermGroup], int, int]:
    """Give a panel to the inputs of each selected term, unless another term has them and more.

    Also count the rows that are used, and those that are dropped for their missing values.
    """
    design, selected = model.fitted_state().design, model.predictor().selected_
    owners = design.column_terms[selected]
    # Models of release 0.1 may have selected part of a term, which then has a panel for each part.
    terms = np.unique(owners) if model.predictor().fitted_state().terms else owners
    inputs = [design.term_inputs[term] for term in terms]
    table = design.read(read_frame(frame), list(dict.fromkeys(each for i in inputs for each in i)))
    gaps = {name: rows for name, rows in gaps_in(table).items() if name not in design.fills}
    is_complete = table[list(gaps)].notna().all(axis=1).to_numpy()
    if model.missing != "drop" or not is_complete.any():
        refuse_gaps(gaps, table.index, len(table), "Fill them in, or remove those rows.")
    table, sets = table[is_complete], list(map(frozenset, inputs))
    groups = {}
    for names, own in zip(inputs, sets, strict=True):
        if own not in groups and not any(own < other for other in sets):
            related = terms[[not own.isdisjoint(other) for other in sets]]
            panel = partial(_formula_panel, design, selected, related, table, names)
            groups[own] = TermGroup([at for at, other in enumerate(sets) if other <= own], panel)
    return sorted(groups.values(), key=lambda group: group.terms), len(table), (~is_complete).sum()


def _formula_panel(
    whole: Design, selected: Ints, terms: Ints, table: pd.DataFrame, inputs: list[str]
) -> Panel:
    """Return the sum of all `terms`, as it depends on some of their `inputs`."""
    columns = np.flatnonzero(np.isin(whole.column_terms, terms))
    design, is_used = selected_design(whole, columns), np.isin(columns, selected)
    assert design is not None
    places, rows = selected.searchsorted(columns[is_used]), design.predictors(table).to_numpy(float)
    centre = rows.mean(axis=0)
    levels = {name: _levels(design, table[name]) for name in inputs}
    # A number goes along the axis if there is one, and else the factor of most levels.
    along = max(inputs, key=lambda name: np.inf if (x := levels[name]) is None else len(x))
    others = tuple(dict.fromkeys(i for each in design.term_inputs for i in each if i not in inputs))
    observed, ticks = table[along], levels[along]
    labels = None if ticks is None else list(map(_label, ticks))

    def line(label: str, points: pd.DataFrame, values: Floats) -> Points:
        x = points[along] if ticks is None else pd.Index(ticks).get_indexer(pd.Index(points[along]))
        return Points(label, np.asarray(x), (values - centre)[:, is_used])

    # A function of two inputs, such as log(a - b), may be undefined away from the rows.
    with suppress(ValueError):
        if grids := dict(_grids(design, table, along, levels)):
            context = table[list(others)]
            lines = [line(*each, _averaged(design, each[1], context)) for each in grids.items()]
            return Panel(observed, places, lines, labels, averaged=others)
    return Panel(observed, places, [line("", table, rows)], labels, is_scatter=True)


def _levels(design: Design, values: Values) -> Values | None:
    """Return the distinct values of an input that is a factor, or that has at most two."""
    name = str(values.name)
    is_factor = kind_of(values) not in ("number", "date") or any(
        kinds_used([text]).get(name) == "text" for text in design.variables
    )
    if not is_factor and values.nunique() > 2:
        return None
    # A missing number is filled in, so it is shown only if there is no other.
    shown = values if is_factor or not values.count() else values.dropna()
    return shown.drop_duplicates().sort_values()


def _grids(
    design: Design, table: pd.DataFrame, along: str, levels: dict[str, Values | None]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each line's label and points, within the range of its rows; none if they are many."""
    modifiers = {
        name: _quantiles(table[name], _MODIFIER_QUANTILES) if values is None else values
        for name, values in levels.items()
        if name != along
    }
    if np.prod([float(len(each)) for each in modifiers.values()]) > _MOST_LINES:
        return
    # Between the values that rows have, a factor such as C(2 * x) has no level.
    has_steps = any(v.levels and along in v.expression.columns for v in design.variables.values())
    for choice in product(*(range(len(each)) for each in modifiers.values())):
        fixed = [each.iloc[[at]] for each, at in zip(modifiers.values(), choice, strict=True)]
        is_own = np.ones(len(table), dtype=bool)
        for value in (each for each in fixed if levels[str(each.name)] is not None):
            is_own &= _among(table[value.name], value)
        own, ticks = table[along][is_own], levels[along]
        x = _grid(own, has_steps) if ticks is None else ticks[_among(ticks, own)]
        if len(x):
            repeated = (each.repeat(len(x)) for each in fixed)
            points = pd.concat([each.reset_index(drop=True) for each in (x, *repeated)], axis=1)
            yield ", ".join(f"{each.name} = {_label(each.iloc[0])}" for each in fixed), points


def _among(values: Values, wanted: Values) -> Any:
    """Mark the values that are `wanted`, taking a missing one like any other."""
    return (values.isin(wanted.dropna()) | (values.isna() & wanted.hasnans)).to_numpy(bool)


def _quantiles(values: Values, shares: Any) -> Values:
    known = values.dropna().sort_values()
    positions = np.unique(np.round(np.multiply(shares, len(known) - 1)).astype(int))
    return known.iloc[positions].drop_duplicates() if len(known) else known


def _grid(values: Values, only_observed: bool = False) -> Values:
    """Return points that cover a number's or a date's range, and are dense where its rows are."""
    shares = np.linspace(0, 1, _GRID_POINTS)
    observed = _quantiles(values, np.linspace(0, 1, 10 * _GRID_POINTS) if only_observed else shares)
    if only_observed or len(observed) < 2:
        return observed
    observed = observed.astype(float) if kind_of(observed) == "number" else observed
    low, high = observed.iloc[[0, -1]]
    even = pd.Series([low + share * (high - low) for share in shares[1:-1]], name=values.name)
    return pd.concat([observed, even.astype(observed.dtype)]).drop_duplicates().sort_values()


def _averaged(design: Design, points: pd.DataFrame, context: pd.DataFrame) -> Floats:
    """Return the design's columns at each point, averaged over the rows of the other inputs."""
    if context.columns.empty:
        return design.predictors(points).to_numpy(float)
    cells = context.groupby(list(context.columns), dropna=False, observed=True).ngroup()
    _, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
    distinct, step, means = context.iloc[firsts], max(_BATCH_ROWS // len(firsts), 1), []
    for start in range(0, len(points), step):
        batch = points[start : start + step]
        columns = design.predictors(batch.merge(distinct, how="cross")).to_numpy(float)
        means.append(counts @ columns.reshape(len(batch), len(counts), -1) / len(context))
    return np.concatenate(means)


def _label(value: Any) -> str:
    if pd.isna(value):
        return MISSING
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.6g}"
    return str(value).removesuffix(" 00:00:00")
