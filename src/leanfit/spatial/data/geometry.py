"""Reading coordinates, projecting them to a local plane, and making grids to predict on."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import listed, quoted
from leanfit._core.extras import import_extra
from leanfit._core.options import check_count, check_non_negative
from leanfit.spatial.data.tables import read_complete

_DEGREES = "EPSG:4326"
_LONGITUDES, _LATITUDES = {"lon", "long", "lng", "longitude"}, {"lat", "latitude"}
# Metres from the centre. Here the projection stretches distances by 11%.
_FARTHEST = 5e6
_MOST_CELLS = 1_000_000
_BUFFER_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Places:
    """Shapes in the user's own coordinates, with their CRS or their column names if any."""

    shapes: Array
    crs: Any = None
    columns: tuple[Any, ...] | None = None

    @property
    def centres(self) -> Floats:
        """The (n, 2) centroids."""
        return shapely.get_coordinates(shapely.centroid(self.shapes))

    def to_crs(self, crs: Any) -> "Places":
        """Reproject the shapes, if both systems are known."""
        if crs is None or self.crs is None:
            return self
        return Places(self.to_geopandas().to_crs(crs).to_numpy(), crs)

    def to_geopandas(self) -> Any:
        """Return a GeoSeries."""
        geopandas = import_extra("geopandas", "geo", "Longitude and latitude")
        return geopandas.GeoSeries(self.shapes, crs=self.crs)


@dataclass(frozen=True)
class Plane:
    """Where distances are measured: a local projection, or else the user's own units."""

    projection: str | None
    columns: tuple[Any, ...] | None

    @classmethod
    def around(cls, places: Places) -> Self:
        """Centre an azimuthal equidistant projection on the places, if they have a CRS."""
        if places.crs is None:
            return cls(None, places.columns)
        longitudes, latitudes = np.radians(places.to_crs(_DEGREES).centres.T)
        # Averaged as vectors, places may straddle the date line or a pole.
        equatorial = np.mean(np.cos(latitudes) * np.exp(1j * longitudes))
        latitude = np.degrees(np.arctan2(np.sin(latitudes).mean(), abs(equatorial)))
        centre = f"+lon_0={np.angle(equatorial, deg=True):.6f} +lat_0={latitude:.6f}"
        return cls(f"+proj=aeqd {centre} +datum=WGS84 +units=m", None)

    def points(self, places: Places) -> Floats:
        """Return the centroid of each place on the plane."""
        if (places.crs is None) != (self.projection is None):
            fitted = "had no CRS" if self.projection is None else "had a CRS"
            raise ValueError(f"The coordinates of the fit {fitted}. Give coords in the same form.")
        points = places.to_crs(self.projection).centres
        if self.projection and not np.hypot(*points.T).max() < _FARTHEST:
            raise ValueError(
                f"coords reach over {_FARTHEST / 1000:,.0f} km from the survey's centre, which is "
                "the limit. Check the CRS and the order of longitude and latitude."
            )
        is_swapped = self.columns is not None and places.columns == self.columns[::-1]
        return points[:, ::-1] if is_swapped else points


def read_places(coords: Any, name: str = "coords") -> Places:
    """Read GeoPandas or Shapely geometry, or two columns of numbers."""
    if hasattr(type(coords), "crs"):
        places = Places(coords.geometry.to_numpy(), coords.crs)
    elif isinstance(coords, shapely.Geometry):
        places = Places(np.array([coords]))
    elif np.ndim(coords) == 1 and shapely.is_geometry(np.asarray(coords, dtype=object)).any():
        places = Places(np.asarray(coords, dtype=object))
    else:
        places = _read_columns(coords, name)
    _check_bounds(places, coords, name)
    return places


def read_boundary(boundary: Any, crs: Any) -> Any:
    """Return one shape in `crs`, from geometry or from the corners of a polygon."""
    places = read_places(boundary, "boundary").to_crs(crs)
    if not shapely.get_dimensions(places.shapes).any():
        return shapely.make_valid(shapely.Polygon(places.centres))
    return shapely.union_all(shapely.make_valid(places.shapes))


def is_geographic(crs: Any) -> bool:
    """Tell whether coordinates in `crs`, which may be None, are longitudes and latitudes."""
    return crs is not None and Places(np.empty(0, object), crs).to_geopandas().crs.is_geographic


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


def _read_columns(coords: Any, name: str) -> Places:
    table = read_complete(name, coords)
    if table.values.shape[1] != 2:
        raise ValueError(
            f"{name} must be geometry, or two columns such as x and y; got the columns "
            f"{listed(table.column_labels)}."
        )
    first, second = (str(label).strip().lower() for label in table.column_labels)
    if first in _LONGITUDES and second in _LATITUDES:
        return Places(shapely.points(table.values), _DEGREES)
    if first in _LATITUDES and second in _LONGITUDES:
        return Places(shapely.points(table.values[:, ::-1]), _DEGREES)
    is_named = all(isinstance(label, str) for label in table.column_labels)
    return Places(
        shapely.points(table.values), None, tuple(table.column_labels) if is_named else None
    )


def _check_bounds(places: Places, coords: Any, name: str) -> None:
    if not len(places.shapes):
        raise ValueError(f"{name} is empty.")
    bounds = np.abs(shapely.bounds(places.shapes))
    is_valid = np.isfinite(bounds).all(axis=1)
    fault = "no location"
    if is_valid.all() and is_geographic(places.crs):
        is_valid = (bounds <= [360, 90, 360, 90]).all(axis=1)
        fault = "a longitude or latitude that is not in degrees"
    if not is_valid.all():
        row = int(is_valid.argmin())
        label = coords.index[row] if isinstance(coords, pd.Series | pd.DataFrame) else row
        raise ValueError(f"{name} has {fault} in row {quoted(label)}. Correct or drop that row.")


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
