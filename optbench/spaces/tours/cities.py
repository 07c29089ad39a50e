"""Distances between cities, as TSPLIB defines them, and neighbour lists."""

import math
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined, kernel, outlined

TSPLIB_METRICS = (
    "EXPLICIT",
    "EUC_2D",
    "EUC_3D",
    "CEIL_2D",
    "MAN_2D",
    "MAN_3D",
    "MAX_2D",
    "MAX_3D",
    "ATT",
    "GEO",
    "GEOM",
)
METRICS = (*TSPLIB_METRICS, "SPHERE")
EXPLICIT, EUC_2D, EUC_3D, CEIL_2D, MAN_2D, MAN_3D, MAX_2D, MAX_3D, ATT, GEO, GEOM, SPHERE = range(len(METRICS))
EARTH_RADIUS = 637_100_880.0
"""The mean radius in centimetres. SPHERE is the great-circle distance between 3-D points on a sphere of this radius."""
_TSPLIB_EARTH_RADIUS_KM = 6378.388
_TSPLIB_EARTH_RADIUS_M = 6378388.0

INFINITE_DISTANCE = 1 << 62
_NEIGHBOUR_COUNT = 8
EXACT_NEIGHBOUR_COUNT = 4
"""The number of leading entries of a neighbour list that are exactly the nearest cities, in order."""
_CANDIDATE_COUNT = 48
_MAX_TABLE_CITIES = 1200  # a larger distance table does not fit in the CPU caches


class Cities(NamedTuple):
    """A TSP instance: its metric, its coordinates or distance table, and a neighbour list for each city."""

    metric: int
    xyz: Array
    table: Array  # empty unless the metric is EXPLICIT
    neighbours: Array
    symmetric: bool
    x_order: Array  # the cities in ascending x if the difference in x is a lower bound of the distance, or else empty


@inlined
def compute_distance(cities: Cities, a: int, b: int) -> int:
    """Return the integer distance from city `a` to city `b`."""
    i, j = np.uint64(a), np.uint64(b)  # unsigned, so that numba does not test for a negative index
    if cities.metric == EXPLICIT:
        return np.int64(cities.table[i, j])  # type: ignore[return-value]
    p = cities.xyz
    if cities.metric == EUC_2D:
        return int(math.sqrt((p[i, 0] - p[j, 0]) ** 2 + (p[i, 1] - p[j, 1]) ** 2) + 0.5)
    return (
        _compute_uncommon_distance(cities.metric, p[i, 0], p[j, 0], p[i, 1] - p[j, 1], p[i, 2] - p[j, 2])
        if a != b
        else 0
    )


@outlined
def _compute_uncommon_distance(metric: int, x_a: float, x_b: float, dy: float, dz: float) -> int:
    """Return the distance under any metric but EXPLICIT and EUC_2D, which are inlined."""
    dx = x_a - x_b
    if metric == GEO:
        q1 = math.cos(dy)
        q2 = math.cos(dx)
        q3 = math.cos(x_a + x_b)
        return int(_TSPLIB_EARTH_RADIUS_KM * math.acos(min(1.0, max(-1.0, 0.5 * ((1 + q1) * q2 - (1 - q1) * q3)))) + 1)
    if metric == GEOM:  # Concorde's and LKH's: metres along a great circle
        haversine = math.sin(dx / 2) ** 2 + math.cos(x_a) * math.cos(x_b) * math.sin(dy / 2) ** 2
        return int(_TSPLIB_EARTH_RADIUS_M * 2 * math.asin(min(1.0, math.sqrt(haversine))) + 1)
    if metric in (MAN_2D, MAN_3D):
        return int(abs(dx) + abs(dy) + abs(dz) + 0.5)
    if metric in (MAX_2D, MAX_3D):
        return int(max(abs(dx), abs(dy), abs(dz)) + 0.5)
    squared = dx**2 + dy**2 + dz**2
    if metric == SPHERE:
        return int(2 * EARTH_RADIUS * math.asin(min(1.0, math.sqrt(squared) / (2 * EARTH_RADIUS))) + 0.5)
    if metric == EUC_3D:
        return int(math.sqrt(squared) + 0.5)
    return math.ceil(math.sqrt(squared / 10 if metric == ATT else squared))


def create_cities(metric_name: str, data: Array) -> Cities:
    """Return the instance for `data`: a distance table if the metric is EXPLICIT, or else rows of coordinates."""
    metric = METRICS.index(metric_name)
    n = len(data)
    xyz = np.zeros((n, 3))
    neighbours = np.zeros((n, min(_NEIGHBOUR_COUNT, n - 1)), np.int32)
    empty_order = np.zeros(0, np.int64)
    if metric == EXPLICIT:
        cities = Cities(metric, xyz, data.astype(np.int32), neighbours, np.array_equal(data, data.T), empty_order)
    else:
        if metric == GEO:
            data = _convert_geo_to_radians(data)
        elif metric == GEOM:
            data = np.radians(data)
        xyz[:, : data.shape[1]] = data
        cities = Cities(metric, xyz, np.zeros((0, 0), np.int32), neighbours, True, empty_order)
        if n <= _MAX_TABLE_CITIES:
            cities = cities._replace(metric=EXPLICIT, table=compute_distance_table(cities))
        elif metric not in (ATT, GEO, GEOM):
            cities = cities._replace(x_order=xyz[:, 0].argsort(kind="stable"))
    _select_neighbours(cities, _find_candidates(cities, min(_CANDIDATE_COUNT + 1, n)), np.zeros(n, np.int32) - 1)
    return cities


def compute_distance_table(cities: Cities, among: int | None = None) -> Array:
    """Return the distances between the first `among` cities, or between all cities if it is None."""
    city_count = len(cities.xyz[:among])
    table = np.zeros((city_count, city_count), np.int32)
    _fill_table(cities, table)
    return table


@kernel
def _fill_table(cities: Cities, table: Array) -> None:
    for a in range(len(table)):
        for b in range(len(table)):
            table[a, b] = compute_distance(cities, a, b)


def _convert_geo_to_radians(coordinates: Array) -> Array:
    """Convert from the DDD.MM format. The published optima require truncated degrees and this value of pi."""
    degrees = np.trunc(coordinates)
    return 3.141592 * (degrees + 5 * (coordinates - degrees) / 3) / 180


def _find_candidates(cities: Cities, count: int) -> Array:
    """Return the `count` nearest cities of each city in order, possibly including the city itself."""
    if cities.metric == EXPLICIT:
        n = len(cities.table)
        # Each key is distance * n + city, so that ties are broken by index.
        keys = (np.sort(np.partition(row * np.int64(n) + np.arange(n), count - 1)[:count]) for row in cities.table)
        return (np.array(list(keys)) % n).astype(np.int32)

    from scipy.spatial import KDTree

    points = cities.xyz
    if cities.metric in (GEO, GEOM):
        latitude, longitude, _ = points.T
        points = np.c_[np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    norm = {MAN_2D: 1, MAN_3D: 1, MAX_2D: math.inf, MAX_3D: math.inf}.get(cities.metric, 2)
    return KDTree(points).query(points, count, p=norm)[1].astype(np.int32)


@kernel
def _select_neighbours(cities: Cities, candidates: Array, chosen_for: Array) -> None:
    """Fill `cities.neighbours` from `candidates`.

    Each list gets the nearest few cities, then the nearest in each quadrant that has none (to link clusters), and then
    the next nearest. `chosen_for` is scratch: for each city, the last city whose list it entered.
    """
    for a in range(len(candidates)):
        chosen_for[a] = a
        count = 0
        covered_quadrants = 0
        for is_second_pass in (False, True):
            for b in candidates[a]:
                quadrant = 1 << (2 * (cities.xyz[b, 0] > cities.xyz[a, 0]) + (cities.xyz[b, 1] > cities.xyz[a, 1]))
                is_eligible = is_second_pass or count < EXACT_NEIGHBOUR_COUNT or not covered_quadrants & quadrant
                if is_eligible and chosen_for[b] != a and count < cities.neighbours.shape[1]:
                    cities.neighbours[a, count] = b
                    chosen_for[b] = a
                    count += 1
                    covered_quadrants |= quadrant
