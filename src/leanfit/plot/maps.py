"""Maps of predicted factors and items."""

from collections.abc import Callable
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import Collection, PatchCollection
from matplotlib.ticker import Formatter, FuncFormatter, MaxNLocator
from shapely.plotting import patch_from_polygon

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import InputTypeError
from leanfit._core.options import check_choice, check_count
from leanfit.plot.labels import literal, literals
from leanfit.plot.map_colours import Colours, panel_colours, site_greys, site_values
from leanfit.plot.map_layout import add_colour_bar, map_panels
from leanfit.plot.omissions import note_omissions
from leanfit.plot.posteriors import evenly_spaced
from leanfit.plot.style import INK
from leanfit.spatial.data.geometry import Places, read_places
from leanfit.spatial.data.longitudes import Wrap
from leanfit.spatial.data.regions import read_boundary

_DRAWS = ("chain", "draw", "sample")
_GREY = "#B4B4B4"
# Points are the centres of cells if they fill this share of a lattice.
_FULL_LATTICE = 0.1
_ROUNDING = 1e-6


def factor_map(
    prediction: Any,
    statistic: str | Callable[[Floats], float] = "mean",
    *,
    kind: str = "auto",
    boundary: Any = None,
    sites: Any = None,
    fade: bool | str = "auto",
    label: str | None = None,
    cmap: Any = None,
    limits: tuple[float, float] | None = None,
    center: float | None = None,
    n_show: int = 36,
    ax: Any = None,
) -> Array:
    """Map a statistic of each factor's or item's draws, in one panel for each.

    A panel's title says so if the fit found no spatial pattern in its factor, or in those that its
    item measures.

    Parameters
    ----------
    prediction : xarray.DataArray
        From `SpatialIFA.predict` or `predict_items`, or any arithmetic on such draws: a
        difference, a ratio, a comparison or a sum over items.
    statistic : {"mean", "median", "sd", "q2.5", "q97.5"} or callable, default "mean"
        A function gets one site's draws of one factor, as in ``lambda draws: (draws > 1).mean()``.
        For the result of ``predict_items(summary=)``, any of its statistics by name.
    kind : {"auto", "points", "cells"}, default "auto"
        "auto" draws cells for polygons, and for points on a regular grid.
    boundary : polygon, GeoSeries, GeoDataFrame or array-like of corners, optional
    sites : array-like of shape (n, 2), GeoSeries or GeoDataFrame, optional
        Places to mark with dots, such as the survey's `coords`.
    fade : bool or "auto", default "auto"
        Turn cells grey as their `reliability`, or else their `site_reliability`, falls from 0.5
        to 0. "auto" does so for any statistic of items but the sd.
    label : str, optional
        Of the colour bar.
    cmap : str or Colormap, optional
        The default diverges from 0 if the scale has both signs. The sd has colours of its own.
    limits : pair of float, optional
        Of the colour scale, which all panels then share. By default factors share the span of
        their values, and each item has its own scale. That of an expected level is the item's.
        That of a probability is 0 to 1, or a round part of it if all values are in one half.
    center : float, optional
        A value from which the colours diverge, such as 1 for a ratio.
    n_show : int, default 36
        The most panels. If there are more items, they are sampled evenly, with a note.
    ax : array of Axes, one for each panel, optional

    Returns
    -------
    ndarray of Axes
    """
    prediction, axis = _with_panel_axis(prediction)
    total = prediction.sizes[axis]
    prediction = prediction.isel({axis: _shown(total, check_count("n_show", n_show))})
    parts = list(prediction.transpose(axis, ...))
    values = np.array([site_values(each, statistic) for each in parts])
    crs = prediction["crs"].item() if "crs" in prediction.coords else prediction.attrs.get("crs")
    places = Places(shapely.points(prediction["x"], prediction["y"]), crs)
    points = shapely.get_coordinates(_in_one_piece(places.shapes, places.wrap))
    kind = check_choice("kind", kind, ("auto", "points", "cells"))
    cells = _cells(prediction, points, kind, places.wrap)
    outline = None if boundary is None else read_boundary(boundary, places)
    marks = None if sites is None else _read_sites(sites, places)
    greys = [site_greys(each, fade, statistic) for each in parts]
    colours = panel_colours(parts, values, statistic, limits, center)
    colours = [Colours(each.norm, cmap or each.cmap, label or each.label) for each in colours]
    is_shared = all(each.is_like(colours[0]) for each in colours)
    aspect = 1 / np.cos(np.radians(points[:, 1].mean())) if places.is_geographic else 1
    shape = _shape(aspect, points if cells is None else cells, outline, marks)
    grid, with_bars = map_panels(ax, len(parts), shape, is_shared)
    for k, (panel, title) in enumerate(zip(grid, _titles(prediction, axis), strict=True)):
        drawn = _draw_sites(panel, points, cells, values[k], greys[k])
        drawn.set(norm=colours[0 if is_shared else k].norm, cmap=colours[k].cmap)
        for ring in [] if outline is None else shapely.get_parts(outline.boundary):
            panel.plot(*ring.xy, color=INK, linewidth=0.8)
        if marks is not None:
            _mark_sites(panel, marks)
        panel.set_title(title, fontsize="medium")
        _frame(panel, aspect, shape, places.wrap)
        if panel in with_bars:
            remark = "\n(grey: the data say little)" * bool(
                np.any(greys if is_shared else greys[k])
            )
            add_colour_bar(panel, drawn, literal(colours[k].label, 60) + remark, shape)
    note_omissions(grid[0], len(grid), total, f"{axis}s", "n_show")
    return grid


def _with_panel_axis(prediction: Any) -> tuple[Any, str]:
    """Return the prediction with a dimension of factors or items, and that dimension's name."""
    labels = set(getattr(prediction, "coords", ()))
    if not ({"x", "y"} <= labels and "site" in prediction.dims):
        raise InputTypeError(
            "factor_map needs the result of predict or predict_items, from a model with coords."
        )
    # Any further dimension would be pooled with the draws.
    further = set(prediction.dims) - {"site", "factor", "item", "statistic", *_DRAWS}
    if further:
        name = min(further)
        first = prediction[name].to_numpy().tolist()[0]
        raise ValueError(f"Choose one {name} to map, as in prediction.sel({name}={first!r}).")
    if not {"factor", "item"} & labels:
        return prediction.expand_dims(factor=[""]), "factor"
    axis = "item" if "item" in labels else "factor"
    return prediction if axis in prediction.dims else prediction.expand_dims(axis), axis


def _shown(total: int, most: int) -> Any:
    # A slice copies no draws.
    return slice(None) if total <= most else evenly_spaced(total, most)


def _titles(prediction: Any, axis: str) -> list[str]:
    names, no_pattern = prediction[axis].to_numpy(), prediction.attrs.get("no_pattern", [])
    titles = literals(each if isinstance(each, str) else f"{axis} {each}" for each in names)
    level = f" = {literal(prediction['level'].item(), 20)}" if "level" in prediction.coords else ""
    return [
        title + level + "\n(no spatial pattern found)" * (name in no_pattern)
        for name, title in zip(names, titles, strict=True)
    ]


def _read_sites(sites: Any, places: Places) -> Floats:
    """Return the distinct points of `sites`, in the coordinates of the map."""
    given = read_places(sites, "sites").like(places, "sites").to_crs(places.crs)
    points = _in_one_piece(shapely.points(given.centres), places.wrap)
    return np.unique(shapely.get_coordinates(points), axis=0)


def _mark_sites(ax: Axes, points: Floats) -> None:
    # Rings leave the colour under them in sight.
    size = np.clip(800 / len(points), 0.3, 10)
    ax.scatter(
        points[:, 0],
        points[:, 1],
        size,
        facecolors="none",
        edgecolors=INK,
        linewidths=min(size / 6, 0.45),
    )


def _shape(aspect: float, *parts: Any) -> float:
    """Return the height over the width of all that a map shows: shapes, or (n, 2) points."""
    corners = [x if np.ndim(x) == 2 else shapely.get_coordinates(x) for x in parts if x is not None]
    width, height = np.ptp(np.vstack(corners), axis=0)
    return float(aspect * height / width) if width and height else 1.0


def _in_one_piece(shapes: Array, wrap: Wrap | None) -> Array:
    return wrap.joined(shapes) if wrap else shapes


def _cells(prediction: Any, points: Floats, kind: str, wrap: Wrap | None) -> Array | None:
    if kind == "points":
        return None
    if "outline" in prediction.coords:
        return _in_one_piece(shapely.from_wkt(prediction["outline"].to_numpy()), wrap)
    spacing = _lattice_spacing(points)
    if spacing is None and kind == "cells":
        raise ValueError("These sites are neither polygons nor a regular grid. Use kind='points'.")
    if spacing is None:
        return None
    return shapely.box(*(points - spacing / 2).T, *(points + spacing / 2).T)


def _lattice_spacing(points: Floats) -> Floats | None:
    steps = [np.diff(np.sort(column)) for column in points.T]
    steps = [each[each > _ROUNDING * each.sum()] for each in steps]
    if not all(map(len, steps)):
        return None
    spacing = np.array([each.min() for each in steps])
    places = (points - points.min(axis=0)) / spacing
    is_full = len(points) > _FULL_LATTICE * np.prod(places.max(axis=0) + 1)
    return spacing if is_full and np.allclose(places, places.round(), atol=0.01) else None


def _draw_sites(
    ax: Axes, points: Floats, cells: Array | None, values: Floats, greys: Floats
) -> Collection:
    """Draw the values, and grey over those that fade."""
    size = np.clip(6000 / len(points), 1, 36)

    def draw(at: Any) -> Collection:
        if cells is None:
            return ax.scatter(
                points[at, 0], points[at, 1], size, edgecolors=INK, linewidths=size / 120
            )
        patches = list(map(patch_from_polygon, cells[at]))
        # Smoothed edges would show as lines between the cells.
        return ax.add_collection(PatchCollection(patches, linewidths=0, antialiased=False))

    drawn = draw(slice(None))
    drawn.set_array(values)
    if (is_faded := (greys > 0) & ~np.isnan(values)).any():
        draw(is_faded).set(facecolor=_GREY, alpha=greys[is_faded])
    ax.autoscale_view()
    return drawn


def _frame(ax: Axes, aspect: float, shape: float, wrap: Wrap | None) -> None:
    ax.set_aspect(aspect)
    ax.margins(0.02)
    ax.ticklabel_format(useOffset=False, style="plain")
    ax.tick_params(labelsize="small")
    ax.xaxis.set_major_locator(
        MaxNLocator(4 if shape < 1 else 3 if shape < 2 else 1, min_n_ticks=1)
    )
    ax.yaxis.set_major_locator(MaxNLocator(4 if shape > 0.4 else 2))
    if wrap and (wrap.in_range(limits := np.array(ax.get_xlim())) != limits).any():
        # The map runs on past the antimeridian, but its ticks read as the user's coordinates do.
        ax.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _: Formatter.fix_minus(f"{wrap.in_range(x):.9g}"))
        )
