"""The bounds, types and starting point of the variables of a box."""

import math
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined
from optbench.compiled.rng import draw_index
from optbench.core.numbers import REAL


class Variables(NamedTuple):
    """The description of the variables. Each array has one element per axis."""

    lower: Array
    upper: Array
    variable_types: Array  # REAL, INTEGER or CHOICE. The last two are rounded to the nearest integer.
    x0: Array  # the starting point. Its x0 element is NaN if there is none, or once it has been consumed.


def create_variables(
    lower: Array, upper: Array, variable_types: Array | None = None, x0: Array | None = None
) -> Variables:
    """Return variables that are by default real and have no starting point."""
    return Variables(
        lower,
        upper,
        np.full(len(lower), REAL, np.int8) if variable_types is None else variable_types.astype(np.int8),
        np.full(len(lower), math.nan) if x0 is None else x0.copy(),
    )


@inlined
def clip_coordinate(variables: Variables, axis: int, coordinate: float) -> float:
    """Return `coordinate` clipped to the bounds of `axis`."""
    return min(max(coordinate, variables.lower[axis]), variables.upper[axis])


@inlined
def get_width(variables: Variables, axis: int) -> float:
    """Return the distance between the bounds of `axis`."""
    return variables.upper[axis] - variables.lower[axis]


@inlined
def interpolate_bounds(variables: Variables, axis: int, fraction: float) -> float:
    """Return the coordinate at `fraction` of the way from the lower bound of `axis` to the upper."""
    return min(variables.lower[axis] + fraction * get_width(variables, axis), variables.upper[axis])


@inlined
def sample_uniform(variables: Variables, x: Array, rng: Rng) -> None:
    """Fill `x` with a uniformly random point."""
    for axis in range(len(x)):
        x[axis] = interpolate_bounds(variables, axis, rng.random())


@inlined
def has_x0(variables: Variables) -> bool:
    """Return whether there is a starting point that has not been consumed."""
    return not math.isnan(variables.x0[0])


@inlined
def sample_start(variables: Variables, x: Array, rng: Rng) -> None:
    """Fill `x` with the starting point if it has not been consumed, or else with a uniformly random point."""
    if has_x0(variables):
        consume_x0(variables, x)
    else:
        sample_uniform(variables, x, rng)


@inlined
def consume_x0(variables: Variables, x: Array) -> None:
    """Copy the starting point into `x`, and mark it as consumed."""
    copy_array(variables.x0, x)
    variables.x0[0] = math.nan


@inlined
def resample_coordinate(variables: Variables, x: Array, rng: Rng) -> None:
    """Replace one random coordinate of `x` by a uniformly random value."""
    axis = draw_index(len(x), rng)
    x[axis] = interpolate_bounds(variables, axis, rng.random())
