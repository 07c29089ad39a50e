"""Validation of points from external optimisers, which may be out of bounds or not finite."""

import math
from typing import Any, NamedTuple

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined
from optbench.spaces.box.variables import clip_coordinate

# The policies for a point outside the bounds.
CLIPPED = 0  # evaluate the nearest point inside
REJECTED = 1  # count an evaluation, and return infinity, which unlike NaN loses every comparison
UNCLIPPED = 2  # evaluate it unchanged
LOGGED = 3  # evaluate it unchanged, with an objective that counts and logs its calls itself


class Validation(NamedTuple):
    """The policy for out-of-bounds points, and the state that applying it needs."""

    out_of_bounds_policy: int
    last_point: Array  # the last valid point, or NaN


def create_validation(dimension: int, policy: int) -> Validation:
    return Validation(policy, np.full(dimension, math.nan))


@inlined
def evaluate_external_point(space: Any, x: Array, values: Array) -> None:
    """Evaluate `x` under the space's out-of-bounds policy, and copy the raw objective values, even NaN, to `values`."""
    policy, last_point = space.validation
    state = space.counter.state
    call_count = state.evaluations + state.cache_hits
    is_finite = True
    is_outside = False
    for axis in range(len(x)):
        is_finite &= math.isfinite(x[axis])
        is_outside |= (x[axis] < space.variables.lower[axis]) | (x[axis] > space.variables.upper[axis])
    is_valid = is_finite and not (is_outside and policy == REJECTED)
    if is_valid:
        for axis in range(len(x)):
            last_point[axis] = clip_coordinate(space.variables, axis, x[axis]) if policy == CLIPPED else x[axis]

    # COCO would neither count nor log a point that is not finite, so the previous point is repeated if there is one.
    if is_valid or (policy == LOGGED and not math.isnan(last_point[0])):
        space.evaluate(last_point)
    elif space.counter.count_evaluation() and policy == LOGGED:
        state.unlogged += 1
    if is_outside and state.evaluations + state.cache_hits > call_count:
        state.outside_count += 1
    invalid_value = math.inf if is_finite else math.nan
    for m in range(len(values)):
        values[m] = space.objective.values[m] if is_valid else invalid_value
