"""Reading coordinates, and projecting them to a local plane."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely

from leanfit._core.arrays import Array, Floats
from leanfit._core.errors import listed, quoted
from leanfit._core.extras import import_extra
from leanfit._core.labels import Index, as_pandas, row_labels
from leanfit.spatial.data.longitudes import Wrap
from leanfit.spatial.data.tables import read_complete

_DEGREES = "EPSG:4326"
_LONGITUDES, _LATITUDES = {"lon", "long", "lng", "longitude"}, {"lat", "latitude"}
# Metres from the centre. Here the projection stretches distances by 11%.
_FARTHEST = 5e6


@dataclass(frozen=True, eq=False)
class Places:
    """Shapes in the user's own coordinates, with any CRS, column names and row labels."""

    shapes: Array
    crs: Any = None
    columns: tuple[Any, ...] | None = None
    index: Any = None

    @property
    def row_labels(self) -> Index:
        """The rows' labels, or else their positions."""
        return pd.RangeIndex(len(self.shapes)) if self.index is None else self.index.to_flat_index()

    @property
    def centres(self) -> Floats:
        """The (n, 2) centroids."""
        if self.crs is None or not shapely.get_dimensions(self.shapes).any() or not self.wrap:
            return shapely.get_coordinates(shapely.centroid(self.shapes))
        x, y = shapely.get_coordinates(shapely.centroid(self.wrap.joined(self.shapes))).T
        return np.column_stack([self.wrap.in_range(x), y])

    @cached_property
    def system(self) -> Any:
        """The CRS as pyproj's, if there is one."""
        return None if self.crs is None else Places(self.shapes[:0], self.crs).to_geopandas().crs

    @property
    def is_on_earth(self) -> bool:
        """Whether there is a CRS, other than the local grid of a site or a mine."""
        return self.system is not None and self.system.geodetic_crs is not None

    @property
    def is_geographic(self) -> bool:
        """Whether the coordinates are longitudes and latitudes."""
        return self.system is not None and bool(self.system.is_geographic)

    @cached_property
    def wrap(self) -> Wrap | None:
        """How x repeats around the Earth, if it does."""
        return Wrap.of(self.shapes, self.system)

    def like(self, survey: "Places", name: str) -> "Places":
        """Order named columns as `survey` does, and refuse a local grid that is not its own."""
        is_local = not (self.is_on_earth and survey.is_on_earth)
        if is_local and self.system and survey.system and self.system != survey.system:
            raise ValueError(
                f"{name} has the CRS {self.system.name!r} and the survey {survey.system.name!r}. "
                "A local grid cannot be converted, so give both in one CRS."
            )
        if self.columns is None or survey.columns is None:
            return self
        own, wanted = _spelt_alike(self.columns), _spelt_alike(survey.columns)
        if own == wanted and self.columns != survey.columns[::-1]:
            return self
        if own != wanted[::-1]:
            raise ValueError(
                f"{name} has the columns {listed(self.columns)}, but the survey has "
                f"{listed(survey.columns)}. Rename them, or pass an array in that order."
            )
        swapped = shapely.transform(self.shapes, np.fliplr)
        return replace(self, shapes=swapped, columns=survey.columns)

    def to_crs(self, crs: Any) -> "Places":
        """Reproject the shapes, if both systems are known and on the Earth."""
        if crs is None or not self.is_on_earth:
            return self
        return Places(self.to_geopandas().to_crs(crs).to_numpy(), crs, index=self.index)

    def to_geopandas(self) -> Any:
        """Return a GeoSeries."""
        geopandas = import_extra("geopandas", "geo", "Longitude and latitude")
        return geopandas.GeoSeries(self.shapes, crs=self.crs)


@dataclass(frozen=True)
class Plane:
    """Where distances are measured: a local projection, or else the user's own units."""

    projection: str | None

    @classmethod
    def around(cls, places: Places) -> Self:
        """Centre an azimuthal equidistant projection on the places, if they are on the Earth."""
        if not places.is_on_earth:
            return cls(None)
        longitudes, latitudes = np.radians(places.to_crs(_DEGREES).centres.T)
        # Averaged as vectors, places may straddle the date line or a pole.
        equatorial = np.mean(np.cos(latitudes) * np.exp(1j * longitudes))
        latitude = np.degrees(np.arctan2(np.sin(latitudes).mean(), abs(equatorial)))
        centre = f"+lon_0={np.angle(equatorial, deg=True):.6f} +lat_0={latitude:.6f}"
        return cls(f"+proj=aeqd {centre} +datum=WGS84 +units=m")

    def points(self, places: Places) -> Floats:
        """Return the centroid of each place on the plane."""
        if places.is_on_earth == (self.projection is None):
            fitted = "had no CRS on the Earth" if self.projection is None else "had a CRS"
            raise ValueError(f"The coordinates of the fit {fitted}. Give coords in the same form.")
        points = places.to_crs(self.projection).centres
        if self.projection and (is_far := ~(np.hypot(*points.T) < _FARTHEST)).any():
            raise ValueError(
                f"coords reach over {_FARTHEST / 1000:,.0f} km from the survey's centre, which is "
                f"the limit, in the rows {listed(places.row_labels[is_far])}. Check them, the CRS, "
                "and the order of longitude and latitude."
            )
        return points


def read_places(coords: Any, name: str = "coords") -> Places:
    """Read GeoPandas or Shapely geometry, or two columns of numbers."""
    given = as_pandas(coords)
    if hasattr(type(given), "crs"):
        # An array of geometry, as from `points_from_xy`, has a CRS but no column to choose.
        places = Places(np.asarray(getattr(given, "geometry", given), dtype=object), given.crs)
    elif isinstance(given, shapely.Geometry):
        places = Places(np.array([given]))
    elif np.ndim(given) == 1 and shapely.is_geometry(np.asarray(given, dtype=object)).any():
        places = Places(np.asarray(given, dtype=object))
    else:
        places = _read_columns(given, name)
    places = replace(places, index=row_labels(coords, given))
    _check_bounds(places, name)
    return places


def _spelt_alike(columns: Any) -> list[str]:
    return [str(label).strip().lower() for label in columns]


def _read_columns(coords: Any, name: str) -> Places:
    table = read_complete(name, coords)
    if table.values.shape[1] != 2:
        raise ValueError(
            f"{name} must be geometry, or two columns such as x and y; got the columns "
            f"{listed(table.column_labels)}."
        )
    first, second = _spelt_alike(table.column_labels)
    if first in _LONGITUDES and second in _LATITUDES:
        return Places(shapely.points(table.values), _DEGREES)
    if first in _LATITUDES and second in _LONGITUDES:
        return Places(shapely.points(table.values[:, ::-1]), _DEGREES)
    is_named = all(isinstance(label, str) for label in table.column_labels)
    return Places(
        shapely.points(table.values), None, tuple(table.column_labels) if is_named else None
    )


def _check_bounds(places: Places, name: str) -> None:
    if not len(places.shapes):
        raise ValueError(f"{name} is empty.")
    bounds = np.abs(shapely.bounds(places.shapes))
    is_valid = np.isfinite(bounds).all(axis=1)
    fault = "no location"
    if is_valid.all() and places.is_geographic:
        is_valid = (bounds <= [360, 90, 360, 90]).all(axis=1)
        fault = "a longitude or latitude that is not in degrees"
    if not is_valid.all():
        label = places.row_labels[int(is_valid.argmin())]
        raise ValueError(f"{name} has {fault} in row {quoted(label)}. Correct or drop that row.")
