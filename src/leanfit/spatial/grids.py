"""Regular grids to predict on."""

import math
from typing import Any

import numpy as np
import shapely

from leanfit._core.options import check_count, check_non_negative
from leanfit.spatial.geometry import Places, Plane, read_boundary, read_places

_MOST_CELLS = 1_000_000
_BUFFER_SHARE = 0.03


def buffered_hull(coords: Any, buffer: float | None = None) -> Any:
    """Return the convex hull of some places, widened by `buffer`.

    Parameters
    ----------
    coords : array-like of shape (n, 2), GeoSeries or GeoDataFrame
    buffer : float, optional
        In metres if `coords` has a CRS. The default is 3% of the hull's longer side.

    Returns
    -------
    shapely.Polygon, or a GeoSeries of one if `coords` has a CRS
    """
    places = read_places(coords)
    projection = Plane.around(places).projection
    hull = Places(np.array([_hull(places.to_crs(projection), buffer)]), projection)
    return hull.to_crs(places.crs).to_geopandas() if projection else hull.shapes[0]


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
    projection = Plane.around(places).projection
    if boundary is None:
        region = _hull(places.to_crs(projection), buffer)
    elif buffer is None:
        given = Places(np.array([read_boundary(boundary, places.crs)]), places.crs)
        region = given.to_crs(projection).shapes[0]
    else:
        raise ValueError("buffer widens the hull, which boundary replaces. Pass only one of them.")
    if not region.area:
        raise ValueError("The region has no area. Pass a buffer above 0, or a polygon as boundary.")
    cells = _cells(region.bounds, n)
    shapely.prepare(region)
    grid = Places(cells[region.intersects(cells) & ~region.touches(cells)], projection)
    return grid.to_crs(places.crs).to_geopandas() if projection else grid.centres


def _hull(places: Places, buffer: float | None) -> Any:
    hull = shapely.GeometryCollection(places.shapes.tolist()).convex_hull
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
