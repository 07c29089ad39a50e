"""Solve a small TSP exactly."""

import math

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import kernel

MAX_EXACT_CITIES = 17


def compute_optimal_length(distances: Array) -> float:
    """Return the optimal tour length for the matrix `distances`, by Held and Karp's dynamic programme."""
    other_count = len(distances) - 1
    return _run_held_karp(distances.astype(float), np.full((1 << other_count, other_count), math.inf))


@kernel
def _run_held_karp(distances: Array, path_lengths: Array) -> float:
    """Fill `path_lengths` and return the optimal tour length.

    `path_lengths[visited, end]` is the length of the shortest path that starts at the last city, passes through the
    cities in the bit set `visited`, and ends at `end`. All entries must start at infinity.
    """
    start_city = len(distances) - 1
    for visited in range(1, len(path_lengths)):
        for end in range(start_city):
            if visited >> end & 1:
                remaining = visited ^ (1 << end)
                length = math.inf if remaining else distances[start_city, end]
                for previous in range(start_city):
                    length = min(length, path_lengths[remaining, previous] + distances[previous, end])
                path_lengths[visited, end] = length
    best = math.inf
    for end in range(start_city):
        best = min(best, path_lengths[-1, end] + distances[end, start_city])
    return best
