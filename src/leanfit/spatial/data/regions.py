"""A survey's region: its hull or boundary, and a grid over it to predict on."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from leanfit._core.arrays import Array
from leanfit._core.options import check_count, check_non_negative
from leanfit.spatial.data.geometry import Places, Plane, read_places
from leanfit.spatial.data.strays import check_origin, warn_of_strays

_MOST_CELLS = 1_000_000
_BUFFER_SHARE = 0.03


def buffered_hull(coords: Any, buffer: float | None = None) -> Any:
    """Return the convex hull of some places, widened by `buffer`.

    Parameters
    ----------
    coords : array-like of shape (n, 2), GeoSeries or GeoDataFrame
    buffer : float, optional
        In metres if `coords` has a CRS on the Earth. The default is 3% of the hull's longer side.

    Returns
    -------
    shapely.Polygon, or a GeoSeries of one if `coords` has a CRS
        Across the antimeridian it is a MultiPolygon, with a part on each side.
    """
    places = read_places(coords)
    check_origin(places)
    plane = Plane.around(places)
    hull = _as_given(np.array([_hull(places, plane, buffer)]), plane, places)
    return hull.shapes[0] if places.crs is None else hull.to_geopandas()


def make_grid(
    coords: Any, n: int | tuple[int, int] = 40, *, buffer: float | None = None, boundary: Any = None
) -> Any:
    """Return the cells of a regular grid that touch a survey's region.

    Parameters
    ----------
    coords : array-like of shape (n, 2), GeoSeries or GeoDataFrame
        The survey's locations.
    n : int or pair of int, default 40
        The number of square cells along the longer side, or the numbers along x and y.
    buffer : float, optional
        The region is the `buffered_hull` with this buffer, unless `boundary` is given.
    boundary : polygon, GeoSeries, GeoDataFrame or array-like of corners, optional

    Returns
    -------
    ndarray of shape (cells, 2), or GeoSeries
        The cells' centres or, if `coords` has a CRS, their outlines in it.

    Examples
    --------
    >>> make_grid([[0, 0], [4, 0], [4, 2]], n=2, buffer=0)
    array([[1., 1.],
           [3., 1.]])
    """
    places = read_places(coords)
    check_origin(places)
    plane = Plane.around(places)
    if boundary is None:
        region = _hull(places, plane, buffer)
    elif buffer is None:
        given = Places(np.array([read_boundary(boundary, places)]), places.crs)
        region = given.to_crs(plane.projection).shapes[0]
    else:
        raise ValueError("buffer widens the hull, which boundary replaces. Pass only one of them.")
    if not region.area:
        raise ValueError("The region has no area. Pass a buffer above 0, or a polygon as boundary.")
    cells = _cells(region.bounds, n)
    shapely.prepare(region)
    grid = _as_given(cells[region.intersects(cells) & ~region.touches(cells)], plane, places)
    return grid.centres if places.crs is None else grid.to_geopandas()


def read_boundary(boundary: Any, survey: Places) -> Any:
    """Return one shape around `survey` and in its coordinates, from geometry or from corners."""
    places = read_places(boundary, "boundary").like(survey, "boundary").to_crs(survey.crs)
    shapes = places.shapes
    if not shapely.get_dimensions(shapes).any():
        shapes = np.array([shapely.Polygon(places.centres)])
    if survey.wrap:
        shapes = survey.wrap.joined(shapes)
    return shapely.union_all(shapely.make_valid(shapes))


def _as_given(shapes: Array, plane: Plane, survey: Places) -> Places:
    """Return shapes on the plane in the survey's own coordinates."""
    places = Places(shapes, plane.projection or survey.crs).to_crs(survey.crs)
    return replace(places, shapes=survey.wrap.cut(places.shapes)) if survey.wrap else places


def _hull(places: Places, plane: Plane, buffer: float | None) -> Any:
    flat = places.to_crs(plane.projection)
    warn_of_strays(places, flat.centres)
    hull = shapely.GeometryCollection(flat.shapes.tolist()).convex_hull
    west, south, east, north = hull.bounds
    default = _BUFFER_SHARE * max(east - west, north - south)
    return hull.buffer(default if buffer is None else check_non_negative("buffer", buffer))


def _cells(bounds: tuple[float, ...], n: Any) -> Any:
    corner, sides = np.array(bounds[:2]), np.subtract(bounds[2:], bounds[:2])
    if np.shape(n) == (2,):
        counts = [check_count("n", each) for each in n]
    else:
        counts = np.ceil(check_count("n", n) * (sides / sides.max())).astype(int).tolist()
        squared = np.multiply(counts, sides.max() / n)
        corner, sides = corner - (squared - sides) / 2, squared
    if math.prod(counts) > _MOST_CELLS:
        raise ValueError(f"n={n} gives {math.prod(counts):,} cells; the limit is {_MOST_CELLS:,}.")
    x, y = np.meshgrid(*map(np.linspace, corner, corner + sides, np.add(counts, 1)))
    return shapely.box(x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]).ravel()
