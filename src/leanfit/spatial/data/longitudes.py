"""Keeping a survey in one piece where longitudes start again, as at the antimeridian."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import shapely
from shapely.affinity import translate

from leanfit._core.arrays import Array, Floats

_TURN = 360.0


@dataclass(frozen=True)
class Wrap:
    """How x repeats around the Earth.

    Attributes
    ----------
    period : float
        360 for degrees, or the width of a world map such as Mercator's.
    west : float
        The least x in the user's convention, such as -180 or 0.
    centre : float
        The survey's mean x, as an angle.
    """

    period: float
    west: float
    centre: float

    @classmethod
    def of(cls, shapes: Array, crs: Any) -> Self | None:
        """Describe the x of some shapes in a pyproj CRS, or return None if it does not repeat."""
        if crs is None or (period := _period(crs)) is None:
            return None
        x = shapely.get_coordinates(shapes)[:, 0]
        west = 0.0 if x.min() >= 0 and x.max() > period / 2 else -period / 2
        angle = np.angle(np.exp(2j * np.pi * x / period).mean())
        return cls(period, west, float(west + (angle * period / (2 * np.pi) - west) % period))

    def joined(self, shapes: Array) -> Array:
        """Move shapes by whole turns to lie around the centre, and join those that were cut.

        One that reaches over a quarter of the way round, such as a world map, stays as it is.
        """
        moved = shapely.transform(shapes, self._near_centre)
        is_local = np.abs(shapely.bounds(moved)[:, ::2] - self.centre).max(axis=1) < self.period / 4
        is_moved = is_local & ~shapely.equals_exact(moved, shapes)
        moved = np.where(is_moved, moved, shapes)
        for at in np.flatnonzero(is_moved & (shapely.get_num_geometries(moved) > 1)):
            moved[at] = shapely.union_all(shapely.make_valid(shapely.get_parts(moved[at])))
        return moved

    def cut(self, shapes: Array) -> Array:
        """Return shapes in the user's convention, cut in two where they cross its edge.

        That is how GeoJSON holds them, and what makes a polygon contain its points.
        """
        shapes, east = self.joined(shapes), self.west + self.period
        bounds = shapely.bounds(shapes)
        world = shapely.box(self.west, -self.period, east, self.period)
        for at in np.flatnonzero((bounds[:, 0] < self.west) | (bounds[:, 2] > east)):
            copies = [translate(shapes[at], turns * self.period) for turns in (-1, 0, 1)]
            parts = shapely.intersection(world, copies)
            shapes[at] = shapely.union_all([part for part in parts if part.area])
        return shapes

    def in_range(self, x: Any) -> Any:
        """Return values of x in the user's convention."""
        is_inside = (self.west <= x) & (x <= self.west + self.period)
        return np.where(is_inside, x, self.west + (x - self.west) % self.period)

    def _near_centre(self, points: Floats) -> Floats:
        turns = np.round((points[:, 0] - self.centre) / self.period)
        return points - np.outer(turns, [self.period, 0])


def _period(crs: Any) -> float | None:
    if crs.is_geographic:
        return _TURN
    if not crs.is_projected:
        return None
    from pyproj import Transformer

    # A cylindrical projection is as wide at every latitude.
    project = Transformer.from_crs(crs.geodetic_crs, crs, always_xy=True).transform
    x = np.array(project([-180, 180, -180, 180, 0, 90], [0, 0, 60, 60, 0, 0])[0])
    if not np.isfinite(x).all():
        return None
    widths = np.diff(x)[::2] * [1, 1, 4]
    return float(widths[0]) if widths[0] > 0 and np.allclose(widths, widths[0]) else None
