"""Maps of predicted factors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import Collection, PatchCollection
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.ticker import Formatter, FuncFormatter, MaxNLocator
from shapely.plotting import patch_from_polygon

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import InputTypeError
from leanfit._core.options import check_choice
from leanfit.plot.labels import literal, literals
from leanfit.plot.style import INK, panels
from leanfit.spatial.data.geometry import Places
from leanfit.spatial.data.longitudes import Wrap
from leanfit.spatial.data.regions import read_boundary

_STATISTICS: dict[str, Any] = {"mean": np.mean, "median": np.median, "sd": np.std}
_MOST_COLUMNS = 3
# Points are the centres of cells if they fill this share of a lattice.
_FULL_LATTICE = 0.1
_ROUNDING = 1e-6


def factor_map(
    prediction: Any,
    statistic: str | Callable[[Floats], float] = "mean",
    *,
    kind: str = "auto",
    boundary: Any = None,
    label: str | None = None,
    cmap: Any = None,
    limits: tuple[float, float] | None = None,
    ax: Any = None,
) -> Array:
    """Map a statistic of each factor's draws, in one panel for each factor.

    A panel's title says so if the fit found no spatial pattern in its factor.

    Parameters
    ----------
    prediction : xarray.DataArray
        From `SpatialIFA.predict`.
    statistic : {"mean", "median", "sd"} or callable, default "mean"
        A function gets one site's draws of one factor, as in ``lambda draws: (draws > 1).mean()``.
    kind : {"auto", "points", "cells"}, default "auto"
        "auto" draws cells for polygons, and for points on a regular grid.
    boundary : polygon, GeoSeries, GeoDataFrame or array-like of corners, optional
    label : str, optional
        Of the colour bar.
    cmap : str or Colormap, optional
        The default diverges from 0 for a mean or a median.
    limits : pair of float, optional
        Of the colour scale, which all panels share.
    ax : array of Axes, one for each factor, optional

    Returns
    -------
    ndarray of Axes
    """
    if not {"x", "y", "factor"} <= set(getattr(prediction, "coords", ())):
        raise InputTypeError("factor_map needs the result of predict, from a model with coords.")
    if "factor" not in prediction.dims:
        prediction = prediction.expand_dims("factor")
    values = _summarised(prediction, statistic)
    sites = Places(shapely.points(prediction["x"], prediction["y"]), prediction.attrs.get("crs"))
    points = shapely.get_coordinates(_in_one_piece(sites.shapes, sites.wrap))
    kind = check_choice("kind", kind, ("auto", "points", "cells"))
    cells = _cells(prediction, points, kind, sites.wrap)
    outline = None if boundary is None else read_boundary(boundary, sites)
    is_signed = statistic in ("mean", "median")
    norm = Normalize(*limits) if limits else CenteredNorm() if is_signed else Normalize()
    norm.autoscale_None(values)
    style = {"norm": norm, "cmap": cmap or ("RdBu_r" if is_signed else "viridis")}
    grid = panels(ax, len(values), _MOST_COLUMNS, (3.7, 3))
    factors = prediction["factor"].to_numpy()
    titles = literals(each if isinstance(each, str) else f"factor {each}" for each in factors)
    no_pattern = prediction.attrs.get("no_pattern", [])
    for panel, factor, title, colours in zip(grid, factors, titles, values, strict=True):
        drawn = _draw_sites(panel, points, cells, colours, style)
        for ring in [] if outline is None else shapely.get_parts(outline.boundary):
            panel.plot(*ring.xy, color=INK, linewidth=0.8)
        remark = "\n(no spatial pattern found)" if factor in no_pattern else ""
        panel.set_title(title + remark, fontsize="medium")
        _frame(panel, points[:, 1].mean() if sites.is_geographic else 0, sites.wrap)
    name = label or (statistic if isinstance(statistic, str) else "statistic")
    grid[0].figure.colorbar(drawn, ax=grid.tolist(), label=literal(name, 60), shrink=0.8)
    return grid


def _summarised(prediction: Any, statistic: Any) -> Floats:
    ordered = prediction.transpose("factor", "site", ...).to_numpy()
    draws = ordered.reshape(*ordered.shape[:2], -1)
    if not callable(statistic):
        return _STATISTICS[check_choice("statistic", statistic, _STATISTICS)](draws, axis=-1)
    values = np.apply_along_axis(statistic, -1, draws).astype(np.float64)
    if values.ndim != 2:
        raise ValueError("statistic must return one number for the draws that it is given.")
    return values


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
    ax: Axes, points: Floats, cells: Array | None, values: Floats, style: dict[str, Any]
) -> Collection:
    if cells is None:
        size = np.clip(6000 / len(points), 1, 36)
        return ax.scatter(
            points[:, 0], points[:, 1], size, values, edgecolors=INK, linewidths=size / 120, **style
        )
    patches = map(patch_from_polygon, cells)
    drawn = PatchCollection(list(patches), array=values, edgecolors="face", linewidths=0.3, **style)
    ax.add_collection(drawn)
    ax.autoscale_view()
    return drawn


def _frame(ax: Axes, latitude: float, wrap: Wrap | None) -> None:
    ax.set_aspect(1 / np.cos(np.radians(latitude)))
    ax.ticklabel_format(useOffset=False, style="plain")
    ax.tick_params(labelsize="small")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(4))
    if wrap and (wrap.in_range(limits := np.array(ax.get_xlim())) != limits).any():
        # The map runs on past the antimeridian, but its ticks read as the user's coordinates do.
        ax.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _: Formatter.fix_minus(f"{wrap.in_range(x):.9g}"))
        )
