"""Traces, densities and intervals of a posterior's parameters."""

import textwrap
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from leanfit import spatial
from leanfit._core.arrays import Array, Floats, Ints
from leanfit._core.errors import InputTypeError
from leanfit._core.options import check_choice, check_count, check_flag, is_number
from leanfit.plot.formulas import of_model
from leanfit.plot.labels import literals
from leanfit.plot.omissions import note_omissions
from leanfit.plot.style import (
    MUTED,
    axes_grid,
    colour,
    dashes,
    legend_beside,
    one_axes,
    panels,
)

_SHARED_AXES = {"shared": "xy", "free_x": "y", "free_y": "x", "free": ""}
_MOST_COLUMNS = 4
_TITLE_LETTERS = 40
_INCHES_PER_LETTER = 0.065
# Up to this many rows all have names. More would make the figure too long, so a few are named.
_MOST_NAMED, _FEW_NAMED = 250, 50


class _Shown(NamedTuple):
    """The numbers of the draws, the (chain, draw) values to show, and how many there were."""

    numbers: Array
    parameters: dict[str, Floats]
    total: int

    def note_on(self, ax: Axes) -> None:
        note_omissions(ax, len(self.parameters), self.total, "parameters", "n_show")


@of_model
def overview(
    model: Any,
    select: Any = ("easiness", "discrimination"),
    *,
    n_show: int = 8,
    burnin: int = 0,
    thin: int = 1,
    ax: Any = None,
) -> Array:
    """Plot each parameter's trace beside its density, with a colour for each chain.

    Parameters
    ----------
    model : SpatialIFA, fitted
    select : str or list of str
        Blocks, as in `SpatialIFA.summary`.
    n_show : int, default 8
        The most parameters to show. If there are more, they are sampled evenly, with a note.
    burnin, thin : int
        As in `SpatialIFA.summary`.
    ax : array of Axes of shape (parameters, 2), optional

    Returns
    -------
    ndarray of Axes
    """
    numbers, shown, _ = chosen = _parameters(model, select, n_show, burnin, thin)
    grid = axes_grid(ax, (len(shown), 2), (10, 0.4 + 1.25 * len(shown)))
    for (left, right), (name, chains) in zip(grid, shown.items(), strict=True):
        for number, chain in enumerate(chains):
            _draw_trace(left, numbers, chain[None], color=colour(number))
            _draw_density(right, numbers, chain[None], color=colour(number))
        left.set_title(name, fontsize="small", loc="left")
        right.set_yticks([])
        right.locator_params("x", nbins=6)
    grid[-1, 0].set_xlabel("draw")
    grid[-1, 1].set_xlabel("value")
    chosen.note_on(grid[0, 1])
    return grid


@of_model
def trace(
    model: Any,
    select: Any = "easiness",
    *,
    facet: bool = True,
    scales: str = "free_y",
    n_show: int = 24,
    burnin: int = 0,
    thin: int = 1,
    ax: Any = None,
) -> Any:
    """Plot the draws of each parameter in order. Chains that mix look like the same noise.

    Parameters
    ----------
    model, select, n_show, burnin, thin
        As in `overview`.
    facet : bool, default True
        Give each parameter a panel, with a colour for each chain. False overlays the parameters.
    scales : {"shared", "free_x", "free_y", "free"}, default "free_y"
        Which axes differ between panels.
    ax : Axes, or an array with one for each panel, optional

    Returns
    -------
    Axes, or ndarray of Axes if faceted
    """
    chosen = _parameters(model, select, n_show, burnin, thin)
    return _arrange(_draw_trace, chosen, facet, scales, ax, ("draw", "value"))


@of_model
def density(
    model: Any,
    select: Any = "easiness",
    *,
    facet: bool = False,
    scales: str = "shared",
    n_show: int = 24,
    burnin: int = 0,
    thin: int = 1,
    ax: Any = None,
) -> Any:
    """Plot the posterior density of each parameter.

    Parameters
    ----------
    model, select, facet, scales, n_show, burnin, thin, ax
        As in `trace`, but overlaid and on shared scales by default.

    Returns
    -------
    Axes, or ndarray of Axes if faceted
    """
    chosen = _parameters(model, select, n_show, burnin, thin)
    return _arrange(_draw_density, chosen, facet, scales, ax, ("value", "density"))


@of_model
def interval(
    model: Any,
    select: Any = "easiness",
    *,
    point: str = "mean",
    prob: float = 0.95,
    horizontal: bool = True,
    sort: bool = False,
    n_show: int | None = None,
    burnin: int = 0,
    thin: int = 1,
    ax: Axes | None = None,
) -> Axes:
    """Plot each parameter's estimate and its equal-tailed credible interval.

    Parameters
    ----------
    model, select, n_show, burnin, thin
        As in `overview`, but by default every parameter is shown. Above 250, only some are named.
    point : {"mean", "median"}, default "mean"
    prob : float, default 0.95
        The probability of the interval.
    horizontal : bool, default True
    sort : bool, default False
        Order the parameters by their estimates: those of each block, and in it of each factor.
    ax : Axes, optional
    """
    estimate = getattr(np, check_choice("point", point, ("mean", "median")))
    order_by = estimate if check_flag("sort", sort) else None
    _, shown, _ = chosen = _parameters(model, select, n_show, burnin, thin, order_by)
    places = np.arange(len(shown))
    points = [estimate(values) for values in shown.values()]
    low, high = np.transpose([interval_ends(values, prob) for values in shown.values()])
    named = named_rows(len(shown))
    is_crowded, length = len(named) < len(shown), 1.2 + 0.18 * len(named)
    breadth = 4.5 + _INCHES_PER_LETTER * max(map(len, shown))
    size = (breadth, length) if check_flag("horizontal", horizontal) else (max(length, 4), breadth)
    ax = one_axes(ax, size)
    names, scale = (ax.yaxis, ax.xaxis) if horizontal else (ax.xaxis, ax.yaxis)
    (ax.hlines if horizontal else ax.vlines)(
        places, low, high, color=colour(0), lw=0.3 if is_crowded else 1.5
    )
    dots = (points, places) if horizontal else (places, points)
    ax.plot(*dots, "o", color=colour(0), ms=1.5 if is_crowded else 4)
    (ax.axvline if horizontal else ax.axhline)(0, color=MUTED, linewidth=0.8, zorder=0)
    labels = np.array(list(shown))[named]
    names.set_ticks(named, labels, fontsize="small", rotation=0 if horizontal else 90)
    ends = -0.5, len(shown) - 0.5
    ax.set(**({"ylim": ends[::-1]} if horizontal else {"xlim": ends}))
    scale.set_label_text(f"{point} and {100 * prob:g}% interval")
    note_omissions(ax, len(named), len(shown), "names")
    chosen.note_on(ax)
    return ax


def posterior_of(model: Any) -> Any:
    """Return the posterior of a fitted `SpatialIFA`, and refuse any other model."""
    if not isinstance(model, spatial.SpatialIFA):
        raise InputTypeError(f"This plot needs a fitted SpatialIFA; got {model!r}.")
    return model.fitted_state().posterior


def interval_ends(values: Floats, prob: float, axis: Any = None) -> Floats:
    """Return both ends of the equal-tailed interval of probability `prob`."""
    if not is_number(prob, 0, 1):
        raise ValueError(f"prob must be a number from 0 to 1; got {prob!r}.")
    return np.asarray(np.quantile(values, [(1 - prob) / 2, (1 + prob) / 2], axis=axis))


def evenly_spaced(total: int, most: int) -> Ints:
    """Choose up to `most` of `total` positions, from the first to the last."""
    return np.linspace(0, total - 1, min(most, total)).round().astype(int)


def named_rows(total: int) -> Ints:
    """Choose the rows of a plot that get a name."""
    return evenly_spaced(total, total if total <= _MOST_NAMED else _FEW_NAMED)


def _parameters(
    model: Any,
    select: Any,
    n_show: int | None,
    burnin: int,
    thin: int,
    order_by: Callable[[Floats], float] | None = None,
) -> _Shown:
    posterior = posterior_of(model).thinned(burnin, thin)
    blocks = posterior.blocks(select)
    axes = {axis for block in blocks for axis in posterior.draws[block].dims[2:]}
    short = {axis: literals(posterior.draws[axis].to_numpy(), 22) for axis in axes}
    relabelled = replace(posterior, draws=posterior.draws.assign_coords(short))
    entries = []
    for block in blocks:
        labels, values = relabelled.scalars(block)
        order = np.arange(len(labels))
        if order_by is not None:
            # Different factors have different scales, so each is sorted apart.
            has_factors = posterior.draws[block].dims[-1] == "factor"
            factors = posterior.estimated[block].nonzero()[-1] * has_factors
            order = np.lexsort((list(map(order_by, values)), factors))
        entries += [(f"{block}[{labels[at]}]", values[at]) for at in order]
    most = len(entries) if n_show is None else check_count("n_show", n_show)
    shown = dict(entries[at] for at in evenly_spaced(len(entries), most))
    return _Shown(posterior.draws["draw"].to_numpy(), shown, len(entries))


def _arrange(
    draw: Callable[..., None],
    chosen: _Shown,
    facet: bool,
    scales: str,
    ax: Any,
    labels: tuple[str, str],
) -> Any:
    numbers, shown, _ = chosen
    shared = _SHARED_AXES[check_choice("scales", scales, _SHARED_AXES)]
    if not check_flag("facet", facet):
        ax, handles = one_axes(ax), []
        for number, chains in enumerate(shown.values()):
            draw(ax, numbers, chains, color=colour(number), linestyle=dashes(number))
            handles.append(ax.lines[-1])
        ax.set(xlabel=labels[0], ylabel=labels[1])
        legend_beside(ax, handles, list(shown))
        chosen.note_on(ax)
        return ax
    grid = panels(ax, len(shown), _MOST_COLUMNS, (3.2, 2))
    for panel, (name, chains) in zip(grid, shown.items(), strict=True):
        for number, chain in enumerate(chains):
            draw(panel, numbers, chain[None], color=colour(number))
        panel.set_title(textwrap.fill(name, _TITLE_LETTERS), fontsize="small")
    for axis in shared:
        limits = [getattr(panel, f"get_{axis}lim")() for panel in grid]
        for panel in grid:
            panel.set(**{f"{axis}lim": (np.min(limits), np.max(limits))})
    if ax is None:
        grid[0].figure.supxlabel(labels[0], fontsize="medium")
        grid[0].figure.supylabel(labels[1], fontsize="medium")
    chosen.note_on(grid[0])
    return grid


def _draw_trace(ax: Axes, numbers: Array, chains: Floats, **style: Any) -> None:
    ax.plot(numbers, chains.T, linewidth=0.5, alpha=0.7, **style)


def _draw_density(ax: Axes, _: Array, chains: Floats, **style: Any) -> None:
    # Imported here, so that the plots of other models need not wait for it.
    from arviz_stats.base import array_stats

    if not np.ptp(chains):
        ax.axvline(chains[0, 0], **style)
        return
    values, heights, _ = array_stats.kde(chains.ravel().astype(np.float64))
    ax.plot(values, heights, linewidth=1.2, **style)
