"""The Search variant: a histogram of the evaluated points, and sampling in its least visited bins.

One grid over all axes would have 5^D bins. There is a grid for each group of three axes instead, and a region combines
one bin of each. Up to 3-D, that is the paper's single grid.
"""

import math
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined
from optbench.compiled.rng import draw_index
from optbench.compiled.state import State
from optbench.spaces.box.variables import Variables, get_width, interpolate_bounds

_AXES_PER_GROUP = 3


class VisitGridState(State):
    visit_count: int
    stall_generations: int
    """Since `best_value` improved."""
    best_value: float


class VisitGrid(NamedTuple):
    """The visit counts, and the thresholds that trigger exploration."""

    bins_per_axis: int
    max_stall_generations: int
    density_threshold: float  # the fraction of the mean visit count below which a region is unexplored
    bin_counts: Array  # for each group
    visits: Array  # [group, bin]
    region: Array  # for each group, its least visited bin
    state: VisitGridState


def create_grid(dimension: int, bins_per_axis: int, max_stall_generations: int, density_threshold: float) -> VisitGrid:
    first_axes = range(0, dimension, _AXES_PER_GROUP)
    bin_counts = np.array([bins_per_axis ** min(_AXES_PER_GROUP, dimension - axis) for axis in first_axes])
    return VisitGrid(
        bins_per_axis=bins_per_axis,
        max_stall_generations=max_stall_generations,
        density_threshold=density_threshold,
        bin_counts=bin_counts,
        visits=np.zeros((len(bin_counts), bin_counts[0]), np.int64),
        region=np.zeros_like(bin_counts),
        state=VisitGridState.create(best_value=math.inf),
    )


@inlined
def count_visit(grid: VisitGrid, variables: Variables, x: Array, value: float) -> None:
    """Add `x` to the histogram, and reset the stall counter if `value` is a new best."""
    for group in range(len(grid.bin_counts)):
        first_axis = _AXES_PER_GROUP * group
        index = 0
        for axis in range(min(first_axis + _AXES_PER_GROUP, len(x)) - 1, first_axis - 1, -1):
            axis_index = int((x[axis] - variables.lower[axis]) / get_width(variables, axis) * grid.bins_per_axis)
            index = index * grid.bins_per_axis + min(axis_index, grid.bins_per_axis - 1)
        grid.visits[group, index] += 1
    grid.state.visit_count += 1
    if value < grid.state.best_value:
        grid.state.best_value = value
        grid.state.stall_generations = 0


@inlined
def find_unexplored_region(grid: VisitGrid, rng: Rng) -> bool:
    """Count a generation. If the search has stalled, update `grid.region` and return whether it is unexplored."""
    grid.state.stall_generations += 1
    if grid.state.stall_generations <= grid.max_stall_generations:
        return False
    density_sum = 0.0
    for group, bin_count in enumerate(grid.bin_counts):
        visits = grid.visits[group, :bin_count]
        min_visits = visits[0]
        for count in visits:
            min_visits = min(min_visits, count)
        index = draw_index(bin_count, rng)  # a random start, to break ties
        while visits[index] > min_visits:
            index = index + 1 if index + 1 < bin_count else 0
        grid.region[group] = index
        density_sum += min_visits * bin_count / grid.state.visit_count
    return density_sum < grid.density_threshold * len(grid.bin_counts)


@inlined
def sample_unexplored_region(grid: VisitGrid, variables: Variables, x: Array, rng: Rng) -> None:
    """Set `x` to a uniform random point of `grid.region`."""
    for group, index in enumerate(grid.region):
        for axis in range(_AXES_PER_GROUP * group, min(_AXES_PER_GROUP * (group + 1), len(x))):
            index, axis_index = divmod(index, grid.bins_per_axis)
            x[axis] = interpolate_bounds(variables, axis, (axis_index + rng.random()) / grid.bins_per_axis)
