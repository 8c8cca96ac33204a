"""The partial effect of each selected term on the linear predictor."""

import textwrap
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from leanfit._core.arrays import Array
from leanfit._core.errors import listed
from leanfit._core.options import check_count
from leanfit.annealing.intervals import combination_tables, has_intervals
from leanfit.annealing.summary import names_at, why_no_intervals
from leanfit.formula import Formula
from leanfit.plot.labels import POINTS, literal, literals
from leanfit.plot.measures import compared_classes, selection_model
from leanfit.plot.partial_effects import Panel, TermGroup, array_groups, formula_groups
from leanfit.plot.style import (
    INK,
    MUTED,
    colour,
    dashes,
    marker,
    panel_legend,
    panels,
    widen_for_legends,
)

_PANEL_SIZE, _MOST_COLUMNS = (3.1, 2.9), 4
_MOST_TICKS, _MOST_RUG_MARKS = 30, 2000
_TITLE_LETTERS, _LETTERS_PER_INCH = 38, 15


def effects(
    model: Any, X: Any, *, level: float = 0.95, n_panels: int = 12, ax: Any = None
) -> Array:
    """Plot what each selected term adds to the linear predictor, less its mean over some rows.

    A number gets a curve over a rug of its values, and a factor a point for each level that the
    rows have. In a formula, terms that read the same columns are summed in one panel. There an
    interaction has a line for each level, or for a number's 10th, 50th and 90th percentiles, and is
    averaged over the rows in any interaction with further columns. Terms that no few lines can
    show get a point for each row. Where no interval is valid, the plot has none and says why.

    Parameters
    ----------
    model : FSARegressor, FSAClassifier, FSACox or FSACV, fitted, or a Formula of one
        Several responses each get all panels, and so does each class against the first.
    X : array-like or data frame
        Usually the training rows. A formula needs only the columns that its selected terms read.
        Its `subset` does not apply, and with ``missing="drop"`` incomplete rows are left out.
    level : float, default 0.95
        Of the pointwise intervals.
    n_panels : int, default 12
        Of more, those with the largest effects are drawn, and the caption names the others.
    ax : array of Axes, optional
        One for each panel.

    Returns
    -------
    ndarray of Axes
    """
    estimator, n_dropped = selection_model("effects", model), 0
    state = estimator.fitted_state()
    if isinstance(getattr(model, "best_estimator_", None), Formula):
        model = model.best_estimator_  # of one of scikit-learn's searches
    if isinstance(model, Formula):
        groups, n_rows, n_dropped = formula_groups(model, X)
    else:
        groups, n_rows = array_groups(estimator, X)
    sizes = np.array([np.abs(state.solution.term_effects[each.terms]).max() for each in groups])
    strongest = np.argsort(-sizes, kind="stable")[: check_count("n_panels", n_panels)]
    shown = [groups[at] for at in np.sort(strongest)]
    computed = [group.panel() for group in shown]
    tables = [
        [combination_tables(state, panel.places, each.columns, level) for each in panel.lines]
        for panel in computed
    ]

    outputs = list(tables[0][0])
    width = min(len(shown), _MOST_COLUMNS) if len(shown) > 1 else _MOST_COLUMNS
    axes = panels(ax, len(outputs) * len(shown), width, _PANEL_SIZE)
    for output, row in zip(outputs, axes.reshape(len(outputs), -1), strict=True):
        for each, group, panel, own in zip(row, shown, computed, tables, strict=True):
            _draw(each, panel, [table[output] for table in own])
            names = " + ".join(map(str, estimator.selected_terms_[group.terms]))
            each.set_title("\n".join(_title(output, names, panel)), fontsize=POINTS + 1)
    if ax is None:
        widen_for_legends(axes)
    ratio = state.family.ratio
    _share_scale(axes, (f"log {ratio}" if ratio else "partial effect") + compared_classes(state))
    _write_caption(axes, " ".join(_notes(estimator, shown, level, n_rows, n_dropped)), ax is None)
    return axes


def _draw(ax: Axes, panel: Panel, tables: list[pd.DataFrame]) -> None:
    ax.axhline(0, color=MUTED, linewidth=1, zorder=1)
    handles = []
    for at, (line, table) in enumerate(zip(panel.lines, tables, strict=True)):
        x = line.x
        look: dict[str, Any] = {"color": colour(at), "linestyle": dashes(at)}
        if panel.levels is not None:
            x = x + 0.4 * ((at + 0.5) / len(tables) - 0.5)
            look |= {"marker": marker(at), "markersize": 5, "linestyle": ":" * (len(tables) > 1)}
        if panel.is_scatter or (panel.levels is None and len(x) == 1):
            look |= {"marker": ".", "markersize": 4, "linestyle": ""}
        handles += ax.plot(x, table["coefficient"], **look)
        if "lower" not in table:
            continue
        lower, upper = table["lower"], table["upper"]
        if "marker" in look:
            ax.vlines(x, lower, upper, color=colour(at), alpha=0.2 if panel.is_scatter else 1)
        else:
            ax.fill_between(x, lower, upper, color=colour(at), alpha=0.18, linewidth=0)
    if any(labels := [line.label for line in panel.lines]):
        panel_legend(ax, handles, literals(labels, 40))
    ax.set_xlabel(literal(panel.observed.name))
    ax.tick_params(labelsize=POINTS + 1)
    if panel.levels is None:
        _draw_rug(ax, panel.observed.dropna().to_numpy())
    else:
        _tick_levels(ax, panel.levels)


def _draw_rug(ax: Axes, values: Array) -> None:
    marks = np.unique(values)
    marks = marks[:: 1 + len(marks) // _MOST_RUG_MARKS]
    ax.vlines(marks, 0, 0.03, INK, linewidth=0.5, alpha=0.6, transform=ax.get_xaxis_transform())
    if marks.dtype.kind == "M":
        dates: Any = AutoDateLocator, ConciseDateFormatter
        ax.xaxis.set_major_locator(locator := dates[0](minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(dates[1](locator))


def _tick_levels(ax: Axes, levels: list[str]) -> None:
    ax.set_xlim(-0.5, len(levels) - 0.5)
    if len(levels) > _MOST_TICKS:
        ax.set(xticks=[], xlabel=f"{ax.get_xlabel()} ({len(levels):,} levels)")
        return
    labels = literals(levels, 16)
    neighbours = max((len(one + other) for one, other in pairwise(labels)), default=0)
    is_crowded = len(labels) * neighbours / 2 > _TITLE_LETTERS
    ax.set_xticks(range(len(labels)), labels, rotation=90 * is_crowded)


def _title(output: str, terms: str, panel: Panel) -> Iterator[str]:
    if output:
        yield literal(output, _TITLE_LETTERS)
    # The axis already names a term that is one plain column.
    if terms != panel.observed.name:
        lines = textwrap.wrap(terms, _TITLE_LETTERS, max_lines=3, placeholder=" …")
        yield from (literal(line, _TITLE_LETTERS) for line in lines)
    if panel.is_scatter:
        yield "(a point for each row)"
    if panel.averaged:
        yield f"(averaged over {literal(', '.join(panel.averaged), 22)})"


def _share_scale(axes: Array, label: str) -> None:
    limits = np.array([ax.get_ylim() for ax in axes])
    for ax in axes:
        ax.set_ylim(limits.min(), limits.max())
        if (place := ax.get_subplotspec()) is None or place.is_first_col() or ax is axes[0]:
            ax.set_ylabel(textwrap.fill(label, 28))


def _notes(
    estimator: Any, shown: list[TermGroup], level: float, n_rows: int, n_dropped: int
) -> Iterator[str]:
    state = estimator.fitted_state()
    yield f"Centred on {n_rows:,} rows" + (
        f", without {n_dropped:,} that lack a value." if n_dropped else "."
    )
    if has_intervals(state):
        yield f"Pointwise {100 * level:g}% intervals."
    else:
        yield f"No intervals, since {why_no_intervals(state)}."
    if len(aliased := np.intersect1d(state.solution.aliased, estimator.selected_)):
        yield f"Aliased, and so fixed at 0: {listed(names_at(estimator, aliased))}."
    drawn = [at for group in shown for at in group.terms]
    if len(rest := np.delete(estimator.selected_terms_, drawn)):
        yield f"Not drawn, with smaller effects: {listed(rest)}. Raise n_panels to see them."


def _write_caption(axes: Array, caption: str, is_own_figure: bool) -> None:
    """Write under the figure if we made it, and else under the first axes."""
    first, figure = axes[0], axes[0].figure
    inches = figure.get_figwidth() if is_own_figure else _PANEL_SIZE[0] * 0.8
    lines = textwrap.wrap(literal(caption, len(caption)), int(_LETTERS_PER_INCH * inches))
    if is_own_figure:
        figure.supxlabel("\n".join(lines), x=0.01, horizontalalignment="left", fontsize=POINTS)
    else:
        first.set_xlabel("\n".join([first.get_xlabel(), *lines]), fontsize=POINTS + 1)
