"""The data of a TSP instance, and its conversion to the integer distances that searches use."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from optbench.compiled.arrays import Array
from optbench.spaces.tours.cities import EARTH_RADIUS, Cities, create_cities

MAX_CITIES = 100_000
MAX_TABLE_CITIES = 4000
REAL_METRICS = {"PLANE": "EUC_2D", "SPACE": "EUC_3D", "GLOBE": "SPHERE", "TABLE": "EXPLICIT"}
"""The metrics with real-valued distances, each with the integer metric that approximates it during a search."""

_MAX_INTEGER_DISTANCE = 1e9
_CENTIMETRES_PER_KILOMETRE = 1e5


@dataclass(frozen=True, eq=False)
class TspData:
    """The cities of a TSP instance, as read from the input."""

    name: str
    metric: str
    """A TSPLIB edge weight type, or one of `REAL_METRICS`."""
    data: Array
    """Distances, coordinates, or for GLOBE latitudes and longitudes in degrees."""
    display: Array | None
    """The coordinates at which to plot each city."""
    stops: list[str] | None = None
    """The cities' names."""
    reading: str = ""
    """How many stops were read, from which columns, and in which units."""

    @property
    def has_real_distances(self) -> bool:
        """Whether distances are real numbers, not rounded as in TSPLIB."""
        return self.metric in REAL_METRICS

    @functools.cached_property
    def unit(self) -> float:
        """The length, in the input's units, of a distance of 1 in the result of `get_cities`."""
        if not self.has_real_distances:
            return 1.0
        if self.metric == "GLOBE":
            return 1 / _CENTIMETRES_PER_KILOMETRE
        max_distance = np.abs(self.data).max() if self.metric == "TABLE" else math.hypot(*np.ptp(self.data, axis=0))
        if not max_distance or (
            self.metric == "TABLE" and max_distance <= _MAX_INTEGER_DISTANCE and not (self.data % 1).any()
        ):
            return 1.0
        return 10.0 ** math.ceil(math.log10(max_distance / _MAX_INTEGER_DISTANCE))

    def compute_distances(self, origins: Array, destinations: Array) -> Array:
        """Return the unrounded distance from each origin to its destination. Valid only for `REAL_METRICS`."""
        if self.metric == "TABLE":
            return self.data[origins, destinations]
        euclidean = np.linalg.norm(self._points[origins] - self._points[destinations], axis=-1)
        if self.metric == "GLOBE":
            return 2 * EARTH_RADIUS / _CENTIMETRES_PER_KILOMETRE * np.arcsin(np.minimum(euclidean / 2, 1))
        return euclidean

    @functools.cached_property
    def _points(self) -> Array:
        """Cartesian coordinates: translated to start at 0 or, for GLOBE, on the unit sphere."""
        if self.metric != "GLOBE":
            return self.data - self.data.min(axis=0)
        latitude, longitude = np.radians(self.data).T
        return np.c_[np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]

    @functools.lru_cache(maxsize=64)  # noqa: B019  (a shared cache bounds the tables' memory)
    def get_cities(self) -> Cities:
        """Return the compiled representation of the cities, whose distances are integers."""
        if not self.has_real_distances:
            return create_cities(self.metric, self.data)
        if self.metric == "TABLE":
            return create_cities("EXPLICIT", np.rint(self.data / self.unit))
        return create_cities(
            REAL_METRICS[self.metric], self._points * (EARTH_RADIUS if self.metric == "GLOBE" else 1 / self.unit)
        )
