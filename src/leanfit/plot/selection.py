"""How a sparse model changes with its size, and over the steps of its solver."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import FixedLocator, MaxNLocator
from scipy import sparse

from leanfit import annealing
from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.columns import column_positions
from leanfit._core.errors import InputTypeError
from leanfit._core.options import check_count
from leanfit._core.table import column_names
from leanfit.annealing.summary import term_names
from leanfit.annealing.terms import Terms
from leanfit.plot.formulas import of_model
from leanfit.plot.labels import POINTS, literal, literals, margin_for, spread_out
from leanfit.plot.omissions import note_omissions
from leanfit.plot.style import INK, MUTED, colour, dashes, marker, one_axes

_MOST_MUTED_LINES = 2000
_LABELLED_SIZE = (8, 5)
_SIZE_TICKS = (0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)
# A round size gets no tick within this factor of the largest.
_TICK_GAP = 1.4


@of_model
def path(model: Any, *, n_labels: int = 10, ax: Axes | None = None) -> Axes:
    """Plot each feature's or term's effect against the size of the model.

    An effect is a coefficient times its feature's standard deviation; with several responses or
    classes, the norm over them. That of a term with several columns is the standard deviation of
    what it adds to the linear predictor.

    Parameters
    ----------
    model : FSAPath, or a fitted FSACV
        The size that an FSACV chose is marked.
    n_labels : int, default 10
        How many features to colour and name. Those that enter first are chosen.
    ax : Axes, optional
    """
    chosen = None
    if isinstance(model, annealing.FSACV):
        model, chosen = model.path_, len(model.selected_terms_)
    if not isinstance(model, annealing.FSAPath):
        raise InputTypeError(f"path needs the result of fsa_path or an FSACV; got {model!r}.")
    effects = model.effects
    names = effects.columns.to_numpy()[: check_count("n_labels", n_labels, 0)]
    ax = one_axes(ax, _LABELLED_SIZE)
    _size_axis(ax, model.k[0], _unit(model.model(model.k[0])))
    _draw_effects(ax, model.k, effects.to_numpy(), names, marker=".")
    # The room to the right of the largest size is for the labels, and no part of the axis.
    ax.spines[["bottom", "top"]].set_bounds(ax.get_xlim()[0], model.k[0])
    ax.spines["right"].set_visible(False)
    if chosen is not None:
        mark = ax.axvline(chosen, color=INK, linewidth=1, label=f"chosen: k = {chosen}")
        ax.legend(handles=[mark], loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    return ax


@of_model
def cv(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the cross-validated score of each size with its standard error, and mark both choices.

    Parameters
    ----------
    model : FSACV, fitted
        Each of its ridges gets a line. The title says so if no model clearly beats the empty one.
    ax : Axes, optional
    """
    if not isinstance(model, annealing.FSACV):
        raise InputTypeError(f"cv needs a fitted FSACV; got {model!r}.")
    curves, state = model.score_curves(), model.fitted_state()
    ax = one_axes(ax)
    unit = _unit(model.model())
    _size_axis(ax, state.results["k"].max(), unit)
    for number, (ridge, curve) in enumerate(curves.items()):
        is_chosen = ridge == model.path_.ridge
        ax.errorbar(
            curve.index,
            curve.iloc[:, 0],
            curve.iloc[:, 1],
            color=colour(number),
            marker=marker(number),
            markersize=4,
            capsize=2,
            elinewidth=1 if is_chosen else 0.5,
            alpha=1 if is_chosen else 0.45,
            label=f"ridge {ridge:.3g}" if ridge else "no ridge",
        )
    if state.n_included in (scores := curves[model.path_.ridge].iloc[:, 0]):
        name = f"included {unit} alone" if state.n_included else "empty model"
        ax.axhline(scores[state.n_included], color=MUTED, linestyle="--", zorder=1, label=name)
    ax.axvline(model.k_min_, color=INK, linewidth=1, label=f"best: k = {model.k_min_}")
    within = f"within one standard error: k = {model.k_1se_}"
    ax.axvline(model.k_1se_, color=INK, linewidth=2.5, linestyle=":", label=within)
    ax.legend(fontsize="small", framealpha=0.85, edgecolor="none")
    ax.set(
        ylabel=f"cross-validated {literal(curve.columns[0], 40)}",
        title=state.doubt,
    )
    return ax


@of_model
def annealing_trace(model: Any, *, highlight: Any = None, ax: Axes | None = None) -> Axes:
    """Plot each feature's effect after each step of the solver, and how many are left.

    The count is on a second axis. Of the features that are not highlighted, the 2000 that grew
    largest are drawn. If the model has terms, the lines and the count are theirs, and the line of
    a term with several columns is the norm of those columns' effects.

    Parameters
    ----------
    model : FSARegressor, FSAClassifier or FSACox, fitted with ``keep_trace=True``
    highlight : names of terms or columns, column positions, or a mask, optional
        Those to colour and name. The default is the selected ones.
    ax : Axes, optional
    """
    trace = getattr(model, "trace_", None)
    if trace is None:
        raise ValueError("annealing_trace needs a model that was fitted with keep_trace=True.")
    terms, names = model.fitted_state().terms, term_names(model)
    wanted = model.get_support() if highlight is None else highlight
    labels = np.array(column_names(model), dtype=object)
    if terms:
        chosen = terms.among(terms.columns_named("highlight", wanted, labels))
        effects = _by_term(trace.effects, terms)
    else:
        chosen, effects = column_positions("highlight", wanted, labels), trace.effects
    peaks = abs(effects).max(axis=0).toarray().ravel()
    largest = np.argsort(-peaks, kind="stable")[: min(_MOST_MUTED_LINES, np.count_nonzero(peaks))]
    shown = np.concatenate([chosen, np.setdiff1d(largest, chosen)])
    steps = np.arange(1, len(trace.counts) + 1)
    ax = one_axes(ax, _LABELLED_SIZE)
    ax.set_xlabel("step")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    counter: Any = ax.twinx()
    counter.plot(steps, np.diff(effects.indptr), color=INK, linestyle=":", linewidth=1.2)
    counter.set(ylim=(0, None), ylabel=f"{_unit(model)} in the model (dotted)")
    counter.spines["top"].set_visible(False)
    _draw_effects(ax, steps, effects[:, shown].toarray(), names[chosen], marker="")
    note_omissions(ax, len(shown), len(np.union1d(chosen, peaks.nonzero())), _unit(model))
    return ax


def _by_term(effects: Any, terms: Terms) -> Any:
    """Return the effect of each term of one column, and the norm of the others' effects."""
    entries = effects.tocoo()
    owners = terms.of_column[entries.col]
    is_wide, shape = terms.widths > 1, (effects.shape[0], len(terms.widths))
    values = np.where(is_wide[owners], entries.data**2, entries.data)
    sums = sparse.csr_array((values, (entries.row, owners)), shape)
    sums.sum_duplicates()
    np.sqrt(sums.data, out=sums.data, where=is_wide[sums.indices])
    return sums


def _draw_effects(ax: Axes, x: Ints, effects: Floats, names: Array, marker: str) -> None:
    """Draw a line for each column of `effects`, with colour and a label for the first `names`."""
    named, others = np.split(effects.T, [len(names)])
    segments = [np.column_stack([x, line]) for line in others]
    ax.add_collection(LineCollection(segments, colors=MUTED, linewidths=0.7))
    for number, line in enumerate(named):
        ax.plot(x, line, color=colour(number), linestyle=dashes(number), marker=marker)
    ax.autoscale_view()
    ax.set_ylabel("effect of one standard deviation")
    labels, ends = literals(names, 20), named[:, x.argmax()]
    start = 1 - margin_for(ax, labels)
    widened = (ax.transAxes + ax.transData.inverted()).transform([(0, 0), (1 / start, 0)])
    ax.set_xlim(*widened[:, 0])
    for number, height in enumerate(spread_out(ax, ends)):
        ax.annotate(
            labels[number],
            (x.max(), ends[number]),
            (start, height),
            textcoords=("axes fraction", "data"),
            color=colour(number),
            fontsize=POINTS,
            verticalalignment="center",
            arrowprops={"arrowstyle": "-", "color": MUTED, "relpos": (0, 0.5), "linewidth": 0.5},
        )


def _unit(estimator: Any) -> str:
    return "terms" if estimator.fitted_state().terms else "features"


def _size_axis(ax: Axes, largest: int, unit: str) -> None:
    # Linear below 1, so that the empty model has a place.
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.set_xlabel(f"{unit} in the model (k)")
    ticks = [each for each in _SIZE_TICKS if each * _TICK_GAP < largest]
    ax.xaxis.set_major_locator(FixedLocator([*ticks, largest]))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xticks([], minor=True)
